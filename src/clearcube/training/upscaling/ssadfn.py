"""SSADFN's task: error and gradient on the spatial image, error and spectral angle on the final one."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from clearcube.methods.networks import mixed_precision
from clearcube.methods.upscale.ssadfn.network import SSADFN
from clearcube.methods.upscale.ssadfn.passes import Sizes
from clearcube.raster import Array
from clearcube.training.gradients import Batch
from clearcube.training.optimisers import Adam, parameters_of
from clearcube.training.upscaling import Preset, UpscalingTask
from clearcube.training.upscaling.dataset import in_contrasts
from clearcube.training.upscaling.patches import FULL, Augmentation, Patches, draw_noise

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
# The paper's errors are shares of the peak, which is about 30 contrasts.
_PAPER_SETTINGS = {"optimiser": "adam", "batch": 16, "bands": 31, "augment": 0, "angle_weight": 30.0}
_COMPACT_SETTINGS = {"optimiser": "muon", "batch": 16, "bands": 0, "augment": 1, "angle_weight": 1.0}
# For `bands` = 0, how many of 16 patches have each number of them. Few bands show more ground for the same work.
_MIXED = {3: 8, 4: 5, 12: 3}
MICRO_BATCH = 2  # patches, if all have the same number of bands
_no_noise = partial(draw_noise, share=0)
_DARK = 1.0  # contrasts: a spectrum much shorter than this has no angle to speak of


class Task(UpscalingTask):
    kind = SSADFN
    presets: ClassVar = {
        "compact": Preset(_COMPACT, _COMPACT_SETTINGS, 0.007),
        "paper": Preset(_PAPER, _PAPER_SETTINGS, 1e-4, 1e-4),
    }
    network: SSADFN

    def build(self, config: Mapping[str, int]) -> None:
        super().build(config)
        if self.choice("optimiser", ("muon", "adam")) == "adam":
            self.optimisers = [Adam(parameters_of(self.network), decay=0.1)]

    def prepare(self, windows: Array) -> list[Array]:
        return in_contrasts(windows, self.scale, centred=False)

    def batches(self, random: np.random.Generator, step: int) -> list[Batch]:
        noise, varied = (draw_noise, FULL) if self.settings["augment"] else (_no_noise, Augmentation())
        return [
            (*noise(random, count), *self.training.draw(random, count, bands, self._sides(bands)[0], varied))
            for bands, share in ({self.settings["bands"]: 16} if self.settings["bands"] else _MIXED).items()
            for count in self.micro_batches(self.settings["batch"] * share // 16, share if share < 16 else MICRO_BATCH)
        ]

    def losses(self, *batch: Tensor) -> list[Tensor]:
        side, margin = self._sides(batch[2].shape[1])
        fine = self.training.cut(side, *batch[2:])
        coarse, detail = self.pair(fine)
        inner = slice(margin * self.scale, side - margin * self.scale)
        coarse = self.training.noisy(coarse, *batch[:2])
        return [self.loss(coarse, detail[..., inner, inner], fine[..., inner, inner], margin)]

    def _sides(self, bands: int) -> tuple[int, int]:
        """The fine side of a patch of that many bands with its margin, and the coarse margin."""
        inner = 24 if bands < 12 else 16
        side = self.training.side(inner + 2 * self.network.sizes.patch, self.scale)
        return side * self.scale, max(side - inner, 0) // 2

    def loss(self, coarse: Tensor, detail: Tensor, truth: Tensor, margin: int) -> Tensor:
        """(16). The coarse patches have a margin, which holds the adjacent ones."""
        with mixed_precision(self.device):
            spatial, final = (found - detail for found in self.network(coarse, margin))
        errors = [spatial, spatial.diff(dim=2), spatial.diff(dim=3), final]
        total = torch.stack([torch.linalg.vector_norm(error, 1) / error.numel() for error in errors]).sum()
        return total + float(self.settings["angle_weight"]) * spectral_angle(truth + final, truth)

    def errors(self, patches: Patches, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        coarse, detail = self.pair(self.held_out(patches, random, 1, 4, 32))
        with mixed_precision(self.device):
            _, found = self.network(coarse)
        return detail.square().mean(dim=(2, 3)), (found - detail).square().mean(dim=(2, 3))


def spectral_angle(first: Tensor, second: Tensor) -> Tensor:
    """(15), from the chord between the two directions. Unlike arccos, that has a finite slope at an angle of 0."""
    one, other = (cube * (cube.square().sum(dim=1, keepdim=True) + _DARK**2).rsqrt() for cube in (first, second))
    chord = ((one - other).square().sum(dim=1) + 1e-12).sqrt()
    return 2 * (chord / 2).clamp(max=0.999).asin().mean()
