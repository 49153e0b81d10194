"""Offsets that hold along whole lines: columns, rows, or the oblique scan lines of an orthorectified scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clearcube.methods.denoise.auto.band_stripes import LineSurvey, independent, striped_bands
from clearcube.methods.denoise.auto.shared_stripes import SharedStripes, show_stripes
from clearcube.ops.factors import estimate
from clearcube.ops.filters import box_mean
from clearcube.ops.lines import COLUMNS, ROWS, Lines, oblique_angle, sharpest_angle
from clearcube.ops.subspace import Subspace, mix
from clearcube.raster import Array


@dataclass(frozen=True)
class Stripes:
    """The stripes of one direction."""

    angle: float
    striped: Array
    """Bands that have stripes of their own throughout the scene."""
    shared: SharedStripes | None = None

    @property
    def found(self) -> bool:
        return bool(self.shared or self.striped.any())

    def remove(self, subspace: Subspace, cube: Array, unknown: Array) -> None:
        """Level the lines of a whitened cube, in place."""
        lines = Lines(cube.shape, self.angle)
        if not lines.axis:  # the aircraft's heading drifts, so each cell has its own angle
            images = self.shared.patterns(subspace, cube)[-4:] if self.shared else cube[self.striped][:4]
            lines = Lines(cube.shape, sharpest_angle(images - box_mean(images), self.angle))
        if not lines.measurable:
            return
        if self.shared:
            self.shared.level(subspace, cube, lines)
        LineSurvey(subspace, lines, cube, unknown).level(self.striped)


def find_and_remove(
    subspace: Subspace, cubes: Array, unknown: Array, earlier: Sequence[Stripes]
) -> tuple[Stripes, ...]:
    """Add to what is known of each direction's stripes, and take them out of the whitened samples."""
    components = np.stack([subspace.project(cube) for cube in cubes])
    nowhere = np.zeros(len(subspace.sigma), bool)
    directions = earlier or [
        Stripes(angle, nowhere) for angle in (COLUMNS, ROWS, *_oblique(subspace, cubes, components))
    ]
    updated = [_update(stripes, subspace, cubes, unknown, components, again=bool(earlier)) for stripes in directions]
    return tuple(stripes for stripes in updated if stripes.found or stripes.angle in (ROWS, COLUMNS))


def _update(
    stripes: Stripes, subspace: Subspace, cubes: Array, unknown: Array, components: Array, *, again: bool
) -> Stripes:
    lines = Lines(cubes.shape, stripes.angle)
    if not lines.measurable:
        return stripes
    model = subspace
    if not (stripes.shared or (stripes.found and again)) and show_stripes(components - box_mean(components), lines):
        # The subspace has taken stripes for signal. One that is learnt within the lines cannot have.
        within = _within_lines(cubes, unknown, lines) if lines.axis else None
        shared = None
        if not (within and independent(_scores(_surveys(within, lines, within.whiten(cubes), unknown)))):
            shared = SharedStripes.fit(subspace, components, lines)
        # Nearly as many patterns as lines would explain anything.
        if within and (not shared or len(shared.pure) > 0.4 * lines.counts.shape[1] * len(cubes)):
            model = within
        else:
            stripes = replace(stripes, shared=shared)

    samples = cubes if model is subspace else model.whiten(cubes)
    surveys = _surveys(model, lines, samples, unknown)
    stripes = replace(stripes, striped=stripes.striped | striped_bands(_scores(surveys), lines.per_pixel))
    for survey in surveys if stripes.found else ():
        if lines.axis and not stripes.shared:
            survey.level(stripes.striped)
        else:
            stripes.remove(model, survey.cube, survey.unknown)
    if model is not subspace:
        np.multiply(samples, model.sigma.astype(np.float32)[:, None, None], out=cubes)
    return stripes


def _surveys(subspace: Subspace, lines: Lines, cubes: Array, unknown: Array) -> list[LineSurvey]:
    return [LineSurvey(subspace, lines, *pair) for pair in zip(cubes, unknown, strict=True)]


def _scores(surveys: Sequence[LineSurvey]) -> Array:
    return np.dstack([survey.scores for survey in surveys])


def _within_lines(cubes: Array, unknown: Array, lines: Lines) -> Subspace:
    return estimate(
        cubes - cubes.mean(axis=2 if lines.angle == COLUMNS else 3, keepdims=True), np.asarray(~unknown.all(axis=1))
    )


def _oblique(subspace: Subspace, cubes: Array, components: Array) -> list[float]:
    """The direction of any oblique lines, sought in the components and in some blends of the residuals."""
    blends = subspace.residual(np.random.default_rng(0).standard_normal((len(subspace.sigma), 3), np.float32)).T
    leading = components[:6, :24]
    images = np.hstack([leading - box_mean(leading), np.stack([mix(blends, cube) for cube in cubes[:6]])])
    angle = oblique_angle(np.vstack(list(images / (images.std(axis=(2, 3), keepdims=True) + 1e-6))))
    return [] if angle is None else [angle]
