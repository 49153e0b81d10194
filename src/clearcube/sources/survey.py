"""One pass over the fine images, for what a fusion method is fitted on."""

import math

import numpy as np

from clearcube.engine.budget import Resources, schedule
from clearcube.engine.stream import stream
from clearcube.errors import NoDataError
from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import cell_side
from clearcube.methods.fuse.series import Survey
from clearcube.raster.encoding import Block
from clearcube.raster.stack import Stack
from clearcube.raster.window import Window


def survey(stack: Stack, ratio: int, resources: Resources) -> Survey:
    dates, (bands, _, _) = len(stack.scenes), stack.scenes[0].profile.shape
    shape = (dates, bands, *stack.scenes[0].profile.grid.window.coarsened(ratio).shape)
    pairs = (bands, dates, dates)
    total = Survey(
        np.empty(shape, stack.physical.dtype),
        np.empty(shape, np.float32),
        np.zeros(pairs),
        np.zeros(pairs),
        np.zeros(pairs[:2]),
    )

    def task(blocks: list[Block], context: Window, _: Window) -> tuple[Window, Survey]:
        return context.coarsened(ratio), Survey.of(stack.physical(blocks), ratio)

    def take(_: Window, cells: list[tuple[Window, Survey]]) -> None:
        for place, part in cells:
            total.means[:, *place.slices], total.shares[:, *place.slices] = part.means, part.shares
            for sums, more in zip(total[2:], part[2:], strict=True):
                sums += more

    cell = math.ceil(cell_side(dates, bands) / ratio) * ratio
    tiling = Tiling(cell, 0, 6 * stack.physical.dtype.itemsize * dates * bands, held_bytes=2 * total.means.nbytes)
    stream(stack.scenes, task, schedule(stack.scenes, tiling, 0, resources), 0, take, None)
    if not total.shares.any():
        raise NoDataError(f"{stack.scenes[0].name}: no fine image has a valid pixel; check the nodata values and masks")
    return total
