"""`validate`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from clearcube.api.dated import Dated
from clearcube.api.inputs import Box
from clearcube.api.series import Inputs, Reading, make_fuser, open_series
from clearcube.engine.budget import Progress, Resources
from clearcube.engine.trial import Trial, Validation
from clearcube.errors import InputError
from clearcube.methods.fuse import Fusing


def validate(
    fine: Dated,
    coarse: Dated,
    *,
    ratio: float | None = None,
    band_map: Sequence[int] | None = None,
    method: str = "auto",
    preset: str | None = None,
    patch: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    mask: "Dated | None" = None,
    nodata: float | None = None,
    variable: str | None = None,
    window: Box = None,
    bounds: Box = None,
    device: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    progress: Progress | None = None,
) -> list[Validation]:
    """Withhold each fine date in turn, and score its prediction from the others. The arguments are as for `fuse`.

    A date is left out if the method cannot reach it, or if no other date shows any of its ground.
    """
    resources = Resources.parse(workers, memory)
    options = Fusing(False, preset, patch, steps, seed, device, resources.workers)
    make_fuser(method, options)  # refuses bad options before any file is read
    inputs = open_series(fine, coarse, Reading(ratio, band_map, mask, nodata, variable, window, bounds), resources)
    if not (found := withhold_each(inputs, method, options, resources, progress)):
        raise InputError(
            f"{inputs.stack.scenes[0].name}: {method} can predict no fine image from the others; give more fine dates"
        )
    return found


def withhold_each(
    inputs: Inputs, method: str, options: Fusing, resources: Resources, progress: Progress | None = None
) -> list[Validation]:
    doubts = method == "auto"
    fuser, linear = make_fuser(method, replace(options, uncertainty=doubts)), make_fuser("linear", Fusing())
    series, found = inputs.series, []
    for index, day in enumerate(series.days):
        if len(series.days) > 1 and fuser.reaches(np.delete(series.days, index), day):
            baseline = Trial.of(inputs.stack, series, index, linear, inputs.footprint(linear), resources).scores()
            if baseline:
                trial = Trial.of(inputs.stack, series, index, fuser, inputs.footprint(fuser), resources)
                scores = trial.scores()
                assert scores  # it predicts the same samples
                found.append(Validation(date.fromordinal(day), scores, baseline, trial.coverage() if doubts else None))
        if progress:
            progress(index + 1, len(series.days))
    return found
