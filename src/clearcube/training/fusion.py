"""Training StfMLP's networks on the images around one date."""

import math
from abc import ABC, abstractmethod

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
from clearcube.training.gradients import Batch
from clearcube.training.optimisers import SGD, Muon, parameters_of

_EPOCHS = 600


def train_networks(networks: Networks, examples: list[Example], preset: Preset, seed: int, workers: int) -> None:
    task = (_RandomPatches if preset.improved else _Epochs)(networks, examples, preset, seed)
    steps = preset.steps or _EPOCHS * task.epoch
    schedule = loop.Schedule(None, steps, preset.rate, seed, validations=max(steps // task.epoch, 1))
    kept = loop.train(task, schedule, workers).kept
    networks.load_state_dict({key: torch.from_numpy(array) for key, array in kept.items()})


class _Task(ABC):
    in_turn = False

    def __init__(self, networks: Networks, examples: list[Example], preset: Preset, seed: int) -> None:
        self.network, self.preset, self.seed, side = networks, preset, seed, preset.patch
        self.device = next(networks.parameters()).device
        self.optimisers = [(Muon if preset.improved else SGD)(parameters_of(networks))]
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

    @abstractmethod
    def patches(self, random: np.random.Generator, step: int) -> list[Array]: ...

    def batches(self, random: np.random.Generator, step: int) -> list[Batch]:
        """The patches, and their share of the step's. A GPU takes them all at once."""
        patches = np.array(self.patches(random, step))
        size = self.preset.part if self.device.type == "cpu" else len(patches)
        parts = np.split(patches, range(size, len(patches), size))
        return [(part, np.array(len(part) / len(patches), np.float32)) for part in parts]

    def losses(self, *batch: Tensor) -> list[Tensor]:
        patches, share = batch
        with mixed_precision(self.device):
            return [(self.network.errors(patches[:, :5]) * patches[:, 5]).mean() * share]

    def _patch(self, index: int, top: int, left: int) -> Array:
        """The five images, and the weights as a sixth."""
        images, known = (
            part[..., top : top + self.preset.patch, left : left + self.preset.patch] for part in self.examples[index]
        )
        return np.vstack([images, known[None]])


class _RandomPatches(_Task):
    """Patches from anywhere, turned every way, so that the networks cannot learn the scene by heart."""

    def patches(self, random: np.random.Generator, step: int) -> list[Array]:
        patches = []
        for place in random.integers(len(self.places), size=self.preset.batch):
            index = self.places[place][0]
            top, left = (random.integers(size - self.preset.patch + 1) for size in self.examples[index].known.shape[1:])
            patches.append(turned(self._patch(index, int(top), int(left)), int(random.integers(8))))
        return patches

    def score(self, loss: float | None) -> None:
        """There is none, so the last weights are kept."""


class _Epochs(_Task):
    """The paper's way: every patch of a fixed grid once in an epoch, and the epoch with the lowest loss is kept."""

    def patches(self, random: np.random.Generator, step: int) -> list[Array]:
        order = np.random.default_rng([self.seed, step // self.epoch]).permutation(len(self.places))
        chosen = order[step % self.epoch * self.preset.batch :][: self.preset.batch]
        return [self._patch(*self.places[place]) for place in chosen]

    def score(self, loss: float | None) -> float | None:
        return None if loss is None else -loss
