"""Methods that remove noise: from a whole cube, or from its junk bands alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

from clearcube.errors import OptionError
from clearcube.methods.contract import Input, Method, Model, Tiling
from clearcube.methods.denoise.auto import AutoDenoiser
from clearcube.methods.denoise.auto.polishing import Polisher
from clearcube.methods.denoise.auto.reference import Reference
from clearcube.methods.denoise.junk import BandRestorer
from clearcube.methods.denoise.junk.patchwise import PatchRefiner
from clearcube.raster.bands import Bands

_MOST_STRENGTH = 10


@dataclass(frozen=True)
class Auto:
    """The whole cube, or with `bands` only those."""

    physical: ClassVar = False
    bands: Bands | None = None
    guides: Bands | None = None
    whole: bool = False
    strength: float = 1
    noise: Reference | None = None
    polisher: Callable[[], Polisher] | None = None

    def __post_init__(self) -> None:
        if self.guides is not None and self.bands is None:
            raise OptionError("--guides has no bands to guide; give --bands too")
        if not (isinstance(self.strength, Real) and 0 <= self.strength <= _MOST_STRENGTH):
            raise OptionError(f"--strength is {self.strength!r}; give a number from 0 to {_MOST_STRENGTH}")
        if self.strength != 1 and self.bands is not None and not self.whole:
            raise OptionError("--strength is for the whole cube; leave it out, or give --whole too")

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        return self._method.tiling(inputs)

    def fit(self, inputs: Sequence[Input]) -> Model:
        return self._method.fit(inputs)

    @property
    def _method(self) -> Method:
        cube = AutoDenoiser(self.strength, self.noise, self.polisher if self.bands is None or self.whole else None)
        if self.bands is None:
            return cube
        return BandRestorer(self.bands, self.guides, PatchRefiner.fit, cube, whole=self.whole)
