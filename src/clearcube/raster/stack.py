"""Scenes of one place, laid on one grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from clearcube.errors import InputError
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Grid, Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

_MOST_GROWTH = 4  # of the first scene's area, over and above that of the others


def on_one_grid(scenes: Sequence[Scene]) -> list[Scene]:
    """The scenes on the union of their extents. Their pixels must coincide, as those of one Landsat path do."""
    first = scenes[0].profile.grid
    places = [_place(scene, scenes[0]) for scene in scenes]
    tops, lefts, bottoms, rights = zip(*places, strict=True)
    union = Window(min(tops), min(lefts), max(bottoms), max(rights))
    if union.area > _MOST_GROWTH * sum(place.area for place in places):
        far = max(zip(scenes, places, strict=True), key=lambda pair: abs(pair[1].top) + abs(pair[1].left))[0]
        raise InputError(f"{far.name}: lies far from {scenes[0].name}; give fine images of one place")
    grid = first if union == first.window else first.part(union)
    return [
        scene if place == union else _extended(scene, grid, place.within(union))
        for scene, place in zip(scenes, places, strict=True)
    ]


def _place(scene: Scene, first: Scene) -> Window:
    """Where the scene lies among the first one's pixels."""
    grid, reference = scene.profile.grid, first.profile.grid
    place = reference.locate(grid) if grid.transform and reference.transform else reference.window
    if not place or place.shape != grid.window.shape:
        raise InputError(f"{scene.name}: has other pixels than {first.name}; warp the fine images to one grid")
    if len(scene.profile.bands) != len(first.profile.bands):
        counts = f"has {len(scene.profile.bands)} bands, but {first.name} has {len(first.profile.bands)}"
        raise InputError(f"{scene.name}: {counts}; give fine images with the same bands")
    return place


def _extended(scene: Scene, grid: Grid, place: Window) -> Scene:
    profile, gap_bands = replace(scene.profile, grid=grid), max(scene.gap_bands, 1)
    return replace(scene, profile=profile, read=partial(_read_extended, scene, place, gap_bands), gap_bands=gap_bands)


def _read_extended(scene: Scene, place: Window, gap_bands: int, window: Window) -> Block:
    values = np.zeros((len(scene.profile.bands), *window.shape), scene.profile.encoding.dtype)
    hidden = np.ones((gap_bands, *window.shape), bool)
    if common := window.overlap(place):
        block, inside = scene.read(common.within(place)), common.within(window).slices
        values[inside], hidden[inside] = block.values, False if block.hidden is None else block.hidden
    return Block(values, hidden)


@dataclass(frozen=True)
class Stack:
    """Scenes on one grid, with the same bands."""

    scenes: Sequence[Scene]

    @cached_property
    def physical(self) -> "Physical":
        return Physical([scene.profile for scene in self.scenes])

    def read(self, window: Window) -> Array:
        return self.physical([scene.read(window) for scene in self.scenes])


@dataclass(frozen=True)
class Physical:
    """Gives (scene, band, row, column) from a block of each. Unlike a stack, it carries no pixels to a worker."""

    profiles: Sequence[Profile]

    @cached_property
    def dtype(self) -> np.dtype:
        return np.result_type(np.float32, *(profile.encoding.dtype for profile in self.profiles))

    def __call__(self, blocks: Sequence[Block]) -> Array:
        cubes = [profile.physical(block) for profile, block in zip(self.profiles, blocks, strict=True)]
        return np.stack(cubes, dtype=self.dtype)
