"""Stripes that each band has for itself, as the detectors of a push-broom sensor give them."""

from functools import cached_property

import numpy as np

from clearcube.methods.denoise.auto.flat_field import equalise
from clearcube.ops.filters import running_median
from clearcube.ops.lines import Lines, crowded, largest_offsets, lasting
from clearcube.ops.statistics import robust_deviation
from clearcube.ops.subspace import Subspace
from clearcube.raster import Array

_SIGNIFICANT = 4.5  # standard errors
_SAME_STEP = 0.7  # of a line's largest offset, which any other must reach to be taken in the same step
_FAINT = 0.2  # of the noise variance: weaker stripes, in few of the bands, go with the noise
_MOST_ROADS = 0.04  # of the lines
_ENOUGH_BANDS = 8  # bands it takes to tell one lone stripe from a road


class LineSurvey:
    """How far each line of a whitened cube stands from what the other bands, and the lines around it, predict."""

    def __init__(self, subspace: Subspace, lines: Lines, cube: Array, unknown: Array) -> None:
        self.subspace, self.lines, self.cube, self.unknown = subspace, lines, cube, unknown
        self.means = lines.means(cube)
        self.counts = np.broadcast_to(lines.counts, self.means.shape).copy()
        self.gappy = np.flatnonzero(unknown.any(axis=(1, 2)))
        self.counts[self.gappy] -= lines.sums(unknown[self.gappy])
        self.known = self.counts / np.maximum(lines.counts, 1)
        self.seen = (self.counts >= 4) & (self.known >= 0.15)
        self.whole = self.seen.all(axis=1)
        self.enough = (self.seen.sum(axis=1) >= 2) & (self.whole.sum(axis=1, keepdims=True) >= 8)
        self._measure(np.zeros_like(self.means[:, 0]))

    def _measure(self, offsets: Array) -> None:
        """What these offsets leave: each line's `thirds`, standard `error` and `profile`, and their `spread`."""
        means = self.means - offsets[:, None] * self.known
        plain = self.subspace.residual(means) / self.subspace.precision[:, None, None]
        plain -= running_median(plain, self.lines.per_pixel)
        thirds = plain * self.seen / np.maximum(self.known, 1e-3)  # filled samples carry no stripe
        if not self.whole.all():  # a third without data gets the mean of the other two
            thirds = np.where(self.seen, thirds, thirds.sum(axis=1, keepdims=True) / 2) * self.enough[:, None]
        length = np.sqrt(np.maximum(self.counts.sum(axis=1), 1))
        contrast = np.where(self.whole, (thirds[:, 0] - thirds[:, 2]) * length / 6**0.5, np.nan)
        self.thirds: Array = thirds
        self.error: Array = (robust_deviation(contrast)[:, None] + 1e-3) / length
        self.spread: Array = robust_deviation(np.where(self.whole, thirds.mean(axis=1), np.nan))

    @cached_property
    def _limit(self) -> Array:
        """The largest offsets that the known samples allow."""
        means, counts = self.means.copy(), self.counts[self.gappy]
        sums = self.lines.sums(self.cube[self.gappy] * ~self.unknown[self.gappy])
        means[self.gappy] = np.where(counts > 0, sums / np.maximum(counts, 1), means[self.gappy])
        return largest_offsets(self.lines, means)

    @property
    def scores(self) -> Array:
        """(band, third, line): the offsets in standard errors, and 0 for lines that lack a third."""
        scores: Array = self.thirds * (self.whole & self.enough)[:, None] / self.error[:, None]
        return scores

    def level(self, striped: Array, dense: Array) -> None:
        """Take the stripes out of the cube, given the bands that have many throughout the scene, and on most lines."""
        offsets = self._offsets(striped)
        for band in np.flatnonzero(offsets.any(axis=1)):
            self.cube[band] -= self.lines.paint(offsets[band, None])[0] * ~self.unknown[band]
        variance = dense * np.maximum(self.spread**2 - self.error.min(axis=1) ** 2, self.spread**2 / 2)
        if variance.max() > _FAINT or variance.mean() > _FAINT / 10:
            equalise(self.subspace, self.lines, self.cube, self.unknown, variance)

    def _offsets(self, striped: Array) -> Array:
        offsets: Array = np.zeros_like(self.error)
        # Stripes blur the baseline of other bands and lines, so the strongest go first and the rest is measured again.
        for _ in range(8 if striped.any() else 1):
            before, offsets = offsets, self._strong_offsets(striped, offsets)
            if not (offsets.any() or striped.any()):
                return offsets
            offsets = offsets.clip(-self._limit, self._limit)
            if not striped.any():
                break
            self._measure(offsets)
            if np.count_nonzero((offsets == 0) != (before == 0)) <= 0.1 * np.count_nonzero(offsets):
                break
        # A line that stands out in many bands is a road, unless there are many like it.
        count = np.count_nonzero(offsets, axis=0)
        broad = (count > max(len(offsets) / 4, 2 + 3 * np.median(count))) & (len(offsets) >= _ENOUGH_BANDS)
        if broad.mean() > _MOST_ROADS:
            offsets[:, broad] *= striped[:, None]
            broad[:] = False
        offsets[:, broad] = 0
        offsets *= self.enough
        return offsets.clip(-self._limit, self._limit)

    def _strong_offsets(self, striped: Array, start: Array) -> Array:
        """Improve on the offsets last measured. A stripe shows in other bands too, so each line's largest go first."""
        threshold = np.maximum(_SIGNIFICANT * self.error, 3.5 * self.spread[:, None])
        threshold[~striped & (len(start) < _ENOUGH_BANDS)] = np.inf
        some = np.flatnonzero(((abs(lasting(self.thirds)) > threshold) | (start != 0)).any(axis=0))
        offsets, thirds, threshold = start.copy(), self.thirds.take(some, 2), threshold.take(some, 1)
        found = start = start.take(some, 1)
        error = self.error.take(some, 1)
        precision = self.subspace.precision[:, None]
        for _ in range(4 if len(some) else 0):
            left = thirds - (self.subspace.residual(found - start) / precision)[:, None]
            steady = lasting(left + found[:, None])
            largest = (abs(steady - found) / error).max(axis=0) * error
            wanted = abs(steady) > np.maximum(threshold, (found == 0) * _SAME_STEP * largest)
            # Bands that predict each other would overshoot together, so each line goes only as far as helps it.
            step = wanted * (steady - found)
            curvature = (step * self.subspace.residual(step)).sum(axis=0) + 1e-12
            found = wanted * (found + step * np.minimum((step**2 * precision).sum(axis=0) / curvature, 1.5))
        offsets[:, some] = found
        return offsets


