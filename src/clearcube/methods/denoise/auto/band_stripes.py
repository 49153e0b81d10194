"""Stripes that each band has for itself, as the detectors of a push-broom sensor give them."""

from itertools import pairwise

import numpy as np

from clearcube.ops.filters import median_of_three, running_median
from clearcube.ops.lines import Lines, crowded, lasting
from clearcube.ops.noise import cosine_basis
from clearcube.ops.statistics import noise_edge, robust_deviation
from clearcube.ops.subspace import Subspace
from clearcube.raster import Array

_SIGNIFICANT = 4.5  # standard errors
_WITNESSES = 8  # bands it takes to tell one lone stripe from a road


class LineSurvey:
    """How far each line of a whitened cube stands from what the other bands, and the lines around it, predict."""

    def __init__(self, subspace: Subspace, lines: Lines, cube: Array, unknown: Array) -> None:
        self.subspace, self.lines, self.means = subspace, lines, lines.means(cube)
        self.counts = np.broadcast_to(lines.counts, self.means.shape).copy()
        bands = np.flatnonzero(unknown.any(axis=(1, 2)))
        if len(bands):
            self.counts[bands] -= lines.sums(unknown[bands])
        self._measure(np.zeros_like(self.means[:, 0]))

    def _measure(self, offsets: Array) -> None:
        """Measure what these offsets leave: each line's `thirds`, standard `error` and `profile`, and their `spread`."""
        known = self.counts / np.maximum(self.lines.counts, 1)  # filled samples carry no stripe
        means = self.means - offsets[:, None] * known
        plain = self.subspace.residual(means) / self.subspace.surprise[:, None, None]
        plain -= running_median(plain, self.lines.per_pixel)
        seen = self.counts >= 3
        enough = seen.sum(axis=1) >= 2
        thirds = plain * seen / np.maximum(known, 1e-3)
        if not seen.all():  # a third without data takes the word of the other two
            thirds = np.where(seen, thirds, thirds.sum(axis=1, keepdims=True) / 2) * enough[:, None]
        length = np.sqrt(np.maximum(self.counts.sum(axis=1), 1))
        contrast = np.where(enough, (thirds[:, 0] - thirds[:, 2]) * length / 6**0.5, np.nan)
        self.thirds: Array = thirds
        self.error: Array = (robust_deviation(contrast)[:, None] + 1e-3) / length
        self.spread: Array = robust_deviation(np.where(enough, thirds.mean(axis=1), np.nan))
        self.profile: Array = (means - plain).mean(axis=1) + median_of_three(*thirds.swapaxes(0, 1))

    @property
    def scores(self) -> Array:
        scores: Array = self.thirds / self.error[:, None]
        return scores

    def offsets(self, striped: Array) -> Array:
        """(band, line): the stripes, given the bands that are striped throughout the scene. It uses up the survey."""
        offsets = np.zeros_like(self.error)
        # Stripes blur the baseline of other bands and lines, so the strongest go first and the rest is measured again.
        for _ in range(8 if striped.any() else 1):
            before, offsets = offsets, self._strong_offsets(striped, offsets)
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
        return offsets * ~broad

    def _strong_offsets(self, striped: Array, start: Array) -> Array:
        """Improve on the offsets last measured. A stripe shows in other bands too, so each line's largest go first."""
        threshold = np.maximum(_SIGNIFICANT * self.error, 3.5 * self.spread[:, None])
        threshold[~striped & (len(start) < _WITNESSES)] = np.inf
        some = np.flatnonzero(((abs(lasting(self.thirds)) > threshold) | (start != 0)).any(axis=0))
        offsets, thirds, threshold = start.copy(), self.thirds.take(some, 2), threshold.take(some, 1)
        rival = 0.95 if len(start) < 64 else 0.4  # the more bands, the less of a stripe shows in each other one
        found = start = start.take(some, 1)
        error = self.error.take(some, 1)
        for _ in range(4 if len(some) else 0):
            explained = self.subspace.residual(found - start) / self.subspace.surprise[:, None]
            steady = lasting(thirds + (found - explained)[:, None])
            largest = (abs(steady - found) / error).max(axis=0) * error
            target = steady * (abs(steady) > np.maximum(threshold, (found == 0) * rival * largest))
            found = np.where((found == 0) | (target == 0), target, found + 0.8 * (target - found))
        offsets[:, some] = found
        return offsets

    def _faint_offsets(self, profile: Array, variance: Array) -> Array:
        """The Wiener estimate of stripes that are white across lines, against the scene's power in each octave."""
        basis, count = self.subspace.basis.astype(np.float64), profile.shape[1]
        transform = cosine_basis(count)
        spectrum = profile @ transform.T
        floor = (variance + 3 / self.lines.counts.sum(axis=0).max())[:, None]
        expected, weighted = (basis**2).T @ floor[:, 0], basis / floor
        stripes = np.zeros_like(spectrum)
        for start, stop in pairwise(sorted({1, *(max(count >> shift, 1) for shift in range(5))})):
            part = spectrum[:, start:stop]
            power = ((basis.T @ part) ** 2).mean(axis=1)
            scene = np.maximum(power - expected, 0.1 * power) + 1e-9
            explained = basis @ np.linalg.solve(np.diag(1 / scene) + basis.T @ weighted, weighted.T @ part)
            stripes[:, start:stop] = variance[:, None] / floor * (part - explained)
        offsets: Array = stripes @ transform
        return offsets.astype(np.float32)


def striped_bands(scores: Array, per_pixel: int) -> Array:
    """Which bands of (band, third, line) scores have many strong stripes, or faint ones on most lines."""
    # A sensor's lines differ from one to the next, where the optics would have blurred a scene's.
    steps = scores[..., per_pixel:] - scores[..., :-per_pixel]
    steps = np.where(steps == 0, np.nan, steps)
    common, contrast = map(robust_deviation, (steps.mean(axis=1), (steps[:, 0] - steps[:, 2]) / 6**0.5))
    dense: Array = common > (1.5 + 8 / np.sqrt(steps.shape[2] / per_pixel)) * contrast
    return dense | crowded(lasting(scores), _SIGNIFICANT)


def independent(scores: Array) -> bool:
    """Whether the bands of (band, third, line) scores have unrelated stripes."""
    profiles = scores.mean(axis=1)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9
    return bool(np.linalg.eigvalsh(profiles @ profiles.T)[-1] < 1.6 * noise_edge(*profiles.shape))
