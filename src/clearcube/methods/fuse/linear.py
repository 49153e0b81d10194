"""Plain interpolation in time, which takes no notice of the coarse images."""

from dataclasses import dataclass
from typing import ClassVar

from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import cell_side
from clearcube.methods.fuse.series import Series
from clearcube.ops.time import interpolated
from clearcube.raster import Array
from clearcube.raster.window import Window


@dataclass(frozen=True)
class Linear:
    outputs: ClassVar = ("fused",)

    def reaches(self, days: Array, day: int) -> bool:
        return True

    def tiling(self, series: Series) -> Tiling:
        return Tiling(cell_side(len(series.days), series.bands), 0, series.bands * (10 * len(series.days) + 40))

    def fit(self, series: Series) -> "_Interpolation":
        return _Interpolation(series.days)


@dataclass(frozen=True)
class _Interpolation:
    days: Array
    day: int = 0

    def prepare(self, stack: Array, context: Window) -> Array:
        return stack

    def plan(self, day: int) -> "_Interpolation":
        return _Interpolation(self.days, day)

    def map(self, prepared: Array, context: Window, core: Window) -> tuple[Array]:
        return (interpolated(prepared, self.days, self.day)[core.slices],)
