"""SSADFN: a recurrent network over the bands. docs/methods.md gives the paper, and where this departs from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch

from clearcube.methods.contract import Input, Tiling
from clearcube.methods.networks import TORCH_BYTES, find_device, mixed_precision, ready
from clearcube.methods.upscale import TrainedUpscaler, check_mtf
from clearcube.methods.upscale.projection import SAMPLES, Projection, fit_bytes, noise_of
from clearcube.methods.upscale.ssadfn.network import BATCH_PIXELS, SSADFN
from clearcube.ops.sensor import Sensor
from clearcube.ops.units import Units
from clearcube.raster import Array

_REACH = 10  # pixels, besides the adjacent patches
_LARGEST_CELL = 128
_LONGEST_RUN = 32


@dataclass(frozen=True)
class Ssadfn(TrainedUpscaler):
    scales: ClassVar = (2, 4, 8)
    mtf: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_mtf(self.mtf)

    @property
    def network(self) -> SSADFN:
        return ready(SSADFN, self.weights, find_device(self.device))

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        bands, sizes = inputs[0].shape[0], self.network.sizes
        run_bytes = min(bands, _LONGEST_RUN) * (4 * sizes.width + 16 * sizes.scale**2) + 80 * sizes.width
        pixel_bytes = run_bytes + (40 + 4 * sizes.scale**2) * bands
        tiling = self.cells(bands, _REACH + sizes.patch, pixel_bytes, _LARGEST_CELL)
        return tiling._replace(fit_bytes=fit_bytes(bands), held_bytes=TORCH_BYTES + 80 * sizes.width * BATCH_PIXELS)

    def fit(self, inputs: Sequence[Input]) -> Projection:
        windows = inputs[0].sample(64, SAMPLES)
        units = Units.of(windows)
        sensor = Sensor(self.scale, self.mtf, noise_of(windows, units, self.mtf))
        return Projection(partial(self._detail, np.flatnonzero(units.varies)), sensor, units)

    def _detail(self, live: Array, images: Array) -> Array:
        """A long spectrum is dealt into runs that are too short to be forgotten. Flat bands take no part."""
        detail = np.zeros((len(images), *(size * self.scale for size in images.shape[1:])), np.float32)
        count, device = -(-len(live) // _LONGEST_RUN), find_device(self.device)
        with torch.inference_mode(), mixed_precision(device):
            for run in (live[first::count] for first in range(count)):
                _, found = self.network(torch.from_numpy(images[None, run]).to(device))
                detail[run] = found[0].cpu().numpy()
        return detail
