"""Results stay physical: a band with no negative value gets none, and one that lies within -1..1 stays there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.raster import Array
from clearcube.raster.profile import Band


@dataclass(frozen=True)
class Bounds:
    """Each band's least and greatest value, as (band, 1, 1). They are infinite where nothing limits it."""

    low: Array
    high: Array

    @classmethod
    def of(cls, sample: Array, bands: Sequence[Band] | None = None) -> "Bounds":
        """From (..., band, row, column) values: physical ones, or with `bands` stored ones. NaN is nodata."""
        scale = np.reshape([band.scale or 1.0 for band in bands] if bands else 1.0, (-1, 1, 1))
        offset = np.reshape([band.offset for band in bands] if bands else 0.0, (-1, 1, 1))
        least, most = np.sort(np.multiply(_range(sample), scale) + offset, axis=0)
        # A stored 1000 with a scale of 0.0001 and an offset of -0.1 is 0, whatever the rounding.
        slack = 1e-6 * abs(offset)
        within_one = (least >= -1 - slack) & (most <= 1 + slack)
        physical = np.where(least >= -slack, 0, np.where(within_one, -1, -np.inf)), np.where(within_one, 1, np.inf)
        low, high = np.sort((physical - offset) / scale, axis=0)
        return cls(low.astype(sample.dtype), high.astype(sample.dtype))

    def admitting(self, cell: Array) -> "Bounds":
        """Wide enough for a cell's own values. The sample may have missed them, and this spares a pass."""
        least, most = _range(cell)
        return Bounds(np.fmin(self.low, least), np.fmax(self.high, most))

    def clip(self, cube: Array) -> Array:
        """In place. NaN stays."""
        for image, low, high in zip(cube, self.low.ravel(), self.high.ravel(), strict=True):
            if low > -np.inf or high < np.inf:
                image.clip(low, high, out=image)
        return cube


def _range(values: Array) -> tuple[Array, Array]:
    others = (*range(values.ndim - 3), -2, -1)
    return np.fmin.reduce(values, others)[:, None, None], np.fmax.reduce(values, others)[:, None, None]
