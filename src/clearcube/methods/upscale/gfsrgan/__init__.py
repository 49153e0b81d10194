"""GFSRGAN: a feedback network that invents texture. docs/methods.md gives the paper, and where this departs from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from clearcube.errors import InputError
from clearcube.methods.contract import Input, Tiling
from clearcube.methods.upscale import TrainedUpscaler
from clearcube.methods.upscale.projection import Projection, Sample, fit_bytes
from clearcube.ops.filters import local_contrast
from clearcube.ops.resampling import resize
from clearcube.ops.sensor import BandSensors, Sensor
from clearcube.ops.units import Units
from clearcube.raster import Array

SCALE, CHANNELS = 4, 3
_CELL, _HALO = 128, 16
_FLAT, _TOLERANCE = 0.005, 0.002  # of the scene's range


@dataclass(frozen=True)
class Gfsrgan(TrainedUpscaler):
    scales: ClassVar = (SCALE,)
    caution: ClassVar = "this method invents texture: it is for looking, not for measuring"
    kind: ClassVar = f"{__name__}.generator:Generator"
    graphs: ClassVar = ("enlarge",)
    sizes: ClassVar = ("width", "groups")

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        if (bands := inputs[0].shape[0]) not in (1, CHANNELS):
            raise InputError(
                f"{inputs[0].name}: has {bands} bands, and gfsrgan takes 1 or 3; use --method auto or ssadfn"
            )
        sizes = self.weights.config
        pixel_bytes = 4 * SCALE**2 * sizes["width"] * (2 * sizes["groups"] + 3)
        return Tiling(_CELL, _HALO, pixel_bytes, fit_bytes(CHANNELS), SCALE, 6 * CHANNELS, self.network.held_bytes)

    def fit(self, inputs: Sequence[Input]) -> Projection:
        sample = Sample.of(inputs[0], Units.of_range)
        return Projection(self._detail, BandSensors.of(SCALE, [None]), sample.units, sample.bounds, _TOLERANCE)

    def _detail(self, images: Array) -> Array:
        """A grey image goes in as all three colours. An empty or flat band goes in as the others, and gets nothing."""
        live = np.ptp(images, axis=(1, 2), keepdims=True) > 0
        others = (images * live).sum(axis=0) / max(int(live.sum()), 1)
        images = np.where(live, images, others)
        (found,) = self.network("enlarge", np.resize(images, (1, CHANNELS, *images.shape[1:])))
        fine = found[0] if len(images) == CHANNELS else found.mean(axis=1)
        # With nothing to vary it, the texture of flat ground would be the same in every pixel: a chequer.
        share = np.minimum(local_contrast(images).max(axis=0) / _FLAT, 1) ** 2
        detail: Array = np.subtract(fine, Sensor(SCALE).enlarge(images), order="C")
        detail *= resize(share, *detail.shape[1:]).clip(0, 1) * live
        return detail
