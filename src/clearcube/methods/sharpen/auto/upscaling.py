"""The detail that `upscale` finds without a guide, on the guide's grid."""

from dataclasses import dataclass

import numpy as np

from clearcube.methods.upscale.auto import AutoUpscaler
from clearcube.ops.observation import Observation
from clearcube.ops.resampling import cubic, resample, sampling
from clearcube.raster import Array


@dataclass(frozen=True)
class Upscaling:
    upscaler: AutoUpscaler

    def detail(self, coarse: Array, observation: Observation) -> Array:
        """Fine images whose smooth part does not matter."""
        scale = self.upscaler.scale
        detail = self.upscaler.detail(observation.as_bicubic(coarse))
        origins, ratios = observation.placement
        if (origins, ratios, detail.shape[1:]) == ((0, 0), (scale, scale), observation.fine.shape):
            return detail
        matrices = (
            sampling((np.arange(size) + 0.5 - origin) * scale / ratio, source, cubic, 2, max(scale / ratio, 1))
            for size, source, origin, ratio in zip(
                observation.fine.shape, detail.shape[1:], origins, ratios, strict=True
            )
        )
        return resample(detail, *matrices)
