"""Teaching StfMLP's networks on the images around one date."""

import math

import numpy as np
import torch
from torch import Tensor

from clearcube.methods.fuse.stfmlp import Example
from clearcube.methods.fuse.stfmlp.network import Networks
from clearcube.methods.fuse.stfmlp.prediction import padding
from clearcube.methods.fuse.stfmlp.presets import Preset
from clearcube.methods.networks import mixed_precision
from clearcube.ops.filters import turned
from clearcube.raster import Array
from clearcube.training import loop
from clearcube.training.optimisers import Momentum, Muon

_EPOCHS = 600


def teach(networks: Networks, examples: list[Example], preset: Preset, seed: int, workers: int) -> None:
    lesson = (_Varied if preset.improved else _Epochs)(networks, examples, preset, seed)
    steps = preset.steps or _EPOCHS * lesson.epoch
    plan = loop.Plan(None, steps, preset.rate, seed, validations=max(steps // lesson.epoch, 1))
    kept = loop.train(lesson, plan, workers).kept
    networks.load_state_dict({key: torch.from_numpy(array) for key, array in kept.items()})


class _Lesson:
    def __init__(self, networks: Networks, examples: list[Example], preset: Preset, seed: int) -> None:
        self.network, self.preset, self.seed, side = networks, preset, seed, preset.patch
        self.device = next(networks.parameters()).device
        self.optimisers = [(Muon if preset.improved else Momentum)(networks)]
        self.examples = []
        for images, known in examples:
            rows, columns = known.shape[1:]
            margins = (0, -rows % side), (0, -columns % side)
            # The paper's loss counts its padding.
            weights = np.pad(known, ((0, 0), *margins), constant_values=not preset.improved)
            self.examples.append(Example(padding(images, margins, preset), weights))
        self.places = [
            (index, top, left)
            for index, (_, known) in enumerate(self.examples)
            for top in range(0, known.shape[1], side)
            for left in range(0, known.shape[2], side)
        ]
        self.epoch = math.ceil(len(self.places) / preset.batch)
        """In steps."""
        self.seen: list[float] = []

    def _patch(self, index: int, top: int, left: int) -> Array:
        """The five images, and the weights as a sixth."""
        images, known = (
            part[..., top : top + self.preset.patch, left : left + self.preset.patch] for part in self.examples[index]
        )
        return np.vstack([images, known[None]])

    def _loss(self, patches: list[Array], batch: int) -> Tensor:
        stack = torch.from_numpy(np.array(patches)).to(self.device)
        with mixed_precision(self.device):
            return (self.network.errors(stack[:, :5]) * stack[:, 5]).mean() * len(patches) / batch


class _Varied(_Lesson):
    """Patches from anywhere, turned every way, so that the networks cannot learn the scene by heart."""

    def parts(self, step: int) -> int:
        return math.ceil(self.preset.batch / self.preset.part)

    def losses(self, random: np.random.Generator, step: int, part: int) -> list[Tensor]:
        patches = []
        for place in random.integers(len(self.places), size=self.preset.part):
            index = self.places[place][0]
            top, left = (random.integers(size - self.preset.patch + 1) for size in self.examples[index].known.shape[1:])
            patches.append(turned(self._patch(index, int(top), int(left)), int(random.integers(8))))
        return [self._loss(patches, self.preset.batch)]

    def score(self) -> None:
        """There is none, so the last weights are kept."""


class _Epochs(_Lesson):
    """The paper's way: every patch of a fixed grid once in an epoch, and the epoch with the lowest loss is kept."""

    def _batch(self, step: int) -> Array:
        order = np.random.default_rng([self.seed, step // self.epoch]).permutation(len(self.places))
        return order[step % self.epoch * self.preset.batch :][: self.preset.batch]

    def parts(self, step: int) -> int:
        return math.ceil(len(self._batch(step)) / self.preset.part)

    def losses(self, random: np.random.Generator, step: int, part: int) -> list[Tensor]:
        batch = self._batch(step)
        loss = self._loss(
            [self._patch(*self.places[place]) for place in batch[part * self.preset.part :][: self.preset.part]],
            len(batch),
        )
        self.seen.append(loss.item())
        return [loss]

    def score(self) -> float | None:
        losses, self.seen = self.seen, []
        return -math.fsum(losses) if losses else None
