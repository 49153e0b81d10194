"""The user's fine and coarse images, as a series that a method can take."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property, lru_cache
from itertools import groupby

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.errors import InputError, NoDataError, OptionError
from clearcube.io.products import Request
from clearcube.io.scenes import files_of
from clearcube.methods.fuse.offsets import hidden_offset
from clearcube.methods.fuse.series import MOST_NEIGHBOURS, Series, block_cubes
from clearcube.methods.fuse.survey import Survey
from clearcube.methods.fuse.timeline import Timeline
from clearcube.ops.blocks import Blocks
from clearcube.raster import Array
from clearcube.raster.scene import Scene
from clearcube.raster.stack import with_bands
from clearcube.raster.views import cropped
from clearcube.raster.window import Window
from clearcube.sources.coarse import Lattice
from clearcube.sources.dated import dated, dated_masks, load_coarse, masked, shared_out
from clearcube.sources.fine import aligned, without_zeros
from clearcube.sources.masks import Mask
from clearcube.sources.matching import coarse_bands
from clearcube.sources.placing import Placing
from clearcube.sources.scenes import load, part_of, refuse_part
from clearcube.sources.survey import Surveys
from clearcube.sources.types import Box, SeriesSource, Source, is_path

_MOST_BANDS, _MOST_FINE_SCENES = 40, 2000
_BLOCK_BYTES = 2**30  # for all cubes of blocks. It is fixed, so that the budget never changes a result
_LONE_SIDE, _LONE_BLOCKS = 16, 10  # a block without coarse images, unless that leaves fewer across the scene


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
    """Days are ordinals."""

    series: Series
    scenes: dict[int, Scene]
    """The fine images, one for each day, on one grid and with the same bands."""
    model: Scene
    """Its profile holds the values of them all."""
    first_day: Callable[[], int]
    """That of the fine image against which the others' offsets are measured."""
    fine: dict[int, list[Source]]
    coarse: dict[int, list[Source]]
    masks: list[Mask]
    given: SeriesSource
    """The fine series, as the caller gave it."""
    reading: SeriesReading

    @property
    def options(self) -> dict[str, object]:
        """For the outputs' history."""
        reading, endings = self.reading, dict.fromkeys(mask.ending for mask in self.masks)
        return vars(reading) | {
            "band_map": None if reading.band_map is None else [band + 1 for band in reading.band_map],
            "mask": f"given{''.join(endings)}" if self.masks else None,
        }

    @cached_property
    def files(self) -> list[str]:
        """Those that no output may replace."""
        files = [name for scene in self.scenes.values() for name in scene.files]
        files += [name for mask in self.masks for name in mask.files]
        return files + [name for names in self.coarse_files.values() for name in names]

    @cached_property
    def coarse_files(self) -> dict[int, list[str]]:
        paths = {day: [source for source in sources if is_path(source)] for day, sources in self.coarse.items()}
        return {day: [name for path in each for name in files_of(path)] for day, each in paths.items()}


