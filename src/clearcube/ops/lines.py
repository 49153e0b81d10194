"""Families of parallel straight lines across an image."""

import math
from functools import cached_property

import numpy as np

from clearcube.ops.filters import cut, running_median
from clearcube.ops.statistics import robust_deviation
from clearcube.raster import Array

ROWS, COLUMNS = 0.0, 90.0
SHORTEST = 24  # pixels: over less, a line's offset cannot be told from the scene


class Lines:
    """The lines at `angle` degrees clockwise from the rows. Oblique ones are a fraction of a pixel wide."""

    def __init__(self, shape: tuple[int, ...], angle: float, per_pixel: int | None = None) -> None:
        self.shape, self.angle = shape[-2:], angle
        self.axis = {ROWS: 2, COLUMNS: 1}.get(angle)
        self.per_pixel = per_pixel or (1 if self.axis else 2 if min(self.shape) < 96 else 3)

    @property
    def _coordinates(self) -> tuple[Array, Array]:
        """Each pixel's place across and along the lines."""
        row, column = np.indices(self.shape).reshape(2, -1)
        sine, cosine = np.sin(np.radians(self.angle)), np.cos(np.radians(self.angle))
        return row * cosine - column * sine, row * sine + column * cosine

    @cached_property
    def _line(self) -> Array:
        """Of each pixel."""
        across = self._coordinates[0]
        line: Array = np.rint((across - across.min()) * self.per_pixel).astype(np.intp)
        return line

    @cached_property
    def _third(self) -> Array:
        """Which third of which line each pixel is in."""
        line, along = self._line, self._coordinates[1]
        order = np.argsort(line * (np.ptp(along) + 1) + along)
        length = np.bincount(line)
        place = np.empty_like(line)
        place[order] = np.arange(len(line)) - (np.cumsum(length) - length)[line[order]]
        third: Array = 3 * place // length[line] * len(length) + line
        return third

    def totals(self, cube: Array) -> Array:
        """(band, line): sums over whole lines."""
        return _binned(cube, self._line, (1, self._line.max() + 1))[:, 0]

    def sums(self, cube: Array) -> Array:
        """(band, third, line): sums over each third of each line."""
        if self.axis:
            cube, length = cube.astype(np.float32, copy=False), cube.shape[self.axis]
            thirds = [cut(cube, self.axis, length * part // 3, length * (part + 1) // 3) for part in range(3)]
            return np.stack([np.einsum("brc->bc" if self.axis == 1 else "brc->br", each) for each in thirds], axis=1)
        return _binned(cube, self._third, (3, self._line.max() + 1))

    def segments(self, cube: Array, length: int) -> Array:
        """(band, segment, line): sums over about `length` pixels, cut at the same places along all lines."""
        if self.axis:
            cube = cube if self.axis == 1 else cube.swapaxes(1, 2)
            member = np.arange(cube.shape[1]) * max(cube.shape[1] // length, 1) // cube.shape[1]
            sums: Array = (member == np.arange(member[-1] + 1)[:, None]).astype(np.float32) @ cube
            return sums
        line, along = self._line, self._coordinates[1]
        segment = ((along - along.min()) / (length * self.per_pixel)).astype(np.intp)
        return _binned(cube, segment * (line.max() + 1) + line, (segment.max() + 1, line.max() + 1))

    @cached_property
    def counts(self) -> Array:
        """(third, line): the number of pixels in each sum."""
        counts: Array = self.sums(np.ones((1, *self.shape), np.float32))[0]
        return counts

    @property
    def measurable(self) -> bool:
        return bool(self.counts.sum(axis=0).max() >= SHORTEST and self.counts.shape[1] >= 8)

    @property
    def first_half(self) -> Array:
        """The pixels on one side of a cut across the lines."""
        along = self._coordinates[1]
        first: Array = along < along.mean()
        return first.reshape(self.shape)

    def means(self, cube: Array) -> Array:
        """(band, third, line): means over each third of each line."""
        means: Array = self.sums(cube) / np.maximum(self.counts, 1)
        return means

    def relief(self, profile: Array) -> Array:
        """How far each line of a (band, line) profile stands from the two dozen pixels around it."""
        relief: Array = profile - running_median(running_median(profile, self.per_pixel), 3 * self.per_pixel)
        return relief

    def paint(self, offsets: Array) -> Array:
        """(band, line) values, laid out so that they broadcast against the cube."""
        if self.axis:
            return np.expand_dims(offsets, self.axis)
        return offsets.take(self._line, axis=1).reshape(-1, *self.shape)


def _binned(cube: Array, labels: Array, shape: tuple[int, int]) -> Array:
    sums = [np.bincount(labels, band.ravel(), math.prod(shape)) for band in cube]
    return np.array(sums, np.float32).reshape(len(cube), *shape)


def lasting(thirds: Array) -> Array:
    """Of (band, third, line) values, the mean of the thirds where each has much of it, and else 0."""
    first, second, third = thirds.swapaxes(0, 1)
    mean = (first + second + third) / 3
    steady: Array = mean * (np.minimum(np.minimum(first * mean, second * mean), third * mean) > 0.45 * mean**2)
    return steady


def largest_offsets(lines: Lines, means: Array) -> Array:
    """(band, line): how large a stripe can be, given what the band's own (band, third, line) means show."""
    profile = means.sum(axis=1) / np.maximum((lines.counts > 0).sum(axis=0), 1).astype(np.float32)
    standing = abs(lines.relief(profile))
    limit: Array = standing + 2.5 * robust_deviation(standing)[:, None]
    return limit


def crowded(profiles: Array, threshold: float) -> Array:
    """Which profiles look like a sensor's doing: many separate lines, both brighter and darker. Roads are few."""
    bright, dark = (
        (flags[:, 1:] & ~flags[:, :-1]).sum(axis=1) for flags in (profiles > threshold, profiles < -threshold)
    )
    many: Array = bright + dark >= max(5, 0.025 * profiles.shape[1])
    many &= 5 * np.minimum(bright, dark) >= bright + dark
    return many


def oblique_angle(details: Array, least: float = 3) -> float | None:
    """The direction of long thin lines in (image, row, column) details, if one stands out and is not an axis.

    Parallel lines put their power on one ray of the spectrum, and the longer they are, the narrower the ray. It must
    hold `least` times the power of the rays beside it.
    """
    rows, columns = (min(size, 128) for size in details.shape[1:])
    if min(rows, columns) < SHORTEST:
        return None
    power = (abs(np.fft.rfft2(details[:, :rows, :columns])) ** 2).sum(axis=0)
    angles, radius = np.arange(0, 180, 0.5), np.linspace(0.08, 0.5, 40)[:, None]
    down = np.rint(-radius * np.cos(np.radians(angles)) * rows).astype(int)
    right = np.rint(radius * np.sin(np.radians(angles)) * columns).astype(int)
    profile = power[down, np.minimum(right, columns // 2)].mean(axis=0)
    prominence = profile / (np.maximum(np.roll(profile, 10), np.roll(profile, -10)) + 1e-20)
    prominence[abs((angles + 45) % 90 - 45) < 3] = 0
    return None if prominence.max() < least else sharpest_angle(details, float(angles[prominence.argmax()]))


def sharpest_angle(details: Array, near: float) -> float:
    """Within about a degree of `near`, the angle at which lines explain most of (image, row, column) details."""
    row, column = np.indices(details.shape[1:], np.float32).reshape(2, -1)

    def explained(angle: float) -> float:
        across = row * math.cos(math.radians(angle)) - column * math.sin(math.radians(angle))
        line = (3 * (across - across.min())).astype(np.intp)
        length = np.maximum(np.bincount(line), 1)
        return sum(float((np.bincount(line, image.ravel()) ** 2 / length).sum()) for image in details)

    for step in (0.35, 0.12, 0.04):
        near = max((near + step * count for count in range(-2, 3)), key=explained)
    return near
