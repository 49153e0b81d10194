"""Rare signal. What the filters took out is given back wherever it is too large, or too coherent, to be noise."""

import numpy as np

from clearcube.ops.filters import bin_sum, box_sum, enlarge, sum_of_three
from clearcube.ops.statistics import robust_deviation, some_pixels
from clearcube.raster import Array

_THRESHOLD = 5.0  # deviations


def spare_signal(removed: Array, deviation: Array | None) -> None:
    """Take the significant part out of a whitened residual, in place. `deviation` is the noise's, if it is not 1."""
    scores = removed if deviation is None else removed / deviation
    pixels, share = _significance(scores, 1)
    pooled = box_sum(scores)
    wide_pixels, wide_share = _significance(pooled, _spread(pooled, 9))
    del pooled
    for target in (removed,) if deviation is None else (removed, scores):
        flat = target.reshape(len(target), -1)
        flat[:, pixels] *= 1 - share
        flat[:, wide_pixels] *= 1 - wide_share

    # A plume may be fainter than the noise in every pixel, so only its mean over many is given back.
    half = bin_sum(scores)
    quarter = bin_sum(half)
    pooled = box_sum(quarter)
    pixels, share = _significance(pooled, _spread(pooled, 144))
    bands = np.flatnonzero(share.any(axis=1))
    if len(bands):
        kept = np.zeros((len(bands), pooled[0].size), np.float32)
        kept[:, pixels] = share[bands]
        size = box_sum(bin_sum(bin_sum(np.ones(removed.shape[1:], np.float32))))
        plume = kept.reshape(-1, *size.shape) * pooled[bands] / size
        plume = enlarge(enlarge(plume, half.shape), removed.shape)
        removed[bands] -= plume if deviation is None else plume * deviation[bands]


def _spread(sums: Array, count: int) -> Array:
    """Each band's deviation in sums of `count` samples. Resampled noise sums to more than white noise does."""
    white = np.sqrt(count, dtype=np.float32)
    # Measured between sums that just do not overlap, so that signal which fills the whole cell is not taken for noise.
    first, second = (some_pixels(sums[None], 512, shift) for shift in (0, 3 * sums.shape[2] + 3))
    spread = robust_deviation(first - second) / 2**0.5
    # A single band's estimate is rough, so it counts only where it is clearly above the rest.
    deviation: Array = np.maximum(max(np.median(spread), white), 0.8 * spread)
    return deviation


def _significance(values: Array, spread: Array | int) -> tuple[Array, Array]:
    """The pixels where values are more than noise of that spread, and (band, pixel) the share that is signal."""
    bands = len(values)
    scores = values.reshape(bands, -1)
    if not isinstance(spread, int):
        scores = scores / spread[:, None]
    # Broad features raise the whole spectrum's energy, and narrow ones a few adjacent bands.
    energy = np.einsum("bp,bp->p", scores, scores)
    limit = bands + 2 * np.sqrt(12 * bands) + 24  # noise exceeds this with a chance under exp(-12)
    narrow = sum_of_three(scores, 0)
    threshold = _THRESHOLD * min(bands, 3) ** 0.5
    pixels = np.flatnonzero((energy > limit) | (narrow.max(axis=0) > threshold) | (narrow.min(axis=0) < -threshold))
    narrow = abs(narrow.take(pixels, axis=1)) / threshold
    # The flanks of a feature come with its centre.
    narrow[1:] = np.maximum(narrow[1:], 0.8 * narrow[:-1])
    narrow[:-1] = np.maximum(narrow[:-1], 0.8 * narrow[1:])
    share = np.maximum(1 - 1 / np.maximum(narrow, 1) ** 4, 1 - float(limit) / np.maximum(energy[pixels], 1e-6))
    return pixels, share
