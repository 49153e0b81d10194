"""The job `fuse`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from clearcube.api.dated import Dated, Dates, listed_dates
from clearcube.api.inputs import Box, FilePath, is_labelled, is_path, refuse_part
from clearcube.api.predicting import SeriesRun
from clearcube.api.recipe import Recipe
from clearcube.api.series import Inputs, Reading, make_fuser, open_series
from clearcube.api.validation import withhold_each
from clearcube.engine.budget import Progress, Resources
from clearcube.engine.cluster import find_cluster
from clearcube.engine.lazy import is_lazy
from clearcube.engine.restore import residual_profile
from clearcube.errors import OptionError
from clearcube.io import dates as dating
from clearcube.io.staging import Journal
from clearcube.io.target import Target, check_targets, make_folder
from clearcube.methods.fuse import Fuser, Fusing
from clearcube.methods.fuse.series import Series
from clearcube.raster.gaps import result_encoding
from clearcube.raster.profile import Profile

logger = logging.getLogger(__name__)

_REACH = 16  # days beyond the first and last image


def fuse(
    fine: Dated,
    coarse: Dated,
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
    seed: int = 0,
    mask: "Dated | None" = None,
    nodata: float | None = None,
    variable: str | None = None,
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
) -> Any:
    """Predict a fine image for each date, from a few fine images and frequent coarse ones.

    Args:
        fine: Files, patterns or folders, dated by their names or metadata. Or a mapping from dates to paths or arrays,
            or a DataArray with a time dimension.
        coarse: The same. They may have another CRS, grid, extent and unit.
        out: The folder for fused_DATE.tif. Arrays need none.
        dates: The dates to predict, as dates or text such as "2020-03-17" or "2020-03-01..2020-03-31". The default is
            every coarse date.
        ratio: How many fine pixels span a coarse one. It is needed only if the coarse images were resampled smoothly
            to the fine grid.
        band_map: The coarse band for each fine one, from 0. The default is by wavelength, or else by order.
        method: "auto", "stfmlp" or "linear".
        uncertainty: Whether `auto` also writes each sample's standard deviation, as uncertainty_DATE.tif.
        preset: For `stfmlp`: "compact", the default, or "paper".
        patch: For `stfmlp`: the side of its patches, a multiple of 4.
        steps: For `stfmlp`: the training steps for each date. 0 leaves the networks untrained.
        seed: For `stfmlp`: chooses the random weights and the patches.
        mask: Rasters given as `fine` is. Where one is not 0, the image of its date and grid has no data. One without
            a date applies to every image on its grid.
        nodata: A value that marks gaps in the images, besides any that they declare, and in the results.
        variable: The fine images' bands or array, as for `denoise`.
        window: As for `denoise`, on the fine grid.
        bounds: As for `denoise`.
        cog: Whether to write Cloud-Optimized GeoTIFF.
        report: A web page to write, with the series and its validation.
        device: Where `stfmlp` runs: "cpu", "cuda" or "cuda:1". The default is CUDA if there is one.
        workers: The number of threads. The default is one for each core, as far as the memory allows.
        memory: The budget, in bytes or as text such as "4GB". The default is 1.5 GiB. Your arrays come on top.
        scheduler: As for `denoise`.
        overwrite: Whether existing outputs may be replaced.
        progress: Called with the pixels done, over all dates, and their total.

    Returns:
        For each date, its file if `out` is given, and otherwise an array of (band, row, column). For a DataArray
        without `out`, a DataArray like it.

    Raises:
        ClearcubeError: For an image, an option or an output that cannot be used.
    """
    resources = Resources.parse(workers, memory)
    options = Fusing(uncertainty, preset, patch, steps, seed, device, resources.workers)
    fuser, reading = make_fuser(method, options), Reading(ratio, band_map, mask, nodata, variable, window, bounds)
    refuse_part(fine, window, bounds)
    with find_cluster(scheduler) as cluster:
        inputs = open_series(fine, coarse, reading, replace(resources, cluster=cluster))
        days = _days(inputs.series, fuser, method, dates)
        if out is None and (uncertainty or cog or is_path(inputs.sources[0])):
            name = inputs.stack.scenes[0].name
            raise OptionError(f"{name}: files in, an uncertainty or a COG need a folder out; give `out`")
        recipe = _recipe(method, options, reading, inputs)
        profiles = [
            recipe.stamped(each) for each in _profiles(inputs, nodata, masks=out is not None)[: 1 + uncertainty]
        ]
        if report is not None and out is not None and Path(report).parent == Path(out):
            make_folder(Path(out))
        pages = [] if report is None else [Target.for_page(Path(report))]
        run = SeriesRun(inputs, fuser, profiles, replace(resources, cluster=cluster, progress=progress))
        if out is None:
            check_targets(pages, inputs.files, overwrite=overwrite)
            results = run.to_arrays(days, lazy=is_labelled(fine) and is_lazy(inputs.stack.scenes[0]))
        else:
            key = recipe.key(inputs.sources, inputs.files)
            results = run.to_files(days, Path(out), key, pages, cog=cog, overwrite=overwrite)
    if report is not None:
        from clearcube.api.reporting import report_series

        report_series(
            Path(report),
            recipe,
            inputs,
            results,
            profiles[0],
            withhold_each(inputs, method, options, resources),
            overwrite=overwrite,
        )
    if out is not None:
        Journal(Path(out)).close()
    elif is_labelled(fine):
        from clearcube.api.labelled import stacked

        return stacked(fine, results, profiles[0])
    return results


def _recipe(method: str, options: Fusing, reading: Reading, inputs: Inputs) -> Recipe:
    chosen = {key: value for key, value in vars(options).items() if value != getattr(Fusing, key) and key != "workers"}
    band_map = None if reading.band_map is None else [band + 1 for band in reading.band_map]
    masks = len(inputs.sources) - len(inputs.series.days) - len(inputs.series.timeline.days)
    fine = [date.fromordinal(day) for day in inputs.series.days]
    read = {**vars(reading), "band_map": band_map, "mask": f"{masks} raster(s)" if masks else None}
    return Recipe("fuse", {"method": method, **chosen, **read, "fine": fine})


def _days(series: Series, fuser: Fuser, method: str, dates: Dates | None) -> list[date]:
    known = np.hstack([series.days, series.timeline.days])
    first, last = (date.fromordinal(day) for day in (known.min(), known.max()))
    days = [date.fromordinal(day) for day in series.timeline.days] if dates is None else listed_dates(dates)
    for day in days:
        if not known.min() - _REACH <= day.toordinal() <= known.max() + _REACH:
            raise OptionError(
                f"--dates has {day}, but the images run from {first} to {last}; add coarse images of that time"
            )
    beyond = [day for day in days if not fuser.reaches(series.days, day.toordinal())]
    if beyond and (dates is not None or beyond == days):
        raise OptionError(f"{method} needs a fine image before and after {beyond[0]}; add one, or use --method auto")
    if beyond:
        logger.warning("%s leaves out %d date(s) that have no fine image on both sides", method, len(beyond))
    return [day for day in days if day not in beyond]


def _profiles(inputs: Inputs, nodata: float | None, *, masks: bool) -> list[Profile]:
    """Of a fused image and its deviation. They follow the first fine image that can mark gaps, or else the first."""
    scenes = inputs.stack.scenes
    model = next((scene for scene in scenes if scene.profile.encoding.nodata is not None), scenes[0])
    encoding = result_encoding(model, None, nodata, masks=masks)

    def undated(tags: Mapping[str, str]) -> dict[str, str]:
        return {key: text for key, text in tags.items() if not dating.is_date_tag(key)}

    domains = {name: undated(tags) for name, tags in model.profile.domains.items()}
    profile = replace(model.profile, encoding=encoding, tags=undated(model.profile.tags), domains=domains)
    return [profile, residual_profile(profile)]
