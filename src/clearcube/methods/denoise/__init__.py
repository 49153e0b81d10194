"""Methods that remove noise: from a whole cube, or from its junk bands alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from clearcube.errors import OptionError
from clearcube.methods.contract import Input, Method, Model, Tiling
from clearcube.methods.denoise.auto import AutoDenoiser
from clearcube.methods.denoise.junk import BandRestorer
from clearcube.methods.denoise.junk.patchwise import PatchRefiner
from clearcube.raster.bands import Bands


@dataclass(frozen=True)
class Auto:
    """The whole cube, or with `bands` only those."""

    physical: ClassVar = False
    bands: Bands | None = None
    guides: Bands | None = None

    def __post_init__(self) -> None:
        if self.guides is not None and self.bands is None:
            raise OptionError("--guides has no bands to guide; give --bands too")

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        return self._method.tiling(inputs)

    def fit(self, inputs: Sequence[Input]) -> Model:
        return self._method.fit(inputs)

    @property
    def _method(self) -> Method:
        return AutoDenoiser() if self.bands is None else BandRestorer(self.bands, self.guides, PatchRefiner.fit)
