"""The job `upscale`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Required, Unpack, overload

from numpy.typing import DTypeLike

from clearcube.api.shared import SceneOptions, documented
from clearcube.engine.budget import Progress, Resources
from clearcube.methods.upscale.mtf import Mtf
from clearcube.raster import Array
from clearcube.run.provenance import Provenance
from clearcube.run.scenes import Paths, Restoration, Result
from clearcube.run.upscaling import make_upscaler, with_alpha
from clearcube.run.writing import Writing
from clearcube.sources.scenes import Reading
from clearcube.sources.types import AnyArray, Box, DataArray, Dataset, FilePath, Masks, Scenes, Stored


class Options(SceneOptions, total=False):
    scale: Required[int]
    mtf: Mtf
    weights: FilePath | None


@overload
def upscale(scene: AnyArray, out: None = None, **options: Unpack[Options]) -> AnyArray: ...
@overload
def upscale(scene: Array | DataArray | Dataset, out: FilePath, **options: Unpack[Options]) -> Path: ...
@overload
def upscale(scene: Stored | Iterable[Stored], out: FilePath, **options: Unpack[Options]) -> Path | list[Path]: ...
@overload
def upscale(scene: Stored | Iterable[Stored], out: None = None, **options: Unpack[Options]) -> DataArray: ...
@documented()
def upscale(
    scene: Scenes,
    out: FilePath | None = None,
    *,
    scale: int,
    mtf: Mtf = "auto",
    method: str = "auto",
    weights: FilePath | None = None,
    mask: Masks = None,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    variable: str | None = None,
    channel_axis: int | None = None,
    window: Box = None,
    bounds: Box = None,
    cog: bool = False,
    report: FilePath | None = None,
    device: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Give a scene or a photo smaller pixels, on the same ground and in the same units.

    Args:
        scale: 2, 3, 4, 6 or 8.
        mtf: The sensor's blur, which is undone. "auto" estimates it from the scene. "bicubic" takes the scene to be
            a bicubic reduction, as published tables do. A number is a Gaussian's modulation transfer at the Nyquist
            frequency, and "0.25x0.16" gives one across and one down. A list has one of these for each band.
        method: "auto", "ssadfn", "gfsrgan" or "bicubic". `gfsrgan` invents texture: it is for looking, not measuring.
        weights: A file that `train` wrote, to use in place of the shipped weights.

    Returns:
        The path of the data file if `out` is given, a list of them for a batch, and otherwise an array like the scene,
        which for a file is a DataArray.

    Example:
        >>> big = clearcube.upscale(array, scale=2)

    References:
        `ssadfn`: Hyperspectral Image Super-Resolution Network Based on Spatial-Spectral Adjacent Domain and
        Multi-Stream Fusion (in Chinese).
        `gfsrgan`: Wang Yongqiang and others, Single-image super-resolution with a feedback generative adversarial
        network (in Chinese).
    """
    upscaler = make_upscaler(method, scale, mtf, weights, device)
    options = {"method": method, "scale": scale, "mtf": mtf, "device": device}
    return Restoration(
        Provenance("upscale", options, getattr(upscaler, "weights", None)),
        partial(with_alpha, upscaler),
        Reading(mask, nodata, variable, window, bounds, channel_axis),
        Writing.parse(dtype, cog, overwrite),
    ).run(scene, Paths(out, None, report), Resources.parse(workers, memory, progress), scheduler)
