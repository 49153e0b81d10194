"""Families of parallel straight lines across an image."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from clearcube.raster import Array

ROWS, COLUMNS = 0.0, 90.0
SHORTEST = 24  # pixels: over less, a line's offset cannot be told from the scene


class Lines:
    """The lines at `angle` degrees clockwise from the rows. Oblique ones are a fraction of a pixel wide."""

    def __init__(self, shape: tuple[int, ...], angle: float) -> None:
        self.shape, self.angle = shape[-2:], angle
        self.axis = {ROWS: 2, COLUMNS: 1}.get(angle)
        self.per_pixel = 1 if self.axis else 2 if min(self.shape) < 96 else 3

    @property
    def _coordinates(self) -> tuple[Array, Array]:
        """Each pixel's place across and along the lines."""
        row, column = np.indices(self.shape).reshape(2, -1)
        sine, cosine = np.sin(np.radians(self.angle)), np.cos(np.radians(self.angle))
        return row * cosine - column * sine, row * sine + column * cosine

    @cached_property
    def _labels(self) -> tuple[Array, Array]:
        """Each pixel's line, and which third of which line it is in."""
        across, along = self._coordinates
        line = np.rint((across - across.min()) * self.per_pixel).astype(np.intp)
        order = np.argsort(line * (np.ptp(along) + 1) + along)
        length = np.bincount(line)
        place = np.empty_like(line)
        place[order] = np.arange(len(line)) - (np.cumsum(length) - length)[line[order]]
        return line, 3 * place // length[line] * len(length) + line

    def sums(self, cube: Array) -> Array:
        """(band, third, line): sums over each third of each line."""
        if self.axis:
            length = cube.shape[self.axis]
            select = (3 * np.arange(length) // length == np.arange(3)[:, None]).astype(np.float32)
            cube = cube.astype(np.float32, copy=False)
            if self.axis == 1:
                return np.matmul(select, cube)
            return np.ascontiguousarray((cube.reshape(-1, length) @ select.T).reshape(len(cube), -1, 3).mT)
        line, third = self._labels
        sums = [np.bincount(third, band.ravel(), 3 * (line.max() + 1)) for band in cube]
        return np.array(sums, np.float32).reshape(len(cube), 3, -1)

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
        return (along < along.mean()).reshape(self.shape)

    def means(self, cube: Array) -> Array:
        """(band, third, line): means over each third of each line."""
        means: Array = self.sums(cube) / np.maximum(self.counts, 1)
        return means

    def paint(self, offsets: Array) -> Array:
        """(band, line) values, laid out so that they broadcast against the cube."""
        if self.axis:
            return np.expand_dims(offsets, self.axis)
        return offsets.take(self._labels[0], axis=1).reshape(-1, *self.shape)


def lasting(thirds: Array) -> Array:
    """Of (band, third, line) values, the mean of the thirds where each has much of it, and else 0."""
    first, second, third = thirds.swapaxes(0, 1)
    mean = (first + second + third) / 3
    steady: Array = mean * (np.minimum(np.minimum(first * mean, second * mean), third * mean) > 0.45 * mean**2)
    return steady


def crowded(profiles: Array, threshold: float) -> Array:
    """Which profiles look like a sensor's doing: many separate lines, both brighter and darker. Roads are few."""
    bright, dark = (
        (flags[:, 1:] & ~flags[:, :-1]).sum(axis=1) for flags in (profiles > threshold, profiles < -threshold)
    )
    many: Array = bright + dark >= max(5, 0.025 * profiles.shape[1])
    return many & (5 * np.minimum(bright, dark) >= bright + dark)


def oblique_angle(samples: Sequence[Array]) -> float | None:
    """The direction of long thin lines in (image, row, column) samples, if one stands out and is not an axis.

    Parallel lines put their power on one ray of the spectrum, and the longer they are, the narrower the ray.
    """
    rows, columns = (min(size, 128) for size in samples[0].shape[1:])
    if min(rows, columns) < SHORTEST:
        return None
    power = sum((abs(np.fft.rfft2(images[:, :rows, :columns])) ** 2).sum(axis=0) for images in samples)
    radius = np.linspace(0.08, 0.5, 40)

    def rays(angles: Array) -> Array:
        turn = np.radians(angles)[:, None]
        down, right = -radius * np.cos(turn) * rows, radius * np.sin(turn) * columns
        profile: Array = np.asarray(power)[
            np.rint(down).astype(int), np.rint(abs(right)).astype(int).clip(0, columns // 2)
        ]
        return profile.mean(axis=1)

    angles = np.arange(0, 180, 0.5)
    profile = rays(angles)
    prominence = profile / (np.maximum(np.roll(profile, 10), np.roll(profile, -10)) + 1e-20)
    prominence[abs((angles + 45) % 90 - 45) < 2] = 0
    return None if prominence.max() < 3 else sharpest_angle(samples, float(angles[prominence.argmax()]))


def sharpest_angle(details: Sequence[Array], near: float) -> float:
    """Within about a degree of `near`, the angle at which lines explain most of (image, row, column) details."""
    row, column = np.indices(details[0].shape[1:], np.float32).reshape(2, -1)

    def explained(angle: float) -> float:
        across = row * math.cos(math.radians(angle)) - column * math.sin(math.radians(angle))
        line = (3 * (across - across.min())).astype(np.intp)
        length = np.maximum(np.bincount(line), 1)
        return sum(float((np.bincount(line, image.ravel()) ** 2 / length).sum()) for each in details for image in each)

    for step in (0.35, 0.12, 0.04):
        near = max((near + step * count for count in range(-2, 3)), key=explained)
    return near
