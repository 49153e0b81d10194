"""Stripes that each band has for itself, as the detectors of a push-broom sensor give them."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from clearcube.ops.filters import median_of_three, running_median
from clearcube.ops.lines import Lines, crowded, largest_offsets, lasting
from clearcube.ops.statistics import noise_edge, robust_deviation
from clearcube.ops.subspace import Subspace
from clearcube.raster import Array

_SIGNIFICANT = 4.5  # standard errors
_WITNESSES = 8  # bands it takes to tell one lone stripe from a road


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
        plain = self.subspace.residual(means) / self.subspace.surprise[:, None, None]
        plain -= running_median(plain, self.lines.per_pixel)
        thirds = plain * self.seen / np.maximum(self.known, 1e-3)  # filled samples carry no stripe
        if not self.whole.all():  # a third without data takes the word of the other two
            thirds = np.where(self.seen, thirds, thirds.sum(axis=1, keepdims=True) / 2) * self.enough[:, None]
        length = np.sqrt(np.maximum(self.counts.sum(axis=1), 1))
        contrast = np.where(self.whole, (thirds[:, 0] - thirds[:, 2]) * length / 6**0.5, np.nan)
        self.thirds: Array = thirds
        self.error: Array = (robust_deviation(contrast)[:, None] + 1e-3) / length
        self.spread: Array = robust_deviation(np.where(self.whole, thirds.mean(axis=1), np.nan))
        self.profile: Array = (means - plain).mean(axis=1) + median_of_three(*thirds.swapaxes(0, 1))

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

    def level(self, striped: Array) -> None:
        """Take the stripes out of the cube, given the bands that are striped throughout the scene."""
        offsets = self._offsets(striped)
        for band in np.flatnonzero(offsets.any(axis=1)):
            self.cube[band] -= self.lines.paint(offsets[band, None])[0] * ~self.unknown[band]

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
        broad = (count > max(len(offsets) / 4, 2 + 3 * np.median(count))) & (len(offsets) >= _WITNESSES)
        if broad.mean() > 0.04:
            offsets[:, broad] *= striped[:, None]
            broad[:] = False
        error = np.median(self.error, axis=1)
        variance = striped * (self.spread > 1.4 * error) * (self.spread**2 - error**2)
        if variance.any():
            offsets += self._faint_offsets(self.profile, variance) * (self.error < 3 * error[:, None])
        offsets[:, broad] = 0
        offsets *= self.enough
        return offsets.clip(-self._limit, self._limit)

    def _strong_offsets(self, striped: Array, start: Array) -> Array:
        """Improve on the offsets last measured. A stripe shows in other bands too, so each line's largest go first."""
        threshold = np.maximum(_SIGNIFICANT * self.error, 3.5 * self.spread[:, None])
        threshold[~striped & (len(start) < _WITNESSES)] = np.inf
        some = np.flatnonzero(((abs(lasting(self.thirds)) > threshold) | (start != 0)).any(axis=0))
        offsets, thirds, threshold = start.copy(), self.thirds.take(some, 2), threshold.take(some, 1)
        rival = 0.95 if len(start) < 64 else 0.4  # the more bands, the less of a stripe shows in each other one
        found = start = start.take(some, 1)
        error = self.error.take(some, 1)
        surprise = self.subspace.surprise[:, None]
        for _ in range(4 if len(some) else 0):
            left = thirds - (self.subspace.residual(found - start) / surprise)[:, None]
            steady = lasting(left + found[:, None])
            largest = (abs(steady - found) / error).max(axis=0) * error
            wanted = abs(steady) > np.maximum(threshold, (found == 0) * rival * largest)
            # Bands that predict each other would overshoot together, so each line goes only as far as helps it.
            step = wanted * (steady - found)
            curvature = (step * self.subspace.residual(step)).sum(axis=0) + 1e-12
            found = wanted * (found + step * np.minimum((step**2 * surprise).sum(axis=0) / curvature, 1.5))
        offsets[:, some] = found
        return offsets

    def _faint_offsets(self, profile: Array, variance: Array) -> Array:
        """The Wiener estimate of stripes that are white across lines, against the scene's power in each octave."""
        basis, count = self.subspace.basis.astype(np.float64), profile.shape[1]
        # A cosine transform up to each frequency's phase. Its matrix would be quadratic in a long strip's length.
        spectrum = np.fft.rfft(np.hstack([profile, profile[:, ::-1]]).astype(np.float64), norm="ortho")
        floor = (variance + 3 / self.lines.counts.sum(axis=0).max())[:, None]
        expected, weighted = (basis**2).T @ floor[:, 0], basis / floor
        stripes = np.zeros_like(spectrum)
        for start, stop in pairwise(sorted({1, *(max(count >> shift, 1) for shift in range(5))})):
            part = spectrum[:, start:stop]
            power = (abs(basis.T @ part) ** 2).mean(axis=1)
            scene = np.maximum(power - expected, 0.1 * power) + 1e-9
            explained = basis @ np.linalg.solve(np.diag(1 / scene) + basis.T @ weighted, weighted.T @ part)
            stripes[:, start:stop] = variance[:, None] / floor * (part - explained)
        return np.fft.irfft(stripes, norm="ortho")[:, :count].astype(np.float32)


def striped_bands(scores: Array, per_pixel: int) -> Array:
    """Which bands of (band, third, line) scores have many strong stripes, or faint ones on most lines."""
    # A sensor's lines differ from one to the next, where the optics would have blurred a scene's.
    measured = np.where(scores.any(axis=1, keepdims=True), scores, np.nan)
    steps = measured[..., per_pixel:] - measured[..., :-per_pixel]
    count = np.maximum((~np.isnan(steps[:, 0])).sum(axis=1) / per_pixel, 1)
    common, contrast = map(robust_deviation, (steps.mean(axis=1), (steps[:, 0] - steps[:, 2]) / 6**0.5))
    dense: Array = common > (1.5 + 9 / np.sqrt(count)) * contrast
    dense &= count >= 12
    return dense | crowded(lasting(scores), _SIGNIFICANT)


def independent(scores: Array) -> bool:
    """Whether the bands of (band, third, line) scores have unrelated stripes."""
    profiles = scores.mean(axis=1)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9
    return bool(np.linalg.eigvalsh(profiles @ profiles.T)[-1] < 1.6 * noise_edge(*profiles.shape))
