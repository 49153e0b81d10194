"""SSADFN: a recurrent network over the bands. docs/methods.md gives the paper, and where this departs from it."""

from functools import partial

import numpy as np
import torch

from clearcube.methods.contract import Footprint, Sampler
from clearcube.methods.networks import TORCH_BYTES, find_device, mixed_precision, ready
from clearcube.methods.upscale import Upscaling
from clearcube.methods.upscale.projection import SAMPLES, Projection, fit_bytes, noise_of
from clearcube.methods.upscale.ssadfn.network import BATCH_PIXELS, SSADFN
from clearcube.ops.sensor import Sensor
from clearcube.ops.units import Units
from clearcube.raster import Array

_REACH = 10  # pixels, besides the adjacent patches
_LARGEST_CELL = 128
_LONGEST_RUN = 32


class Ssadfn:
    trained, scales = True, (2, 4, 8)

    def __init__(self, options: Upscaling) -> None:
        assert options.weights
        self.options, self.device = options, find_device(options.device)
        self.network = ready(SSADFN, options.weights, self.device)

    def footprint(self, shape: tuple[int, int, int]) -> Footprint:
        bands, sizes = shape[0], self.network.sizes
        run_bytes = min(bands, _LONGEST_RUN) * (4 * sizes.width + 16 * sizes.scale**2) + 80 * sizes.width
        pixel_bytes = run_bytes + (40 + 4 * sizes.scale**2) * bands
        footprint = self.options.footprint(bands, _REACH + sizes.patch, pixel_bytes, _LARGEST_CELL)
        return footprint._replace(fit_bytes=fit_bytes(bands), held_bytes=TORCH_BYTES + 80 * sizes.width * BATCH_PIXELS)

    def fit(self, scene: Sampler) -> Projection:
        windows = scene.sample(64, SAMPLES)
        units = Units.of(windows)
        sensor = Sensor(self.options.scale, self.options.mtf, noise_of(windows, units, self.options.mtf))
        return Projection(partial(self._detail, np.flatnonzero(units.varies)), sensor, units)

    def _detail(self, live: Array, images: Array) -> Array:
        """A long spectrum is dealt into runs that are too short to be forgotten. Flat bands take no part."""
        detail = np.zeros((len(images), *(size * self.options.scale for size in images.shape[1:])), np.float32)
        count = -(-len(live) // _LONGEST_RUN)
        with torch.inference_mode(), mixed_precision(self.device):
            for run in (live[first::count] for first in range(count)):
                _, found = self.network(torch.from_numpy(images[None, run]).to(self.device))
                detail[run] = found[0].cpu().numpy()
        return detail
