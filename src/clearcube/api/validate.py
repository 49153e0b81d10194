"""`validate`."""

from collections.abc import Sequence
from dataclasses import replace

from clearcube.api.fuse import fuse
from clearcube.api.shared import documented
from clearcube.engine.budget import Progress, Resources
from clearcube.errors import InputError
from clearcube.metrics import Validation
from clearcube.run.series import make_fuser
from clearcube.run.validation import withhold_each
from clearcube.sources.series import SeriesReading, open_series
from clearcube.sources.types import Box, SeriesSource


@documented(fuse)
def validate(
    fine: SeriesSource,
    coarse: SeriesSource | None = None,
    *,
    ratio: float | None = None,
    band_map: Sequence[int] | None = None,
    method: str = "auto",
    preset: str | None = None,
    patch: int | None = None,
    steps: int | None = None,
    consistency: float | None = None,
    seed: int = 0,
    mask: SeriesSource | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    channel_axis: int | None = None,
    window: Box = None,
    bounds: Box = None,
    device: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    progress: Progress | None = None,
) -> list[Validation]:
    """Withhold each fine date in turn, and score its prediction from the others.

    A date is left out if the method cannot reach it, or if no other date shows any of its ground.

    Args:
        progress: Called with the dates that are done, and their number.

    Example:
        >>> worst = max(row.scores.rmse for row in clearcube.validate("fine", "coarse"))
    """
    resources = Resources.parse(workers, memory)
    options = {"preset": preset, "patch": patch, "steps": steps, "consistency": consistency, "seed": seed or None}
    fuser = make_fuser(method, options, device, resources.workers)
    inputs = open_series(
        fine, coarse, SeriesReading(ratio, band_map, mask, nodata, variable, window, bounds, channel_axis), resources
    )
    if not (found := withhold_each(inputs, fuser, replace(resources, progress=progress))):
        raise InputError(
            f"{inputs.model.name}: {method} can predict no fine image from the others; give more fine dates"
        )
    return found
