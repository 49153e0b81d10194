"""The task of the blur classifier: the cross-entropy on patches that were reduced by known blurs."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from clearcube.methods.networks import mixed_precision
from clearcube.methods.upscale.mtf import BLURS
from clearcube.methods.upscale.mtf.network import BlurClassifier
from clearcube.ops.resampling import reduction
from clearcube.raster import Array
from clearcube.training.gradients import Batch, on_device
from clearcube.training.upscaling import Preset, UpscalingTask
from clearcube.training.upscaling.dataset import Groups, in_contrasts
from clearcube.training.upscaling.patches import Augmentation, Patches, draw_noise

_SIDE = 64
_BICUBIC = 0.25  # its prior
_PRIOR = np.array([_BICUBIC if blur is None else (1 - _BICUBIC) / (len(BLURS) - 1) for blur in BLURS])
_AUGMENTATION = Augmentation(shrunk=0.5, shuffled=1)


class Task(UpscalingTask):
    kind = BlurClassifier
    presets: ClassVar = {"compact": Preset({"width": 32, "layers": 2}, {"batch": 32}, 0.01)}

    def prepare(self, windows: Array) -> list[Array]:
        return in_contrasts(windows, self.scale)

    def load(self, training: Groups, validation: Groups) -> None:
        super().load(training, validation)
        (self.blurs,) = on_device([np.stack([reduction(_SIDE, self.scale, blur) for blur in BLURS])], self.device)

    def batches(self, random: np.random.Generator, step: int) -> list[Batch]:
        return [self._draw(self.training, random, count) for count in self.micro_batches(self.settings["batch"])]

    def losses(self, *batch: Tensor) -> list[Tensor]:
        return [cross_entropy(self._logits(self.training, *batch), batch[0])]

    def errors(self, patches: Patches, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """They are perplexities: of the prior, and of the network."""
        batch = on_device(self._draw(patches, random, 4), self.device)
        prior = torch.tensor(_PRIOR, dtype=torch.float32, device=self.device)
        return 1 / prior[batch[0]], cross_entropy(self._logits(patches, *batch), batch[0], reduction="none").exp()

    def _draw(self, patches: Patches, random: np.random.Generator, count: int) -> Batch:
        blurs, noise = random.choice(len(BLURS), count, p=_PRIOR), draw_noise(random, count, 0.8, 0.005)
        return blurs, *noise, *patches.draw(random, count, 1, _SIDE * self.scale, _AUGMENTATION)

    def _logits(self, patches: Patches, blurs: Tensor, levels: Tensor, seeds: Tensor, *where: Tensor) -> Tensor:
        blur = self.blurs[blurs, None]
        coarse = patches.noisy(blur @ patches.cut(_SIDE * self.scale, *where) @ blur.mT, levels, seeds)
        with mixed_precision(self.device):
            logits, weights = self.network(coarse)
        pooled: Tensor = logits / weights
        return pooled
