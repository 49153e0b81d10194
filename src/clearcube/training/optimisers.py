"""The ways to take a step, each with its schedule."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from clearcube.methods.networks import mixed_precision

_MOMENTUM = 0.95
_VARIANCE_MEMORY = 0.99
_ADAM_RATE = 0.4  # as a share of Muon's
_DECAY = 0.05
_THIN = 4  # channels: a layer with no more takes an image in or gives one out
_WARM_UP = 50  # steps
_COOLING = 0.8  # the last share of the budget, over which the rate falls to 0


class Optimiser(Protocol):
    @property
    def parameters(self) -> Mapping[str, Tensor]: ...

    @property
    def state(self) -> Mapping[str, Tensor]:
        """Every tensor that a step changes."""

    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        """Take step number `count`, from 1, when that share of the budget is spent. `peak` is the highest rate."""


class Momentum:
    """Stochastic gradient descent as StfMLP's authors use it: the rate falls to a tenth half way."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters = dict(network.named_parameters())
        self.velocities = {name: torch.zeros_like(parameter) for name, parameter in self.parameters.items()}

    @property
    def state(self) -> Mapping[str, Tensor]:
        return _flat(parameter=self.parameters, momentum=self.velocities)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        for parameter, velocity, gradient in zip(
            self.parameters.values(), self.velocities.values(), gradients, strict=True
        ):
            velocity.mul_(0.9).add_(gradient).add_(parameter, alpha=1e-4)
            parameter.sub_(velocity, alpha=peak if spent < 0.5 else peak / 10)


class Adam:
    """With decoupled decay, and a rate that halves at given shares of the budget."""

    def __init__(self, network: nn.Module, decay: float = 0, halvings: Sequence[float] = ()) -> None:
        self.parameters, self.decay, self.halvings = dict(network.named_parameters()), decay, halvings
        self.momentum, self.variance = (
            {name: torch.zeros_like(parameter) for name, parameter in self.parameters.items()} for _ in range(2)
        )

    @property
    def state(self) -> Mapping[str, Tensor]:
        return _flat(parameter=self.parameters, momentum=self.momentum, variance=self.variance)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        rate = peak / 2 ** sum(spent >= share for share in self.halvings)
        for (name, parameter), gradient in zip(self.parameters.items(), gradients, strict=True):
            momentum = self.momentum[name].lerp_(gradient, 0.1)
            spread = (self.variance[name].lerp_(gradient.square(), 0.001) / (1 - 0.999**count)).sqrt_().add_(1e-8)
            parameter.mul_(1 - rate * self.decay).addcdiv_(momentum, spread, value=-rate / (1 - 0.9**count))


class Muon:
    """Muon (Jordan and others, 2024) for a network's inner layers, and Adam for the rest.

    torch's own Muon takes no convolutions, and goes through small layers one at a time.
    """

    def __init__(self, network: nn.Module) -> None:
        self.parameters: dict[str, Tensor] = dict(network.named_parameters())
        matrices = {name: each.shape[:2] for name, each in self.parameters.items() if each.ndim > 1}
        inner = [name for name in list(matrices)[1:-1] if min(matrices[name]) > _THIN]
        self.alike: dict[torch.Size, list[str]] = {}
        for name in inner:
            self.alike.setdefault(self.parameters[name].shape, []).append(name)
        self.outer = [name for name in self.parameters if name not in inner]
        self.momentum = {name: torch.zeros_like(parameter) for name, parameter in self.parameters.items()}
        self.variance = {name: torch.zeros_like(self.parameters[name]) for name in self.outer}

    @property
    def state(self) -> Mapping[str, Tensor]:
        return _flat(parameter=self.parameters, momentum=self.momentum, variance=self.variance)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        rate = peak * min(count / _WARM_UP, 1, (1 - spent) / _COOLING)
        slope = dict(zip(self.parameters, gradients, strict=True))
        for name, momentum in self.momentum.items():
            momentum.lerp_(slope[name], 1 - _MOMENTUM)
        for names in self.alike.values():
            ahead = torch.stack([slope[name].lerp(self.momentum[name], _MOMENTUM) for name in names])
            for name, update in zip(names, _orthogonal(ahead.flatten(2)).reshape(ahead.shape), strict=True):
                self.parameters[name].mul_(1 - rate * _DECAY).sub_(update, alpha=rate)
        for name, variance in self.variance.items():
            variance.lerp_(slope[name].square(), 1 - _VARIANCE_MEMORY)
            spread = (variance / (1 - _VARIANCE_MEMORY**count)).sqrt() + 1e-12
            self.parameters[name].addcdiv_(
                self.momentum[name], spread, value=-rate * _ADAM_RATE / (1 - _MOMENTUM**count)
            )


def _flat(**parts: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{kind}/{name}": tensor for kind, part in parts.items() for name, tensor in part.items()}


def _orthogonal(matrices: Tensor) -> Tensor:
    """Each matrix with its singular values brought near 1, by a Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    with mixed_precision(matrices.device):
        matrices = matrices / (matrices.square().sum(dim=(1, 2), keepdim=True).sqrt() + 1e-12)
        for _ in range(5):
            gram = matrices @ matrices.mT
            matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices
