"""From a torch network to ONNX graphs, in 8-bit integers if there are inputs to calibrate on.

torch.fx records the network's own code, and each of its few kinds of operation has one translation here. torch's
exporter takes seconds a network, needs further libraries, and does not quantise.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor, fx, nn

from clearcube.methods.upscale.layers import feature_shuffle, sloped
from clearcube.raster import Array

_OPSETS, _IR_VERSION = {"": 19, "com.microsoft": 1}, 9
# Without VNNI, x86 adds pairs of products in 16 bits. They cannot saturate if 2 x 255 x the largest weight < 2^15.
LARGEST_WEIGHT = 64
_CLIPPED = 1e-5  # the share of activations beyond each end of their range
_PLAIN = {"sub": "Sub", "mul": "Mul", "truediv": "Div", "abs": "Abs", "sigmoid": "Sigmoid", "sloped": "PRelu"}


def export(network: nn.Module, *calibration: Tensor) -> dict[str, bytes]:
    """A graph for each method that the network lists in `exported`. Sizes and the batch stay free."""
    network, graphs = deepcopy(network).cpu().float().requires_grad_(False), {}
    for method in network.exported:  # type: ignore[union-attr]
        tracer = _Tracer(autowrap_functions=(feature_shuffle, sloped))
        tracer.traced_func_name = method
        traced = fx.GraphModule(network, tracer.trace(network))
        ranges = _Calibration(traced).ranges(*calibration) if calibration else {}
        graphs[method] = _Translation(traced, ranges).model()
    return graphs


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return False


def _operation(node: fx.Node) -> str:
    return node.target if isinstance(node.target, str) else node.target.__name__


class _Calibration(fx.Interpreter):
    def ranges(self, *inputs: Tensor) -> dict[fx.Node, tuple[float, float]]:
        """Of every tensor that may become integers."""
        self.found: dict[fx.Node, tuple[float, float]] = {}
        self.run(*(each.cpu() for each in inputs))
        return self.found

    def run_node(self, n: fx.Node) -> Any:
        value = super().run_node(n)
        if n.op != "get_attr" and any(_operation(each) == "conv2d" for each in (n, *n.users)) | (
            _operation(n) == "add"
        ):
            low, high = np.quantile(value.numpy().ravel("K")[::3], [_CLIPPED, 1 - _CLIPPED])
            self.found[n] = min(float(low), 0), max(float(high), 1e-6)
        return value


@dataclass(frozen=True)
class _Integers:
    """A tensor of uint8 that stands for scale x (value - zero)."""

    name: str
    scale: Array
    zero: Array

    @property
    def operands(self) -> tuple[str, Array, Array]:
        return self.name, self.scale, self.zero


class _Translation(fx.Interpreter):
    """Runs the traced code on the names of ONNX tensors. What depends on the weights alone is computed at once."""

    def __init__(self, module: fx.GraphModule, ranges: Mapping[fx.Node, tuple[float, float]]) -> None:
        super().__init__(module, garbage_collect_values=False)
        self.ranges, self.extra_traceback = ranges, False
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def model(self) -> bytes:
        inputs = [node.name for node in self.graph.nodes if node.op == "placeholder"]
        results = self.run(*inputs)
        outputs = [self.floats(each) for each in (results if isinstance(results, tuple) else [results])]
        # Only where it knows the rank does ONNX Runtime go channels-last, which is half as fast again.
        sources = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4) for name in inputs]
        sinks = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "network", sources, sinks, self.constants)
        opsets = [helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())

    def run_node(self, n: fx.Node) -> Any:
        constant = all(isinstance(self.env[each], Tensor) for each in n.all_input_nodes)
        if constant or n.op == "output":
            return super().run_node(n)
        self.current, name = n, _operation(n)
        arguments, options = self.fetch_args_kwargs_from_env(n)
        if name in _PLAIN:
            return self.emit(_PLAIN[name], *map(self.floats, arguments))
        translate: Callable[..., Any] = getattr(self, f"_{name}")
        return translate(*arguments, **options)

    def emit(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, list(map(self.named, inputs)), [output], **attributes))
        return output

    def named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.numpy() if isinstance(value, Tensor) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def floats(self, value: Any) -> Any:
        if isinstance(value, _Integers):
            return self.emit("DequantizeLinear", *value.operands)
        return float(value) if isinstance(value, int) else value

    def levels(self, node: fx.Node) -> tuple[Array, Array]:
        """The scale and zero for a node's result. A range that starts at 0 does the work of a ReLU."""
        low, high = self.ranges[node]
        low *= [_operation(user) for user in node.users] != ["relu"]
        scale = (high - low) / 255
        return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)

    def _conv2d(self, x: Any, weight: Tensor, bias: Any, stride: Any = 1, padding: Any = 0, *_: Any) -> Any:
        layout = {"strides": np.broadcast_to(stride, 2).tolist(), "pads": np.broadcast_to(padding, 2).tolist() * 2}
        if not self.ranges or bias is not None:
            return self.emit("Conv", self.floats(x), weight, *([] if bias is None else [bias]), **layout)
        kernels, spare = weight.numpy(), -weight.shape[1] % 4
        if not isinstance(x, _Integers):
            levels = self.levels(self.current.all_input_nodes[0])
            x = _Integers(self.emit("QuantizeLinear", x, *levels), *levels)
        if spare:  # channels in fours take a third of the time
            x = replace(x, name=self.emit("Pad", x.name, [0] * 5 + [spare, 0, 0]))
            kernels = np.pad(kernels, [(0, 0), (0, spare), (0, 0), (0, 0)])
        steps = abs(kernels).max(axis=(1, 2, 3)).clip(1e-12) / LARGEST_WEIGHT
        rounded = np.round(kernels / steps[:, None, None, None]).astype(np.int8)
        levels = self.levels(self.current)
        return _Integers(self.emit("QLinearConv", *x.operands, rounded, steps, np.int8(0), *levels, **layout), *levels)

    def _add(self, first: Any, second: Any) -> Any:
        if isinstance(first, _Integers) and isinstance(second, _Integers):
            levels = self.levels(self.current)
            total = self.emit("QLinearAdd", *first.operands, *second.operands, *levels, domain="com.microsoft")
            return _Integers(total, *levels)
        return self.emit("Add", self.floats(first), self.floats(second))

    def _relu(self, x: Any, inplace: bool = False) -> Any:
        return x if isinstance(x, _Integers) and x.zero == 0 else self.emit("Relu", self.floats(x))

    def _pixel_shuffle(self, x: Any, scale: int) -> Any:
        if isinstance(x, _Integers):
            return replace(x, name=self._pixel_shuffle(x.name, scale))
        return self.emit("DepthToSpace", x, blocksize=scale, mode="CRD")

    def _feature_shuffle(self, x: str, scale: int) -> str:
        return self.emit("DepthToSpace", x, blocksize=scale, mode="DCR")

    def _silu(self, x: str, inplace: bool = False) -> str:
        return self.emit("Mul", x, self.emit("Sigmoid", x))

    def _linear(self, x: str, weight: Tensor, bias: Tensor) -> str:
        return self.emit("Add", self.emit("MatMul", x, weight.T), bias)

    def _cat(self, parts: Sequence[str], dim: int) -> str:
        return self.emit("Concat", *parts, axis=dim)

    def _getitem(self, x: str, index: Sequence[slice]) -> str:
        ends = [2**62 if each.stop is None else each.stop for each in index]
        return self.emit("Slice", x, [each.start or 0 for each in index], ends)

    def _pad(self, x: str, pad: Sequence[int], mode: str = "constant", value: None = None) -> str:
        left, right, top, bottom = pad
        return self.emit("Pad", x, [0, 0, top, left, 0, 0, bottom, right], mode=mode.replace("replicate", "edge"))

    def _permute(self, x: str, *order: int) -> str:
        return self.emit("Transpose", x, perm=order)

    def _unflatten(self, x: str, dim: int, sizes: Sequence[int]) -> str:
        return self.emit("Reshape", x, [0] * dim + list(sizes))

    def _flatten(self, x: str, start: int) -> str:
        return self._unflatten(x, start, [-1])

    def _amax(self, x: str, dim: int, keepdim: bool) -> str:
        return self.emit("ReduceMax", x, [dim], keepdims=keepdim)

    def _mean(self, x: str, dims: Sequence[int]) -> str:
        return self.emit("ReduceMean", x, dims, keepdims=0)

    def _max_pool2d(self, x: str, size: Sequence[int], stride: Any, padding: Sequence[int], **_: Any) -> str:
        return self.emit("MaxPool", x, kernel_shape=size, pads=[*padding] * 2)

    def _avg_pool2d(self, x: str, size: Sequence[int], stride: Any, padding: Sequence[int], **_: Any) -> str:
        return self.emit("AveragePool", x, kernel_shape=size, pads=[*padding] * 2)

    def _interpolate(self, x: str, scale_factor: int, **_: Any) -> str:
        return self.emit("Resize", x, "", [1.0, 1, scale_factor, scale_factor], mode="linear")

    def _contiguous(self, x: Any, **_: Any) -> Any:
        return x

    _float = _contiguous
