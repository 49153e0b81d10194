"""From a network's detail to a result that agrees with the scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.methods.contract import Cell
from clearcube.methods.upscale.guides import Guides
from clearcube.ops.noise import fine_noise_variance
from clearcube.ops.resampling import enlarge
from clearcube.ops.sensor import Sensor
from clearcube.ops.subspace import MANY_BANDS, mix
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.raster.window import Window

SAMPLES = 2_000_000
_LEAST_NOISE = 0.01  # contrasts: no sensor's blur is known more exactly
_PLAIN_NOISE = 0.45  # contrasts: more than the texture of a few bands passes for


@dataclass(frozen=True)
class Projection:
    """The detail, plus the smooth enlargement with which the sensor would see the sum as the scene."""

    detail: Callable[[Array], Array]
    """From images as sharp as a bicubic reduction to fine ones, whose smooth part does not matter."""
    sensor: Sensor
    units: Units
    guides: Guides | None = None

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        sensor, guides = self.sensor, self.guides
        coarse = self.units.apply(cells[0].values)
        sharp = sensor.as_bicubic(coarse)
        detail = self.detail(mix(guides.gather, sharp) if guides else sharp)
        seen, detail = sensor.observe(detail), detail[core.scaled(sensor.scale).slices]
        if guides:
            seen, detail = mix(guides.spread, seen), mix(guides.spread, detail)
        return [self.units.undo(enlarge(sensor.deblur(coarse - seen), sensor.scale, core, onto=detail))]


def fit_bytes(bands: int) -> int:
    return 40 * SAMPLES + 200_000 * bands


def noise_of(windows: Array, units: Units, mtf: float | None) -> Array | None:
    """Each band's noise, as a share of its contrast. Undoing the blur would otherwise make a chequer of it."""
    if mtf is None and units.varies.sum() < 3:  # no other bands tell its texture from noise
        return None
    usable = np.asarray(~np.isnan(windows[:, units.varies]).any(axis=1))
    variance = fine_noise_variance(np.stack([units.apply(window) for window in windows]), usable)
    if mtf is not None:
        variance += _LEAST_NOISE**2
    elif windows.shape[1] < MANY_BANDS:  # the blur is slight, and texture can pass for a little noise
        variance *= variance > _PLAIN_NOISE**2
    return np.sqrt(variance, dtype=np.float32) if variance.any() else None
