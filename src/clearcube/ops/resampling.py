"""Resampling by a whole factor, as one matrix for each axis. Pixels are areas, and borders are mirrored."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from clearcube.raster import Array
from clearcube.raster.window import Window

_RUN = 16  # lines of a matrix to multiply at once: enough for BLAS, and few enough to skip most zeros
_CACHED_SAMPLES = 2**17
_Runs = list[tuple[slice, slice]]


def cubic(distance: Array) -> Array:
    """Keys' kernel with a = -1/2."""
    x = abs(distance)
    weights: Array = np.where(x < 1, 1 + x * x * (3 * x - 5) / 2, np.minimum(x - 2, 0) ** 2 * (1 - x) / 2)
    return weights


def gaussian(mtf: float, distance: Array) -> Array:
    """The blur with that transfer at the Nyquist frequency."""
    weights: Array = np.exp((np.pi * distance) ** 2 / (4 * np.log(mtf)))
    return weights


def _matrix(size: int, source: int, kernel: Callable[[Array], Array], reach: int) -> Array:
    """From `source` pixels to `size`. The kernel and its reach are in pixels of the coarser side."""
    return sampling((np.arange(size) + 0.5) * source / size, source, kernel, reach, max(source / size, 1))


def sampling(places: Array, source: int, kernel: Callable[[Array], Array], reach: float, stretch: float = 1) -> Array:
    """(place, source): a kernel, stretched, at places that count from the edge of the first of `source` pixels."""
    size, centres = len(places), places[:, None] - 0.5
    taps = np.ceil(centres - reach * stretch).astype(int) + np.arange(int(2 * reach * stretch) + 1)
    weights = kernel((taps - centres) / stretch)
    folded = np.minimum(taps % (2 * source), (-1 - taps) % (2 * source))
    matrix = np.zeros((size, source))
    np.add.at(matrix, (np.arange(size)[:, None], folded), weights / weights.sum(axis=1, keepdims=True))
    return matrix.astype(np.float32)


@lru_cache(maxsize=32)
def bicubic(size: int, source: int) -> Array:
    """(size, source): bicubic resampling, antialiased when it reduces, as published figures assume."""
    return _matrix(size, source, cubic, 2)


@lru_cache(maxsize=16)
def reduction(size: int, scale: int, mtf: float | None = None) -> Array:
    """(size, size * scale): a Gaussian blur with that transfer at the coarse Nyquist frequency, or else bicubic."""
    if mtf is None:
        return bicubic(size, size * scale)
    return _matrix(size, size * scale, partial(gaussian, mtf), 3)


def resample(images: Array, down: Array, across: Array, onto: Array | None = None) -> Array:
    """`down @ images @ across.T`, without the work on the matrices' zeros. It is added to `onto`, if that is given."""
    stack = images.reshape(-1, *images.shape[-2:])
    result = np.empty((len(stack), len(down), len(across)), images.dtype) if onto is None else onto
    passes = [partial(_along_rows, across, _runs(across)), partial(_along_columns, down, _runs(down))]
    first, second = passes[:: 1 if len(down) >= images.shape[-2] else -1]  # the slower pass gets the smaller image
    count = max(_CACHED_SAMPLES // max(stack[0].size, result[0].size), 1)
    for some in (slice(start, start + count) for start in range(0, len(stack), count)):
        if onto is None:
            result[some] = second(first(stack[some]))
        else:
            result[some] += second(first(stack[some]))
    return result.reshape(*images.shape[:-2], len(down), len(across))


def resize(images: Array, rows: int, columns: int) -> Array:
    """Bicubic resampling to any size."""
    return resample(images, bicubic(rows, images.shape[-2]), bicubic(columns, images.shape[-1]))


def enlarge(images: Array, scale: int, window: Window, onto: Array | None = None) -> Array:
    """The bicubic enlargement of a window of the images, added to `onto` if that is given."""
    _, rows, columns = window.scaled(scale).slices
    down, across = (bicubic(size * scale, size) for size in images.shape[-2:])
    return resample(images, down[rows], across[columns], onto)


def _runs(matrix: Array) -> _Runs:
    """Runs of the matrix's lines, each with the span outside which they are zero."""
    padded = np.zeros((len(matrix) + -len(matrix) % _RUN, matrix.shape[1]), bool)
    np.not_equal(matrix, 0, out=padded[: len(matrix)])
    used = padded.reshape(-1, _RUN, matrix.shape[1]).max(axis=1)
    spans = zip(used.argmax(axis=1).tolist(), (matrix.shape[1] - used[:, ::-1].argmax(axis=1)).tolist(), strict=True)
    return [(slice(run * _RUN, (run + 1) * _RUN), slice(*span)) for run, span in enumerate(spans)]


def _along_columns(matrix: Array, runs: _Runs, images: Array) -> Array:
    result = np.empty((*images.shape[:-2], len(matrix), images.shape[-1]), images.dtype)
    for run, span in runs:
        np.matmul(matrix[run, span], images[..., span, :], out=result[..., run, :])
    return result


def _along_rows(matrix: Array, runs: _Runs, images: Array) -> Array:
    lines = images.reshape(-1, images.shape[-1])
    result = np.empty((len(lines), len(matrix)), images.dtype)
    for run, span in runs:
        np.matmul(lines[:, span], matrix[run, span].T, out=result[:, run])
    return result.reshape(*images.shape[:-1], len(matrix))
