"""Between fine pixels and blocks, which are the pixels of a coarser grid that may lie anywhere over them."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import fft

from clearcube.ops.resampling import cubic, resample
from clearcube.raster import Array
from clearcube.raster.window import Window

NODE_STEP = 64  # fine pixels, over which any projection is as good as linear
_TAPS = np.arange(-1, 3)
_SQUARES_ACROSS = 6  # a block


@dataclass(frozen=True, eq=False)
class Blocks:
    """Where the blocks lie.

    If their edges follow the fine rows and columns, both directions are one matrix for each axis. If they are turned or
    sheared, those matrices lead to small squares of fine pixels, and a sparse one leads on from there.
    """

    shape: tuple[int, int]
    nodes: Array
    """(2, row, column): the row and column among the blocks of every `NODE_STEP`th corner of a fine pixel."""

    @classmethod
    def squares(cls, window: Window, side: float, corner: tuple[float, float] = (0, 0)) -> "Blocks":
        """Squares of `side` fine pixels, the first of which starts `corner` pixels before the window."""
        rows, columns = (math.ceil((size + start) / side) for size, start in zip(window.shape, corner, strict=True))
        return cls((rows, columns), (node_places(window) + np.reshape(corner, (2, 1, 1))) / side)

    @cached_property
    def ratio(self) -> float:
        """The side, in fine pixels, of a square as large as a block."""
        row, column = ((size - 1) // 2 for size in self.nodes.shape[1:])
        steps = self.nodes[:, [row + 1, row], [column, column + 1]] - self.nodes[:, [row], [column]]
        return float(NODE_STEP / np.sqrt(abs(np.linalg.det(steps))))

    @cached_property
    def _square(self) -> int:
        """The small squares' side, or 0 if none are needed."""
        upright = max(np.ptp(self.nodes[0], axis=1).max(), np.ptp(self.nodes[1], axis=0).max()) < 0.01
        return 0 if upright else max(round(self.ratio / _SQUARES_ACROSS), 1)

    def places(self, rows: Array, columns: Array) -> Array:
        """(2, row, column): where those fine rows and columns cross, among the blocks."""
        places = self.nodes
        for axis, lines in ((1, rows / NODE_STEP), (2, columns / NODE_STEP)):
            first = np.clip(np.floor(lines), 0, places.shape[axis] - 2).astype(int)
            before, after = places.take(first, axis), places.take(first + 1, axis)
            places = before + (after - before) * (lines - first).reshape(-1, *[1] * (2 - axis))
        return places

    def indices(self, rows: Array, columns: Array) -> Array:
        """(row, column): the flat index of the block at each crossing."""
        flat: Array = np.ravel_multi_index(tuple(self.places(rows, columns).astype(int)), self.shape, mode="clip")
        return flat

    def under(self, window: Window) -> Window:
        """The blocks that a window of fine pixels lies on, and those next to them."""
        places = self.places(np.linspace(window.top, window.bottom, 3), np.linspace(window.left, window.right, 3))
        part = Window(*map(math.floor, places.min(axis=(1, 2))), *map(math.ceil, places.max(axis=(1, 2))))
        return part.grown(1, Window(0, 0, *self.shape))

    def sums(self, images: Array, window: Window) -> tuple[Window, Array]:
        """The blocks that a window of fine pixels touches, and the images' integral over each, in blocks' areas."""
        edges = self._lines(np.arange(window.top, window.bottom + 1), np.arange(window.left, window.right + 1))
        (top, down), (left, across) = (_overlaps(lines, images.dtype) for lines in edges)
        sums, part = resample(images, down, across), Window(top, left, top + len(down), left + len(across))
        if self._square:
            row, column = np.divmod(self.indices(*self._centres(part)).ravel(), self.shape[1])
            part = Window(int(row.min()), int(column.min()), int(row.max()) + 1, int(column.max()) + 1)
            members = (row - part.top) * part.shape[1] + column - part.left
            totals = [np.bincount(members, image, part.area) for image in sums.reshape(-1, len(members))]
            return part, np.reshape(totals, (*images.shape[:-2], *part.shape)) * (self._square / self.ratio) ** 2
        inside = part.grown(0, Window(0, 0, *self.shape))
        return inside, sums[..., *inside.within(part).slices[1:]]

    def through(self, means: Array) -> Array:
        """The coefficients of the bicubic surfaces that have these block means."""
        side, lags = round(self.ratio), np.arange(-2, 3)
        taps = cubic(lags[:, None] + (np.arange(side) + 0.5) / side - 0.5).mean(axis=1)
        down, across = (np.cos(np.outer(np.arange(size) * np.pi / size, lags)) @ taps for size in self.shape)
        spectra = fft.dctn(means.astype(np.float32, copy=False), axes=(-2, -1))
        spectra /= np.outer(down, across).astype(np.float32)
        coefficients: Array = fft.idctn(spectra, axes=(-2, -1), overwrite_x=True)
        return coefficients

    def surface(self, coefficients: Array, window: Window) -> Array:
        """The bicubic surfaces with one coefficient to a block, in a window of fine pixels."""
        near, to_squares, down, across = _interpolations(self, window)
        values = coefficients[..., *near.slices[1:]].astype(np.float32, copy=False)
        if to_squares is not None:
            squares = to_squares @ values.reshape(-1, near.area).T
            values = squares.T.reshape(*values.shape[:-2], down.shape[1], across.shape[1])
        return resample(values, down, across)

    def _interpolations(self, window: Window) -> tuple[Window, Any, Array, Array]:
        """The blocks that a window draws on, any sparse matrix to the small squares, and the matrices to the pixels."""
        rows, columns = self._lines(*(np.arange(*ends) + 0.5 for ends in (window[::2], window[1::2])))
        if not self._square:
            (down, tops), (across, lefts) = map(_interpolation, (rows, columns), self.shape)
            return Window(tops.start, lefts.start, tops.stop, lefts.stop), None, down, across
        from scipy import sparse  # upright blocks need not wait for it to load

        (down, tops), (across, lefts) = (_interpolation(lines + 2, 2**31) for lines in (rows, columns))
        part = Window(tops.start - 2, lefts.start - 2, tops.stop - 2, lefts.stop - 2)
        (high, tall), (wide, broad) = map(_taps, self.places(*self._centres(part)).reshape(2, -1), self.shape)
        near = Window(int(high.min()), int(wide.min()), int(high.max()) + 1, int(wide.max()) + 1)
        taps = (high - near.top)[:, :, None] * near.shape[1] + (wide - near.left)[:, None]
        weights, starts = tall[:, :, None] * broad[:, None], np.arange(0, taps.size + 1, taps[0].size)
        return near, sparse.csr_array((weights.ravel(), taps.ravel(), starts), (part.area, near.area)), down, across

    def _lines(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """Fine rows and columns, as rows and columns of the blocks or else of the small squares."""
        if self._square:
            return rows / self._square, columns / self._square
        return self.places(rows, columns[:1])[0, :, 0], self.places(rows[:1], columns)[1, 0]

    def _centres(self, squares: Window) -> tuple[Array, Array]:
        rows, columns = np.arange(squares.top, squares.bottom), np.arange(squares.left, squares.right)
        return (rows + 0.5) * self._square, (columns + 0.5) * self._square


def block_means(images: Array, side: int) -> tuple[Array, Array]:
    """In squares from the corner: each one's mean over its data, NaN without any, and the share that has data."""
    down, across = (_averaging(size, side) for size in images.shape[-2:])
    gaps = np.isnan(images)
    if not gaps.any():
        means = resample(images, down.astype(images.dtype), across.astype(images.dtype))
        return means, np.ones(means.shape, np.float32)
    means, shares = (resample(part, down, across) for part in (np.where(gaps, 0, images), (~gaps).astype(images.dtype)))
    return np.divide(means, shares, out=np.full_like(means, np.nan), where=shares > 0), shares.astype(np.float32)


@lru_cache(maxsize=16)
def _averaging(size: int, side: int) -> Array:
    members = np.arange(size) // side == np.arange(-(-size // side))[:, None]
    matrix: Array = members / members.sum(axis=1, keepdims=True)
    return matrix


_interpolations = lru_cache(maxsize=8)(Blocks._interpolations)  # all the dates of a cell share them


def node_places(window: Window) -> Array:
    """(2, row, column): the fine rows and columns of the nodes that span a window, from its corner."""
    places: Array = np.indices([math.ceil(size / NODE_STEP) + 1 for size in window.shape], float) * NODE_STEP
    return places


def means_of(sums: Array, areas: Array) -> Array:
    """NaN where there is next to no area."""
    means: Array = np.divide(sums, areas, out=np.full_like(sums, np.nan), where=areas > 1e-6)
    return means


def _overlaps(edges: Array, dtype: np.dtype) -> tuple[int, Array]:
    """The first unit interval that the pixels between these edges touch, and (interval, pixel): their overlaps."""
    first = math.floor(edges.min() + 1e-6)
    starts = np.arange(first, max(math.ceil(edges.max() - 1e-6), first + 1))[:, None]
    return first, abs(np.diff((edges - starts).clip(0, 1))).astype(dtype)


def _taps(places: Array, size: int) -> tuple[Array, Array]:
    """(place, 4): the blocks that each place draws on, mirrored at the ends, and their weights."""
    taps = np.floor(places - 0.5).astype(int)[:, None] + _TAPS
    weights = cubic(taps + 0.5 - places[:, None]).astype(np.float32)
    return np.minimum(taps % (2 * size), (-1 - taps) % (2 * size)), weights


def _interpolation(places: Array, size: int) -> tuple[Array, slice]:
    """A matrix from a run of blocks to the places, and that run."""
    taps, weights = _taps(places, size)
    first, count = int(taps.min()), int(np.ptp(taps)) + 1
    entries = np.arange(len(places))[:, None] * count + taps - first
    matrix = np.bincount(entries.ravel(), weights.ravel(), len(places) * count)
    return matrix.reshape(-1, count).astype(np.float32), slice(first, first + count)
