"""What all networks share: the device, the precision, and the way from weights to a module and back."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache, lru_cache
from typing import TypeVar, cast

import torch
from torch import nn

from clearcube.errors import InputError, OptionError
from clearcube.raster import Array
from clearcube.weights import Weights

TORCH_BYTES = (600 if torch.version.cuda else 250) * 2**20
Network = TypeVar("Network", bound=nn.Module)


def find_device(name: str | None) -> torch.device:
    """CUDA if there is one, unless the user chose."""
    cards = torch.cuda.device_count()
    choices = ["cpu", *["cuda"] * bool(cards), *(f"cuda:{card}" for card in range(cards))]
    if name is not None and name.lower() not in choices:
        raise OptionError(f"--device is {name!r}, which torch does not find here; choose from: {', '.join(choices)}")
    return torch.device(name.lower() if name else "cuda" if cards else "cpu")


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulated, it is slower than single precision."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def placed(network: Network, device: torch.device) -> Network:
    """The network on the device, in the layout that convolutions are fastest in."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making random weights, without disturbing the caller's random numbers."""
    if not 0 <= seed < 2**63:
        raise OptionError(f"--seed is {seed}; give a whole number from 0 to 2^63 - 1")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def build(kind: Callable[..., Network], weights: Weights) -> Network:
    try:
        if not all(0 <= size <= 1024 for size in weights.config.values()):
            raise ValueError("a size is out of range")
        with torch.device("meta"):  # spares the random numbers, and the memory if the sizes are wrong
            network = kind(**weights.config)
        tensors = {key: torch.tensor(array, dtype=torch.float32) for key, array in weights.tensors.items()}
        network.load_state_dict(tensors, assign=True)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{weights.name}: its tensors do not fit the network that it describes; train it again"
        ) from error
    return network


def ready(kind: Callable[..., Network], weights: Weights, device: torch.device) -> Network:
    """The trained network, to be run and not changed."""
    return cast(Network, _ready(kind, weights, device))


@lru_cache(maxsize=4)
def _ready(kind: Callable[..., nn.Module], weights: Weights, device: torch.device) -> nn.Module:
    return placed(build(kind, weights), device).requires_grad_(False)


def as_arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, Array]:
    """A copy, which later steps leave alone."""
    return {key: tensor.detach().cpu().numpy().copy() for key, tensor in tensors.items()}
