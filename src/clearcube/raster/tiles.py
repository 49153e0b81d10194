"""A cache for files whose tiles are much larger than a method's cells, and slow to decode."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window


def with_tile_cache(scene: Scene, side: int) -> Scene:
    """A scene without masks, with the two rows of tiles at hand that a row of cells can touch."""
    whole = scene.profile.grid.window
    held = min(2 * side, whole.bottom) * whole.right * scene.profile.pixel_bytes
    return replace(scene, read=_Tiles(scene.read, whole, side), resident_bytes=scene.resident_bytes + held)


class _Tiles:
    def __init__(self, read: Read, whole: Window, side: int) -> None:
        self.read, self.whole, self.side = read, whole, side
        self.tile: Callable[[Window], Block] = lru_cache(2 * whole.coarsened(side).right)(read)

    def __reduce__(self) -> tuple[type, tuple[Read, Window, int]]:
        return _Tiles, (self.read, self.whole, self.side)

    def __call__(self, window: Window) -> Block:
        def part(row: int, column: int) -> Array:
            tile = Window(row, column, row + 1, column + 1).scaled(self.side).grown(0, self.whole)
            return self.tile(tile).values[window.grown(0, tile).within(tile).slices]

        top, left, bottom, right = window.coarsened(self.side)
        return Block(np.block([[part(row, column) for column in range(left, right)] for row in range(top, bottom)]))
