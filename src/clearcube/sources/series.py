"""The user's fine and coarse images, as a series that a method can take."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.errors import InputError, OptionError
from clearcube.io.products import Request
from clearcube.io.scenes import files_of
from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import Fuser
from clearcube.methods.fuse.series import Series, Timeline
from clearcube.raster import Array
from clearcube.raster.crs import same_crs
from clearcube.raster.gaps import with_masks
from clearcube.raster.scene import Scene
from clearcube.raster.stack import Stack, on_one_grid
from clearcube.raster.views import cropped
from clearcube.sources.coarse import find_ratio, matching_bands, on_blocks
from clearcube.sources.dates import by_date, date_of, paths_in
from clearcube.sources.scenes import load, open_mask, part_of, refuse_part
from clearcube.sources.survey import survey
from clearcube.sources.types import Box, SeriesSource, Source, is_dataarray, is_path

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

    @property
    def options(self) -> dict[str, object]:
        """For the outputs' history."""
        reading, masks = self.reading, len(self.sources) - len(self.series.days) - len(self.series.timeline.days)
        return vars(reading) | {
            "band_map": None if reading.band_map is None else [band + 1 for band in reading.band_map],
            "mask": f"{masks} raster(s)" if masks else None,
            "fine": [date.fromordinal(day) for day in self.series.days],
        }

    def tiling(self, fuser: Fuser) -> Tiling:
        """The method's, and the coarse images that are kept at hand."""
        tiling = fuser.tiling(self.series)
        cached = min(_CACHE_BYTES, len(self.series.timeline.days) * self.series.block_bytes)
        return tiling._replace(held_bytes=tiling.held_bytes + cached)


@dataclass(frozen=True, eq=False)
class _Mask:
    day: date | None
    source: Source
    scene: Scene

    def fits(self, day: date, scene: Scene) -> bool:
        return self.day in (None, day) and self.scene.profile.grid.matches(scene.profile.grid)


def open_series(fine: SeriesSource, coarse: SeriesSource, reading: SeriesReading, resources: Resources) -> Inputs:
    """Coarse images are opened only when they are needed."""
    refuse_part(fine, reading.window, reading.bounds)
    fine_sources, coarse_sources, masks = by_date(fine, "--fine"), by_date(coarse, "--coarse"), _masks(reading.mask)
    if len(fine_sources) > _MOST_FINE_DATES:
        raise OptionError(
            f"--fine has {len(fine_sources)} dates, over the limit of {_MOST_FINE_DATES}; split the series"
        )

    def opened(role: str, day: date, source: Source, candidates: list[_Mask]) -> Scene:
        request = Request(reading.variable if role == "fine" else None, clear=True)
        scene = load(source, None, reading.nodata, f"the {role} array of {day}", request)
        return with_masks(scene, [mask.scene for mask in candidates if mask.fits(day, scene)])

    scenes = [opened("fine", day, source, masks) for day, source in fine_sources.items()]
    coarse_masks = [mask for mask in masks if not any(map(mask.fits, fine_sources, scenes))]
    for stray in coarse_masks:
        day = stray.day or next(iter(coarse_sources))
        if day not in coarse_sources or not stray.fits(day, opened("coarse", day, coarse_sources[day], [])):
            raise InputError(f"{stray.scene.name}: no image has this mask's date and grid; correct it or leave it out")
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
        return opened("coarse", *coarse_items[index], coarse_masks)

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
    files = [name for scene in [*scenes, *(mask.scene for mask in masks)] for name in scene.files]
    files += [name for each in coarse_sources.values() if is_path(each) for name in files_of(each)]
    dates = [*fine_sources, *coarse_sources, *(mask.day for mask in masks)]
    return Inputs(series, stack, sources, dates, files, fine, reading)


def _block_side(ratio: float, fine: Scene) -> int:
    if not 1.5 <= ratio <= _LARGEST_RATIO:
        raise OptionError(
            f"{fine.name}: {ratio:g} of its pixels span a coarse one; that --ratio must be from 2 to {_LARGEST_RATIO}"
        )
    least = math.ceil(math.sqrt(fine.profile.grid.window.area / _MOST_BLOCKS))
    if least > round(ratio):
        logger.warning("%s: is so large that the coarse images are averaged to %d of its pixels", fine.name, least)
    return max(round(ratio), least)


def _masks(given: Any) -> list[_Mask]:
    if is_dataarray(given) and given.ndim == 2:
        return [_Mask(None, given, open_mask(given))]
    if isinstance(given, Mapping) or is_dataarray(given):
        return [_Mask(day, source, open_mask(source)) for day, source in by_date(given, "--mask").items()]
    return [_Mask(date_of(path), path, open_mask(path)) for path in paths_in(given or [], "--mask")]
