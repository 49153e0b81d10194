"""The detail that `upscale` finds without a guide, on the guide's grid."""

import numpy as np

from clearcube.methods.upscale.auto import AutoUpscaler
from clearcube.ops.observation import Observation
from clearcube.ops.resampling import cubic, resample, sampling
from clearcube.raster import Array


def upscaled_detail(upscaler: AutoUpscaler, coarse: Array, observation: Observation) -> Array:
    """Fine images of which the sensor sees nothing."""
    detail, scale = upscaler.detail(observation.as_bicubic(coarse)), upscaler.scale
    if (*observation.placement, detail.shape[1:]) != ((0, 0), (scale, scale), observation.fine.shape):
        axes = zip(observation.fine.shape, detail.shape[1:], *observation.placement, strict=True)
        matrices = (
            sampling((np.arange(size) + 0.5 - origin) * scale / ratio, source, cubic, 2, max(scale / ratio, 1))
            for size, source, origin, ratio in axes
        )
        detail = resample(detail, *matrices)
    return observation.enlarge(-observation.observe(detail), onto=detail)
