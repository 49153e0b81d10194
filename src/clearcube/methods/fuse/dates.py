"""A fusion method for some dates, as the engine runs it: the fine images in, and each date's outputs out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from clearcube.methods.contract import Cell, Input, Tiling
from clearcube.methods.fuse import Prediction, Predictor, Preparation
from clearcube.raster import Array
from clearcube.raster.window import Window


@dataclass(frozen=True)
class AtDates:
    physical: ClassVar = True
    predictor: Callable[[], Predictor]
    """Fits the method to the series when it is first called. All passes share that."""
    per_date: Tiling
    fine_days: Array
    days: Sequence[int]

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        return self.per_date._replace(held_bytes=self.per_date.held_bytes + len(self.days) * self.per_date.date_bytes)

    def fit(self, inputs: Sequence[Input]) -> "_Predictions":
        predictor, known = self.predictor(), self.fine_days
        own = [int(known.searchsorted(day)) if day in known else None for day in self.days]
        return _Predictions(predictor.prepare, [predictor.plan(day) for day in self.days], own)


@dataclass(frozen=True)
class _Predictions:
    prepare: Preparation
    predictions: Sequence[Prediction]
    own: Sequence[int | None]
    """Each date's place among the fine images, if it has one. What that shows comes back as it is."""

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        cubes, context = np.stack([cell.values for cell in cells]), cells[0].window
        prepared, cubes = self.prepare(cubes, context), cubes[:, *core.slices]
        hidden = np.isnan(cubes)
        unseen = np.asarray(hidden.all(axis=0))
        results: list[Array] = []
        for prediction, own in zip(self.predictions, self.own, strict=True):
            images = prediction.map(prepared, context, core)
            if own is not None:
                images = tuple(np.where(hidden[own], *pair) for pair in zip(images, (cubes[own], 0), strict=False))
            results += [np.where(unseen, np.nan, image) for image in images] if unseen.any() else images
        return results
