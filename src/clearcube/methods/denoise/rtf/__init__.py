"""Junk bands restored by a regression tree field that learns from the cube's own clean bands. See docs/bands.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from clearcube.errors import OptionError
from clearcube.methods.contract import Input, Model, Tiling
from clearcube.methods.denoise.auto import AutoDenoiser
from clearcube.methods.denoise.auto.polishing import Polisher
from clearcube.methods.denoise.auto.reference import Reference
from clearcube.methods.denoise.junk import BandRestorer
from clearcube.methods.denoise.rtf.model import LOSSES, OFFSETS
from clearcube.methods.denoise.rtf.refiner import learn
from clearcube.raster.bands import Bands

_MOST_DEPTH = 10
_PRESETS = ("robust", "paper")


@dataclass(frozen=True)
class Rtf:
    physical: ClassVar = False
    bands: Bands | None = None
    guides: Bands | None = None
    whole: bool = False
    noise: Reference | None = None
    polisher: Callable[[], Polisher] | None = None
    preset: str = "robust"
    depth: int = 4
    connectivity: int = 8
    loss: str = "psnr"

    def __post_init__(self) -> None:
        if self.depth not in range(1, _MOST_DEPTH + 1):
            raise OptionError(f"--depth is {self.depth}; give a whole number from 1 to {_MOST_DEPTH}")
        for option, value, choices in (
            ("preset", self.preset.lower(), _PRESETS),
            ("connectivity", self.connectivity, OFFSETS),
            ("loss", self.loss.lower(), LOSSES),
        ):
            if value not in choices:
                raise OptionError(f"--{option} is {value!r}; choose from: {', '.join(map(str, choices))}")

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        return self._restorer.tiling(inputs)

    def fit(self, inputs: Sequence[Input]) -> Model:
        return self._restorer.fit(inputs)

    @property
    def _restorer(self) -> BandRestorer:
        field = partial(learn, self.depth, self.connectivity, self.loss.lower())
        plain = self.preset.lower() == "paper"
        cube = AutoDenoiser(noise=self.noise, polisher=self.polisher if self.whole else None)
        return BandRestorer(self.bands, self.guides, field, cube, self.whole, plain)
