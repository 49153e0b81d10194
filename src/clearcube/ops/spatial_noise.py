"""How noise varies across an image and how its pixels share it, measured on images that hold nothing but noise."""

import numpy as np

from clearcube.ops.filters import box_mean, median_filter
from clearcube.raster import Array

_REACH = 2  # pixels that may share noise with a pixel, on either side
_LEAST_LEVEL = 0.01
_CORRELATED_IMAGES = 8  # more add time and no accuracy
_LEAST_REPEATED = 0.02  # of the pixels; fewer are equal by chance


def noise_level(probes: Array, known: Array) -> Array:
    """The noise variance around each pixel of (..., image, row, column) probes, and 0 where nothing is measured.

    `known` is the share of each pixel's bands that were measured: the others were filled, and have no noise.
    """
    energy = np.einsum("...krc,...krc->...rc", probes, probes) / probes.shape[-3]
    level = box_mean(energy * (known > 0)) / np.maximum(box_mean(known), 1e-3)
    smooth: Array = np.maximum(box_mean(median_filter(level, 2), 2), _LEAST_LEVEL) * (known > 0)
    return smooth


def pixel_correlation(probes: Array, level: Array) -> Array:
    """The noise's correlation by (row, column) lag, with lag 0 in the middle."""
    probes = probes[:_CORRELATED_IMAGES]
    padded = np.pad(probes * (level > 0) / np.sqrt(level + 1e-20), ((0, 0), (0, _REACH), (0, _REACH)))
    flat = padded.ravel()

    def covariance(row: int, column: int) -> float:
        shift = min(abs(row * padded.shape[2] + column), len(flat))
        return float(flat[shift:] @ flat[: len(flat) - shift])

    lags = range(-_REACH, _REACH + 1)
    table = np.array([[covariance(row, column) for column in lags] for row in lags])
    correlation: Array = table / table[_REACH, _REACH] if table.any() else np.pad([[1.0]], _REACH)
    return correlation


def patch_covariance(correlation: Array, shape: tuple[int, int]) -> Array:
    """The covariance of unit noise among the pixels of a flattened patch."""
    places, padded = np.indices(shape).reshape(2, -1), np.pad(correlation, max(shape))
    covariance: Array = padded[tuple(places[:, None] - places[..., None] + len(padded) // 2)]
    return covariance


def adjacent_correlation(correlation: Array) -> float:
    """Between pixels that touch: the mean of rows and columns."""
    return float(patch_covariance(correlation, (2, 2))[0, 1:3].mean())


def average_repeats(result: Array, source: Array) -> None:
    """Give the pixels that nearest-neighbour resampling repeated in `source` the mean of their results, in place."""
    first = source[0]
    repeats = np.count_nonzero(first[1:] == first[:-1]) + np.count_nonzero(first[:, 1:] == first[:, :-1])
    if repeats < _LEAST_REPEATED * first.size or len(source) < 3:  # fewer bands of counts are often equal by chance
        return
    label = np.arange(first.size).reshape(first.shape)
    down, right = (source[:, 1:] == source[:, :-1]).all(axis=0), (source[..., 1:] == source[..., :-1]).all(axis=0)
    for same, one, other in 3 * ((down, label[1:], label[:-1]), (right, label[:, 1:], label[:, :-1])):
        least = np.minimum(one, other)
        np.copyto(one, least, where=same)
        np.minimum(other, least, out=other, where=same)
    count = np.maximum(np.bincount(label.ravel()), 1)
    for image in result:
        image[...] = (np.bincount(label.ravel(), image.ravel()) / count)[label]
