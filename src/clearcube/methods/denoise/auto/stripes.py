"""Offsets and gains along whole lines: columns, rows, or the oblique scan lines of an orthorectified scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clearcube.methods.denoise.auto.band_stripes import LineSurvey, striped_bands
from clearcube.methods.denoise.auto.shared_stripes import SharedStripes, show_stripes
from clearcube.ops.factors import outline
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
    dense: Array
    """Those of them in which nearly every line is off."""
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
        LineSurvey(subspace, lines, cube, unknown).level(self.striped, self.dense)


def find_and_remove(
    subspace: Subspace, cubes: Array, unknown: Array, earlier: Sequence[Stripes]
) -> tuple[Stripes, ...]:
    """Add to what is known of each direction's stripes, and take them out of the whitened samples."""
    components = np.stack([subspace.project(cube) for cube in cubes])
    nowhere = np.zeros(len(subspace.sigma), bool)
    directions = earlier or [
        Stripes(angle, nowhere, nowhere) for angle in (COLUMNS, ROWS, *_oblique(subspace, cubes, components))
    ]
    updated = [_update(stripes, subspace, cubes, unknown, components, again=bool(earlier)) for stripes in directions]
    return tuple(stripes for stripes in updated if stripes.found or stripes.angle in (ROWS, COLUMNS))


def _update(
    known: Stripes, subspace: Subspace, cubes: Array, unknown: Array, components: Array, *, again: bool
) -> Stripes:
    lines = Lines(cubes.shape, known.angle)
    if not lines.measurable:
        return known
    show = not (known.shared or (known.found and again)) and show_stripes(components, lines)

    def survey(model: Subspace) -> tuple[list[LineSurvey], Stripes]:
        surveys = [LineSurvey(model, lines, *pair) for pair in zip(cubes, unknown, strict=True)]
        striped, dense = striped_bands(np.dstack([each.scores for each in surveys]), lines.per_pixel)
        return surveys, replace(known, striped=known.striped | striped, dense=known.dense | dense)

    model, first = subspace, bool(lines.axis and not again)
    surveys, stripes = ([], known) if show and first else survey(model)
    if first and (show or stripes.dense.any()):
        # The subspace has taken stripes for signal. One that is learnt within the lines cannot have.
        model = _within_lines(subspace, cubes, components, unknown, lines)
        surveys, stripes = survey(model)
    elif show:
        stripes = replace(stripes, shared=SharedStripes.fit(subspace, components, lines))
    for each in surveys if stripes.found else ():
        if lines.axis and not stripes.shared:
            each.level(stripes.striped, stripes.dense)
        else:
            stripes.remove(model, each.cube, each.unknown)
    return stripes


def _within_lines(subspace: Subspace, cubes: Array, components: Array, unknown: Array, lines: Lines) -> Subspace:
    """The subspace without each line's offset and gain, which are its own regression on the two leading components."""
    order = (0, 3, 1, 2) if lines.angle == COLUMNS else (0, 2, 1, 3)
    values, leading = (part.transpose(order).copy() for part in (cubes, components[:, :2]))
    leading -= leading.mean(axis=3, keepdims=True)
    leading = np.concatenate([leading, np.ones_like(leading[:, :, :1])], axis=2)
    products, gram = values @ leading.mT, leading @ leading.mT + 1e-3 * np.eye(leading.shape[2], dtype=np.float32)
    own, common = products @ np.linalg.inv(gram), products.sum(axis=(0, 1)) @ np.linalg.inv(gram.sum(axis=(0, 1)))
    own[..., :-1] -= common[:, :-1]
    values -= own @ leading
    values, usable = values.transpose(np.argsort(order)), np.asarray(~unknown.all(axis=1))
    values *= usable[:, None]
    found = outline(values, usable, np.ones(len(subspace.sigma)), subspace.whitener)
    return replace(found, mean=subspace.mean, sigma=subspace.sigma)


def _oblique(subspace: Subspace, cubes: Array, components: Array) -> list[float]:
    """The direction of any oblique lines, sought in the components and in some blends of the residuals."""
    blends = subspace.residual(np.random.default_rng(0).standard_normal((len(subspace.sigma), 3), np.float32)).T
    leading = components[:6, :24]
    images = np.hstack([leading - box_mean(leading), np.stack([mix(blends, cube) for cube in cubes[:6]])])
    angle = oblique_angle(np.vstack(list(images / (images.std(axis=(2, 3), keepdims=True) + 1e-6))))
    return [] if angle is None else [angle]
