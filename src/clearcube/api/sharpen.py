"""The job `sharpen`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack, overload

from numpy.typing import DTypeLike

from clearcube.api.shared import SceneOptions, documented
from clearcube.engine.budget import Progress, Resources
from clearcube.raster import Array
from clearcube.run.provenance import Provenance
from clearcube.run.scenes import Paths, Restoration, Result
from clearcube.run.sharpening import GuidedReading, Guides, SharpenerChoice
from clearcube.run.writing import Writing
from clearcube.sources.types import AnyArray, Box, DataArray, Dataset, FilePath, Masks, Scenes, Stored


class Options(SceneOptions, total=False):
    guide: Guides
    mtf: float | None


@overload
def sharpen(scene: AnyArray, out: None = None, **options: Unpack[Options]) -> AnyArray: ...
@overload
def sharpen(scene: Array | DataArray | Dataset, out: FilePath, **options: Unpack[Options]) -> Path: ...
@overload
def sharpen(scene: Stored | Iterable[Stored], out: FilePath, **options: Unpack[Options]) -> Path | list[Path]: ...
@overload
def sharpen(scene: Stored | Iterable[Stored], out: None = None, **options: Unpack[Options]) -> DataArray: ...
@documented()
def sharpen(
    scene: Scenes,
    out: FilePath | None = None,
    *,
    guide: Guides = None,
    mtf: float | None = None,
    method: str = "auto",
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
    """Give a scene the pixels of a finer image of the same ground. It keeps its bands, units and metadata.

    Args:
        guide: One or more images, 1.5 to 16 times as fine as the scene, with any bands, units and CRS. Without
            transforms they cover the same ground as the scene. Sentinel-2, Landsat level 1 and PRISMA need none.
        mtf: The scene's modulation transfer at its Nyquist frequency. Left out, auto measures it and glp takes 0.3.
        method: "auto", or "glp", the classical baseline.

    Returns:
        The path of the data file if `out` is given, a list of them for a batch, and otherwise an array like the scene,
        which for a file is a DataArray.

    Example:
        >>> sharp = clearcube.sharpen(array[:, ::2, ::2], guide=array.mean(axis=0))

    References:
        `glp`: Aiazzi, Alparone, Baronti, Garzelli and Selva, MTF-tailored multiscale fusion of high-resolution MS and
        Pan imagery, 2006.
    """
    reading = GuidedReading(mask, nodata, variable, window, bounds, channel_axis, guide=guide)
    return Restoration(
        Provenance("sharpen", {"method": method, "mtf": mtf, "device": device}),
        SharpenerChoice(method, mtf, device).checked().prepare,
        reading,
        Writing.parse(dtype, cog, overwrite),
        reading.guides,
    ).run(scene, Paths(out, None, report), Resources.parse(workers, memory, progress), scheduler)
