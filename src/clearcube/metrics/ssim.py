"""Structural similarity (Wang, Bovik, Sheikh and Simoncelli, 2004), with gaps left out of each window."""

import numpy as np

from clearcube.raster import Array
from clearcube.raster.window import Window

RADIUS = 5
_SIGMA = 1.5


def ssim_sums(pair: Array, core: Window, whole: Window, peak: float) -> Array:
    """(2, band): the sum of SSIM over the core's valid pixels, and their number.

    As in the paper, windows that cross the scene's edge are left out, unless the scene is narrower than a window.
    """
    spans = (core.top, core.bottom), (core.left, core.right)
    places, filters = [], []
    for (start, stop), size, extent in zip(spans, pair.shape[2:], whole.shape, strict=True):
        margin = RADIUS if extent > 2 * RADIUS else 0
        place = np.arange(max(start, margin), min(stop, size - margin))
        distance = place[:, None] - np.arange(size)
        places.append(place)
        filters.append(np.exp(-0.5 * (distance / _SIGMA) ** 2) * (abs(distance) <= RADIUS))

    sums = np.zeros((2, pair.shape[1]))
    for band in range(pair.shape[1]):
        valid = ~np.isnan(pair[0, band])
        counted = valid[np.ix_(*places)]
        result, truth = np.where(valid, pair[:, band], 0) / peak
        terms = np.stack([valid, result, truth, result**2 + truth**2, result * truth])
        weight, *local = (filters[0] @ terms @ filters[1].T)[:, counted]
        first, second, squares, product = np.array(local) / weight
        means = first**2 + second**2
        luminance = (2 * first * second + 0.01**2) / (means + 0.01**2)
        structure = (2 * (product - first * second) + 0.03**2) / (squares - means + 0.03**2)
        sums[:, band] = luminance @ structure, len(weight)
    return sums
