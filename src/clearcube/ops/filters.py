"""Small separable filters, built from whole-array additions so that they run at memory speed."""

import math

import numpy as np

from clearcube.raster import Array


def cut(array: Array, axis: int, start: int | None, stop: int | None = None, step: int | None = None) -> Array:
    """A slice along one axis."""
    return array[(slice(None),) * (axis % array.ndim) + (slice(start, stop, step),)]


def turned(images: Array, turn: int) -> Array:
    """A view in one of the eight orientations of a square."""
    return images[..., :: 1 - (turn & 2), :: 1 - turn % 2 * 2].swapaxes(-2, -1 if turn & 4 else -2)


def sum_of_three(array: Array, axis: int, step: int = 1) -> Array:
    """Each element plus its neighbours `step` before and after it, where those exist."""
    size, axis = array.shape[axis], axis % array.ndim
    total = np.empty(array.shape, array.dtype)
    if size > 2 * step:  # as one long row, which is several times as fast as many short ones
        shift, flat = step * math.prod(array.shape[axis + 1 :]), array.ravel()
        inner = np.add(flat[: -2 * shift], flat[2 * shift :], out=total.ravel()[shift:-shift])
        inner += flat[shift:-shift]
    for place in {*range(min(step, size)), *range(max(size - step, 0), size)}:
        end = cut(total, axis, place, place + 1)
        end[...] = cut(array, axis, place, place + 1)
        for other in (place - step, place + step):
            if 0 <= other < size:
                end += cut(array, axis, other, other + 1)
    return total


def box_sum(images: Array, step: int = 1) -> Array:
    """Sums over 3 x 3 pixels, `step` apart."""
    return sum_of_three(sum_of_three(images, -2, step), -1, step)


def box_mean(images: Array, step: int = 1) -> Array:
    """Means over 3 x 3 pixels, `step` apart."""
    mean = box_sum(images, step)
    mean /= box_sum(np.ones(images.shape[-2:], images.dtype), step)
    return mean


def local_contrast(images: Array) -> Array:
    """How far the pixels around each lie from a smooth surface."""
    return box_mean(abs(images - box_mean(images)))


def bin_sum(images: Array) -> Array:
    """Sums over blocks of 2 x 2 pixels. An odd last row or column is a block of its own."""
    for axis in (-2, -1):
        pairs = images.shape[axis] // 2
        images, odd = cut(images, axis, 0, None, 2).copy(), cut(images, axis, 1, None, 2)
        cut(images, axis, 0, pairs)[...] += odd
    return images


def enlarge(images: Array, shape: tuple[int, ...]) -> Array:
    """A smooth enlargement of images that `bin_sum` made from images of this shape."""
    return box_mean(images.repeat(2, -1).repeat(2, -2)[..., : shape[-2], : shape[-1]])


def neighbour_mean(images: Array, weight: Array) -> Array:
    """At each pixel, the weighted mean of the eight around it. It reaches further where those weigh nothing."""
    weighted = images * weight
    total, support = box_sum(weighted) - weighted, box_sum(weight) - weight
    lack = np.maximum(1 - support, 0)
    if lack.any() and max(weight.shape[-2:]) > 1:
        coarse_weight = bin_sum(weight)
        coarse = bin_sum(weighted) / np.maximum(coarse_weight, 1e-6)
        trust = np.minimum(coarse_weight, 1)
        coarse = trust * coarse + (1 - trust) * neighbour_mean(coarse, trust)
        total += lack * enlarge(coarse, weight.shape)
    mean: Array = total / (support + lack)
    return mean


def filled(cube: Array) -> Array:
    """The cube with each NaN replaced, in place, by the mean of the nearest data in its band, or by 0 without any."""
    gaps = np.isnan(cube)
    if gaps.any():
        np.copyto(cube, 0, where=gaps)
        bands = np.flatnonzero(gaps.any(axis=(1, 2)) & ~gaps.all(axis=(1, 2)))
        gaps = gaps[bands[:1] if (gaps[bands] == gaps[bands[:1]]).all() else bands]
        images = cube[bands]
        np.copyto(images, neighbour_mean(images, (~gaps).astype(cube.dtype)), where=gaps)
        cube[bands] = images
    return cube


def median_of_three(first: Array, second: Array, third: Array) -> Array:
    median: Array = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
    return median


def median_along(array: Array, axis: int, step: int) -> Array:
    """The median of each element and its neighbours `step` before and after it, mirrored at the ends."""
    last = array.shape[axis] - 1
    place = np.arange(last + 1)
    before, after = np.minimum(abs(place - step), last), np.maximum(last - abs(last - place - step), 0)
    return median_of_three(array.take(before, axis), array, array.take(after, axis))


def median_filter(images: Array, step: int) -> Array:
    """Nearly the median of 3 x 3 pixels, `step` apart."""
    return median_along(median_along(images, -1, step), -2, step)


def running_median(profiles: Array, step: int = 1) -> Array:
    """Nearly the median of nine neighbours along the last axis: it follows edges and ignores thin peaks."""
    return median_along(median_along(profiles, -1, step), -1, 3 * step)


def over_windows(combine: np.ufunc, flags: Array, shape: tuple[int, int]) -> Array:
    """The flags combined over every window of this shape that fits, by its top left pixel."""
    for axis, length in zip((-2, -1), shape, strict=True):
        for _ in range(length - 1):
            flags = combine(cut(flags, axis, None, -1), cut(flags, axis, 1))
    return flags


def plateaus(cube: Array, size: int) -> Array:
    """Which samples lie in a square of `size` x `size` equal values."""
    covered = np.zeros(cube.shape, bool)
    if min(cube.shape[1:]) < size:
        return covered

    equal = cube[:, 1:] == cube[:, :-1]
    bands = np.flatnonzero(equal.any(axis=(1, 2)))
    level = over_windows(np.logical_and, equal[bands], (size - 1, size))
    some = level.any(axis=(1, 2))
    bands, level = bands[some], level[some]
    rows, columns = level.shape[1:]
    top_rows = cube[bands, :rows]
    corners = level & over_windows(np.logical_and, top_rows[..., 1:] == top_rows[..., :-1], (1, size - 1))
    found = covered[bands]
    found[:, :rows, :columns] = corners
    for axis in (size - 1) * (1, 2):
        cut(found, axis, 1)[...] |= cut(found, axis, None, -1)
    covered[bands] = found
    return covered
