"""The matting Laplacian (Levin, Lischinski and Weiss, 2008), which spreads a guide's edges into other images.

Its energy x'Lx is what remains of x when, in each window of 3 x 3 pixels, the best affine function of the guide is
taken from it: the sum over windows of weight * min over a, b of (|x - a'g - b|^2 + ridge * |a|^2).

Images are handled as one long row, in runs that fit the cache. A window is named by its first pixel, and those that
would wrap around the image's side weigh nothing.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.sparse import dia_array

from clearcube.raster import Array

_RUN = 8192  # windows
_CONDITION = 1e-4  # of a window's energy: the least ridge that single precision can factor
_CENTRING = (np.eye(9) - 1 / 9).astype(np.float32)


class Laplacian:
    def __init__(self, guide: Array, images: Array, ridge: float, weigh: Callable[[Array, Array], Array]) -> None:
        """`weigh` gets the windows' energies in the guide, and what the guide leaves of their energies in `images`."""
        rows, columns = guide.shape[1:]
        diagonals, bound = np.zeros((5, 5, rows * columns), np.float32), np.zeros(rows * columns, np.float32)
        for run, inside in _runs(rows, columns):
            basis, energy = _basis(_windows(guide, run), ridge)
            weight = weigh(energy, _misfit(_windows(images, run), basis).sum(axis=0)) * inside
            weighted = basis * weight
            for pixel, (row, column) in enumerate(np.ndindex(3, 3)):
                place = slice(run.start + row * columns + column, run.stop + row * columns + column)
                terms = np.einsum("kn,kpn->pn", weighted[:, pixel], basis)
                terms += weight / 9
                terms[pixel] -= weight
                # A sparse matrix keeps its diagonals by column.
                diagonals[row : row + 3, column : column + 3, place] -= terms[::-1].reshape(3, 3, -1)
                bound[place] += weight
        self.bound = bound.reshape(rows, columns)
        """A diagonal matrix that is no less than L."""
        offsets = np.add.outer(np.arange(-2, 3) * columns, np.arange(-2, 3))
        self._matrix = dia_array((diagonals.reshape(25, -1), offsets.ravel()), shape=(rows * columns,) * 2)

    def __call__(self, images: Array) -> Array:
        return np.stack([(self._matrix @ image.ravel()).reshape(image.shape) for image in images])


def misfits(guide: Array, images: Array, ridge: float) -> Array:
    """(image, row, column): each window's energy beyond the guide, by its first pixel. The last two lines hold 0."""
    found = np.zeros((len(images), images[0].size), np.float32)
    for run, inside in _runs(*guide.shape[1:]):
        found[:, run] = _misfit(_windows(images, run), _basis(_windows(guide, run), ridge)[0]) * inside
    return found.reshape(images.shape)


def _runs(rows: int, columns: int) -> Iterator[tuple[slice, Array]]:
    count = (rows - 2) * columns - 2
    for start in range(0, count, _RUN):
        run = slice(start, min(start + _RUN, count))
        yield run, np.arange(run.start, run.stop) % columns < columns - 2


def _windows(images: Array, run: slice) -> Array:
    """(image, pixel, window), each window about its mean."""
    flat = np.ascontiguousarray(images).reshape(len(images), -1)[:, run.start :]
    between, step = flat.strides
    view = as_strided(flat, (len(flat), 3, 3, run.stop - run.start), (between, images.shape[2] * step, step, step))
    centred: Array = _CENTRING @ view.reshape(len(flat), 9, -1)
    return centred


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
