"""Values that a fault, such as swapped bits, has moved far from where all others lie.

They can fill whole fields, so no test against the neighbours finds them. Against a clean band they stand apart.
"""

from dataclasses import dataclass

import numpy as np

from clearcube.methods.denoise.junk.regression import Regression
from clearcube.ops.statistics import median, robust_deviation
from clearcube.raster import Array

_DEVIATIONS = 6
_TURNS = 3
_LEAST_SHARE = 0.005  # anything rarer may be real, like a fire


@dataclass(frozen=True)
class Displaced:
    limits: Array
    """The largest residual that is believed, which is infinite for a band without such values."""
    noise: Array
    """What each band's noise is without them. Both are (junk band, 1, 1)."""

    @classmethod
    def none(cls, bands: int) -> "Displaced":
        return cls(np.full((bands, 1, 1), np.inf, np.float32), np.ones((bands, 1, 1), np.float32))

    @classmethod
    def remove(cls, cubes: Array, usable: Array, junk: list[int], clean: list[int], places: Array) -> "Displaced":
        """Replace them in the sample by predictions, and bring their bands to unit noise."""

        def prediction(band: int) -> Array:
            regression = Regression.fit(cubes, usable, [band], clean, places)
            return np.stack([regression(cube)[0] for cube in cubes])

        found = cls.none(len(junk))
        for index, band in enumerate(junk):
            values, recorded = cubes[:, band], cubes[:, band].copy()
            guide = cubes[:, clean[abs(places[clean] - places[band]).argmin()]]
            predicted = np.polyval(_robust_line(guide[usable], values[usable]), guide)
            for turn in range(_TURNS):
                limit = _limit((recorded - predicted)[usable], float(predicted[usable].std()))
                moved = abs(recorded - predicted) > limit
                # A material that one guide misses is no fault if the others predict it.
                if not moved.any() or (not turn and np.median(abs(recorded - prediction(band))[moved]) < limit / 4):
                    values[...] = recorded
                    break
                values[...] = np.where(moved, predicted, recorded)
                predicted = prediction(band)
            else:
                errors = (recorded - predicted)[usable]
                found.noise[index] = np.clip(robust_deviation(np.where(abs(errors) < limit, errors, np.nan)), 1e-3, 1)
                found.limits[index] = limit / found.noise[index]
                values /= found.noise[index]
        return found


def _robust_line(guide: Array, values: Array) -> Array:
    """Of the lines through pairs of pixels, the one with the least median error."""
    some = np.random.default_rng(0).integers(len(guide), size=(2, 400))
    x, y = guide[some], values[some]
    slopes = ((y[1] - y[0]) / np.where(x[1] == x[0], 1, x[1] - x[0]))[:100]
    offsets = y[0, :100] - slopes * x[0, :100]
    best = median(abs(y.ravel() - slopes[:, None] * x.ravel() - offsets[:, None])).argmin()
    return np.array([slopes[best], offsets[best]])


def _limit(errors: Array, contrast: float) -> float:
    """Where the errors end, if many more lie beyond a stretch that is nearly empty. Real tails only thin out."""
    limit = max(_DEVIATIONS * float(robust_deviation(errors)), contrast)
    sizes = abs(errors)
    beyond, before = (sizes > 1.3 * limit).mean(), ((sizes > 0.8 * limit) & (sizes <= 1.3 * limit)).mean()
    return limit if limit > 0 and beyond > max(_LEAST_SHARE, 3 * before) else np.inf
