"""Rare signal. What the filters took out is given back wherever it is too large, or too coherent, to be noise."""

import numpy as np

from clearcube.ops.filters import bin_sum, box_sum, enlarge, sum_of_three
from clearcube.ops.statistics import robust_deviation, scattered
from clearcube.raster import Array

_SIGNIFICANT = 5.0  # deviations, in a sum of three adjacent bands
_FLANK = 3.0  # deviations from which the other bands of a significant pixel are given back too
# Real noise has heavy tails, and each false alarm stands out in a clean scene. So the bar rises to this many times the
# cell's 99th percentile, but no further than that many times itself, since signal may be what fills the tail.
_ABOVE_TAIL, _HIGHEST_BAR = 1.8, 3


def spare_signal(removed: Array, level: Array) -> None:
    """Take the significant part out of a whitened residual, in place. `level` is each pixel's noise variance."""
    deviation = np.sqrt(np.maximum(level, 0.1))
    removed /= deviation
    flat = removed.reshape(len(removed), -1)
    pixels, share = _significance(removed, 1, _HIGHEST_BAR)
    flat[:, pixels] *= 1 - share
    _spare_patches(removed)
    _spare_plumes(removed)
    removed *= deviation


def _spare_patches(scores: Array) -> None:
    """Where 3 x 3 pixels are significant together, those of them that have at least half their mean spectrum."""
    bands, rows, columns = scores.shape
    sums, flat = box_sum(scores), scores.reshape(bands, -1)
    pixels, share = _significance(sums, 9, _HIGHEST_BAR)
    spectra = share * sums.reshape(bands, -1)[:, pixels] / 9
    row, column = np.divmod(pixels, columns)
    for down, right in np.ndindex(3, 3) if len(pixels) else ():
        beside = (row + down - 1).clip(0, rows - 1) * columns + (column + right - 1).clip(0, columns - 1)
        member = np.einsum("bp,bp->p", flat[:, beside] - spectra / 2, spectra) > 0
        flat[:, beside[member]] *= 1 - share[:, member]


def _spare_plumes(scores: Array) -> None:
    """A plume may be fainter than the noise in every pixel, so only its mean over 12 x 12 is given back."""
    half = bin_sum(scores)
    sums = box_sum(bin_sum(half))
    pixels, share = _significance(sums, 144, 1)
    bands = np.flatnonzero((share > 0.1).any(axis=1))
    if len(bands):
        kept = np.zeros((len(bands), sums[0].size), np.float32)
        kept[:, pixels] = share[bands]
        size = box_sum(bin_sum(bin_sum(np.ones(scores.shape[1:], np.float32))))
        plume = kept.reshape(-1, *size.shape) * sums[bands] / size
        scores[bands] -= enlarge(enlarge(plume, half.shape), scores.shape)


def _significance(sums: Array, count: int, highest_bar: float) -> tuple[Array, Array]:
    """The pixels where sums of `count` samples are more than noise, and (band, pixel) the share that is signal."""
    bands, _, columns = sums.shape
    narrow = sum_of_three(sums.reshape(bands, -1), 0)
    # Shared noise sums to more than white noise does. That is measured between sums that just do not overlap, so that
    # signal which fills the whole cell is not taken for noise.
    some = scattered(narrow.shape[1], 512)
    spread = robust_deviation(narrow.take(some, 1) - narrow.take(some + 3 * columns + 3, 1, mode="wrap")) / 2**0.5
    np.abs(narrow, out=narrow)
    narrow /= max(float(np.median(spread)), (min(bands, 3) * count) ** 0.5)
    # A narrow feature raises a few adjacent bands, and a broad one the whole spectrum's energy. Noise passes this
    # energy with a chance under exp(-12), by the bound of Laurent and Massart for sums that overlap so.
    energy, limit = np.einsum("bp,bp->p", narrow, narrow), bands + 2 * (12 * 19 / 9 * bands) ** 0.5 + 2 * 12 * 3
    score = np.maximum(narrow.max(axis=0) / _SIGNIFICANT, np.sqrt(np.maximum(energy - bands, 0) / (limit - bands)))
    ordered = np.sort(score[:: len(score) // 20_000 * 2 + 1])
    tail = ordered[int(0.99 * (len(ordered) - 1))]
    pixels = np.flatnonzero(score > np.clip(_ABOVE_TAIL * tail, 1, highest_bar))
    narrow = np.maximum(narrow.take(pixels, axis=1) / _FLANK, 1)
    return pixels, np.maximum(1 - narrow**-4, 1 - limit / energy[pixels])
