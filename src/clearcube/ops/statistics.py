"""Statistics that gaps and outliers do not upset."""

from functools import lru_cache

import numpy as np

from clearcube.raster import Array

_MEDIAN_OF_HALF_NORMAL = 0.6745


def median(values: Array) -> Array:
    """The upper median along the last axis, NaN left out. It is NaN where nothing else is there."""
    ordered = np.sort(values, axis=-1)  # several times as fast as np.nanmedian
    if not np.isnan(ordered[..., -1]).any():
        return ordered[..., ordered.shape[-1] // 2]
    middle = (ordered == ordered).sum(axis=-1, keepdims=True, dtype=np.int32) // 2
    return np.take_along_axis(ordered, middle, -1)[..., 0]


def robust_deviation(values: Array) -> Array:
    """The deviation about zero along the last axis, as the median magnitude implies it. NaN is left out."""
    return np.fmax(median(abs(values)), 0) / _MEDIAN_OF_HALF_NORMAL


@lru_cache(maxsize=32)
def scattered(count: int, limit: int) -> Array:
    """At most `limit` sorted indices below `count`: always the same ones, and in step with no row length."""
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, limit, replace=False))


def some_pixels(cubes: Array, limit: int, shift: int = 0) -> Array:
    """(band, pixel): about `limit` pixels of (window, band, row, column) samples, or those `shift` places on."""
    flat = cubes.reshape(*cubes.shape[:2], -1)
    places = scattered(flat.shape[2], -(-limit // len(flat)))
    chosen: Array = flat.take((places + shift) % flat.shape[2], axis=2)
    return chosen.swapaxes(0, 1).reshape(flat.shape[1], -1)


def scatter_matrix(pixels: Array) -> Array:
    """The sum of outer products of (band, pixel) values, in double precision."""
    pixels = pixels.astype(np.float64)
    product: Array = pixels @ pixels.T
    return product


def noise_edge(dimensions: int, samples: float) -> float:
    """The largest eigenvalue that the covariance of unit noise reaches (Marchenko and Pastur)."""
    return float((1 + np.sqrt(dimensions / samples)) ** 2)
