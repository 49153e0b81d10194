"""A fusion method's prediction of a fine image that it was not shown."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.engine.comparison import compare
from clearcube.engine.stream import map_reduce
from clearcube.engine.task import MapCell
from clearcube.methods import takes
from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import Fuser
from clearcube.methods.fuse.dates import AtDates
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
    days, quiet, found = inputs.series.days, replace(resources, progress=None), []
    for index, day in enumerate(days):
        reached = len(days) > 1 and fuser.reaches(np.delete(days, index), day)
        if reached and (baseline := _Holdout.of(inputs, index, Linear(), quiet).scores()):
            holdout = _Holdout.of(inputs, index, fuser, quiet)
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
    ratio: int
    tiling: Tiling
    resources: Resources

    @classmethod
    def of(cls, inputs: Inputs, index: int, fuser: Fuser, resources: Resources) -> "_Holdout":
        scenes, others = inputs.stack.scenes, inputs.series.without(index)
        method = AtDates(partial(fuser.fit, others), inputs.tiling(fuser), others.days, [inputs.series.days[index]])
        job = Job([*scenes[:index], *scenes[index + 1 :]], method, {})
        job.schedule(resources)  # refuses a budget that is too small before any work
        return cls(scenes, _Images(job.fit(), index, scenes[index].profile), others.ratio, job.tiling, resources)

    def scores(self) -> Scores | None:
        return compare(self.scenes, self.images.pair, None, self.ratio, self.resources, self.tiling)

    def coverage(self) -> float:
        within, total = map_reduce(self.scenes, self.images.covered, operator.add, 0, self.resources, self.tiling)
        return float(within / total)


@dataclass(frozen=True)
class _Images:
    task: MapCell
    index: int
    """Of the withheld image, among the blocks."""
    profile: Profile

    def __call__(self, blocks: list[Block], context: Window, core: Window) -> Array:
        """The prediction, the truth, and the method's other outputs."""
        cells = self.task.cells([*blocks[: self.index], *blocks[self.index + 1 :]], context)
        predicted, *others = self.task.model.map(cells, core)
        return np.array([predicted, self.profile.physical(blocks[self.index].crop(core)), *others], np.float64)

    def pair(self, blocks: list[Block], context: Window, core: Window) -> Array:
        return self(blocks, context, core)[:2]

    def covered(self, blocks: list[Block], context: Window, core: Window) -> Array:
        predicted, truth, deviation = self(blocks, context, core)[:3]
        error = abs(predicted - truth)
        return np.array([(error <= _NINETY_PERCENT * deviation).sum(), (error == error).sum()])
