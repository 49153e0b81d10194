"""Plain interpolation: the baseline of every published table."""

from dataclasses import dataclass
from typing import ClassVar

from clearcube.errors import OptionError
from clearcube.methods.contract import Footprint, Sampler
from clearcube.methods.upscale import SCALES, Upscaling
from clearcube.ops.resampling import enlarge
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.raster.window import Window


@dataclass(frozen=True)
class Bicubic:
    trained: ClassVar = False
    scales: ClassVar = SCALES
    options: Upscaling

    def __post_init__(self) -> None:
        if self.options.mtf is not None:
            raise OptionError("bicubic has no use for --mtf; leave it out, or use --method auto")

    def footprint(self, shape: tuple[int, int, int]) -> Footprint:
        return self.options.footprint(shape[0], halo=4, pixel_bytes=(24 + 4 * self.options.scale) * shape[0])

    def fit(self, scene: Sampler) -> "Interpolator":
        return Interpolator(self.options.scale, Units.of(scene.sample(64, 2**18)))


@dataclass(frozen=True)
class Interpolator:
    scale: int
    units: Units
    """In these, single precision is enough whatever the offset."""

    def map(self, cell: Array, core: Window) -> Array:
        return self.units.undo(enlarge(self.units.apply(cell), self.scale, core))
