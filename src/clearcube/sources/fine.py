"""Fine scenes as they come, from any sensor and on any grid, as one scene for each date on one grid."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby

import numpy as np

from clearcube.errors import InputError
from clearcube.raster.encoding import Block
from clearcube.raster.gaps import with_hidden
from clearcube.raster.profile import Grid
from clearcube.raster.scene import Scene
from clearcube.raster.stack import extended, mosaicked, with_bands
from clearcube.raster.window import Window
from clearcube.sources.matching import shared_bands

logger = logging.getLogger(__name__)

_MOST_GROWTH = 4  # of the union's area over that of all scenes


def aligned(dated: Sequence[tuple[date, Scene]]) -> tuple[dict[date, Scene], Scene]:
    """The scenes by date, and one whose profile holds all their values. Its pixels are not to be read."""
    scenes = [scene for _, scene in dated]
    bands = shared_bands(scenes)
    if len(bands[0]) < max(len(scene.profile.bands) for scene in scenes):
        logger.warning(
            "%s: the fine images differ in their bands; taking the %d that all have", scenes[0].name, len(bands[0])
        )
    scenes = list(map(with_bands, scenes, bands))
    grid, places = _common_grid(scenes)
    placed = [_on_grid(without_zeros(scene), grid, place) for scene, place in zip(scenes, places, strict=True)]
    days = groupby(zip((day for day, _ in dated), placed, strict=True), lambda pair: pair[0])
    return {day: mosaicked([scene for _, scene in pairs]) for day, pairs in days}, _model(scenes, places, grid)


def without_zeros(scene: Scene) -> Scene:
    """No surface is 0 in every band. Exports from Earth Engine, among others, store gaps so and do not declare it."""
    if len(scene.profile.bands) < 2 or scene.profile.encoding.nodata == 0:
        return scene
    return with_hidden(scene, _hide_zeros)


def _hide_zeros(block: Block, _: Window) -> Block:
    return block if block.values[0].all() else block.hiding(np.asarray(~block.values.any(axis=0, keepdims=True)))


def _common_grid(scenes: Sequence[Scene]) -> tuple[Grid, list[Window]]:
    """The union of the extents, in the pixels of the first scene whose pixels are the largest; and each one's place."""
    first = scenes[0]
    sizes = [place.area / scene.profile.grid.window.area for scene in scenes for place in [_place(scene, first)]]
    first = next(scene for scene, size in zip(scenes, sizes, strict=True) if size > max(sizes) / 2)
    places, grid = [_place(scene, first) for scene in scenes], first.profile.grid
    tops, lefts, bottoms, rights = zip(*places, strict=True)
    union = Window(min(tops), min(lefts), max(bottoms), max(rights))
    if union.area > _MOST_GROWTH * sum(place.area for place in places):
        far = max(zip(scenes, places, strict=True), key=lambda pair: abs(pair[1].top) + abs(pair[1].left))[0]
        raise InputError(f"{far.name}: lies far from {first.name}; give fine images of one place")
    return grid if union == grid.window else grid.part(union), [place.within(union) for place in places]


def _place(scene: Scene, first: Scene) -> Window:
    """The first one's pixels that the scene covers."""
    grid, reference = scene.profile.grid, first.profile.grid
    if grid.matches(reference):
        return reference.window
    if not grid.transform or not reference.transform:
        raise InputError(
            f"{scene.name}: has other pixels than {first.name}, and one has no transform; georeference both"
        )
    steps = np.linspace(0, 1, 9)
    places = reference.pixels_of(grid, np.repeat(steps, 9) * grid.rows, np.tile(steps, 9) * grid.columns)
    if np.isnan(places).any():
        raise InputError(f"{scene.name}: lies far from {first.name}; give fine images of one place")
    low, high = places.min(axis=1) + 0.1, places.max(axis=1) - 0.1
    return Window(*map(math.floor, low), *map(math.ceil, high))


def _on_grid(scene: Scene, grid: Grid, place: Window) -> Scene:
    if not (grid.transform and scene.profile.grid.transform) or scene.profile.grid.matches(grid.part(place)):
        return extended(scene, grid, place)
    from clearcube.io.warping import warped  # arrays need not wait for GDAL to load

    logger.warning("%s: has other pixels than the series, and is averaged onto them", scene.name)
    return extended(warped(scene, grid.part(place)), grid, place)


def _model(scenes: Sequence[Scene], places: Sequence[Window], grid: Grid) -> Scene:
    """It follows the first scene that can mark gaps, or else the first, in a type that holds every scene's range."""
    model = next((scene for scene in scenes if scene.profile.encoding.nodata is not None), scenes[0])
    dtype = np.result_type(*(scene.profile.encoding.dtype for scene in scenes))
    if len({tuple((band.scale, band.offset) for band in scene.profile.bands) for scene in scenes}) > 1:
        dtype = np.result_type(dtype, np.float32)
    encoding = model.profile.encoding
    if dtype != encoding.dtype:  # its nodata value may be one that the others use
        nodata = None if encoding.nodata is None else np.nan if dtype.kind == "f" else np.iinfo(dtype).min
        encoding = replace(encoding, dtype=dtype, nodata=nodata)
    profile = replace(model.profile, grid=grid, encoding=encoding)
    gaps = all(scene.gap_bands or place != grid.window for scene, place in zip(scenes, places, strict=True))
    return replace(model, profile=profile, gap_bands=max(model.gap_bands, gaps))
