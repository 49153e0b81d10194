"""The default upscaler. docs/upscale.md describes it step by step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from clearcube.methods.contract import Input, Tiling
from clearcube.methods.upscale.guides import MOST_GUIDES, Guides
from clearcube.methods.upscale.projection import Deblurring, Projection, Sample, fit_bytes
from clearcube.ops.filters import local_contrast, turned
from clearcube.ops.units import neighbour_steps
from clearcube.raster import Array

_HALO = 16
_STRIP = 32  # rows: transposing so few at a time stays in the cache, and is ten times as fast
_FLATTER = 4  # times: an image with less local contrast than that gets less detail


@dataclass(frozen=True)
class AutoUpscaler(Deblurring):
    """A smooth enlargement that the sensor would see as the input, plus a network's detail that it would not see."""

    kind: ClassVar = f"{__name__}.network:DetailNetwork"
    graphs: ClassVar = ("factors",)
    sizes: ClassVar = ("channels",)

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        bands = inputs[0].shape[0]
        guides = min(bands, MOST_GUIDES) + 2 * self.weights.config["channels"]
        tiling = self.cells(bands, _HALO, 600 + 40 * bands + 4 * guides * self.scale**2)
        return tiling._replace(fit_bytes=fit_bytes(bands), held_bytes=self.network.held_bytes)

    def fit(self, inputs: Sequence[Input]) -> Projection:
        sample, guides = Sample.of(inputs[0]), None
        if inputs[0].shape[0] > (channels := self.weights.config["channels"]):
            guides = Guides.of(np.nan_to_num(neighbour_steps(sample.windows) / sample.units.contrast[:, 0]), channels)
        return self.projection(self.detail, sample, guides)

    def detail(self, images: Array) -> Array:
        """The fine detail of (image, row, column), which are in contrasts and as sharp as a bicubic reduction.

        The network takes a few at a time. Each run is turned another way, so that the runs' errors cancel in part.
        """
        network, scale, channels = self.network, self.scale, self.weights.config["channels"]
        detail = np.empty((len(images), *(size * scale for size in images.shape[1:])), np.float32)
        for turn, start in enumerate(range(0, len(images), channels)):
            source, target = (turned(stack[start : start + channels], turn) for stack in (images, detail))
            found, unit = network("factors", np.ascontiguousarray(source[None, np.arange(channels) % len(source)]))
            gain = (_relevance(source) * unit[0]).repeat(scale, 2)[:, :, None]
            lines = found[0, : len(source)].reshape(*source.shape[:2], scale, -1)
            fine = np.multiply(lines, gain, out=lines).reshape(target.shape)
            for top in range(0, fine.shape[1], _STRIP):
                target[:, top : top + _STRIP] = fine[:, top : top + _STRIP]
        return detail


def _relevance(images: Array) -> Array:
    """1, and less where an image is far flatter than the others, whose edges the network would lend it."""
    contrast = local_contrast(images)
    relevance: Array = np.minimum(_FLATTER * contrast / (contrast.max(axis=0) + 1e-20), 1)
    return relevance
