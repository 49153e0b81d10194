"""The task of the default upscaler: the least error in the detail."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from clearcube.methods.networks import mixed_precision
from clearcube.methods.upscale.auto.network import DetailNetwork
from clearcube.raster import Array
from clearcube.training.gradients import Batch
from clearcube.training.optimisers import Soap
from clearcube.training.upscaling import Preset, UpscalingTask
from clearcube.training.upscaling.dataset import Groups, in_contrasts
from clearcube.training.upscaling.patches import FULL, Patches, draw_noise

_SIZES = {"channels": 3, "width": 32, "blocks": 11, "envelope_reach": 4}
_SIDE, _FINE_SIDE = 48, 224


class Task(UpscalingTask):
    kind = DetailNetwork
    optimiser = Soap
    presets: ClassVar = {"compact": Preset(_SIZES, {"batch": 24, "norm": 1})}
    network: DetailNetwork

    def prepare(self, windows: Array) -> list[Array]:
        return in_contrasts(windows, self.scale)

    def load(self, training: Groups, validation: Groups) -> None:
        super().load(training, validation)
        self.side = self.training.side(min(_SIDE, _FINE_SIDE // self.scale), self.scale) * self.scale
        self.norm = self.choice("norm", (1, 2))

    def batches(self, random: np.random.Generator, step: int) -> list[Batch]:
        return [
            (*draw_noise(random, count), *self.training.draw(random, count, self.network.channels, self.side, FULL))
            for count in self.micro_batches(self.settings["batch"])
        ]

    def losses(self, *batch: Tensor) -> list[Tensor]:
        """The mean over the patches of their mean absolute, or root mean square, error."""
        coarse, detail = self.pair(self.training.cut(self.side, *batch[2:]))
        error = self._error(self.training.noisy(coarse, *batch[:2]), detail).flatten(1)
        return [torch.linalg.vector_norm(error, self.norm, dim=1).mean() / error.shape[1] ** (1 / self.norm)]

    def errors(self, patches: Patches, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        coarse, detail = self.pair(self.held_out(patches, random, 4, self.network.channels, self.side // self.scale))
        return detail.square().mean(dim=(2, 3)), self._error(coarse, detail).square().mean(dim=(2, 3))

    def calibration(self) -> list[Tensor]:
        if not self.network.envelope_reach:  # its activations have no bound
            return []
        return [self.pair(self.held_out(self.training, np.random.default_rng(0), 32, self.network.channels, 32))[0]]

    def _error(self, coarse: Tensor, detail: Tensor) -> Tensor:
        with mixed_precision(self.device):
            predicted: Tensor = self.network(coarse)
        return predicted - detail
