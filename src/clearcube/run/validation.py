"""A fusion method's prediction of a fine image that it was not shown."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.engine.comparison import compare
from clearcube.engine.stream import map_reduce
from clearcube.engine.task import MapCell
from clearcube.methods import takes
from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import Fuser
from clearcube.methods.fuse.dates import AtDates, Fits
from clearcube.methods.fuse.linear import Linear
from clearcube.metrics import Scores, Validation
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.run.job import Job
from clearcube.sources.series import Inputs

_NINETY_PERCENT = 1.645  # standard deviations


def withhold_each(inputs: Inputs, fuser: Fuser, resources: Resources) -> list[Validation]:
    """Leave-one-out. A date is left out if the method cannot reach it, or if no other shows any of its ground."""
    if takes(fuser, "uncertainty"):
        fuser = replace(fuser, uncertainty=True)  # type: ignore[type-var]
    days, quiet, found = inputs.series.days.tolist(), replace(resources, progress=None), []
    for index, day in enumerate(days):
        others = inputs.series.without(day)
        neighbours = others.neighbours(day).days
        if neighbours and fuser.reaches(others, day):
            linear, own = (AtDates(Fits(method, others), {day: neighbours}) for method in (Linear(), fuser))
            if baseline := _Holdout.of(inputs, day, linear, quiet).scores():
                holdout = _Holdout.of(inputs, day, own, quiet)
                scores = holdout.scores()
                assert scores  # it predicts the same samples
                coverage = holdout.coverage() if "uncertainty" in fuser.outputs else None
                found.append(Validation(date.fromordinal(day), scores, baseline, coverage))
        if resources.progress:
            resources.progress(index + 1, len(days))
    return found


@dataclass(frozen=True)
class _Holdout:
    scenes: Sequence[Scene]
    images: "_Images"
    ratio: float
    tiling: Tiling
    resources: Resources

    @classmethod
    def of(cls, inputs: Inputs, day: int, method: AtDates, resources: Resources) -> "_Holdout":
        job, truth = Job([inputs.scenes[each] for each in method.fine_days], method, {}), inputs.scenes[day]
        job.schedule(resources)  # refuses a budget that is too small before any work
        images = _Images(job.fit(), truth.profile, inputs.series.offset(day))
        return cls([truth, *job.inputs], images, inputs.series.blocks.ratio, job.tiling, resources)

    def scores(self) -> Scores | None:
        return compare(self.scenes, self.images.pair, None, self.ratio, self.resources, self.tiling)

    def coverage(self) -> float:
        within, total = map_reduce(self.scenes, self.images.covered, operator.add, 0, self.resources, self.tiling)
        return float(within / total)


@dataclass(frozen=True)
class _Images:
    task: MapCell
    profile: Profile
    offset: float
    """Both are the withheld image's, which comes first among the blocks."""

    def __call__(self, blocks: list[Block], context: Window, core: Window) -> Array:
        """The prediction, the truth, and the method's other outputs."""
        cells = self.task.cells(blocks[1:], context)
        predicted, *others = self.task.model.map(cells, core)
        return np.array([predicted, self.profile.physical(blocks[0].crop(core)) - self.offset, *others], np.float64)

    def pair(self, blocks: list[Block], context: Window, core: Window) -> Array:
        return self(blocks, context, core)[:2]

    def covered(self, blocks: list[Block], context: Window, core: Window) -> Array:
        predicted, truth, deviation = self(blocks, context, core)[:3]
        error = abs(predicted - truth)
        return np.array([(error <= _NINETY_PERCENT * deviation).sum(), (error == error).sum()])
