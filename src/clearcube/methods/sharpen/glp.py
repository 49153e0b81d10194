"""MTF-GLP (Aiazzi and others, 2006), with a regression for each band on all of the guide's (Selva and others, 2015)."""

from collections.abc import Sequence
from dataclasses import dataclass

from clearcube.methods.contract import Cell, Input, Tiling
from clearcube.methods.sharpen import Sharpener
from clearcube.methods.sharpen.pairs import USUAL, Pairing, gathered, regression
from clearcube.ops.observation import PointSpread
from clearcube.ops.subspace import mix
from clearcube.raster import Array
from clearcube.raster.window import Window

_REACH = 6


@dataclass(frozen=True)
class Glp(Sharpener):
    """The bicubic enlargement, plus the guide's detail beyond the sensor's blur. It measures neither blur nor shift."""

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        return self.cells(inputs, _REACH, 60)

    def fit(self, inputs: Sequence[Input]) -> "Injection":
        blur = PointSpread(self.mtf) if self.mtf else USUAL
        pairing, pairs, _ = self.sample(inputs)
        seen = gathered(pairs, [pair.observation(blur).observe(pair.guide) for pair in pairs])
        bands = gathered(pairs, [pair.scene for pair in pairs])
        return Injection(pairing, blur, regression(seen - seen.mean(axis=1, keepdims=True), bands))


@dataclass(frozen=True)
class Injection:
    pairing: Pairing
    blur: PointSpread
    gains: Array
    """(band, guide component)."""

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        pairing, pair = self.pairing, self.pairing(*cells)
        observation = pair.observation(self.blur)
        residual = pairing.unexplained(pair, mix(self.gains, observation.observe(pair.guide)))
        result = observation.interpolate(residual, core, onto=mix(self.gains, pair.guide[core.slices]))
        result = pairing.bounds.admitting(cells[1].values).clip(pairing.scene_units.undo(result))
        return [pairing.marked(result, pair, observation, core)]
