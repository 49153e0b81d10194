"""GFSRGAN's lesson. Stage 1 is the error of every feedback step; stage 2 adds VGG's features and a discriminator."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pixel_unshuffle

from clearcube.methods.networks import has_bfloat16, mixed_precision, placed, seeded
from clearcube.methods.upscale.gfsrgan.discriminator import GAMES, SIDE, vgg128
from clearcube.methods.upscale.gfsrgan.generator import CHANNELS, SCALE, Generator, Sizes
from clearcube.metrics.vgg import Vgg
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.training.optimisers import Adam, Muon
from clearcube.training.upscaling import Preset, Start, UpscalingLesson
from clearcube.training.upscaling.patches import Patches

_PAPER = {key: size for key, size in asdict(Sizes()).items() if key != "scale"}
_COMPACT = {**_PAPER, "width": 32, "groups": 2, "feedback_steps": 2}
_PAPER_RECIPE = {
    "stage": 2,
    "optimiser": "adam",
    "batch": 16,
    "gan": "ralsgan",
    "discriminator_width": 64,
    "pixel_weight": 0.01,
    "adversarial_weight": 0.005,
    "shallow_weight": 0.0,
    "chequer_weight": 0.0,
    "jitter": 0,
}
_COMPACT_RECIPE = _PAPER_RECIPE | {
    "optimiser": "muon",
    "batch": 4,
    "discriminator_width": 16,
    "pixel_weight": 1.0,
    "adversarial_weight": 0.1,
    "shallow_weight": 2.0,
    "chequer_weight": 150.0,
    "jitter": 1,
}
_PART = 4
_JITTER = 16  # pixels
# The shares of the budget at which the paper's rates halve, if its stages have 1,000,000 and 400,000 steps.
_HALVINGS = {1: (0.2, 0.4, 0.6, 0.8), 2: (0.125, 0.25, 0.5, 0.75)}


class Lesson(UpscalingLesson):
    kind = Generator
    presets: ClassVar = {
        "compact": Preset(_COMPACT, _COMPACT_RECIPE, 0.006),
        "paper": Preset(_PAPER, _PAPER_RECIPE, 2e-4, 1e-4),
    }
    network: Generator

    def __init__(self, config: Mapping[str, int], recipe: Mapping[str, Any], start: Start) -> None:
        super().__init__(config, recipe, start)
        self.stage, self.game = self.choice("stage", _HALVINGS), GAMES[self.choice("gan", GAMES)]
        adam = self.choice("optimiser", ("muon", "adam")) == "adam"
        networks: list[nn.Module] = [self.network]
        if self.stage == 2:
            name, tensors = start.vgg()
            self.recipe = {**recipe, "perceptual_network": name}
            self.vgg = Vgg(tensors, self.device, torch.bfloat16 if has_bfloat16(self.device) else torch.float32)
            with seeded(start.seed):
                self.discriminator = placed(vgg128(max(recipe["discriminator_width"], 1)), self.device)
            networks.append(nn.ModuleDict({"discriminator": self.discriminator}))
        self.optimisers = [Adam(each, halvings=_HALVINGS[self.stage]) if adam else Muon(each) for each in networks]

    def prepare(self, windows: Array) -> list[Array]:
        """The first three bands, or a grey one."""
        windows = windows[:, : CHANNELS if windows.shape[1] >= CHANNELS else 1]
        units = Units.of_range(windows)
        return [units.apply(window) for window in windows] if units.varies.all() else []

    def parts(self, step: int) -> int:
        return max(self.recipe["batch"] // _PART, 1)

    def losses(self, random: np.random.Generator, step: int, part: int) -> list[Tensor]:
        fine = self._draw(self.training, random, _PART)
        truth = self.tensor(fine)
        with mixed_precision(self.device):
            results = self.network(self.tensor(self.sensor.observe(fine)), every_step=True)
        pixel = torch.stack([torch.linalg.vector_norm(result - truth, 1) for result in results]).mean() / fine.size
        if self.stage == 1:
            return [pixel]
        result = self._projected(results[-1], truth)
        with mixed_precision(self.device):
            real, fake = (self.discriminator(images - 0.5).float() for images in (truth, result))
        adversarial, discriminator = self.game(real, fake)
        weighted = self.recipe["pixel_weight"] * pixel + self.recipe["adversarial_weight"] * adversarial
        weighted += self.recipe["chequer_weight"] * _chequer(result - truth)
        if self.recipe["jitter"]:  # VGG's pooling would otherwise reward a pattern in step with it
            rows, columns = (slice(start, start + SIDE - _JITTER) for start in random.integers(_JITTER, size=2))
            result, truth = result[..., rows, columns], truth[..., rows, columns]
        return [self._perceptual(result, truth) + weighted, discriminator]

    def errors(self, random: np.random.Generator) -> tuple[Array, Array]:
        """In stage 2 they are distances between VGG's features."""
        fine = self._draw(self.validation, random, 1)
        coarse, truth = self.sensor.observe(fine), self.tensor(fine)
        with mixed_precision(self.device):
            (result,) = self.network(self.tensor(coarse))
        distance = (
            self._perceptual if self.stage == 2 else lambda one, other: 255 * (one - other).square().mean().sqrt()
        )
        results = self.tensor(self.sensor.enlarge(coarse)), self._projected(result, truth)
        before, after = (distance(each, truth).square().cpu().numpy() for each in results)
        return before, after

    def _draw(self, patches: Patches, random: np.random.Generator, count: int) -> Array:
        """The discriminator takes one size, so smaller patches are mirrored up to it."""
        fine = patches.draw_photos(random, count, SIDE // SCALE)
        return np.pad(fine, [(0, 0), (0, 0), *[(0, SIDE - fine.shape[-1])] * 2], "symmetric")

    def _projected(self, result: Tensor, truth: Tensor) -> Tensor:
        """As the user will get it: with the truth's smooth part."""
        smoothing = self.tensor(self.sensor.smoothing(SIDE))
        return result + smoothing @ (truth - result) @ smoothing.T

    def _perceptual(self, result: Tensor, truth: Tensor) -> Tensor:
        """The paper's is of the deepest features alone. Shallower ones teach texture in fewer steps."""
        *shallow, deepest = (
            (ours - theirs).abs().mean(dtype=torch.float32)
            for ours, theirs in zip(self.vgg(result), self.vgg(truth), strict=True)
        )
        return deepest + float(self.recipe["shallow_weight"]) * torch.stack(shallow).mean()


def _chequer(error: Tensor) -> Tensor:
    """How much of the error repeats with each coarse pixel, over 16 x 16 of them."""
    return avg_pool2d(pixel_unshuffle(error, SCALE), 16, 8).abs().mean()
