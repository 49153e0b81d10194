"""How a sensor sees a finer grid on which its own pixels lie anywhere, at any ratio."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from clearcube.ops.resampling import cubic, gaussian, resample, sampling
from clearcube.raster import Array
from clearcube.raster.window import Window

Pair = tuple[float, float]
"""Down, and across."""


class Placement(NamedTuple):
    """Along each axis, coarse pixel i begins at `origin + i * ratio` fine pixels."""

    origin: Pair
    ratio: Pair

    @classmethod
    def spanning(cls, fine: tuple[int, ...], coarse: tuple[int, ...]) -> "Placement":
        """For two shapes that cover the same ground."""
        return cls((0, 0), (fine[-2] / coarse[-2], fine[-1] / coarse[-1]))

    @property
    def scale(self) -> float:
        return math.sqrt(self.ratio[0] * self.ratio[1])

    def moved(self, down: float, across: float) -> "Placement":
        """By so many fine pixels."""
        return Placement((self.origin[0] + down, self.origin[1] + across), self.ratio)

    def between(self, fine: Window, coarse: Window) -> "Placement":
        """Counted from the corners of these windows."""
        return self.moved(coarse.top * self.ratio[0] - fine.top, coarse.left * self.ratio[1] - fine.left)

    def inverse(self) -> "Placement":
        (top, left), (down, across) = self
        return Placement((-top / down, -left / across), (1 / down, 1 / across))

    def under(self, fine: Window) -> Window:
        """The coarse pixels in which the centres of the window's lie."""
        rows, columns = self._lines(fine)
        return Window(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)

    def _lines(self, fine: Window) -> tuple[Array, Array]:
        rows, columns = (
            np.floor((np.arange(start, stop) + 0.5 - origin) / ratio).astype(int)
            for start, stop, origin, ratio in zip(fine[:2], fine[2:], *self, strict=True)
        )
        return rows, columns

    def nearest(self, coarse: Array, fine: Window) -> Array:
        """At each pixel of the window, the coarse one that it lies in, or else the last."""
        rows, columns = self._lines(fine)
        return coarse.take(columns, -1, mode="clip").take(rows, -2, mode="clip")

    def centred_in(self, fine: Window) -> Window:
        """The coarse pixels whose centres lie in the window."""
        edges = zip(fine, self.origin * 2, self.ratio * 2, strict=True)
        return Window(*(math.ceil((edge - origin) / ratio - 0.5) for edge, origin, ratio in edges))


class PointSpread(NamedTuple):
    """A Gaussian, whose transfer a product's sharpening and resampling multiply by 1 + boost * frequency^2.

    Frequencies are shares of Nyquist's.
    """

    mtf: float
    """The transfer at the Nyquist frequency: the geometric mean of both axes'."""
    boost: float = 0
    skew: float = 0
    """The logarithm of what multiplies it down, and divides it across. `transfer` and `kernel` leave it out."""
    square: bool = False
    """In place of all that, the plain mean over each pixel."""

    @property
    def axes(self) -> tuple["PointSpread", "PointSpread"]:
        down, across = (min(self.mtf * math.exp(side * self.skew), 0.95) for side in (1, -1))
        return self._replace(mtf=down, skew=0), self._replace(mtf=across, skew=0)

    def transfer(self, frequency: Array) -> Array:
        if self.square:
            return np.sinc(frequency / 2)
        transfer: Array = (self.mtf / (1 + self.boost)) ** frequency**2 * (1 + self.boost * frequency**2)
        return transfer

    def kernel(self, distance: Array, ratio: float) -> Array:
        """The Gaussian less a share of its second derivative, or the share of a fine pixel that lies in the square."""
        if self.square:
            return ((0.5 - abs(distance)) * ratio + 0.5).clip(0, 1)
        spread = -2 * math.log(plain := self.mtf / (1 + self.boost))  # its variance, times pi^2
        return gaussian(plain, distance) * (1 + self.boost / spread * (1 - (np.pi * distance) ** 2 / spread))


SQUARE = PointSpread(2 / math.pi, square=True)