def striped_bands(scores: Array, per_pixel: int) -> tuple[Array, Array]:
    """Which bands of (band, third, line) scores have many stripes, and which of those have them on most lines."""
    # A sensor's lines differ from one to the next, where the optics would have blurred a scene's.
    measured = np.where(scores.any(axis=1, keepdims=True), scores, np.nan)
    steps = measured[..., per_pixel:] - measured[..., :-per_pixel]
    steps /= robust_deviation(steps)[..., None] + 1e-9  # gains show more in a bright third than in a dark one
    count = np.maximum((~np.isnan(steps[:, 0])).sum(axis=1) / per_pixel, 1)
    common, contrast = map(robust_deviation, (steps.mean(axis=1), (steps[:, 0] - steps[:, 2]) / 6**0.5))
    dense: Array = common > (1.5 + 9 / np.sqrt(count)) * contrast
    dense &= count >= 12
    # A striped band spoils its neighbours' predictions, which then show the same stripes, weaker and reversed.
    profiles = scores[dense].mean(axis=1)
    size = np.linalg.norm(profiles, axis=1)
    dense[dense] = ~((profiles @ profiles.T < -0.7 * np.outer(size, size)) & (size > 2 * size[:, None])).any(axis=1)
    return dense | crowded(lasting(scores), _SIGNIFICANT), dense
