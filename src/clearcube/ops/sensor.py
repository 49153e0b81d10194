"""What a sensor does to the ground, and how far that can be undone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from clearcube.ops.noise import cosine_basis
from clearcube.ops.resampling import bicubic, enlarge, reduction, resample, resize
from clearcube.raster import Array
from clearcube.raster.window import Window

Blur: TypeAlias = float | tuple[float, float] | None
"""A Gaussian's transfer at the Nyquist frequency, or one down and one across. None stands for a bicubic reduction."""

_PROJECTIONS = 4
_STEP_POWER = 3  # the mean square of the steps between neighbours, in squared contrasts
_LEAST_GROUND = 0.15
_DEVIATIONS, _RARE_NOISE = 3, 0.05


@dataclass(frozen=True)
class Sensor:
    """Blurs the ground, samples it `scale` times as coarsely, and may add noise."""

    scale: int
    mtf: Blur = None
    noise: Array | None = None
    """Each band's noise, as a share of its contrast."""

    def observe(self, fine: Array) -> Array:
        """The coarse images, without noise."""
        return resample(fine, *self._along_axes(reduction, [size // self.scale for size in fine.shape[-2:]]))

    def _along_axes(
        self, function: Callable[[int, int, float | None], Array], shape: Sequence[int]
    ) -> tuple[Array, Array]:
        down, across = self.mtf if isinstance(self.mtf, tuple) else (self.mtf, self.mtf)
        return function(shape[0], self.scale, down), function(shape[1], self.scale, across)

    def deblur(self, coarse: Array) -> Array:
        """Images whose bicubic enlargement the sensor would see as `coarse`, within its noise."""
        shape = coarse.shape[-2:]
        if self.noise is None:
            return resample(coarse, *self._along_axes(_inverse, shape))
        # The ground has what is left of the contrast. Noise alone has a variance of pi / 4 squared contrasts.
        sharp = self._wiener(coarse, self.noise / np.maximum(1 - self.noise**2 * 4 / np.pi, _LEAST_GROUND))
        # A rare, strong feature, like a ship at sea, loses more than noise to that filter, and gets it back.
        lost = coarse - resample(sharp, *self._along_axes(_round_trip, shape))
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
        gain = np.outer(*self._along_axes(_gains, shape))
        roughness = np.add.outer(*(1 - np.cos(np.arange(size, dtype=np.float32) * (np.pi / size)) for size in shape))
        penalty = roughness * (np.mean(gain**2) / _STEP_POWER)
        down, across = map(_cosines, shape)
        spectrum = down @ coarse @ across.T
        spectrum *= gain / (gain**2 + noise[:, None, None] ** 2 * penalty)
        sharp: Array = down.T @ spectrum @ across
        return sharp

    def enlarge(self, coarse: Array) -> Array:
        """The smooth fine images that the sensor would see as `coarse`."""
        return resize(self.deblur(coarse), *(size * self.scale for size in coarse.shape[-2:]))

    def confine(self, image: Array, low: float, high: float, tolerance: float) -> None:
        """Bring one fine image within bounds, in place, with little change to what the sensor would see of it.

        Clipping alone adds light. So it alternates with taking from the surroundings what the sensor would see of
        that, until no coarse pixel changes by more than the tolerance, or for a few rounds at most.
        """
        excess = max(
            low - float(image.min()) if low > -np.inf else 0, float(image.max()) - high if high < np.inf else 0
        )
        whole = Window(0, 0, *(size // self.scale for size in image.shape))
        for _ in range(_PROJECTIONS if excess > tolerance else 0):
            added = self.observe(image.clip(low, high)[None] - image)
            if abs(added).max() <= tolerance:
                break
            image.clip(low, high, out=image)
            enlarge(self._wiener(-added, np.array([_RARE_NOISE], np.float32)), self.scale, whole, onto=image[None])
        if excess > 0:
            image.clip(low, high, out=image)

    def as_bicubic(self, coarse: Array) -> Array:
        """What a bicubic reduction of the same ground would have given."""
        if self.mtf is None:
            return coarse
        return resample(self.deblur(coarse), *(_round_trip(size, self.scale, None) for size in coarse.shape[-2:]))


@dataclass(frozen=True)
class BandSensors:
    """For a scene whose bands may differ in their blur."""

    scale: int
    parts: Sequence[tuple[slice | Array, Sensor]]
    """Each sensor with the bands that it saw."""

    @classmethod
    def of(cls, scale: int, blurs: Sequence[Blur], noise: Array | None = None) -> "BandSensors":
        """From one blur for all bands, or one for each."""
        parts = []
        for blur in (distinct := dict.fromkeys(blurs)):
            own: slice | Array = np.flatnonzero([each == blur for each in blurs]) if len(distinct) > 1 else slice(None)
            parts.append((own, Sensor(scale, blur, None if noise is None else noise[own])))
        return cls(scale, parts)

    def observe(self, fine: Array) -> Array:
        coarse = np.empty((len(fine), *(size // self.scale for size in fine.shape[1:])), fine.dtype)
        for bands, sensor in self.parts:
            coarse[bands] = sensor.observe(fine[bands])
        return coarse


def resampling_pair(size: int, scale: int) -> tuple[Array, Array]:
    """`Sensor(scale)`'s `observe` and `enlarge` as matrices, for an axis of `size` coarse pixels."""
    return reduction(size, scale), bicubic(size * scale, size) @ _inverse(size, scale, None)


@lru_cache(maxsize=32)
def _round_trip(size: int, scale: int, mtf: float | None) -> Array:
    matrix: Array = reduction(size, scale, mtf) @ bicubic(size * scale, size)
    return matrix


@lru_cache(maxsize=8)
def _cosines(size: int) -> Array:
    return cosine_basis(size).astype(np.float32)


@lru_cache(maxsize=32)
def _gains(size: int, scale: int, mtf: float | None) -> Array:
    gains: Array = (cosine_basis(size) @ _round_trip(size, scale, mtf) * cosine_basis(size)).sum(axis=1)
    return gains.astype(np.float32)


@lru_cache(maxsize=32)
def _inverse(size: int, scale: int, mtf: float | None) -> Array:
    inverse = np.linalg.inv(_round_trip(size, scale, mtf).astype(np.float64))
    return np.where(abs(inverse) > 1e-8, inverse, 0).astype(np.float32)