@dataclass(frozen=True)
class _Axis:
    fine: int
    coarse: int
    origin: float
    ratio: float
    blur: PointSpread

    @cached_property
    def reduction(self) -> Array:
        kernel = partial(self.blur.kernel, ratio=self.ratio)
        return _pruned(sampling(self.centres, self.fine, kernel, 4 if self.blur.boost else 3, self.ratio))

    @cached_property
    def centres(self) -> Array:
        """Of the coarse pixels, in fine ones."""
        return self.origin + (np.arange(self.coarse) + 0.5) * self.ratio

    @cached_property
    def interpolation(self) -> Array:
        return sampling((np.arange(self.fine) + 0.5 - self.origin) / self.ratio, self.coarse, cubic, 2)

    @cached_property
    def deblurring(self) -> Array:
        return _pruned(np.linalg.inv((self.reduction @ self.interpolation).astype(np.float64)))

    @cached_property
    def as_bicubic(self) -> Array:
        return _pruned(sampling(self.centres, self.fine, cubic, 2, self.ratio) @ self.interpolation @ self.deblurring)

    @cached_property
    def inverse_gram(self) -> Array:
        reduction = self.reduction.astype(np.float64)
        return _pruned(np.linalg.inv(reduction @ reduction.T))


_axis = lru_cache(maxsize=24)(_Axis)


def _pruned(matrix: Array) -> Array:
    """Without the terms that hardly count, so that `resample` can skip them."""
    return np.where(abs(matrix) > 2e-6 * abs(matrix).max(), matrix, 0).astype(np.float32)


class Observation:
    """A blur and sampling, from a fine window to the coarse pixels centred in it. Borders are mirrored."""

    def __init__(self, fine: tuple[int, ...], coarse: tuple[int, ...], placement: Placement, blur: PointSpread) -> None:
        self.placement = placement
        self.fine = Window(0, 0, *fine[-2:])
        self._down, self._across = map(_axis, fine[-2:], coarse[-2:], *placement, blur.axes)

    def observe(self, fine: Array) -> Array:
        return resample(fine, self._down.reduction, self._across.reduction)

    def interpolate(self, coarse: Array, window: Window | None = None, onto: Array | None = None) -> Array:
        """Bicubic, in a window of the fine pixels. It is added to `onto`, if that is given."""
        _, rows, columns = (window or self.fine).slices
        return resample(coarse, self._down.interpolation[rows], self._across.interpolation[columns], onto)

    def enlarge(self, coarse: Array, window: Window | None = None, onto: Array | None = None) -> Array:
        """The same for the smooth images that the sensor would see as `coarse`."""
        return self.interpolate(resample(coarse, self._down.deblurring, self._across.deblurring), window, onto)

    def as_bicubic(self, coarse: Array) -> Array:
        """What a bicubic reduction of the same ground would have given."""
        return resample(coarse, self._down.as_bicubic, self._across.as_bicubic)

    def unseen(self, fine: Array) -> Array:
        """In place, the orthogonal projection onto what the sensor sees as 0: x - D'(DD')^-1 Dx."""
        seen = resample(self.observe(fine), -self._down.inverse_gram, self._across.inverse_gram)
        return resample(seen, self._down.reduction.T, self._across.reduction.T, onto=fine)

    def nearest(self, coarse: Array, window: Window | None = None) -> Array:
        return self.placement.nearest(coarse, window or self.fine)


def displaced(images: Array, shift: Pair, mtf: float = 1) -> Array:
    """What lies `shift` pixels on from each pixel, blurred to that transfer at the Nyquist frequency."""
    if shift == (0, 0) and mtf == 1:
        return images
    return resample(images, *map(_displacement, images.shape[-2:], shift, (mtf, mtf)))


@lru_cache(maxsize=16)
def _displacement(size: int, shift: float, mtf: float) -> Array:
    """The band-limited Gaussian under Lanczos' window. Without blur that is Lanczos' kernel."""
    frequencies, reach = (np.arange(64) + 0.5) / 64, 4 + round(math.sqrt(-2 * math.log(mtf)))

    def kernel(distance: Array) -> Array:
        distance = distance[0]  # every pixel has the same taps
        ideal = np.cos(np.pi * np.outer(distance, frequencies)) @ mtf ** (frequencies**2)
        return (ideal * np.sinc((distance / reach).clip(-1, 1)))[None]  # type: ignore[no-any-return]

    return sampling(np.arange(size) + 0.5 + round(shift * 1024) / 1024, size, kernel, reach)
