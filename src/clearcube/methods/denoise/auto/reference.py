"""Noise as the user points it out: in a dark frame, or in a part of the scene that is uniform."""

from dataclasses import dataclass

import numpy as np

from clearcube.errors import InputError, band_number
from clearcube.ops.covariance import noise_in
from clearcube.ops.spatial_noise import pixel_correlation
from clearcube.raster import Array

_FEWEST_PIXELS = 100
_LONG_COLUMN = 8  # pixels


@dataclass(frozen=True, eq=False)
class Reference:
    name: str
    """What messages call it."""
    windows: Array
    """(window, band, row, column), in the scene's stored units."""

    def noise(self, bands: Array, unit: Array) -> tuple[Array, Array]:
        """The covariance between those bands, each counted in its `unit`, and the correlation between pixels."""
        values = self.windows[:, bands] / unit[:, None, None]
        whole = np.asarray(np.isfinite(values).all(axis=1, keepdims=True))
        if (count := int(whole.sum())) < _FEWEST_PIXELS:
            raise InputError(f"{self.name}: has {count} pixels with data; give --noise {_FEWEST_PIXELS} or more")
        # A detector's own offset is no noise, so each column has its own mean if it is long enough to tell.
        axes = (2,) if values.shape[2] >= _LONG_COLUMN else (2, 3)
        values, length = np.where(whole, values, 0), whole.sum(axis=axes, keepdims=True)
        values = (values - values.sum(axis=axes, keepdims=True) / np.maximum(length, 1)) * whole
        pixels, freedom = values.swapaxes(0, 1).reshape(len(bands), -1), max(count - int(np.count_nonzero(length)), 1)
        for band in bands[~(pixels.std(axis=1) > 1e-6)]:
            raise InputError(f"{self.name}: has no noise in band {band_number(band)}; give --noise another area")
        covariance = noise_in(pixels, freedom) * pixels.shape[1] / freedom
        best = whole.sum(axis=(1, 2, 3)).argmax()
        images = values[best] / np.sqrt(covariance.diagonal())[:, None, None]
        return covariance, pixel_correlation(images[:: -(-len(images) // 8)], whole[best, 0].astype(float))
