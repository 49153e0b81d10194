"""Scores, gathered cell by cell."""

from collections.abc import Sequence

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.engine.stream import CellTask, map_reduce
from clearcube.methods.contract import Tiling
from clearcube.metrics import Errors, Moments, Scores, scores
from clearcube.metrics.ssim import RADIUS
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window


def compare(
    scenes: Sequence[Scene],
    pair: CellTask[Array],
    peak: float | None,
    scale: float,
    resources: Resources,
    tiling: Tiling | None = None,
) -> Scores | None:
    """None if no sample is valid in both. `pair` makes the result and the truth for a window, within `tiling`."""
    whole = scenes[0].profile.grid.window

    def common(blocks: list[Block], context: Window, window: Window) -> Array:
        both = pair(blocks, context, window)
        np.copyto(both, np.nan, where=np.isnan(both).any(axis=0))
        return both

    moments = map_reduce(scenes, lambda *cell: Moments.of(common(*cell)), Moments.merge, 0, resources, tiling)
    if not moments.samples.any():
        return None
    top = peak or moments.peak

    def errors(blocks: list[Block], context: Window, core: Window) -> Errors:
        window = core.grown(RADIUS, context.within(context))
        return Errors.of(common(blocks, context, window), core.within(window), whole, top)

    return scores(moments, map_reduce(scenes, errors, Errors.merge, RADIUS, resources, tiling), top, scale)
