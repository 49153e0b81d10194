"""Plain interpolation: the baseline of every published table."""

from collections.abc import Sequence
from dataclasses import dataclass

from clearcube.methods.contract import Cell, Input, Tiling
from clearcube.methods.upscale import Upscaler
from clearcube.ops.resampling import enlarge
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.raster.window import Window


@dataclass(frozen=True)
class Bicubic(Upscaler):
    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        bands = inputs[0].shape[0]
        return self.cells(bands, halo=4, pixel_bytes=(24 + 4 * self.scale) * bands)

    def fit(self, inputs: Sequence[Input]) -> "Interpolator":
        return Interpolator(self.scale, Units.of(inputs[0].sample(64, 2**18)))


@dataclass(frozen=True)
class Interpolator:
    scale: int
    units: Units
    """In these, single precision is enough whatever the offset."""

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        return [self.units.undo(enlarge(self.units.apply(cells[0].values), self.scale, core))]
