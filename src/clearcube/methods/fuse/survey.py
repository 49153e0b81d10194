"""What one pass over a fine image finds: all that a method is fitted on."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from clearcube.ops.blocks import Blocks, means_of
from clearcube.raster import Array
from clearcube.raster.window import Window

_SAMPLES = 2**13  # pixels


class Survey(NamedTuple):
    means: Array
    """(band, row, column): over each block's data."""
    shares: Array
    """The share of each block that has data. It has one band if the bands agree."""
    extent: Array
    """(row, column): the share of each block that lies in the scene."""
    samples: Array
    """(band, 1, pixel): at the crossings of `sample_lines`."""


class Part(NamedTuple):
    """One cell's share of a survey."""

    blocks: Window
    sums: Array
    areas: Array
    """Of the data, in one band or in each, and then of the cell."""
    lattice: Window
    samples: Array

    @classmethod
    def of(cls, cube: Array, cell: Window, blocks: Blocks, whole: Window) -> "Part":
        layers, gaps = [cube, np.ones((1, *cell.shape), cube.dtype)], np.isnan(cube)
        if gaps.any():
            layers[:1] = np.where(gaps, 0, cube), ~gaps[:1] if (gaps == gaps[:1]).all() else ~gaps
        part, sums = blocks.sums(np.vstack(layers), cell)
        rows, columns = sample_lines(whole)
        (top, bottom), (left, right) = rows.searchsorted(cell[::2]), columns.searchsorted(cell[1::2])
        samples = cube[:, rows[top:bottom, None] - cell.top, columns[left:right] - cell.left]
        areas = sums[len(cube) :] if gaps.any() else sums[[-1, -1]]
        return cls(part, sums[: len(cube)], areas, Window(top, left, bottom, right), samples)


class Totals:
    """Adds up the parts."""

    def __init__(self, bands: int, dtype: DTypeLike, blocks: Blocks, whole: Window) -> None:
        self.sums, self.areas = np.zeros((bands, *blocks.shape)), np.zeros((bands + 1, *blocks.shape))
        self.samples = np.empty((bands, *map(len, sample_lines(whole))), dtype)

    def add(self, part: Part) -> None:
        self.sums[part.blocks.slices] += part.sums
        self.areas[:-1][part.blocks.slices] += part.areas[:-1]
        self.areas[-1:][part.blocks.slices] += part.areas[-1:]
        self.samples[part.lattice.slices] = part.samples

    @property
    def survey(self) -> Survey:
        areas, whole = self.areas[:-1], self.areas[-1]
        extent = np.where(whole > 0.8, 1, whole)  # the area of a turned block is only counted roughly
        shares = (areas[:1] if (areas == areas[:1]).all() else areas) / (whole + 1e-12) * extent
        means = means_of(self.sums, areas).astype(self.samples.dtype)
        return Survey(means, shares.astype("f"), extent.astype("f"), self.samples.reshape(len(means), 1, -1))


def sample_lines(whole: Window) -> tuple[Array, Array]:
    """The rows and the columns at whose crossings an image is sampled."""
    step = math.ceil(math.sqrt(whole.area / _SAMPLES))
    rows, columns = (np.arange((min(step, size) - 1) // 2, size, step) for size in whole.shape)
    return rows, columns
