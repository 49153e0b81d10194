"""`score`."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from clearcube.api.inputs import FilePath, Masks, Source, is_folder_of_scenes, load
from clearcube.engine.budget import Resources
from clearcube.engine.comparison import compare
from clearcube.engine.stream import fold
from clearcube.errors import InputError, OptionError
from clearcube.io.products import Request
from clearcube.methods.contract import Footprint
from clearcube.metrics import PerceptualScores, Scores
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Scene
from clearcube.raster.views import cropped
from clearcube.raster.window import Window

_LUMA = np.array([65.481, 128.553, 24.966]) / 255
_Perceptual = Callable[[Sequence[Scene], float, Resources], float]


def score(
    result: Source,
    truth: Source,
    *,
    peak: float | None = None,
    scale: float = 1,
    luma: bool = False,
    lpips: bool = False,
    vgg: FilePath | None = None,
    mask: Masks = None,
    nodata: float | None = None,
    variable: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
) -> Any:
    """PSNR, SSIM, SAM, CC, ERGAS and RMSE over the samples that are valid in both scenes.

    Args:
        result: A path or an array, as for `denoise`, or a folder of scenes. A file's scale and offset are applied.
        truth: The same, on the same grid. In folders, scenes are paired by their names without the suffix.
        peak: The peak for PSNR and SSIM. The default is the truth's largest magnitude.
        scale: The factor by which the result was upscaled, which ERGAS is divided by. The truth may have fewer than
            this many rows and columns to spare, as a reduction leaves them.
        luma: Whether to score as the tables for Set5, Set14, BSD100 and Urban100 do: the luma of 8-bit images, with a
            peak of 255, less a border of `scale` pixels.
        lpips: Whether to add LPIPS, for grey or colour images. It needs the extra `perceptual`, and downloads VGG16.
        vgg: A safetensors file of VGG16, to use in place of the download.
        mask: Pixels to leave out, as for `denoise`.
        nodata: A value that marks gaps in either scene.
        variable: As for `denoise`. It applies to the truth.
        workers: As for `denoise`.
        memory: As for `denoise`.

    Returns:
        `Scores`, or for folders a dictionary of them by name.
    """
    for option, value in (("peak", peak), ("scale", scale)):
        if value is not None and not 0 < value < math.inf:
            raise OptionError(f"--{option} is {value}; give a number above 0")
    if vgg is not None and not lpips:
        raise OptionError(f"{vgg}: is used only for LPIPS; add --lpips")
    resources = Resources.parse(workers, memory)
    pairs = _paired(result, truth) if is_folder_of_scenes(result) else None
    perceptual = _lpips("vgg16" if vgg is None else str(vgg)) if lpips else None

    def scored(first: Source, second: Source) -> Scores:
        scenes = _aligned(
            load(first, nodata=nodata), load(second, mask, nodata, request=Request(variable)), scale, luma
        )
        for scene in scenes if luma or lpips else ():
            if len(scene.profile.bands) not in (1, 3) or (luma and scene.profile.encoding.dtype != "uint8"):
                raise InputError(
                    f"{scene.name}: is no {'8-bit ' * luma}grey or colour image; leave out --luma and --lpips"
                )
        if luma:
            border, (_, rows, columns) = round(scale) * (scale > 1), scenes[0].profile.shape
            inner = [cropped(scene, Window(border, border, rows - border, columns - border)) for scene in scenes]
            found = compare(inner, partial(_pair, inner, luma=True), peak or 255, scale, resources)
        else:
            found = compare(scenes, partial(_pair, scenes), peak, scale, resources)
        if not found:
            raise InputError(
                f"{scenes[0].name}: shares no valid pixel with {scenes[1].name}; check their nodata values and masks"
            )
        white = peak or (255 if scenes[1].profile.encoding.dtype == "uint8" else found.peak)
        return PerceptualScores(**vars(found), lpips=perceptual(scenes, white, resources)) if perceptual else found

    return scored(result, truth) if pairs is None else {name: scored(*pair) for name, pair in pairs.items()}


def _paired(results: Any, truths: Any) -> dict[str, tuple[Path, Path]]:
    from clearcube.io.folders import rasters_in  # arrays need not wait for GDAL to load

    if not is_folder_of_scenes(truths):
        raise OptionError(f"{results}: is a folder of scenes; give a folder of truths too")
    sides: list[dict[str, Path]] = [{}, {}]
    for named, folder in zip(sides, (results, truths), strict=True):
        for path in map(Path, rasters_in(folder)):
            if (other := named.setdefault(path.stem.lower(), path)) != path:
                raise InputError(f"{path}: has the same name as {other.name}; move one of them")
    for name in sorted(sides[0].keys() ^ sides[1].keys()):
        path, folder = (sides[0][name], truths) if name in sides[0] else (sides[1][name], results)
        raise InputError(f"{path}: has no partner of that name in {folder}; add one, or move it")
    return {path.stem: (path, sides[1][name]) for name, path in sides[0].items()}


def _aligned(ours: Scene, theirs: Scene, scale: float, luma: bool) -> list[Scene]:
    (bands, *sides), (true_bands, *true_sides) = ours.profile.shape, theirs.profile.shape
    fits = all(0 <= true - side < max(scale, 1) for side, true in zip(sides, true_sides, strict=True))
    if not fits or (bands != true_bands and not luma):
        shapes = f"has the shape {ours.profile.shape}, but {theirs.name} has {theirs.profile.shape}"
        raise InputError(f"{ours.name}: {shapes}; give scenes of one shape")
    theirs = cropped(theirs, ours.profile.grid.window)
    if not ours.profile.grid.matches(theirs.profile.grid):
        raise InputError(f"{ours.name}: lies elsewhere than {theirs.name}; warp both to one grid")
    return [ours, theirs]


def _pair(scenes: Sequence[Scene], blocks: list[Block], _: Window, window: Window, *, luma: bool = False) -> Array:
    cubes = [
        scene.profile.physical(block.crop(window), np.float64) for scene, block in zip(scenes, blocks, strict=True)
    ]
    if luma:
        cubes = [16 + (_LUMA[:, None, None] * cube).sum(axis=0, keepdims=True) for cube in cubes]
    return np.array(np.broadcast_arrays(*cubes))


def _lpips(source: str) -> _Perceptual:
    import torch

    from clearcube.io.pretrained import lpips_heads, read_vgg
    from clearcube.methods.networks import TORCH_BYTES
    from clearcube.metrics.lpips import LEAST_SIDE, REACH, Lpips, lpips
    from clearcube.metrics.vgg import Vgg

    heads = torch.load(lpips_heads(), map_location="cpu", weights_only=True)
    name, tensors = read_vgg(source)
    if name != "vgg16":
        raise InputError(f"{source}: holds {name}, and LPIPS is defined on vgg16; give that")
    metric = Lpips(Vgg(tensors, torch.device("cpu"), torch.float32), heads)
    footprint = Footprint(384, REACH, 2000, held_bytes=TORCH_BYTES + 2**27)

    def distance(scenes: Sequence[Scene], white: float, resources: Resources) -> float:
        if min(scenes[0].profile.shape[1:]) < LEAST_SIDE:
            raise InputError(f"{scenes[0].name}: is too small for LPIPS; give {LEAST_SIDE} pixels a side or more")

        def sums(blocks: list[Block], context: Window, core: Window) -> Array:
            return metric.sums((_pair(scenes, blocks, context, context.within(context)) / white).clip(0, 1), core)

        return lpips(fold(scenes, sums, operator.add, 0, resources, footprint))

    return distance
