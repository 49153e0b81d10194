"""Training a network to undo a reduction. Each method has one task, in a module of its name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from clearcube.errors import OptionError
from clearcube.methods.networks import build, placed, seeded
from clearcube.ops.sensor import resampling_pair
from clearcube.raster import Array
from clearcube.training.gradients import Batch, on_device
from clearcube.training.optimisers import Muon, Optimiser, Soap, parameters_of
from clearcube.training.upscaling.dataset import Groups
from clearcube.training.upscaling.patches import Augmentation, Patches
from clearcube.weights import Weights

_VALIDATION_BATCHES = 48


@dataclass(frozen=True)
class Preset:
    sizes: Mapping[str, int]
    """Of the network."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Of the task."""
    rate: float = 0.004
    fine_tuning_rate: float = 0.001
    """The peak learning rates from scratch, and from weights of the same scale."""

    def changed(self, settings: Mapping[str, object]) -> "Preset":
        """With the user's settings, each read as the type of the value that it replaces."""
        known = {**self.sizes, **self.settings}
        for key, value in settings.items():
            if key not in known:
                raise OptionError(f"--set has {key!r}; choose from: {', '.join(known)}")
            try:
                known[key] = type(known[key])(value)
                if not isinstance(known[key], str) and not 0 <= known[key] <= 1024:
                    raise ValueError
            except (TypeError, ValueError):
                raise OptionError(f"--set has {key}={value}; give a number from 0 to 1024, like its default") from None
        sizes, others = ({key: known[key] for key in part} for part in (self.sizes, self.settings))
        return replace(self, sizes=sizes, settings=others)


class UpscalingTask(ABC):
    kind: ClassVar[Callable[..., nn.Module]]
    presets: ClassVar[Mapping[str, Preset]]
    optimiser: ClassVar[type[Muon | Soap]] = Muon
    growth: ClassVar[float] = 1
    """The samples that `prepare` makes of each."""
    in_turn = False

    def __init__(self, config: Mapping[str, int], settings: Mapping[str, Any], setup: "Setup") -> None:
        self.settings, self.scale, self.device = settings, config["scale"], setup.device
        self.setup = setup
        self.build(config)
        self.validation: Patches | None = None
        self._matrices: dict[int, list[Tensor]] = {}

    def build(self, config: Mapping[str, int]) -> None:
        """Make the network and its optimisers."""
        self.config, self.network = config, self.setup.network(type(self).kind, config)
        self.optimisers: Sequence[Optimiser] = [self.optimiser(parameters_of(self.network))]

    @abstractmethod
    def prepare(self, windows: Array) -> list[Array]:
        """From a scene's (window, band, row, column), with NaN for nodata, to crops as the network needs them."""

    def load(self, training: Groups, validation: Groups) -> None:
        """Put the crops that `prepare` made on the device."""
        self.training = Patches(training, self.device)
        self.validation = Patches(validation, self.device) if validation else None

    @abstractmethod
    def batches(self, random: np.random.Generator, step: int) -> Sequence[Batch]: ...

    @abstractmethod
    def losses(self, *batch: Tensor) -> Sequence[Tensor]: ...

    @abstractmethod
    def errors(self, patches: Patches, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The mean squared errors of the smooth enlargement and of the network, on a few of the patches."""

    @torch.no_grad()
    def score(self, loss: float | None) -> float | None:
        """The mean gain over the smooth enlargement, in decibels, on held-out patches that are always the same."""
        if not self.validation:
            return None
        random = np.random.default_rng(0)
        errors = (self.errors(self.validation, random) for _ in range(_VALIDATION_BATCHES))
        return (
            10
            * torch.stack([((before + 1e-6) / (after + 1e-6)).log10().mean() for before, after in errors]).mean().item()
        )

    def calibration(self) -> Sequence[Tensor]:
        """Typical inputs, if the network is to be exported in 8-bit integers."""
        return ()

    def choice(self, key: str, choices: Collection[Any]) -> Any:
        if self.settings[key] not in choices:
            raise OptionError(f"--set has {key}={self.settings[key]}; choose from: {', '.join(map(str, choices))}")
        return self.settings[key]

    def micro_batches(self, patches: int, each: int = 4) -> list[int]:
        """How a step's patches are shared out: a few to each thread, or all at once to a GPU."""
        if self.device.type != "cpu":
            return [max(patches, 1)]
        return [each] * max(patches // each, 1)

    def held_out(self, patches: Patches, random: np.random.Generator, count: int, channels: int, side: int) -> Tensor:
        """Patches as they are, of up to `side` coarse pixels."""
        side = patches.side(side, self.scale) * self.scale
        return patches.cut(side, *on_device(patches.draw(random, count, channels, side, Augmentation()), self.device))

    def pair(self, fine: Tensor) -> tuple[Tensor, Tensor]:
        """The bicubic reduction, and what its smooth enlargement lacks."""
        (down, up), (across, back) = (self.matrices(size) for size in fine.shape[-2:])
        coarse = down @ (fine @ across.T)
        return coarse, fine - up @ coarse @ back.T

    def matrices(self, size: int) -> list[Tensor]:
        """The reduction of an axis of `size` fine pixels, and the smooth enlargement that it undoes."""
        if size not in self._matrices:
            self._matrices[size] = on_device(resampling_pair(size // self.scale, self.scale), self.device)
        return self._matrices[size]


@dataclass(frozen=True)
class Setup:
    """What a run starts from."""

    weights: Weights | None
    seed: int
    device: torch.device
    vgg: Callable[[], tuple[str, Mapping[str, Array]]]
    """Gives the perceptual network's name and tensors, which may have to be downloaded."""

    def network(self, kind: Callable[..., nn.Module], config: Mapping[str, int]) -> nn.Module:
        """The weights give every tensor that fits: at another scale, all but the head's."""
        trained = build(kind, self.weights).state_dict() if self.weights else {}
        try:
            with seeded(self.seed):
                network = kind(**config)
        except ValueError as error:
            raise OptionError(f"--set gives no network: {error}") from None
        shapes = {key: tensor.shape for key, tensor in network.state_dict().items()}
        network.load_state_dict({key: each for key, each in trained.items() if shapes.get(key) == each.shape}, False)
        return placed(network, self.device)


def find_task(method: str) -> type[UpscalingTask]:
    task: type[UpscalingTask] = import_module(f"{__name__}.{method}").Task
    return task
