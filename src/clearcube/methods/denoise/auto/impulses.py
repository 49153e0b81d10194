"""Lone samples that neither the pixel's other bands nor its neighbours bear out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.ops.statistics import median, robust_deviation, some_pixels
from clearcube.ops.subspace import MANY_BANDS, Subspace
from clearcube.raster import Array

_RARE, _COMMON = 6.0, 3.5  # thresholds in deviations, for bands where impulses are rare and common
_SUPPORT = 0.35  # a neighbour with this share of a sample's residual makes it real


@dataclass(frozen=True)
class Impulses:
    subspace: Subspace
    spread: Array
    """The usual size of each band's residual."""
    prone: Array
    """Bands with so many impulses that they touch."""

    @classmethod
    def fit(cls, subspace: Subspace, cubes: Sequence[Array], unknown: Sequence[Array], prone: Array) -> "Impulses":
        residuals = subspace.residual(some_pixels(cubes, 1024))
        spread = robust_deviation(np.where(some_pixels(unknown, 1024), np.nan, residuals))
        return cls(subspace, np.where(spread > 0, spread, 1), prone)

    def remove(self, cube: Array, unknown: Array) -> Array:
        """Fill the impulses of a whitened cube and mark them unknown, in place. Returns their number in each band."""
        count = np.zeros(len(cube), int)
        for _ in range(4 if len(cube) >= MANY_BANDS else 0):  # a large impulse hides the smaller ones of its pixel
            band, pixel, hiding = self._find(cube, unknown)
            if not len(band):
                break
            count += np.bincount(band, minlength=len(cube))
            unknown.reshape(len(cube), -1)[band, pixel] = True
            pixels = np.unique(pixel)
            spectra = cube.reshape(len(cube), 1, -1).take(pixels, axis=2)
            self.subspace.fill(spectra, unknown.reshape(len(cube), 1, -1).take(pixels, axis=2))
            cube.reshape(len(cube), -1)[:, pixels] = spectra[:, 0]
            if not hiding:
                break
        return count

    def _find(self, cube: Array, unknown: Array) -> tuple[Array, Array, bool]:
        bands, rows, columns = cube.shape
        scores = self.subspace.residual(cube).reshape(bands, -1)
        threshold = np.where(self.prone, _COMMON, _RARE).astype(np.float32)
        scores /= (self.spread * threshold)[:, None]
        pixels = np.flatnonzero(np.maximum(scores.max(axis=0), -scores.min(axis=0)) > 1)
        sizes = abs(scores.take(pixels, axis=1)).T * ~unknown.reshape(bands, -1).take(pixels, axis=1).T
        # A pixel that is odd in every band is bright or rare, not faulty.
        oddness = np.maximum(median(sizes * threshold) / 0.67, 1)
        largest = sizes.max(axis=1, initial=0)
        place, band = np.nonzero(sizes > np.maximum(oddness, largest / 3)[:, None])
        pixel = pixels[place]
        row, column = np.divmod(pixel, columns)
        value = scores[band, pixel] * threshold[band]
        real = np.zeros(len(band), bool)
        around = [(0, down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
        for shift in [(-1, 0, 0), (1, 0, 0), *around]:
            beside = np.array([band, row, column]) + np.array(shift)[:, None]
            inside = ((beside >= 0) & (beside < np.array(cube.shape)[:, None])).all(axis=0)
            neighbour = scores.take(np.ravel_multi_index(tuple(beside), cube.shape, mode="clip"))
            real |= inside & (neighbour * threshold.take(beside[0], mode="clip") / value > _SUPPORT)
        faulty = self.prone[band] | (~real & (sizes[place, band] == largest[place]))
        return band[faulty], pixel[faulty], bool((largest[place[faulty]] > 3).any())
