"""What all networks share in torch: the device, the precision, and the way from weights to a module and back."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TypeVar

import torch
from torch import nn

from clearcube.errors import InputError, OptionError
from clearcube.raster import Array
from clearcube.weights import Weights

logger = logging.getLogger(__name__)

TORCH_BYTES = (600 if torch.version.cuda else 250) * 2**20
Network = TypeVar("Network", bound=nn.Module)


def find_device(name: str | None) -> torch.device:
    """CUDA if there is a card and it starts, unless the user chose."""
    cards = torch.cuda.device_count()
    if name is None:
        if cards and (failure := _failure("cuda")):
            logger.warning("CUDA does not start (%s), so the CPU does the work", failure)
        return torch.device("cuda" if cards and not failure else "cpu")
    choices = ["cpu", *["cuda"] * bool(cards), *(f"cuda:{card}" for card in range(cards))]
    choices += ["mps"] * torch.backends.mps.is_available()
    if name.lower() not in choices:
        raise OptionError(f"--device is {name!r}, which torch does not find here; choose from: {', '.join(choices)}")
    if failure := _failure(name.lower()):
        raise OptionError(f"--device is {name!r}, which does not start ({failure}); pass --device cpu")
    return torch.device(name.lower())


def _failure(device: str) -> str | None:
    """Why the device cannot compute. A card may be counted whose driver is too old, or for which torch has no code."""
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


@contextmanager
def device_memory(mend: str = "pass fewer --workers") -> Iterator[None]:
    """Around work on a GPU, whose memory is not in the budget."""
    try:
        yield
    except RuntimeError as error:
        # Only torch's own CUDA allocator has a class for it. The driver, cuBLAS, cuDNN and Metal have these words.
        if not any(words in str(error) for words in ("out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED")):
            raise
        raise OptionError(
            f"the GPU ran out of memory; close what else uses it, {mend}, or pass --device cpu"
        ) from error


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulated, it is slower than single precision."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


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


@dataclass(frozen=True)
class TorchRunner:
    network: nn.Module
    device: torch.device
    held_bytes: int = TORCH_BYTES

    def __call__(self, method: str, *inputs: Array) -> Sequence[Array]:
        with torch.inference_mode(), mixed_precision(self.device), device_memory():
            found = getattr(self.network, method)(*(torch.from_numpy(array).to(self.device) for array in inputs))
            return [tensor.float().cpu().numpy() for tensor in (found if isinstance(found, tuple) else [found])]


@lru_cache(maxsize=4)
def torch_runner(kind: Callable[..., nn.Module], weights: Weights, device: torch.device) -> TorchRunner:
    with device_memory():
        return TorchRunner(placed(build(kind, weights), device).requires_grad_(False), device)


def as_arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, Array]:
    """A copy, which later steps leave alone."""
    return {key: tensor.detach().cpu().numpy().copy() for key, tensor in tensors.items()}
