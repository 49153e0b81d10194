"""What `score` does: scenes in pairs, on one grid, measured cell by cell."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.engine.comparison import compare
from clearcube.engine.stream import map_reduce
from clearcube.errors import InputError, OptionError, needs_extra
from clearcube.io.location import Location
from clearcube.methods.contract import Tiling
from clearcube.metrics import PerceptualScores, Scores
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Scene
from clearcube.raster.views import cropped
from clearcube.raster.window import Window
from clearcube.sources.scenes import Reading, is_folder_of_scenes
from clearcube.sources.types import FilePath, Source

_LUMA = np.array([65.481, 128.553, 24.966]) / 255
_Perceptual = Callable[[Sequence[Scene], float, Resources], float]


def score_scenes(
    result: Source,
    truth: Source,
    reading: Reading,
    resources: Resources,
    *,
    peak: float | None,
    scale: float,
    luma: bool,
    lpips: bool,
    vgg: FilePath | None,
) -> Scores | dict[str, Scores]:
    for option, value in (("peak", peak), ("scale", scale)):
        if value is not None and not 0 < value < math.inf:
            raise OptionError(f"--{option} is {value}; give a number above 0")
    if vgg is not None and not lpips:
        raise OptionError(f"{vgg}: is used only for LPIPS; add --lpips")
    pairs = _paired(result, truth) if is_folder_of_scenes(result) else None
    perceptual = _lpips("vgg16" if vgg is None else str(vgg)) if lpips else None

    def scored(first: Source, second: Source) -> Scores:
        scenes = _aligned(replace(reading, mask=None, variable=None).open(first), reading.open(second), scale, luma)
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


def _paired(results: Any, truths: Any) -> dict[str, tuple[Location, Location]]:
    from clearcube.io.folders import rasters_in  # arrays need not wait for GDAL to load

    if not is_folder_of_scenes(truths):
        raise OptionError(f"{results}: is a folder of scenes; give a folder of truths too")
    sides: list[dict[str, Location]] = [{}, {}]
    for named, folder in zip(sides, (results, truths), strict=True):
        for path in rasters_in(folder):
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
    with needs_extra("LPIPS", "perceptual"):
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
    tiling = Tiling(384, REACH, 2000, held_bytes=TORCH_BYTES + 2**27)

    def distance(scenes: Sequence[Scene], white: float, resources: Resources) -> float:
        if min(scenes[0].profile.shape[1:]) < LEAST_SIDE:
            raise InputError(f"{scenes[0].name}: is too small for LPIPS; give {LEAST_SIDE} pixels a side or more")

        def sums(blocks: list[Block], context: Window, core: Window) -> Array:
            return metric.sums((_pair(scenes, blocks, context, context.within(context)) / white).clip(0, 1), core)

        return lpips(map_reduce(scenes, sums, operator.add, 0, resources, tiling))

    return distance
