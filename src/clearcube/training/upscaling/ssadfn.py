"""SSADFN's lesson: error and gradient on the spatial image, error and spectral angle on the final one."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from clearcube.methods.networks import mixed_precision
from clearcube.methods.upscale.ssadfn.network import SSADFN, Sizes
from clearcube.raster import Array
from clearcube.training.optimisers import Adam
from clearcube.training.upscaling import Preset, Start, UpscalingLesson, noise_levels
from clearcube.training.upscaling.pieces import in_contrasts

_PAPER = {key: size for key, size in asdict(Sizes(4)).items() if key != "scale"}
_COMPACT = {
    **_PAPER,
    "width": 32,
    "fine_width": 8,
    "patch": 2,
    "adjacent_bands": 2,
    "spatial_blocks": 2,
    "spectral_blocks": 1,
}
# Each small batch of a step: patches, bands and coarse side. Few bands show more ground for the same work.
_BATCHES = {"muon": [(8, 3, 24), (5, 4, 24), (3, 12, 16)], "adam": [(2, 31, 16)] * 8}
_DARK = 1.0  # contrasts: a spectrum much shorter than this has no angle to speak of


class Lesson(UpscalingLesson):
    kind = SSADFN
    presets: ClassVar = {
        "compact": Preset(_COMPACT, {"optimiser": "muon", "angle_weight": 1.0}, 0.007),
        # The paper's errors are shares of the peak, which is about 30 contrasts.
        "paper": Preset(_PAPER, {"optimiser": "adam", "angle_weight": 30.0}, 1e-4, 1e-4),
    }
    network: SSADFN

    def __init__(self, config: Mapping[str, int], recipe: Mapping[str, Any], start: Start) -> None:
        super().__init__(config, recipe, start)
        if self.choice("optimiser", _BATCHES) == "adam":
            self.optimisers = [Adam(self.network, decay=0.1)]
        self.batches = _BATCHES[recipe["optimiser"]]

    def prepare(self, windows: Array) -> list[Array]:
        return in_contrasts(windows, self.sensor, centred=False)

    def parts(self, step: int) -> int:
        return len(self.batches)

    def losses(self, random: np.random.Generator, step: int, part: int) -> list[Tensor]:
        count, bands, side = self.batches[part]
        fine = self.training.draw(random, count, bands, side + 2 * self.network.sizes.patch)
        noise = noise_levels(random, count)
        coarse, detail = self.pair(fine)
        coarse += noise * random.standard_normal(coarse.shape, np.float32)
        margin = max(coarse.shape[-1] - side, 0) // 2
        inner = slice(margin * self.sensor.scale, -margin * self.sensor.scale or None)
        return [self.loss(coarse, detail[..., inner, inner], fine[..., inner, inner], margin)]

    def loss(self, coarse: Array, detail: Array, fine: Array, margin: int) -> Tensor:
        """(16). The coarse patches have a margin, which holds the adjacent ones."""
        wanted, truth = self.tensor(detail), self.tensor(fine)
        with mixed_precision(self.device):
            spatial, final = (found - wanted for found in self.network(self.tensor(coarse), margin))
        errors = [spatial, spatial.diff(dim=2), spatial.diff(dim=3), final]
        total = torch.stack([torch.linalg.vector_norm(error, 1) / error.numel() for error in errors]).sum()
        return total + float(self.recipe["angle_weight"]) * spectral_angle(truth + final, truth)

    def errors(self, random: np.random.Generator) -> tuple[Array, Array]:
        coarse, detail = self.pair(self.validation.draw(random, 1, 4, 32, varied=False))
        with mixed_precision(self.device):
            _, found = self.network(self.tensor(coarse))
        before, after = (np.square(error).mean(axis=(2, 3)) for error in (detail, found.cpu().numpy() - detail))
        return before, after


def spectral_angle(first: Tensor, second: Tensor) -> Tensor:
    """(15), from the chord between the two directions. Unlike arccos, that has a finite slope at an angle of 0."""
    one, other = (cube * (cube.square().sum(dim=1, keepdim=True) + _DARK**2).rsqrt() for cube in (first, second))
    chord = ((one - other).square().sum(dim=1) + 1e-12).sqrt()
    return 2 * (chord / 2).clamp(max=0.999).asin().mean()
