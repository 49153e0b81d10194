"""A swath on a map grid, by a table that gives each of the map's pixels one of the swath's."""

from dataclasses import dataclass, replace

import numpy as np

from clearcube.errors import InputError
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Grid
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window

_SIDE = 96  # a swath lies askew, so a long window of the map would take nearly all of it


def projected(swath: Scene, table: Scene, grid: Grid) -> Scene:
    """The table's two bands are the swath's row and column, counted from 1, with 0 where it does not reach."""
    profile = replace(swath.profile, grid=grid)
    resident = swath.resident_bytes + table.resident_bytes + (2 * _SIDE) ** 2 * profile.pixel_bytes
    return replace(swath, profile=profile, read=_Lookup(swath, table.read), resident_bytes=resident)


@dataclass(frozen=True)
class _Lookup:
    swath: Scene
    table: Read

    def __call__(self, window: Window) -> Block:
        profile, table = self.swath.profile, self.table(window).values.astype(int) - 1
        values = np.full((len(profile.bands), *window.shape), profile.encoding.nodata, profile.encoding.dtype)
        for cell in (cell.slices for row in window.within(window).split(_SIDE) for cell in row):
            if (inside := (table[cell] >= 0).all(axis=0)).any():
                rows, columns = table[cell][:, inside]
                part = Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
                if part.overlap(profile.grid.window) != part:
                    raise InputError(
                        f"{self.swath.name}: its lookup table is that of a larger swath; leave out --variable"
                    )
                values[cell][:, inside] = self.swath.read(part).values[:, rows - part.top, columns - part.left]
        return Block(values)
