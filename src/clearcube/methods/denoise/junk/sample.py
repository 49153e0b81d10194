"""What a refiner learns from."""

from dataclasses import dataclass, replace

import numpy as np

from clearcube.methods.denoise.junk.regression import Regression
from clearcube.methods.denoise.junk.residuals import Run, find_runs
from clearcube.ops.patches import WHITE
from clearcube.raster import Array


@dataclass(frozen=True)
class Sample:
    """Windows in units of each band's noise, and the prediction of their junk bands. Bands count as in `cubes`."""

    cubes: Array
    usable: Array
    places: Array
    """Each band's number in the scene."""
    junk: Array
    clean: list[int]
    correlation: Array
    """Of the noise, between pixels."""
    plain: bool
    """Whether each band stands alone, and its prediction is merely the mean of the adjacent guides."""
    regression: Regression
    residuals: Array
    runs: list[Run]

    @classmethod
    def of(
        cls,
        cubes: Array,
        usable: Array,
        places: Array,
        junk: list[int],
        clean: list[int],
        correlation: Array = WHITE,
        barred: Array | None = None,
        *,
        plain: bool,
    ) -> "Sample":
        if plain:
            regression = Regression.adjacent(cubes, usable, junk, clean)
        else:
            regression = Regression.fit(cubes, usable, junk, clean, places, barred)
        residuals = np.stack([cube[junk] - regression(cube) for cube in cubes])
        runs = find_runs(residuals, usable, np.array(junk), clean, places, correlation, apart=plain)
        return cls(cubes, usable, places, np.array(junk), clean, correlation, plain, regression, residuals, runs)

    def without_own_signal(self, streaked: Array) -> "Sample":
        """Streaks are shared by neighbouring pixels, and so pass for signal in the junk bands that have them."""
        return replace(self, runs=[replace(run, axes=run.axes * ~streaked[run.members, None]) for run in self.runs])

    @property
    def own_variance(self) -> Array:
        """Of each junk band's signal that its prediction lacks."""
        return np.hstack([run.own_variance for run in self.runs])
