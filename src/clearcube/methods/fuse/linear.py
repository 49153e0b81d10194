"""Plain interpolation in time, which takes no notice of the coarse images and believes every fine pixel."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import Prepared, cell_side
from clearcube.methods.fuse.series import Series
from clearcube.ops.time import interpolated
from clearcube.raster import Array
from clearcube.raster.window import Window


@dataclass(frozen=True)
class Linear:
    outputs: ClassVar = ("fused",)

    def reaches(self, series: Series, day: int) -> bool:
        return True

    def tiling(self, series: Series) -> Tiling:
        return Tiling(cell_side(series.bands), 0, series.bands * (6 * series.most_neighbours + 40))

    def fit(self, series: Series, days: tuple[int, ...]) -> "_Interpolation":
        return _Interpolation(np.array(days))


@dataclass(frozen=True)
class _Interpolation:
    bounds: ClassVar = None
    days: Array
    day: int = 0

    def prepare(self, stack: Array, context: Window) -> Prepared:
        return Prepared(stack, np.zeros((len(stack), *context.shape), bool))

    def at(self, day: int) -> "_Interpolation":
        return _Interpolation(self.days, day)

    def map(self, prepared: Array, context: Window, core: Window) -> tuple[Array]:
        return (interpolated(prepared, self.days, self.day)[core.slices],)
