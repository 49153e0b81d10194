"""Offsets that hold along whole lines: columns, rows, or the oblique scan lines of an orthorectified scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clearcube.methods.denoise.auto.band_stripes import LineSurvey, independent, striped_bands
from clearcube.methods.denoise.auto.shared_stripes import SharedStripes, show_stripes
from clearcube.ops.filters import box_mean
from clearcube.ops.lines import COLUMNS, ROWS, Lines, oblique_angle, sharpest_angle
from clearcube.ops.subspace import Subspace, estimate, mix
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
            lines = Lines(cube.shape, sharpest_angle([images - box_mean(images)], self.angle))
        if not lines.measurable:
            return
        if self.shared:
            self.shared.level(subspace, cube, lines)
        offsets = LineSurvey(subspace, lines, cube, unknown).offsets(self.striped)
        for band in np.flatnonzero(offsets.any(axis=1)):
            cube[band] -= lines.paint(offsets[band, None])[0]


def find_and_remove(
    subspace: Subspace, cubes: Sequence[Array], unknown: Sequence[Array], earlier: Sequence[Stripes]
) -> tuple[Stripes, ...]:
    """Add to what is known of each direction's stripes, and take them out of the whitened samples."""
    components = [subspace.project(cube) for cube in cubes]
    details = [images - box_mean(images) for images in components]
    nowhere = np.zeros(len(subspace.sigma), bool)
    directions = earlier or [Stripes(angle, nowhere) for angle in (COLUMNS, ROWS, *_oblique(subspace, cubes, details))]
    result = []
    for stripes in directions:
        lines, model = Lines(cubes[0].shape, stripes.angle), subspace
        if lines.measurable:
            if not (stripes.shared or (stripes.found and earlier)) and show_stripes(details, lines):
                # The subspace has taken stripes for signal. One that is learnt within the lines cannot have.
                within = _within_lines(cubes, unknown, lines) if lines.axis else None
                if within and independent(_scores(within, lines, [within.whiten(cube) for cube in cubes], unknown)):
                    model = within
                else:
                    stripes = replace(stripes, shared=SharedStripes.fit(subspace, components, lines))
            samples = cubes if model is subspace else [model.whiten(cube) for cube in cubes]
            own = striped_bands(_scores(model, lines, samples, unknown), lines.per_pixel)
            stripes = replace(stripes, striped=stripes.striped | own)
            for cube, sample, mask in zip(cubes, samples, unknown, strict=True):
                if stripes.found:
                    stripes.remove(model, sample, mask)
                if sample is not cube:
                    np.multiply(sample, model.sigma.astype(np.float32)[:, None, None], out=cube)
        if lines.axis or stripes.found:
            result.append(stripes)
    return tuple(result)


def _scores(subspace: Subspace, lines: Lines, cubes: Sequence[Array], unknown: Sequence[Array]) -> Array:
    return np.dstack([LineSurvey(subspace, lines, *pair).scores for pair in zip(cubes, unknown, strict=True)])


def _within_lines(cubes: Sequence[Array], unknown: Sequence[Array], lines: Lines) -> Subspace:
    centred = [cube - cube.mean(axis=lines.axis, keepdims=True) for cube in cubes]
    return estimate(centred, [~mask.all(axis=0) for mask in unknown])


def _oblique(subspace: Subspace, cubes: Sequence[Array], details: Sequence[Array]) -> list[float]:
    """The direction of any oblique lines, sought in the components and in some blends of the residuals."""
    blends = subspace.residual(np.random.default_rng(0).standard_normal((len(subspace.sigma), 3), np.float32)).T
    samples = [np.vstack([images[:24], mix(blends, cube)]) for cube, images in zip(cubes[:6], details, strict=False)]
    angle = oblique_angle([images / (images.std(axis=(1, 2), keepdims=True) + 1e-6) for images in samples])
    return [] if angle is None else [angle]
