"""Running a trained network on arrays: in ONNX Runtime on a CPU, and in torch on a GPU."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Protocol

from clearcube.errors import InputError, needs_extra
from clearcube.raster import Array
from clearcube.weights import Weights

_RUNTIME_BYTES = 80 * 2**20


class Runner(Protocol):
    """It can be pickled, and several threads may call it at once."""

    @property
    def held_bytes(self) -> int:
        """The memory that its library takes."""

    def __call__(self, method: str, *inputs: Array) -> Sequence[Array]:
        """The results of one of the network's exported methods. All arrays are in single precision."""


def runner(kind: str, weights: Weights, device: str | None) -> Runner:
    """`kind` names the network's class as "module:Class", which is imported only if torch has to run it.

    The default device is CUDA if torch is installed and can start it.
    """
    gpu_likely = device is None and shutil.which("nvidia-smi") and find_spec("torch")  # spares importing torch
    if weights.graphs and not gpu_likely and (device or "cpu").lower() == "cpu":
        return _onnx_runner(weights)
    purpose = f"--device {device}" if weights.graphs else f"{weights.name}: has no ONNX graph, so running it"
    with needs_extra(purpose, "train"):
        from clearcube.methods import networks
    found = networks.find_device(device)
    if weights.graphs and found.type == "cpu":
        return _onnx_runner(weights)
    return networks.torch_runner(resolve_name(kind), weights, found)


class _OnnxRunner:
    held_bytes = _RUNTIME_BYTES

    def __init__(self, weights: Weights) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its builds report home unless this is set before the import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # cells share the cores better
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it would reserve a block for each size of cell
        self.weights = weights
        with self._checked():
            self.sessions = {
                method: onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=False)
                for method, graph in weights.graphs.items()
            }

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # its errors share no other base
            if "alloc" in str(error).lower():
                raise MemoryError from error
            raise InputError(f"{self.weights.name}: its ONNX graph is damaged; copy or train it again") from error

    def __reduce__(self) -> tuple[object, ...]:
        return _onnx_runner, (self.weights,)

    def __call__(self, method: str, *inputs: Array) -> Sequence[Array]:
        with self._checked():
            session = self.sessions[method]
            feed = {each.name: array for each, array in zip(session.get_inputs(), inputs, strict=True)}
            results: list[Array] = session.run(None, feed)
        return results


@lru_cache(maxsize=6)
def _onnx_runner(weights: Weights) -> _OnnxRunner:
    return _OnnxRunner(weights)
