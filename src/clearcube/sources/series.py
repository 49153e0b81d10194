"""The user's fine and coarse images, as a series that a method can take."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.errors import InputError, OptionError
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.scenes import files_of
from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import Fuser
from clearcube.methods.fuse.series import Series, Timeline
from clearcube.raster import Array
from clearcube.raster.crs import same_crs
from clearcube.raster.scene import Scene
from clearcube.raster.stack import Stack, on_one_grid
from clearcube.raster.views import cropped
from clearcube.sources.coarse import find_ratio, matching_bands, on_blocks
from clearcube.sources.dated import dated, dated_masks, load_coarse, masked, shared_out
from clearcube.sources.masks import Mask
from clearcube.sources.scenes import load, part_of, refuse_part
from clearcube.sources.survey import survey
from clearcube.sources.types import Box, SeriesSource, Source, is_path

logger = logging.getLogger(__name__)

_MOST_BANDS, _MOST_FINE_DATES, _LARGEST_RATIO = 40, 200, 500
_MOST_BLOCKS = 1_000_000
_CACHE_BYTES = 2**26  # of coarse images


@dataclass(frozen=True)
class SeriesReading:
    """The user's options for reading a series."""

    ratio: float | None
    band_map: Sequence[int] | None
    mask: SeriesSource | None
    nodata: float | None
    variable: str | None
    window: Box
    bounds: Box
    channel_axis: int | None


@dataclass(frozen=True)
class Inputs:
    series: Series
    stack: Stack
    sources: list[Source]
    dates: list[date | None]
    """The sources' own. Both list the fine images, the coarse ones and then the masks."""
    files: list[str]
    """Those that no output may replace."""
    given: SeriesSource
    """The fine series, as the caller gave it."""
    reading: SeriesReading
    masks: list[Mask]

    @property
    def options(self) -> dict[str, object]:
        """For the outputs' history."""
        reading, endings = self.reading, dict.fromkeys(mask.ending for mask in self.masks)
        return vars(reading) | {
            "band_map": None if reading.band_map is None else [band + 1 for band in reading.band_map],
            "mask": f"{len(self.masks)} raster(s){''.join(endings)}" if self.masks else None,
            "fine": [date.fromordinal(day) for day in self.series.days],
        }

    def tiling(self, fuser: Fuser) -> Tiling:
        """The method's, and the coarse images that are kept at hand."""
        tiling = fuser.tiling(self.series)
        cached = min(_CACHE_BYTES, len(self.series.timeline.days) * self.series.block_bytes)
        return tiling._replace(held_bytes=tiling.held_bytes + cached)


def open_series(fine: SeriesSource, coarse: SeriesSource, reading: SeriesReading, resources: Resources) -> Inputs:
    """Coarse images are opened only when they are needed."""
    refuse_part(fine, reading.window, reading.bounds)
    fine_sources, coarse_sources = _by_date(fine, "--fine"), _by_date(coarse, "--coarse")
    masks = dated_masks(reading.mask, reading.channel_axis)
    if len(fine_sources) > _MOST_FINE_DATES:
        raise OptionError(
            f"--fine has {len(fine_sources)} dates, over the limit of {_MOST_FINE_DATES}; split the series"
        )

    def open_fine(day: date) -> Scene:
        request = Request(reading.variable, clear=True)
        return load(fine_sources[day], None, reading.nodata, f"the fine array of {day}", request, reading.channel_axis)

    def open_coarse(day: date) -> Scene:
        variable, name = reading.variable if reading.band_map is None else None, f"the coarse array of {day}"
        return load_coarse(coarse_sources[day], reading.nodata, name, variable, reading.channel_axis)

    def any_coarse(day: date | None) -> Scene | None:
        return open_coarse(day or min(coarse_sources)) if day is None or day in coarse_sources else None

    unmasked = [(day, open_fine(day)) for day in fine_sources]
    fine_masks, coarse_masks = shared_out(masks, unmasked, any_coarse)
    scenes = [masked(scene, day, fine_masks) for day, scene in unmasked]
    first = scenes[0]
    for scene in scenes:
        if not same_crs(scene.profile.grid.crs, first.profile.grid.crs):
            raise InputError(f"{scene.name}: has another CRS than {first.name}; warp the fine images to one grid")
    if len(first.profile.bands) > _MOST_BANDS:
        raise InputError(f"{first.name}: has more than the limit of {_MOST_BANDS} bands; fuse them in groups")
    scenes = on_one_grid(scenes)
    whole, part = scenes[0].profile.grid, part_of(scenes[0], reading.window, reading.bounds)
    stack = Stack([cropped(scene, part) for scene in scenes])
    profile, coarse_items = stack.scenes[0].profile, list(coarse_sources.items())

    @lru_cache(maxsize=1)
    def coarse_scene(index: int) -> Scene:
        return masked(open_coarse(day := coarse_items[index][0]), day, coarse_masks)

    nearest = min(range(len(coarse_items)), key=lambda index: abs(coarse_items[index][0] - next(iter(fine_sources))))
    sample = coarse_scene(nearest)
    side = _block_side(find_ratio(sample, whole) if reading.ratio is None else reading.ratio, stack.scenes[0])
    block_bytes = stack.physical.dtype.itemsize * len(profile.bands) * profile.grid.window.coarsened(side).area

    @lru_cache(maxsize=max(_CACHE_BYTES // block_bytes, 2))
    def coarse_image(index: int) -> Array:
        scene = coarse_scene(index)
        return on_blocks(scene, matching_bands(scene, profile, reading.band_map), whole, part, side)

    days, coarse_days = (np.array([day.toordinal() for day in sources]) for sources in (fine_sources, coarse_sources))
    timeline = Timeline(sample.name, coarse_days, coarse_image)
    series = Series(
        days,
        len(profile.bands),
        profile.grid.window,
        side,
        stack.read,
        lambda: survey(stack, side, resources),
        timeline,
    )
    sources = [*fine_sources.values(), *coarse_sources.values(), *(mask.source for mask in masks)]
    files = [name for scene in scenes for name in scene.files] + [name for mask in masks for name in mask.files]
    files += [name for each in coarse_sources.values() if is_path(each) for name in files_of(each)]
    dates = [*fine_sources, *coarse_sources, *(mask.day for mask in masks)]
    return Inputs(series, stack, sources, dates, files, fine, reading, masks)


def _block_side(ratio: float, fine: Scene) -> int:
    if not 1.5 <= ratio <= _LARGEST_RATIO:
        raise OptionError(
            f"{fine.name}: {ratio:g} of its pixels span a coarse one; that --ratio must be from 2 to {_LARGEST_RATIO}"
        )
    least = math.ceil(math.sqrt(fine.profile.grid.window.area / _MOST_BLOCKS))
    if least > round(ratio):
        logger.warning("%s: is so large that the coarse images are averaged to %d of its pixels", fine.name, least)
    return max(round(ratio), least)


def _by_date(given: SeriesSource, role: str) -> dict[date, Source]:
    found: dict[date, Source] = {}
    for day, source in dated(given, role):
        if day in found:
            name, other = (
                Location.of(each) if is_path(each) else f"an array in {role}" for each in (source, found[day])
            )
            raise InputError(f"{name}: is of {day}, and so is {other}; give one file with all bands for each date")
        found[day] = source
    return found
