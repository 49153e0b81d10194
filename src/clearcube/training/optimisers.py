"""The ways to take a step, each with its schedule and with its state under the names that checkpoints use."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from clearcube.methods.networks import mixed_precision

_MOMENTUM = 0.95
_ADAM_RATE = 0.4  # as a share of Muon's
_DECAY = 0.05
_THIN = 4  # channels: a layer with no more takes an image in or gives one out
_WARM_UP = 50  # steps
_COOLING = 0.8  # the last share of the budget, over which the rate falls to 0

Parameters = Mapping[str, Tensor]


class Optimiser(Protocol):
    @property
    def parameters(self) -> Parameters: ...

    @property
    def state(self) -> Parameters:
        """Every tensor that a step changes."""

    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        """Take step number `count`, from 1, when that share of the budget is spent. `peak` is the highest rate."""


class SGD:
    """With momentum, as StfMLP's authors use it: the rate falls to a tenth half way."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.optimiser = torch.optim.SGD(parameters.values(), momentum=0.9, weight_decay=1e-4)
        self.state = _state(self.optimiser, parameters, momentum="momentum_buffer")

    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        _step(self.optimiser, gradients, peak if spent < 0.5 else peak / 10)


class Adam:
    """With decoupled decay, and a rate that halves at given shares of the budget."""

    def __init__(
        self,
        parameters: Parameters,
        decay: float = 0,
        halvings: Sequence[float] = (),
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
    ) -> None:
        self.parameters, self.halvings = parameters, halvings
        self.optimiser = torch.optim.AdamW(parameters.values(), betas=betas, eps=epsilon, weight_decay=decay)
        self.state = _state(self.optimiser, parameters, momentum="exp_avg", variance="exp_avg_sq")

    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        for state in self.optimiser.state.values():
            state["step"] = torch.tensor(count - 1.0)  # a checkpoint holds it once for all tensors
        _step(self.optimiser, gradients, peak / 2 ** sum(spent >= share for share in self.halvings))


class Muon:
    """Muon (Jordan and others, 2024) for a network's inner layers, and Adam for the rest.

    torch's own Muon takes no convolutions, and goes through small layers one at a time.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        matrices = {name: each.shape[:2] for name, each in parameters.items() if each.ndim > 1}
        inner = {name: parameters[name] for name in list(matrices)[1:-1] if min(matrices[name]) > _THIN}
        outer = {name: each for name, each in parameters.items() if name not in inner}
        self.adam = Adam(outer, betas=(_MOMENTUM, 0.99), epsilon=1e-12)
        self.state = {**self.adam.state, **{f"parameter/{name}": each for name, each in inner.items()}}
        self.alike: list[tuple[list[str], Tensor]] = []
        """The layers of each shape, and their momenta as one tensor."""
        for shape in dict.fromkeys(each.shape for each in inner.values()):
            names = [name for name, each in inner.items() if each.shape == shape]
            self.alike.append((names, inner[names[0]].new_zeros(len(names), *shape)))
            self.state |= {f"momentum/{name}": each for name, each in zip(*self.alike[-1], strict=True)}

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        rate = peak * min(count / _WARM_UP, 1, (1 - spent) / _COOLING)
        slopes = dict(zip(self.parameters, gradients, strict=True))
        for names, momentum in self.alike:
            slope = torch.stack([slopes[name] for name in names]).contiguous()
            ahead = slope.lerp_(momentum.lerp_(slope, 1 - _MOMENTUM), _MOMENTUM)
            updates = _orthogonal(ahead.flatten(2)).reshape(ahead.shape).float() * (-1 / _DECAY)
            for name, update in zip(names, updates, strict=True):
                self.parameters[name].lerp_(update, rate * _DECAY)  # w (1 - rate decay) - rate u, in one kernel
        self.adam.step([slopes[name] for name in self.adam.parameters], rate * _ADAM_RATE, count, spent)


def parameters_of(network: nn.Module, prefix: str = "") -> Parameters:
    return dict(network.named_parameters(prefix))


def _state(optimiser: torch.optim.Optimizer, parameters: Parameters, **kinds: str) -> Parameters:
    """Makes the optimiser's state at once, so that a checkpoint can fill it. `kinds` gives torch's word for each."""
    state = {}
    for name, parameter in parameters.items():
        state[f"parameter/{name}"] = parameter
        for kind, key in kinds.items():
            state[f"{kind}/{name}"] = optimiser.state[parameter][key] = torch.zeros_like(parameter)
    return state


def _step(optimiser: torch.optim.Optimizer, gradients: Sequence[Tensor], rate: float) -> None:
    (group,) = optimiser.param_groups
    group["lr"] = rate
    for parameter, gradient in zip(group["params"], gradients, strict=True):
        parameter.grad = gradient
    optimiser.step()
    optimiser.zero_grad()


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
