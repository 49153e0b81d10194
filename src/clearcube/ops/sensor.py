"""What a sensor does to the ground, and how far that can be undone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from clearcube.ops.noise import cosine_basis
from clearcube.ops.resampling import bicubic, reduction, resample, resize
from clearcube.raster import Array

_STEP_POWER = 3  # the mean square of the steps between neighbours, in squared contrasts
_LEAST_GROUND = 0.15
_DEVIATIONS, _RARE_NOISE = 3, 0.05


@dataclass(frozen=True)
class Sensor:
    """Blurs the ground, samples it `scale` times as coarsely, and may add noise."""

    scale: int
    mtf: float | None = None
    """The transfer of a Gaussian blur at the Nyquist frequency. None stands for a bicubic reduction."""
    noise: Array | None = None
    """Each band's noise, as a share of its contrast."""

    def observe(self, fine: Array) -> Array:
        """The coarse images, without noise."""
        down, across = (reduction(size // self.scale, self.scale, self.mtf) for size in fine.shape[-2:])
        return resample(fine, down, across)

    def deblur(self, coarse: Array) -> Array:
        """Images whose bicubic enlargement the sensor would see as `coarse`, within its noise."""
        shape = coarse.shape[-2:]
        if self.noise is None:
            return resample(coarse, *(_inverse(size, self.scale, self.mtf) for size in shape))
        # The ground has what is left of the contrast. Noise alone has a variance of pi / 4 squared contrasts.
        sharp = self._wiener(coarse, self.noise / np.maximum(1 - self.noise**2 * 4 / np.pi, _LEAST_GROUND))
        # A rare, strong feature, like a ship at sea, loses more than noise to that filter, and gets it back.
        lost = coarse - resample(sharp, *(_round_trip(size, self.scale, self.mtf) for size in shape))
        limit = _DEVIATIONS * self.noise[:, None, None]
        lost -= lost.clip(-limit, limit)
        if len(bands := np.flatnonzero(lost.any(axis=(1, 2)))):
            sharp[bands] += self._wiener(lost[bands], np.minimum(self.noise[bands], _RARE_NOISE))
        return sharp

    def _wiener(self, coarse: Array, noise: Array) -> Array:
        """With mirrored borders, enlarging and observing only multiplies each cosine by a gain.

        This is the Wiener filter for those gains, and for ground whose power falls with the square of the frequency.
        """
        shape = coarse.shape[-2:]
        gain = np.outer(*(_gains(size, self.scale, self.mtf) for size in shape)).astype(np.float32)
        roughness = np.add.outer(*(1 - np.cos(np.arange(size) * np.pi / size) for size in shape))
        penalty = (roughness * np.mean(gain**2) / _STEP_POWER).astype(np.float32)
        down, across = (cosine_basis(size).astype(np.float32) for size in shape)
        spectrum = down @ coarse @ across.T
        spectrum *= gain / (gain**2 + noise[:, None, None] ** 2 * penalty)
        sharp: Array = down.T @ spectrum @ across
        return sharp

    def enlarge(self, coarse: Array) -> Array:
        """The smooth fine images that the sensor would see as `coarse`."""
        return resize(self.deblur(coarse), *(size * self.scale for size in coarse.shape[-2:]))

    def smoothing(self, size: int) -> Array:
        """Observing and then enlarging, as a matrix for an axis of `size` fine pixels."""
        coarse = size // self.scale
        matrix: Array = bicubic(size, coarse) @ _inverse(coarse, self.scale, self.mtf)
        return matrix @ reduction(coarse, self.scale, self.mtf)

    def as_bicubic(self, coarse: Array) -> Array:
        """What a bicubic reduction of the same ground would have given."""
        if self.mtf is None:
            return coarse
        return resample(self.deblur(coarse), *(_round_trip(size, self.scale, None) for size in coarse.shape[-2:]))


@lru_cache(maxsize=32)
def _round_trip(size: int, scale: int, mtf: float | None) -> Array:
    matrix: Array = reduction(size, scale, mtf) @ bicubic(size * scale, size)
    return matrix


@lru_cache(maxsize=32)
def _gains(size: int, scale: int, mtf: float | None) -> Array:
    gains: Array = (cosine_basis(size) @ _round_trip(size, scale, mtf) * cosine_basis(size)).sum(axis=1)
    return gains


@lru_cache(maxsize=32)
def _inverse(size: int, scale: int, mtf: float | None) -> Array:
    inverse = np.linalg.inv(_round_trip(size, scale, mtf).astype(np.float64))
    return np.where(abs(inverse) > 1e-8, inverse, 0).astype(np.float32)