def open_series(
    fine: SeriesSource, coarse: SeriesSource | None, reading: SeriesReading, resources: Resources
) -> Inputs:
    """Coarse images are opened only when they are needed."""
    refuse_part(fine, reading.window, reading.bounds)
    fine_sources, coarse_sources = _by_day(fine, "--fine"), {} if coarse is None else _by_day(coarse, "--coarse")
    if (count := sum(map(len, fine_sources.values()))) > _MOST_FINE_SCENES:
        raise OptionError(f"--fine has {count:,} scenes, over the limit of {_MOST_FINE_SCENES:,}; split the series")
    if coarse is None and (reading.ratio is not None or reading.band_map is not None):
        raise OptionError("--ratio and --band-map describe the coarse images; give --coarse, or leave them out")

    def open_fine(day: date, source: Source) -> Scene:
        request = Request(reading.variable, clear=True)
        return load(source, None, reading.nodata, f"the fine array of {day}", request, reading.channel_axis)

    @lru_cache(maxsize=1)
    def open_coarse(day: date) -> list[Scene]:
        variable, name = reading.variable if reading.band_map is None else None, f"the coarse array of {day}"
        sources = coarse_sources.get(day.toordinal(), [])
        return [load_coarse(source, reading.nodata, name, variable, reading.channel_axis) for source in sources]

    def any_coarse(day: date | None) -> Scene | None:
        return next(iter(open_coarse(day or date.fromordinal(min(coarse_sources, default=1)))), None)

    unmasked = [
        (day := date.fromordinal(key), open_fine(day, each)) for key in fine_sources for each in fine_sources[key]
    ]
    masks = dated_masks(reading.mask, reading.channel_axis)
    fine_masks, coarse_masks = shared_out(masks, unmasked, any_coarse)
    by_date, whole = aligned([(day, masked(scene, day, fine_masks)) for day, scene in unmasked])
    if len(whole.profile.bands) > _MOST_BANDS:
        raise InputError(f"{whole.name}: has more than the limit of {_MOST_BANDS} bands; fuse them in groups")
    part = part_of(whole, reading.window, reading.bounds)
    scenes, model = {day.toordinal(): cropped(scene, part) for day, scene in by_date.items()}, cropped(whole, part)

    def coarse_scenes(ordinal: int) -> list[Scene]:
        found = (masked(scene, day, coarse_masks) for day in [date.fromordinal(ordinal)] for scene in open_coarse(day))
        return [without_zeros(with_bands(each, coarse_bands(each, model.profile, reading.band_map))) for each in found]

    held, fitting = block_cubes(len(scenes), len(coarse_sources))
    cube_bytes, window = 4 * len(model.profile.bands), model.profile.grid.window
    most = _BLOCK_BYTES // (cube_bytes * (held + fitting))
    if coarse_sources:
        days, sample = np.array(list(coarse_sources)), coarse_scenes(nearest_day(coarse_sources, min(scenes)))
        lattice = Lattice.of(sample, Placing(whole.profile.grid, part), reading.ratio, most)
        kept = min(len(scenes), MOST_NEIGHBOURS) + 2
        blocks = lattice.blocks
        timeline = Timeline(sample[0].name, days, lambda place: lattice.image(coarse_scenes(int(days[place]))), kept)
    else:
        side = max(min(_LONE_SIDE, min(window.shape) // _LONE_BLOCKS), math.ceil(math.sqrt(window.area / most)), 2)
        blocks, timeline = Blocks.squares(window, side), None
    surveys = Surveys(scenes, blocks, resources, held * cube_bytes * math.prod(blocks.shape))
    series, first_day = _harmonised(scenes, blocks, surveys, timeline)
    return Inputs(series, scenes, model, first_day, fine_sources, coarse_sources, masks, fine, reading)


def nearest_day(days: dict[int, list[Source]], day: int) -> int:
    return min(days, key=lambda other: abs(other - day))


def _harmonised(
    scenes: dict[int, Scene], blocks: Blocks, surveys: Surveys, timeline: Timeline | None
) -> tuple[Series, Callable[[], int]]:
    """The series without the offsets that some of its fine images have, and the day that those are measured from."""
    profile = next(iter(scenes.values())).profile

    @cache
    def first_day() -> int:
        for day in scenes:
            if surveys(day).shares.any():
                return day
        name = next(iter(scenes.values())).name
        raise NoDataError(f"{name}: no fine image has a valid pixel; check the nodata values and masks")

    @cache
    def offset(day: int) -> float:
        first = first_day()
        coarse = (lambda: (timeline.at(day), timeline.at(first))) if timeline else None
        return 0 if day == first else hidden_offset(surveys(day), surveys(first), coarse)

    def survey(day: int) -> Survey:
        found, shift = surveys(day), offset(day)
        return found._replace(means=found.means - shift, samples=found.samples - shift) if shift else found

    def read(day: int, window: Window) -> Array:
        cube: Array = scenes[day].profile.physical(scenes[day].read(window)) - offset(day)
        return cube

    days = np.array(list(scenes))
    return Series(days, len(profile.bands), profile.grid.window, blocks, read, survey, offset, timeline), first_day


def _by_day(given: SeriesSource, role: str) -> dict[int, list[Source]]:
    groups = groupby(dated(given, role), lambda pair: pair[0])
    return {day.toordinal(): [source for _, source in pairs] for day, pairs in groups}
