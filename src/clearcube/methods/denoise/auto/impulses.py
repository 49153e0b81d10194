"""Lone samples that neither the pixel's other bands nor its neighbours bear out."""

from dataclasses import dataclass

import numpy as np

from clearcube.ops.filters import median_filter
from clearcube.ops.statistics import median, robust_deviation, some_pixels
from clearcube.ops.subspace import MANY_BANDS, Subspace
from clearcube.raster import Array

_RARE, _COMMON = 6.0, 3.5  # thresholds in deviations, for bands where impulses are rare and common
_PRONE, _PRONE_OF_FEW = 0.003, 0.02  # the share of a band's pixels from which they are common; texture gives some too
_SUPPORT = 0.35  # one adjacent band, or two adjacent pixels, with this share of a sample's residual make it real
# Steps in band, row and column: the two adjacent bands, then the eight adjacent pixels.
_NEIGHBOURS = np.array([(-1, 0, 0), (1, 0, 0), *((0, y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x)]).T


@dataclass(frozen=True)
class Impulses:
    subspace: Subspace
    spread: Array
    """The usual size of each band's residual."""
    prone: Array
    """Bands with so many impulses that they touch."""

    @classmethod
    def fit(cls, subspace: Subspace, cubes: Array, unknown: Array, prone: Array) -> "Impulses":
        if len(prone) >= MANY_BANDS:
            residuals = subspace.residual(some_pixels(cubes, 512))
        else:
            residuals = some_pixels(np.stack([_residual(subspace, cube) for cube in cubes]), 512)
        spread = robust_deviation(np.where(some_pixels(unknown, 512) | (residuals == 0), np.nan, residuals))
        return cls(subspace, np.where(spread > 0, spread, 1), prone)

    @property
    def _few_bands(self) -> bool:
        return len(self.prone) < MANY_BANDS

    @property
    def treated(self) -> Array:
        """With few bands a lone sample may well be a boat or a car, so only prone bands are treated."""
        treated: Array = self.prone | (not self._few_bands)
        return treated

    def are_common(self, found: Array, pixels: int) -> Array:
        return found > max((_PRONE_OF_FEW if self._few_bands else _PRONE) * pixels, 8)

    def remove(self, cube: Array, unknown: Array) -> Array:
        """Fill the impulses of a whitened cube and mark them unknown, in place. Returns their number in each band."""
        count = np.zeros(len(cube), int)
        for _ in range(4 if len(cube) >= 3 else 0):  # a large impulse hides the smaller ones beside it
            band, pixel = self._find(cube, unknown)
            count += np.bincount(band, minlength=len(cube))
            band, pixel = band[self.treated[band]], pixel[self.treated[band]]
            if not len(band):
                break
            unknown.reshape(len(cube), -1)[band, pixel] = True
            touched = np.zeros(cube.shape[1:], bool)
            touched.flat[pixel] = True
            self.subspace.fill(cube, unknown & touched)
        return count

    def _find(self, cube: Array, unknown: Array) -> tuple[Array, Array]:
        bands, _, columns = cube.shape
        scores = _residual(self.subspace, cube)
        scores /= self.spread[:, None, None]
        if self._few_bands:  # texture is no fault
            scores /= np.maximum(median_filter(median_filter(abs(scores), 1), 2) / 0.5, 1)
        threshold = np.where(self.prone, _COMMON, _RARE).astype(np.float32)
        scores = scores.reshape(bands, -1)
        scores /= threshold[:, None]
        pixels = np.flatnonzero(np.maximum(scores.max(axis=0), -scores.min(axis=0)) > 1)
        sizes = abs(scores.take(pixels, axis=1)).T * ~unknown.reshape(bands, -1).take(pixels, axis=1).T
        # A pixel that is odd in every band is bright or rare, not faulty.
        oddness = np.maximum(median(sizes * threshold) / 0.67, 1)
        largest = sizes.max(axis=1, initial=0)
        place, band = np.nonzero(sizes > np.maximum(oddness, largest / 3)[:, None])
        pixel = pixels[place]
        at = np.array([band, *np.divmod(pixel, columns)])
        beside = at[:, None] + _NEIGHBOURS[..., None]
        inside = ((beside >= 0) & (beside < np.reshape(cube.shape, (3, 1, 1)))).all(axis=0)
        index = np.ravel_multi_index(tuple(beside), cube.shape, mode="clip")
        value = scores[band, pixel] * threshold[band]
        agrees = inside & (scores.take(index) * threshold.take(beside[0], mode="clip") / value > _SUPPORT)
        in_space, in_spectrum = agrees[2:].sum(axis=0) >= 2, agrees[:2].any(axis=0)
        lone = ~(in_space | in_spectrum) & (sizes[place, band] == largest[place])
        faulty = np.where(self.prone[band], ~(in_spectrum & in_space), lone)
        # Where the sample suits the pixels around it better than its replacement would, the model is at fault.
        standing = cube[tuple(at)] - median(np.where(inside[2:], cube.take(index[2:]), np.nan).T)
        jump = value * self.spread[band] / (1 if self._few_bands else self.subspace.precision[band])
        faulty &= ~(2 * abs(standing) < abs(standing - jump))
        return band[faulty], pixel[faulty]


def _residual(subspace: Subspace, cube: Array) -> Array:
    """What the other bands do not predict or, if those are few, the pixels around."""
    return subspace.residual(cube) if len(cube) >= MANY_BANDS else cube - median_filter(cube, 1)
