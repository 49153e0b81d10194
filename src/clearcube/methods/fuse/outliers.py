"""Clouds, shadows and haze that no flag marks, found on the blocks. Images are (band, row, column), NaN for nodata."""

from collections.abc import Iterable

import numpy as np

from clearcube.ops.filters import box_sum
from clearcube.ops.statistics import median, robust_deviation, scattered
from clearcube.raster import Array

SEED, EDGE = 5.0, 2.0
"""Hysteresis thresholds, in standard deviations: a patch has a block beyond the first, and ends at the second."""
FLOOR = 0.1
"""Of an image's deviation: no noise is taken as less, so that precise sensors do not make outliers of trifles."""
_BLOCKS = 2048  # that statistics are taken from


def some_blocks(images: Array) -> Array:
    """(..., block)."""
    flat = images.reshape(*images.shape[:-2], -1)
    return flat if flat.shape[-1] <= _BLOCKS else flat[..., scattered(flat.shape[-1], _BLOCKS)]


def centre(images: Array) -> Array:
    """(..., 1, 1): each image's median, or 0 without data."""
    return zeroed(median(some_blocks(images)))[..., None, None]


def deviation(images: Array) -> Array:
    """(..., 1, 1): each image's robust deviation."""
    return robust_deviation(some_blocks(images) - centre(images)[..., 0])[..., None, None]


def zeroed(values: Array) -> Array:
    """With 0 for NaN."""
    return np.where(np.isnan(values), 0, values)


def shrunk(values: Array, leeway: Array | float) -> Array:
    """What lies beyond the leeway on either side of 0."""
    beyond: Array = values - values.clip(-leeway, leeway)
    return beyond


def surely(values: Array, knee: Array | float) -> Array:
    """1 for values that lie well beyond the knee, and 0 for those well within."""
    odds = np.minimum(abs(values.astype(float)) / (knee + 1e-30), 100) ** 8
    shares: Array = odds / (1 + odds)
    return shares


def whitening(residuals: Array, least: Array | float) -> Array:
    """(band, band): gives the inliers among (band, block) residuals unit covariance. `least` is a deviation's floor."""
    known = residuals[:, ~np.isnan(residuals).all(axis=0)]
    floor = np.broadcast_to(least, len(residuals)) + 1e-12
    if not known.size:
        return np.diag(1 / floor)
    units = np.hypot(robust_deviation(known), floor)
    known, matrix = zeroed(known) / units[:, None].astype(float), np.eye(len(units))
    for _ in range(2):
        lengths = np.linalg.norm(matrix @ known, axis=0)
        inliers = known[:, lengths <= max(np.sqrt(len(units)) + EDGE, float(median(lengths)))]
        covariance = inliers @ inliers.T / inliers.shape[1]
        covariance += np.diag((floor / units) ** 2 + 1e-6 * (1 + covariance.trace()))
        matrix = np.linalg.inv(np.linalg.cholesky(covariance))
    whitened: Array = matrix / units
    return whitened


class Residual:
    """An image less what was expected of it, measured by the Mahalanobis distance."""

    def __init__(self, values: Array, whitening: Array) -> None:
        self._whitening = whitening
        self.bright = zeroed(values).sum(axis=0) > 0
        self._white = self._whitened(values)
        self._square = np.einsum("brc,brc->rc", self._white, self._white)
        self.excess: Array = np.sqrt(self._square) - np.sqrt(len(values) - 1)
        """Roughly in standard deviations, whatever the number of bands."""

    def confirmed(self, others: Iterable[Array]) -> Array:
        """Where each of the other differences holds more than half of this one, or has no data."""
        confirmed = np.ones(self._square.shape, bool)
        for other in others:
            shared = np.einsum("brc,brc->rc", self._whitened(other), self._white)
            confirmed &= (2 * shared > self._square) | np.isnan(other).all(axis=0)
        return confirmed

    def seeds(self, image: Array | None = None) -> Array:
        """The blocks far out. Flags mark a cloud's core and miss its haze, so beside an image's gaps less will do."""
        if image is None or not (gaps := np.asarray(np.isnan(image).all(axis=0))).any():
            return self.excess > SEED
        return self.excess > np.where(box_sum(gaps.astype(np.float32)) > 0, (SEED + EDGE) / 2, SEED)

    def patches(self, seeds: Array) -> Array:
        """The connected outliers, all too bright or all too dark, that hold a seed."""
        if not seeds.any():
            return seeds
        from scipy import ndimage  # a clear series need not wait for it to load

        bright, dark = (
            ndimage.binary_propagation(seeds & side, np.ones((3, 3)), side & (self.excess > EDGE))
            for side in (self.bright, ~self.bright)
        )
        grown: Array = bright | dark
        return grown

    def _whitened(self, values: Array) -> Array:
        return np.tensordot(self._whitening, zeroed(values), 1)


