"""A fusion method's prediction of a fine image that it was not shown."""

import operator
from dataclasses import dataclass
from datetime import date

import numpy as np

from clearcube.engine.budget import Resources, schedule
from clearcube.engine.comparison import compare
from clearcube.engine.stream import fold, tuned_for_cells
from clearcube.methods.contract import Footprint
from clearcube.methods.fuse import Fuser, Prediction, Preparation
from clearcube.methods.fuse.series import Series
from clearcube.metrics import Scores
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.stack import Stack
from clearcube.raster.window import Window

_NINETY_PERCENT = 1.645  # standard deviations


@dataclass(frozen=True)
class Validation:
    """How well one fine image was predicted from the others."""

    date: date
    scores: Scores
    linear: Scores
    """Those of plain interpolation in time."""
    coverage: float | None
    """The share of the truth within the 90% interval, for a method that gives one."""


@dataclass(frozen=True)
class Trial:
    stack: Stack
    """With the withheld image, at `index`."""
    index: int
    ratio: int
    prepare: Preparation
    prediction: Prediction
    footprint: Footprint
    resources: Resources

    @classmethod
    def of(
        cls, stack: Stack, series: Series, index: int, fuser: Fuser, footprint: Footprint, resources: Resources
    ) -> "Trial":
        schedule(stack.scenes, footprint, 0, resources)  # refuses a budget that is too small before any work
        with tuned_for_cells():
            predictor = fuser.fit(series.without(index))
            return cls(
                stack, index, series.ratio, predictor.prepare, predictor.plan(series.days[index]), footprint, resources
            )

    def scores(self) -> Scores | None:
        return compare(
            self.stack.scenes, lambda *cell: self._images(*cell)[:2], None, self.ratio, self.resources, self.footprint
        )

    def coverage(self) -> float:
        def counts(blocks: list[Block], context: Window, core: Window) -> Array:
            predicted, truth, deviation = self._images(blocks, context, core)
            error = abs(predicted - truth)
            return np.array([(error <= _NINETY_PERCENT * deviation).sum(), (error == error).sum()])

        within, total = fold(self.stack.scenes, counts, operator.add, 0, self.resources, self.footprint)
        return float(within / total)

    def _images(self, blocks: list[Block], context: Window, core: Window) -> Array:
        """The prediction, the truth, and the deviation if there is one."""
        cubes = self.stack.physical(blocks)
        truth, others = cubes[self.index][core.slices], np.delete(cubes, self.index, 0)
        predicted, *deviation = self.prediction.map(self.prepare(others, context), context, core)
        unseen = np.isnan(others[:, *core.slices]).all(axis=0)
        return np.array([np.where(unseen, np.nan, predicted), truth, *deviation], np.float64)
