"""GFSRGAN's task. Stage 1 is the error of every feedback step; stage 2 adds VGG's features and a discriminator."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pixel_unshuffle

from clearcube.methods.networks import has_bfloat16, mixed_precision, placed, seeded
from clearcube.methods.upscale.gfsrgan import CHANNELS, SCALE
from clearcube.methods.upscale.gfsrgan.discriminator import GAMES, SIDE, vgg128
from clearcube.methods.upscale.gfsrgan.generator import Generator, Sizes
from clearcube.metrics.vgg import Vgg
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.training.gradients import Batch, on_device
from clearcube.training.optimisers import Adam, Muon, parameters_of
from clearcube.training.upscaling import Preset, UpscalingTask
from clearcube.training.upscaling.patches import Augmentation, Patches

_PAPER = {key: size for key, size in asdict(Sizes()).items() if key != "scale"}
_COMPACT = {**_PAPER, "width": 32, "groups": 2, "feedback_steps": 2}
_PAPER_SETTINGS = {
    "stage": 2,
    "optimiser": "adam",
    "batch": 16,
    "augment": 0,
    "in_turn": 1,
    "gan": "ralsgan",
    "discriminator_width": 64,
    "pixel_weight": 0.01,
    "adversarial_weight": 0.005,
    "shallow_weight": 0.0,
    "chequer_weight": 0.0,
    "jitter": 0,
}
_COMPACT_SETTINGS = _PAPER_SETTINGS | {
    "optimiser": "muon",
    "batch": 4,
    "augment": 1,
    "in_turn": 0,
    "discriminator_width": 16,
    "pixel_weight": 1.0,
    "adversarial_weight": 0.1,
    "shallow_weight": 2.0,
    "chequer_weight": 150.0,
    "jitter": 1,
}
_SHRUNK = 0.25  # the share of patches, with `augment`
_JITTER = 16  # pixels
# The shares of the budget at which the paper's rates halve, if its stages have 1,000,000 and 400,000 steps.
_HALVINGS = {1: (0.2, 0.4, 0.6, 0.8), 2: (0.125, 0.25, 0.5, 0.75)}


class Task(UpscalingTask):
    kind = Generator
    presets: ClassVar = {
        "compact": Preset(_COMPACT, _COMPACT_SETTINGS, 0.006),
        "paper": Preset(_PAPER, _PAPER_SETTINGS, 2e-4, 1e-4),
    }
    network: Generator

    def build(self, config: Mapping[str, int]) -> None:
        super().build(config)
        settings, setup = self.settings, self.setup
        self.stage, self.game = self.choice("stage", _HALVINGS), GAMES[self.choice("gan", GAMES)]
        adam = self.choice("optimiser", ("muon", "adam")) == "adam"
        networks, self.in_turn = [parameters_of(self.network)], bool(settings["in_turn"])
        if self.stage == 2:
            name, tensors = setup.vgg()
            self.settings = {**settings, "perceptual_network": name}
            self.vgg = Vgg(tensors, self.device, torch.bfloat16 if has_bfloat16(self.device) else torch.float32)
            with seeded(setup.seed):
                self.discriminator = placed(vgg128(max(settings["discriminator_width"], 1)), self.device)
            networks.append(parameters_of(self.discriminator, "discriminator"))
        self.optimisers = [Adam(each, halvings=_HALVINGS[self.stage]) if adam else Muon(each) for each in networks]

    def prepare(self, windows: Array) -> list[Array]:
        return colours(windows)

    def batches(self, random: np.random.Generator, step: int) -> list[Batch]:
        varied = Augmentation(shrunk=_SHRUNK if self.settings["augment"] else 0)
        return [
            (random.integers(_JITTER, size=(2, 1)), *self.training.draw(random, count, CHANNELS, SIDE, varied))
            for count in self.micro_batches(self.settings["batch"])
        ]

    def losses(self, *batch: Tensor) -> list[Tensor]:
        truth = self.training.cut(SIDE, *batch[1:])
        with mixed_precision(self.device):
            results = self.network(self.pair(truth)[0], every_step=True)
        errors = [torch.linalg.vector_norm(result - truth, 1) for result in results]
        pixel = torch.stack(errors).mean() / truth.numel()
        if self.stage == 1:
            return [pixel]
        result = self._projected(results[-1], truth)
        with mixed_precision(self.device):
            real, fake = (self.discriminator(images - 0.5).float() for images in (truth, result))
        adversarial, discriminator = self.game(real, fake)
        weighted = self.settings["pixel_weight"] * pixel + self.settings["adversarial_weight"] * adversarial
        weighted += self.settings["chequer_weight"] * _chequer(result - truth)
        if self.settings["jitter"]:  # VGG's pooling would otherwise reward a pattern in step with it
            rows, columns = batch[0] + torch.arange(SIDE - _JITTER, device=self.device)
            result, truth = (images.index_select(2, rows).index_select(3, columns) for images in (result, truth))
        return [self._perceptual(result, truth) + weighted, discriminator]

    def errors(self, patches: Patches, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """In stage 2 they are distances between VGG's features."""
        truth = patches.cut(SIDE, *on_device(patches.draw(random, 1, CHANNELS, SIDE, Augmentation()), self.device))
        coarse, detail = self.pair(truth)
        with mixed_precision(self.device):
            (result,) = self.network(coarse)
        distance = (
            self._perceptual if self.stage == 2 else lambda one, other: 255 * (one - other).square().mean().sqrt()
        )
        before, after = (distance(each, truth).square() for each in (truth - detail, self._projected(result, truth)))
        return before, after

    def _projected(self, result: Tensor, truth: Tensor) -> Tensor:
        """As the user will get it: with the truth's smooth part."""
        return truth + self.pair(result - truth)[1]

    def _perceptual(self, result: Tensor, truth: Tensor) -> Tensor:
        """The paper's is of the deepest features alone. Shallower ones teach texture in fewer steps."""
        *shallow, deepest = (
            (ours - theirs).abs().mean(dtype=torch.float32)
            for ours, theirs in zip(self.vgg(result), self.vgg(truth), strict=True)
        )
        return deepest + float(self.settings["shallow_weight"]) * torch.stack(shallow).mean()


def colours(windows: Array) -> list[Array]:
    """The first three bands, or a grey one, in 0..1."""
    windows = windows[:, : CHANNELS if windows.shape[1] >= CHANNELS else 1]
    units = Units.of_range(windows)
    return [units.apply(window) for window in windows] if units.varies.all() else []


def _chequer(error: Tensor) -> Tensor:
    """How much of the error repeats with each coarse pixel, over 16 x 16 of them."""
    return avg_pool2d(pixel_unshuffle(error, SCALE), 16, 8).abs().mean()
