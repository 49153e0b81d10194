"""A fusion method for some dates, as the engine runs it: the fine images in, and each date's outputs out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby
from typing import ClassVar, NamedTuple

import numpy as np

from clearcube.methods.contract import Cell, Input, Tiling
from clearcube.methods.fuse import Fuser, Prediction, Predictor, Preparation
from clearcube.methods.fuse.series import Series
from clearcube.raster import Array
from clearcube.raster.window import Window


class Quality(IntEnum):
    """Where a sample of a result comes from. 0 is nodata."""

    OBSERVED = 1
    FILLED = 2
    REJECTED = 3


class Fits:
    """A method's fits to a series. Passes run in the order of time, so only the last is kept."""

    def __init__(self, fuser: Fuser, series: Series) -> None:
        self.fuser, self.series = fuser, series
        self._last: dict[tuple[int, ...], Predictor] = {}

    def to(self, days: tuple[int, ...]) -> Predictor:
        if days not in self._last:
            self._last.clear()  # first, for the memory
            self._last[days] = self.fuser.fit(self.series, days)
        return self._last[days]


@dataclass(frozen=True)
class AtDates:
    physical: ClassVar = True
    fits: Fits
    neighbours: Mapping[int, tuple[int, ...]]
    """For each day to predict, in order, the fine days to predict it from."""

    @property
    def fine_days(self) -> list[int]:
        """Those of its inputs."""
        return sorted({day for days in self.neighbours.values() for day in days})

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        series = self.fits.series
        tiling, surfaces = self.fits.fuser.tiling(series), sum(map(len, set(self.neighbours.values())))
        return tiling._replace(
            pixel_bytes=tiling.pixel_bytes + 4 * series.bands * len(inputs),
            held_bytes=tiling.held_bytes + len(self.neighbours) * tiling.date_bytes + surfaces * series.block_bytes,
        )

    def fit(self, inputs: Sequence[Input]) -> "_Predictions":
        known = self.fine_days
        groups = [self._group(days, list(targets)) for days, targets in groupby(self.neighbours, self.neighbours.get)]
        return _Predictions(groups, list(map(self.fits.series.offset, known)), "quality" in self.fits.fuser.outputs)

    def _group(self, days: tuple[int, ...] | None, targets: list[int]) -> "_Group":
        assert days
        predictor, known = self.fits.to(days), self.fine_days
        predictions = [(predictor.at(day), days.index(day) if day in days else None) for day in targets]
        return _Group([known.index(day) for day in days], predictor.prepare, predictions)


class _Group(NamedTuple):
    """The dates that are predicted from the same fine ones."""

    inputs: list[int]
    prepare: Preparation
    predictions: list[tuple[Prediction, int | None]]
    """Each with its date's place among those inputs, if it has one. What that shows comes back as it is."""


@dataclass(frozen=True)
class _Predictions:
    groups: Sequence[_Group]
    offsets: Sequence[float]
    quality: bool

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        cubes = [
            cell.values - offset if offset else cell.values for cell, offset in zip(cells, self.offsets, strict=True)
        ]
        return [image for group in self.groups for image in self._mapped(group, cubes, cells[0].window, core)]

    def _mapped(self, group: _Group, cubes: list[Array], context: Window, core: Window) -> list[Array]:
        stack, results = np.stack([cubes[index] for index in group.inputs]), []
        prepared, rejected = group.prepare(stack, context)
        hidden = np.isnan(stack[:, *core.slices])
        unseen, seen = (
            np.asarray(hidden.all(axis=0)),
            np.stack([pick.reduce(stack, (0, 2, 3)) for pick in (np.fmin, np.fmax)])[..., None, None],
        )
        for prediction, own in group.predictions:
            images = list(prediction.map(prepared, context, core))
            if bounds := prediction.bounds:
                bounds.admitting(seen).clip(images[0])
            quality = np.broadcast_to(np.float32(Quality.FILLED), unseen.shape)
            if own is not None:
                observed = ~hidden[own] & ~rejected[own][core.slices[1:]]
                images = [np.where(observed, *pair) for pair in zip((stack[own][core.slices], 0), images, strict=False)]
                if self.quality:
                    quality = np.select(
                        [observed, ~hidden[own]], np.array([Quality.OBSERVED, Quality.REJECTED], "f"), quality
                    )
            images += [quality] * self.quality
            results += [np.where(unseen, np.nan, image) for image in images] if unseen.any() else images
        return results
