"""The matting Laplacian (Levin, Lischinski and Weiss, 2008), which spreads a guide's edges into other images.

Its energy x'Lx is what remains of x when, in each window of 3 x 3 pixels, the best affine function of the guide is
taken from it: the sum over windows of weight * min over a, b of (|x - a'g - b|^2 + ridge * |a|^2).

Only the windows on the black squares of a chessboard count, which halves the work. Images are handled as one long row,
in runs that fit the cache: with an odd number of columns, those are every second window. A window is named by its first
pixel, and one that would wrap around the image's side weighs nothing.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.sparse import dia_array

from clearcube.raster import Array

_RUN = 20480  # pixels
_CONDITION = 1e-4  # of a window's energy: the least ridge that single precision can factor


class Laplacian:
    def __init__(self, guide: Array, images: Array, ridge: float, weigh: Callable[[Array, Array], Array]) -> None:
        """`weigh` gets the windows' energies in the guide, and what the guide leaves of their energies in `images`."""
        rows, columns = guide.shape[1:]
        guide, images, stride = _flat(guide), _flat(images), columns | 1
        steps = np.add.outer(np.arange(3) * stride, np.arange(3)).ravel().tolist()
        offsets = sorted({later - earlier for earlier in steps for later in steps})
        bound, self._blocks = np.zeros(rows * stride, np.float32), []
        for run, inside in _runs(rows, columns):
            basis, energy = _basis(_windows(guide, run, stride), ridge)
            weight = weigh(energy, _misfit(_windows(images, run, stride), basis).sum(axis=0)) * inside
            basis *= np.sqrt(weight)
            # The pixels of each colour lie together here, so that the sums run over whole lines of memory.
            count, ninth = len(weight), weight / 9
            halves = np.zeros((13, 2, count + stride + 1), np.float32)
            for pixel, step in enumerate(steps):
                terms = np.einsum("kn,kpn->pn", basis[:, pixel], basis[:, pixel:])
                terms += ninth
                terms[0] -= weight
                for term, later in zip(terms, steps[pixel:], strict=True):
                    halves[offsets.index(later - step) - 12, step % 2, step // 2 : step // 2 + count] -= term
                bound[run.start + step : run.stop + step : 2] += weight
            size = run.stop - run.start + steps[-1]
            self._blocks.append((slice(run.start, run.start + size), _symmetric(halves, offsets, size)))
        self.bound = bound.reshape(rows, stride)[:, :columns]
        """A diagonal matrix that is no less than L."""

    def __call__(self, images: Array) -> Array:
        flat = _flat(images)
        product = np.zeros_like(flat)
        for pixels, block in self._blocks:
            for line, image in zip(product, flat, strict=True):
                line[pixels] += block @ image[pixels]
        return np.ascontiguousarray(product.reshape(*images.shape[:2], -1)[..., : images.shape[2]])


def misfits(guide: Array, images: Array, ridge: float) -> Array:
    """(image, row, column): each window's energy beyond the guide, by its first pixel, or 0 if it does not count."""
    count, rows, columns = images.shape
    guide, images, stride = _flat(guide), _flat(images), columns | 1
    found = np.zeros(images.shape, np.float32)
    for run, inside in _runs(rows, columns):
        found[:, run] = _misfit(_windows(images, run, stride), _basis(_windows(guide, run, stride), ridge)[0]) * inside
    return found.reshape(count, rows, stride)[..., :columns]


def _flat(images: Array) -> Array:
    """(image, pixel), with a last column of zeros if that makes their number odd."""
    flat = np.zeros((*images.shape[:2], images.shape[2] | 1), np.float32)
    flat[..., : images.shape[2]] = images
    return flat.reshape(len(images), -1)


def _runs(rows: int, columns: int) -> Iterator[tuple[slice, Array]]:
    """With which of each run's windows lie within the image."""
    inside = np.tile(np.arange(columns | 1) < columns - 2, max(rows - 2, 0))[:-2]
    for start in range(0, len(inside), _RUN):
        run = slice(start, min(start + _RUN, len(inside)), 2)
        yield run, inside[run].astype(np.float32)


def _windows(flat: Array, run: slice, stride: int) -> Array:
    """(image, pixel, window), each window about its mean."""
    (between, step), count = flat.strides, (run.stop - run.start + 1) // 2
    view = as_strided(flat[:, run.start :], (len(flat), 3, 3, count), (between, stride * step, step, 2 * step))
    windows: Array = view.copy().reshape(len(flat), 9, -1)
    windows -= windows.mean(axis=1, keepdims=True)
    return windows


def _symmetric(halves: Array, offsets: list[int], size: int) -> dia_array:
    """From the diagonals at and below the main one, as (diagonal, colour, column // 2)."""
    diagonals = np.zeros((25, 2 * halves.shape[2]), np.float32)
    diagonals[12::-1, 0::2], diagonals[12::-1, 1::2] = halves[:, 0], halves[:, 1]
    for index, offset in enumerate(offsets[13:], 13):
        diagonals[index, offset:] = diagonals[24 - index, :-offset]
    return dia_array((diagonals, offsets), shape=(size, size))


def _basis(windows: Array, ridge: float) -> tuple[Array, Array]:
    """In place, Q with QQ' = G (G'G + ridge)^-1 G' for each window G, by Cholesky's steps. And the energies of G."""
    energies = np.einsum("kpn,kpn->kn", windows, windows)
    energy = energies.sum(axis=0)
    floor = ridge + _CONDITION * energy
    for index, vector in enumerate(windows):
        left = energies[index]
        if index:
            along = np.einsum("kpn,pn->kn", windows[:index], vector)
            vector -= np.einsum("kpn,kn->pn", windows[:index], along)
            left = np.maximum(left - np.einsum("kn,kn->n", along, along), 0)
        vector *= 1 / np.sqrt(left + floor)
    return windows, energy


def _misfit(windows: Array, basis: Array) -> Array:
    along = np.einsum("ipn,kpn->ikn", windows, basis)
    misfit: Array = np.einsum("ipn,ipn->in", windows, windows) - np.einsum("ikn,ikn->in", along, along)
    return np.maximum(misfit, 0, out=misfit)