def transients(image: Array, neighbours: list[Array], leeway: Array | float = 0, *, close: bool) -> Array:
    """The patches that the images before and after do not show. Values count from their physical zero.

    Unless those are `close` on both sides, a flood could have come and gone, and only clouds are sought.
    """
    others = np.array(neighbours)
    spread, known = (
        np.minimum(deviation(image), deviation(others).max(axis=0)),
        ~np.isnan(differences := image - others),
    )
    cloudy: Array = _cloudy(image, others, spread) & (abs(differences) > SEED * spread).any(axis=(0, 1))
    if len(others) == 1 and cloudy.any():  # ground that a flood has just left is no brighter than the rest
        cloudy &= (image > centre(image) + EDGE * spread).any(axis=0)
    if not close and not cloudy.any():
        return cloudy
    differences -= centre(np.where(cloudy, np.nan, differences))
    counts = known.sum(axis=0, dtype=np.float32)
    mean = zeroed(differences).sum(axis=0) / np.where(counts, counts, np.nan)
    clear = some_blocks(np.where(cloudy, np.nan, mean))
    residual = Residual(shrunk(mean, leeway), whitening(clear, FLOOR * spread.ravel()))
    enclosed = close & (counts.max(axis=0) > 1)
    seeds = cloudy & residual.seeds() | enclosed & _spoilt(residual, image)
    return residual.patches(seeds & residual.confirmed(differences))


def haze(image: Array, before: Array, after: Array, leeway: Array) -> Array:
    """The same for an image with flagged clouds, most of which may be spoilt. The two around it set the measure."""
    trend, differences = after - before, np.array([image - before, image - after])
    if np.isnan(trend).all():
        return np.zeros(image.shape[1:], bool)
    matrix = whitening(some_blocks(trend - centre(trend)), FLOOR * deviation(before).ravel())
    leeway = leeway + abs(centre(trend)) / 2 + deviation(before)  # a clear date has its own light, too
    residual = Residual(shrunk(differences.mean(axis=0), leeway), matrix)
    return residual.patches(_spoilt(residual, image) & residual.confirmed(differences))


def is_overcast(image: Array, neighbours: list[Array]) -> bool:
    """Whether most of an image looks like cloud beside the images before and after, and has lost their pattern."""
    own, others = some_blocks(image)[:, None], some_blocks(np.array(neighbours))[:, :, None]
    ratios = np.median(abs(centre(own)) / (abs(centre(others)) + 1e-12), axis=1)
    if (abs(ratios - 1) < 0.5).any() or len(image) == len(others) == 1:
        return False
    if 2 * _cloudy(own, others, deviation(others).min(axis=0)).sum() <= (own == own).any(axis=0).sum():
        return False
    own, others = (
        each - centre(each) for each in (np.where(others == others, own, np.nan), np.where(own == own, others, np.nan))
    )
    return bool((2 * np.nansum(own * others, axis=(1, 2, 3)) < np.nansum(others**2, axis=(1, 2, 3))).all())


def _spoilt(residual: Residual, image: Array) -> Array:
    """Its seeds. A lone band is taken for an index, which haze and shadow only lower."""
    return residual.seeds(image) if len(image) > 1 else residual.seeds(image) & ~residual.bright


def _cloudy(image: Array, others: Array, spread: Array) -> Array:
    """Where, beside the others that have data, the image is far brighter in every band, or doubled in half of them.

    A lone band may be an index, which clouds halve. That needs both sides, as a cold day can look the same.
    """
    rises = (image - others) / (EDGE * spread + 1e-12)
    if len(image) == 1:
        looks = (rises > 1)[:, 0]
        halved = ((rises < -1) & (2 * abs(image) < others))[:, 0].all(axis=0) & (len(others) > 1)
    else:
        doubled = 2 * ((rises > 1) & (image > 2 * abs(others))).sum(axis=1) >= len(image)
        looks, halved = ~(rises <= 1).any(axis=1) | doubled & ~(rises < -1).any(axis=1), np.False_
    known = (rises == rises).any(axis=1)
    cloudy = (looks | ~known).all(axis=0) & known.any(axis=0) | halved
    return np.asarray(cloudy)
