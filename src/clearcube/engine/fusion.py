"""A pass over the fine images to survey them, and then passes that predict several dates each."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from clearcube.engine.budget import Resources, schedule
from clearcube.engine.lazy import lazily
from clearcube.engine.stream import stream, write_out
from clearcube.errors import NoDataError, OptionError
from clearcube.methods.contract import Footprint
from clearcube.methods.fuse import Prediction, Preparation, cell_side
from clearcube.methods.fuse.series import Survey
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Destination
from clearcube.raster.stack import Physical, Stack
from clearcube.raster.window import Window

_MOST_DATES = 16  # in one pass: beyond that, what they share no longer counts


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
    footprint = Footprint(cell, 0, 6 * stack.physical.dtype.itemsize * dates * bands, held_bytes=2 * total.means.nbytes)
    stream(stack.scenes, task, schedule(stack.scenes, footprint, 0, resources), 0, take, None)
    if not total.shares.any():
        raise NoDataError(f"{stack.scenes[0].name}: no fine image has a valid pixel; check the nodata values and masks")
    return total


def dates_at_once(stack: Stack, footprint: Footprint, result_bytes: int, resources: Resources) -> int:
    """As many as the budget allows without costing a worker. `result_bytes` are for one pixel of one date."""

    def workers(count: int) -> int:
        return schedule(stack.scenes, _holding(footprint, count), count * result_bytes, resources).workers

    most, count = workers(1), 1
    with suppress(OptionError):
        while count < _MOST_DATES and workers(2 * count) == most:
            count *= 2
    return count


def _holding(footprint: Footprint, count: int) -> Footprint:
    return footprint._replace(held_bytes=footprint.held_bytes + count * footprint.plan_bytes)


@dataclass(frozen=True)
class Date:
    """A date to predict."""

    prediction: Prediction
    own: int | None
    """Its place among the fine images, if it has one. What that shows comes back as it is."""
    profiles: Sequence[Profile]
    """Of the image, and perhaps of its standard deviation."""


def predict(
    stack: Stack,
    prepare: Preparation,
    dates: Sequence[Date],
    footprint: Footprint,
    resources: Resources,
    destination: Destination,
) -> None:
    """Write each date's results to the next of the sinks."""
    result_bytes = sum(sink.profile.pixel_bytes for sink in destination.sinks)
    plan = schedule(stack.scenes, _holding(footprint, len(dates)), result_bytes, resources)
    task = _PredictCell(stack.physical, prepare, dates)
    write_out(stack.scenes, task, plan, footprint, destination, resources.progress)


def predict_lazily(stack: Stack, prepare: Preparation, dates: Sequence[Date], footprint: Footprint) -> list[Any]:
    """Each date's results as Dask arrays."""
    profiles = [profile for date in dates for profile in date.profiles]
    return lazily(stack.scenes, _PredictCell(stack.physical, prepare, dates), footprint, profiles)


@dataclass(frozen=True)
class _PredictCell:
    physical: Physical
    prepare: Preparation
    dates: Sequence[Date]

    def __call__(self, blocks: list[Block], context: Window, core: Window) -> list[Block]:
        cubes = self.physical(blocks)
        prepared, cubes = self.prepare(cubes, context), cubes[:, *core.slices]
        hidden = np.isnan(cubes)
        unseen, results = np.asarray(hidden.all(axis=0)), []
        for date in self.dates:
            images = date.prediction.map(prepared, context, core)
            if date.own is not None:
                known = (cubes[date.own], 0)
                images = tuple(np.where(hidden[date.own], *pair) for pair in zip(images, known, strict=False))
            results += [profile.stored(image, unseen) for profile, image in zip(date.profiles, images, strict=True)]
        return results
