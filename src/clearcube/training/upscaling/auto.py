"""The lesson of the default upscaler: the least absolute error in the detail."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from clearcube.methods.networks import mixed_precision
from clearcube.methods.upscale.auto.network import DetailNetwork
from clearcube.raster import Array
from clearcube.training.upscaling import Preset, UpscalingLesson, noise_levels
from clearcube.training.upscaling.pieces import in_contrasts

_PARTS, _BATCH = 6, 4


class Lesson(UpscalingLesson):
    kind = DetailNetwork
    presets: ClassVar = {"compact": Preset({"channels": 3, "width": 32, "blocks": 11})}
    network: DetailNetwork

    def prepare(self, windows: Array) -> list[Array]:
        return in_contrasts(windows, self.sensor)

    @property
    def side(self) -> int:
        return min(40, 256 // self.sensor.scale)

    def parts(self, step: int) -> int:
        return _PARTS

    def losses(self, random: np.random.Generator, step: int, part: int) -> list[Tensor]:
        noise = noise_levels(random, _BATCH)
        coarse, detail = self.pair(self.training.draw(random, _BATCH, self.network.channels, self.side))
        coarse += noise * random.standard_normal(coarse.shape, np.float32)
        return [torch.linalg.vector_norm(self._error(coarse, detail), 1) / detail.size]

    def errors(self, random: np.random.Generator) -> tuple[Array, Array]:
        coarse, detail = self.pair(self.validation.draw(random, _BATCH, self.network.channels, self.side, varied=False))
        before, after = (
            np.square(error).mean(axis=(2, 3)) for error in (detail, self._error(coarse, detail).cpu().numpy())
        )
        return before, after

    def _error(self, coarse: Array, detail: Array) -> Tensor:
        with mixed_precision(self.device):
            predicted: Tensor = self.network(self.tensor(coarse))
        return predicted - self.tensor(detail)
