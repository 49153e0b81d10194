"""The job `fuse`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypeVar, Unpack, overload

from numpy.typing import DTypeLike

from clearcube.api.shared import JobOptions, documented
from clearcube.engine.budget import Progress, Resources
from clearcube.engine.cluster import find_cluster
from clearcube.io.gdal import environment
from clearcube.metrics import Validation
from clearcube.raster import Array
from clearcube.run.provenance import Provenance
from clearcube.run.series import Fusion, make_fuser
from clearcube.run.writing import Writing
from clearcube.sources.series import SeriesReading, open_series
from clearcube.sources.types import Box, DataArray, Dataset, Dates, FilePath, SeriesSource, Source, Stored

Cube = TypeVar("Cube", bound=DataArray | Dataset)
Images = dict[date, Array]


class Options(JobOptions, total=False):
    dates: Dates | None
    ratio: float | None
    band_map: Sequence[int] | None
    preset: str | None
    patch: int | None
    steps: int | None
    consistency: float | None
    seed: int
    mask: SeriesSource | None
    format: str
    validated: Callable[[list[Validation]], object] | None


@overload
def fuse(
    fine: SeriesSource,
    coarse: SeriesSource | None,
    out: FilePath,
    *,
    uncertainty: bool = False,
    **options: Unpack[Options],
) -> dict[date, Path]: ...
@overload
def fuse(
    fine: SeriesSource, *, out: FilePath, uncertainty: bool = False, **options: Unpack[Options]
) -> dict[date, Path]: ...
@overload
def fuse(fine: Cube, coarse: SeriesSource | None = None, **options: Unpack[Options]) -> Cube: ...
@overload
def fuse(fine: Mapping[Any, Source], coarse: SeriesSource | None = None, **options: Unpack[Options]) -> Images: ...
@overload
def fuse(
    fine: Cube, coarse: SeriesSource | None = None, *, uncertainty: Literal[True], **options: Unpack[Options]
) -> Mapping[str, Cube]: ...
@overload
def fuse(
    fine: Mapping[Any, Source],
    coarse: SeriesSource | None = None,
    *,
    uncertainty: Literal[True],
    **options: Unpack[Options],
) -> dict[str, Images]: ...
@overload
def fuse(
    fine: Stored | Sequence[Stored], coarse: SeriesSource | None = None, **options: Unpack[Options]
) -> DataArray: ...
@documented()
def fuse(
    fine: SeriesSource,
    coarse: SeriesSource | None = None,
    out: FilePath | None = None,
    *,
    dates: Dates | None = None,
    ratio: float | None = None,
    band_map: Sequence[int] | None = None,
    method: str = "auto",
    uncertainty: bool = False,
    preset: str | None = None,
    patch: int | None = None,
    steps: int | None = None,
    consistency: float | None = None,
    seed: int = 0,
    mask: SeriesSource | None = None,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    format: str = "tif",
    variable: str | None = None,
    channel_axis: int | None = None,
    window: Box = None,
    bounds: Box = None,
    cog: bool = False,
    report: FilePath | None = None,
    validated: Callable[[list[Validation]], object] | None = None,
    device: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> object:
    """Predict a fine image for each date, from a few fine images and frequent coarse ones.

    Args:
        fine: Files, patterns or folders, dated by their names or metadata. Or a mapping from dates to paths or arrays,
            STAC items, a time stack, or a netCDF file, Zarr store, DataArray or Dataset with a time dimension.
        coarse: The same. They may have another CRS, grid, extent and unit. Without them, the gaps of the fine
            series are filled from itself.
        out: The folder for fused_DATE.tif, or a name in .zarr or .nc for one cube of all dates.
            Without it the result stays in memory.
        dates: The dates to predict, as dates or text such as "2020-03-17" or "2020-03-01..2020-03-31". The default is
            every coarse date, or without those every fine one.
        ratio: How many fine pixels span a coarse one. For coarse images that were resampled to the fine grid, it
            replaces the estimate.
        band_map: The coarse band for each fine one, from 0. The default is by wavelength, name or order.
        method: "auto", "stfmlp" or "linear".
        uncertainty: Whether `auto` also gives each sample's standard deviation, in files as uncertainty_DATE.tif, and
            quality_DATE.tif: 1 where it was observed, 2 where it was filled, 3 where an observation was rejected.
        preset: For `stfmlp`: "compact", the default, or "paper".
        patch: For `stfmlp`: the side of its patches, an even number.
        steps: For `stfmlp`: the training steps for each date. 0 leaves the networks untrained.
        consistency: For `stfmlp`: the weight of its loss of temporal consistency. The default is 1.
        seed: For `stfmlp`: chooses the random weights and the patches.
        mask: Rasters given as `fine` is. Where one is not 0, the image of its date and grid has no data. One without
            a date applies to every image on its grid. Classes, bits and areas are given as for `denoise`.
        format: Of the files: "tif", "envi", "bsq", "bil", "bip" or "npy".
        variable: The fine images' bands, such as "red,nir", or their array in a MATLAB file.
        report: A web page to write, with the series and its validation.
        validated: Called with what `validate` would return. A report then shares that work.

    Returns:
        For each date, its file if `out` is given, and otherwise an array of (band, row, column). For a DataArray
        or a Dataset without `out`, one like it, and for files a DataArray.
        With `uncertainty` and without `out`, one of those under each of the names
        "fused", "uncertainty" and "quality": in a dictionary, or for a DataArray in a Dataset.

    Example:
        >>> paths = clearcube.fuse("fine", "coarse", "series", dates="2020-03-19..2020-03-23")

    References:
        `stfmlp`: StfMLP, a multilayer perceptron for spatiotemporal fusion. IEEE Geoscience and Remote Sensing
        Letters, 2022.
    """
    resources, writing = Resources.parse(workers, memory), Writing.parse(dtype, cog, overwrite)
    options = {
        "uncertainty": uncertainty or None,
        "preset": preset,
        "patch": patch,
        "steps": steps,
        "consistency": consistency,
        "seed": seed or None,
    }
    fuser = make_fuser(method, options, device, resources.workers)
    provenance = Provenance("fuse", {"method": method, **options, "device": device})
    reading = SeriesReading(ratio, band_map, mask, nodata, variable, window, bounds, channel_axis)
    with find_cluster(scheduler) as cluster, environment():  # once, for the hundreds of files that a series opens
        inputs = open_series(fine, coarse, reading, replace(resources, cluster=cluster))
        fusion = Fusion(provenance, fuser, inputs, writing, replace(resources, cluster=cluster, progress=progress))
        return fusion.run(dates, out, format, report, validated)
