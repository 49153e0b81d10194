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
_MEMORY = 100  # steps over which second moments are averaged
_REFRESH = 20  # steps between updates of SOAP's axes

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
        for names in _alike(inner):
            self.alike.append((names, inner[names[0]].new_zeros(len(names), *inner[names[0]].shape)))
            self.state |= {f"momentum/{name}": each for name, each in zip(*self.alike[-1], strict=True)}

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        rate, slopes = _rate(peak, count, spent), dict(zip(self.parameters, gradients, strict=True))
        for names, momentum in self.alike:
            slope = torch.stack([slopes[name] for name in names]).contiguous()
            ahead = slope.lerp_(momentum.lerp_(slope, 1 - _MOMENTUM), _MOMENTUM)
            updates = _orthogonal(ahead.flatten(2)).reshape(ahead.shape).float() * (-1 / _DECAY)
            for name, update in zip(names, updates, strict=True):
                self.parameters[name].lerp_(update, rate * _DECAY)  # w (1 - rate decay) - rate u, in one kernel
        self.adam.step([slopes[name] for name in self.adam.parameters], rate * _ADAM_RATE, count, spent)


class Soap:
    """SOAP (Vyas and others, 2024): Adam along the principal axes of each layer's gradients.

    Muon whitens only a convolution's few outputs. This whitens its inputs too, which adjacent pixels correlate.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.stacks = [(names, _SoapStack(len(names), parameters[names[0]])) for names in _alike(parameters)]
        self.state = {f"parameter/{name}": each for name, each in parameters.items()}
        for names, stack in self.stacks:
            self.state |= {f"momentum/{name}": each for name, each in zip(names, stack.momentum, strict=True)}
            self.state |= {f"soap_{kind}/{names[0]}": each for kind, each in vars(stack).items() if kind != "momentum"}

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], peak: float, count: int, spent: float) -> None:
        rate, slopes = _rate(peak, count, spent), dict(zip(self.parameters, gradients, strict=True))
        for names, stack in self.stacks:
            updates = stack.update(torch.stack([slopes[name] for name in names]).contiguous())
            for name, update in zip(names, updates * (-_ADAM_RATE / _DECAY), strict=True):
                self.parameters[name].lerp_(update, rate * _DECAY)


class _SoapStack:
    """The state of layers of one shape, each seen as an (output, input) matrix."""

    def __init__(self, count: int, layer: Tensor) -> None:
        outputs, inputs = len(layer), layer[0].numel()
        self.steps = torch.zeros(1)
        self.momentum, self.variance = layer.new_zeros(count, *layer.shape), layer.new_zeros(count, outputs, inputs)
        self.left, self.right = (torch.eye(side, device=layer.device).repeat(count, 1, 1) for side in (outputs, inputs))
        self.left_scatter, self.right_scatter = torch.zeros_like(self.left), torch.zeros_like(self.right)

    def update(self, gradients: Tensor) -> Tensor:
        steps = int(self.steps.add_(1))
        weight, slope = 1 / min(steps, _MEMORY), gradients.reshape(self.variance.shape)
        self.left_scatter.baddbmm_(slope, slope.mT, beta=1 - weight, alpha=weight)
        self.right_scatter.baddbmm_(slope.mT, slope, beta=1 - weight, alpha=weight)
        if steps <= _REFRESH / 2 or not steps % _REFRESH:
            left, right = _turn(self.left, self.left_scatter), _turn(self.right, self.right_scatter)
            self.variance.copy_(left @ self.variance @ right.mT)
        self.variance.lerp_((self.left.mT @ slope @ self.right).square(), weight)
        momentum = self.left.mT @ self.momentum.lerp_(gradients, 1 - _MOMENTUM).view(slope.shape) @ self.right
        scaled = (momentum / (self.variance.sqrt() + 1e-12)).clamp_(-1, 1)  # the momentum may be older than the axes
        return (self.left @ scaled @ self.right.mT).view(gradients.shape)


def _turn(axes: Tensor, scatter: Tensor) -> Tensor:
    """Moves axes towards the eigenvectors by one power iteration. Returns each old axis's share in each new one."""
    image = scatter @ axes
    strength = (axes * image).sum(dim=1, keepdim=True)
    image += 1e-7 * strength.amax(dim=2, keepdim=True) * axes  # axes that no gradient has touched stay
    turned: Tensor = torch.linalg.qr(image.take_along_dim(strength.argsort(descending=True), 2).cpu())[0].to(axes)
    shares = (turned.mT @ axes).square()
    axes.copy_(turned)
    return shares


def _rate(peak: float, count: int, spent: float) -> float:
    return peak * min(count / _WARM_UP, 1, (1 - spent) / _COOLING)


def _alike(parameters: Parameters) -> list[list[str]]:
    """The names of the layers of each shape."""
    shapes = dict.fromkeys(each.shape for each in parameters.values())
    return [[name for name, each in parameters.items() if each.shape == shape] for shape in shapes]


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
