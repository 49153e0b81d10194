"""The default upscaler. docs/upscale.md describes it step by step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from clearcube.methods.contract import Input, Tiling
from clearcube.methods.networks import TORCH_BYTES, find_device, mixed_precision, ready
from clearcube.methods.upscale import TrainedUpscaler, check_mtf
from clearcube.methods.upscale.auto.network import DetailNetwork
from clearcube.methods.upscale.guides import MOST_GUIDES, Guides
from clearcube.methods.upscale.projection import SAMPLES, Projection, fit_bytes, noise_of
from clearcube.ops.filters import local_contrast, turned
from clearcube.ops.sensor import Sensor
from clearcube.ops.units import Units, neighbour_steps
from clearcube.raster import Array

_HALO = 12
_FLATTER = 4  # times: an image with less local contrast than that gets less detail


@dataclass(frozen=True)
class AutoUpscaler(TrainedUpscaler):
    """A smooth enlargement that the sensor would see as the input, plus a network's detail that it would not see."""

    mtf: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_mtf(self.mtf)

    @property
    def network(self) -> DetailNetwork:
        return ready(DetailNetwork, self.weights, find_device(self.device))

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        bands = inputs[0].shape[0]
        guides = min(bands, MOST_GUIDES) + 2 * self.network.channels
        tiling = self.cells(bands, _HALO, 600 + 40 * bands + 4 * guides * self.scale**2)
        return tiling._replace(fit_bytes=fit_bytes(bands), held_bytes=TORCH_BYTES)

    def fit(self, inputs: Sequence[Input]) -> Projection:
        windows = inputs[0].sample(64, SAMPLES)
        units, guides = Units.of(windows), None
        if windows.shape[1] > self.network.channels:
            guides = Guides.of(np.nan_to_num(neighbour_steps(windows) / units.contrast[:, 0]))
        sensor = Sensor(self.scale, self.mtf, noise_of(windows, units, self.mtf))
        return Projection(self._detail, sensor, units, guides)

    def _detail(self, images: Array) -> Array:
        """A few images at a time. Each run is turned another way, so that the runs' errors cancel in part."""
        network, device = self.network, self.network.head.weight.device
        detail = np.empty((len(images), *(size * network.scale for size in images.shape[1:])), np.float32)
        with torch.inference_mode(), mixed_precision(device):
            for turn, start in enumerate(range(0, len(images), network.channels)):
                source, target = (turned(stack[start : start + network.channels], turn) for stack in (images, detail))
                channels = torch.from_numpy(source[np.arange(network.channels) % len(source)].copy())
                found = network(channels[None].to(device))[0, : len(source)].cpu().numpy()
                lines = (*source.shape[:2], network.scale, -1)  # splitting an axis leaves any view a view
                relevance = _relevance(source).repeat(network.scale, 2)[:, :, None]
                np.multiply(found.reshape(lines), relevance, out=target.reshape(lines))
        return detail


def _relevance(images: Array) -> Array:
    """1, and less where an image is far flatter than the others, whose edges the network would lend it."""
    contrast = local_contrast(images)
    relevance: Array = np.minimum(_FLATTER * contrast / (contrast.max(axis=0) + 1e-20), 1)
    return relevance
