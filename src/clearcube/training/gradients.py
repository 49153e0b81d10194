"""A step's gradients: on a CPU from several threads, and on CUDA from one recorded graph."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from clearcube.engine.stream import tuned_for_cells
from clearcube.raster import Array

Batch = Sequence[Array]
_Tensors = Sequence[Sequence[Tensor]]


class Gradients(NamedTuple):
    loss: Tensor
    """The first of the losses."""
    gradients: _Tensors
    """For each loss, those of its own parameters."""


@contextmanager
def differentiator(
    losses: Callable[..., Sequence[Tensor]], parameters: _Tensors, workers: int
) -> Iterator[Callable[[Sequence[Batch]], Gradients]]:
    """A function from micro-batches to the sum of their gradients, which holds until it is called again."""
    device = parameters[0][0].device

    def of(batch: Iterable[Tensor]) -> Gradients:
        found = losses(*batch)
        pairs = zip(found, parameters, strict=True)
        gradients = [torch.autograd.grad(loss, own, retain_graph=loss is not found[-1]) for loss, own in pairs]
        return Gradients(found[0].detach(), gradients)

    if device.type == "cuda":
        with torch.cuda.device(device), torch.backends.cudnn.flags(enabled=True, benchmark=True):
            yield _Replay(lambda batches: reduce(_added, map(of, batches)))
        return
    with tuned_for_cells(), ThreadPoolExecutor(workers if device.type == "cpu" else 1) as pool:
        yield lambda batches: reduce(_added, pool.map(of, [on_device(batch, device) for batch in batches]))


def on_device(batch: Batch, device: torch.device) -> list[Tensor]:
    return [torch.from_numpy(array).to(device) for array in batch]


def _added(first: Gradients, second: Gradients) -> Gradients:
    pairs = zip(first.gradients, second.gradients, strict=True)
    return Gradients(first.loss + second.loss, [list(map(torch.add, *pair)) for pair in pairs])


class _Replay:
    """Records a CUDA graph for each set of shapes. A small network's kernels take less time than launching them."""

    def __init__(self, function: Callable[[_Tensors], Gradients]) -> None:
        self.function = function
        self.graphs: dict[object, tuple[_Tensors, torch.cuda.CUDAGraph, Gradients]] = {}

    def __call__(self, batches: Sequence[Batch]) -> Gradients:
        shapes = tuple(array.shape for batch in batches for array in batch)
        if shapes not in self.graphs:
            self.graphs[shapes] = self._record([on_device(batch, torch.device("cuda")) for batch in batches])
        inputs, graph, result = self.graphs[shapes]
        for tensors, batch in zip(inputs, batches, strict=True):
            for tensor, array in zip(tensors, batch, strict=True):
                tensor.copy_(torch.from_numpy(array).pin_memory(), non_blocking=True)
        graph.replay()
        return result

    def _record(self, inputs: _Tensors) -> tuple[_Tensors, torch.cuda.CUDAGraph, Gradients]:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # cuDNN chooses its kernels here, which it cannot do while being recorded
            self.function(inputs)
        with torch.cuda.graph(graph, stream=stream):
            return inputs, graph, self.function(inputs)
