"""Units in which every band looks alike, whatever it measures."""

from dataclasses import dataclass

import numpy as np

from clearcube.ops.filters import filled
from clearcube.ops.statistics import median, some_pixels
from clearcube.raster import Array

_PIXELS = 4096
_OUTLIER = 1e5  # contrasts: in single precision, the rounding of anything farther drowns the detail of a whole cell
_LARGEST = 1e12  # contrasts: beyond any data, and far from overflow in single precision


@dataclass(frozen=True)
class Units:
    centre: Array
    contrast: Array
    """The usual step between neighbours that differ. Both are (band, 1, 1)."""
    varies: Array
    """Which bands have such steps. The others' contrast is 1."""

    @classmethod
    def of(cls, windows: Array) -> "Units":
        """From (window, band, row, column), with NaN for nodata."""
        sizes = np.sort(np.nan_to_num(abs(neighbour_steps(windows))), axis=1)
        count = np.count_nonzero(sizes, axis=1)[:, None]
        usual = np.take_along_axis(sizes, -1 - count // 100, 1)  # hot pixels and fill values count as no more
        contrast = np.minimum(sizes, usual).sum(axis=1, keepdims=True) / np.maximum(count, 1)
        centre = np.nan_to_num(median(some_pixels(windows, _PIXELS)))
        return cls(centre[:, None, None], np.where(count, contrast, 1)[..., None], count[:, 0] > 0)

    @classmethod
    def of_range(cls, windows: Array) -> "Units":
        """One unit for all bands, in which nearly all values lie in 0..1, as a photo's do."""
        values = some_pixels(windows, 16 * _PIXELS)
        values = values[~np.isnan(values)]
        low, high = np.quantile(values, [0.001, 0.999]) if len(values) else (0, 0)
        if low == high:
            low, high = np.nanmin(windows), np.nanmax(windows)
        each = np.ones((windows.shape[1], 1, 1), windows.dtype)
        # Whatever a network makes of flat ground vanishes in so small a unit.
        return cls(each * windows.dtype.type(low), each * float(high - low or 1e-30), each[:, 0, 0] * (high - low) > 0)

    def apply(self, cube: Array) -> Array:
        """The cube in these units and single precision, with its gaps filled."""
        with np.errstate(over="ignore"):
            scaled = (cube - self.centre) / self.contrast.astype(cube.dtype)
        return filled(scaled.clip(-_LARGEST, _LARGEST, out=scaled).astype(np.float32, copy=False))

    def outliers(self, cubes: Array) -> Array | None:
        """Where (..., band, row, column) lie absurdly far from the rest, as undeclared fill values do, if anywhere."""
        low, high = (self.centre + side * _OUTLIER * self.contrast.astype(np.float64) for side in (-1, 1))
        least, most = (extreme.reduce(cubes, (-2, -1), keepdims=True) for extreme in (np.fmin, np.fmax))
        return (cubes < low) | (cubes > high) if (least < low).any() or (most > high).any() else None

    def undo(self, cube: Array) -> Array:
        """The cube in the scene's units and precision, in place if it can be."""
        cube = cube.astype(self.centre.dtype, copy=False)
        cube *= self.contrast.astype(cube.dtype)
        cube += self.centre
        return cube


def neighbour_steps(windows: Array) -> Array:
    """(band, step): differences between some pixels and the next ones across and down."""
    here, right, below = (some_pixels(windows, _PIXELS, shift) for shift in (0, 1, windows.shape[3]))
    return np.hstack([np.subtract(beside, here, dtype=np.float64) for beside in (right, below)])
