"""Teaching a network to undo a reduction. Each method has one lesson, in a module of its name."""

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
from clearcube.ops.sensor import Sensor
from clearcube.raster import Array
from clearcube.training.optimisers import Muon, Optimiser
from clearcube.training.upscaling.patches import Patches
from clearcube.training.upscaling.pieces import Groups
from clearcube.weights import Weights

_VALIDATION_BATCHES = 48
_NOISY = 0.1  # the share of patches that get noise, so that noise is not taken for detail


@dataclass(frozen=True)
class Preset:
    sizes: Mapping[str, int]
    """Of the network."""
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """Of the lesson."""
    rate: float = 0.004
    fine_tuning_rate: float = 0.001
    """The peak learning rates from scratch, and from weights of the same scale."""

    def changed(self, settings: Mapping[str, object]) -> "Preset":
        """With the user's settings, each read as the type of the value that it replaces."""
        known = {**self.sizes, **self.recipe}
        for key, value in settings.items():
            if key not in known:
                raise OptionError(f"--set has {key!r}; choose from: {', '.join(known)}")
            try:
                known[key] = type(known[key])(value)
                if not isinstance(known[key], str) and not 0 <= known[key] <= 1024:
                    raise ValueError
            except (TypeError, ValueError):
                raise OptionError(f"--set has {key}={value}; give a number from 0 to 1024, like its default") from None
        sizes, recipe = ({key: known[key] for key in part} for part in (self.sizes, self.recipe))
        return replace(self, sizes=sizes, recipe=recipe)


class UpscalingLesson(ABC):
    kind: ClassVar[Callable[..., nn.Module]]
    presets: ClassVar[Mapping[str, Preset]]

    def __init__(self, config: Mapping[str, int], recipe: Mapping[str, Any], start: "Start") -> None:
        self.recipe, self.sensor, self.device = recipe, Sensor(config["scale"]), start.device
        self.network = start.network(type(self).kind, config)
        self.optimisers: Sequence[Optimiser] = [Muon(self.network)]
        self.validation: Any = None

    @abstractmethod
    def prepare(self, windows: Array) -> list[Array]:
        """From a scene's (window, band, row, column), with NaN for nodata, to pieces as the network needs them."""

    def study(self, training: Groups, validation: Groups) -> None:
        """Take the pieces that `prepare` made."""
        self.training = Patches(training, self.sensor.scale)
        self.validation = Patches(validation, self.sensor.scale) if validation else None

    @abstractmethod
    def parts(self, step: int) -> int: ...

    @abstractmethod
    def losses(self, random: np.random.Generator, step: int, part: int) -> Sequence[Tensor]: ...

    @abstractmethod
    def errors(self, random: np.random.Generator) -> tuple[Array, Array]:
        """The mean squared errors of the smooth enlargement and of the network, on a batch that is held out."""

    @torch.no_grad()
    def score(self) -> float | None:
        """The mean gain over the smooth enlargement, in decibels, on patches that are always the same."""
        if not self.validation:
            return None
        random = np.random.default_rng(0)
        errors = [self.errors(random) for _ in range(_VALIDATION_BATCHES)]
        return float(np.mean([np.mean(10 * np.log10((before + 1e-6) / (after + 1e-6))) for before, after in errors]))

    def choice(self, key: str, choices: Collection[Any]) -> Any:
        if self.recipe[key] not in choices:
            raise OptionError(f"--set has {key}={self.recipe[key]}; choose from: {', '.join(map(str, choices))}")
        return self.recipe[key]

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def pair(self, fine: Array) -> tuple[Array, Array]:
        """The reduction, and what its smooth enlargement lacks."""
        coarse = self.sensor.observe(fine)
        return coarse, fine - self.sensor.enlarge(coarse)


@dataclass(frozen=True)
class Start:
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


def find_lesson(method: str) -> type[UpscalingLesson]:
    lesson: type[UpscalingLesson] = import_module(f"{__name__}.{method}").Lesson
    return lesson


def noise_levels(random: np.random.Generator, patches: int) -> Array:
    """(patch, 1, 1, 1), in contrasts: mostly none."""
    levels = (random.random(patches) < _NOISY) * np.exp(random.uniform(np.log(0.02), np.log(0.4), patches))
    return levels[:, None, None, None]
