"""Layers that several upscaling networks use."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, pad, prelu

_REDUCTION, _LEAST_WIDTH = 16, 4
_POOLING_REACH = 8  # pixels


def convolution(inputs: int, outputs: int, side: int = 3, *, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=bias)


def initialise(layer: nn.Module, fill: Callable[[Tensor], object]) -> None:
    """Set a layer's first weights. A network that awaits trained ones is spared it, and a second of torch's imports."""
    if not (weight := layer.get_parameter("weight")).is_meta:
        with torch.no_grad():
            fill(weight)


def steps(images: Tensor) -> Tensor:
    """Each channel's differences down, and then each one's across. They carry no offset for bfloat16 to round."""
    padded = pad(images, (0, 1, 0, 1), "replicate")
    both = torch.cat([padded[:, :, 1:, :-1] - images, padded[:, :, :-1, 1:] - images], dim=1)
    return both.contiguous(memory_format=torch.channels_last)


def envelope(differences: Tensor, reach: int) -> Tensor:
    """A smooth, positive bound on the size of all channels: the mean around each pixel of the local maximum."""
    bound, side = differences.abs().amax(1, keepdim=True), 2 * reach + 1
    bound = max_pool2d(max_pool2d(bound, (side, 1), 1, (reach, 0)), (1, side), 1, (0, reach))
    return window_mean(bound, reach) + 1e-20


def window_mean(images: Tensor, reach: int) -> Tensor:
    """Over the part of a square around each pixel that lies in the image."""
    side = 2 * reach + 1
    columns = avg_pool2d(images, (side, 1), 1, (reach, 0), count_include_pad=False)
    return avg_pool2d(columns, (1, side), 1, (0, reach), count_include_pad=False)


def sloped(features: Tensor, slope: Tensor) -> Tensor:
    """PReLU with one slope. On a CPU, torch's own gradient for it takes as long as all the convolutions."""
    activate: Callable[..., Tensor] = _Sloped.apply if features.is_cpu else prelu
    return activate(features, slope.to(features.dtype))


class _Sloped(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, slope: Tensor) -> Tensor:
        context.save_for_backward(features, slope)
        return prelu(features, slope)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        features, slope = context.saved_tensors
        below = torch.ops.aten.leaky_relu_backward(gradient, features, slope.item(), False)
        return below, features.clamp(max=0).mul_(gradient).sum().reshape(1)


def feature_shuffle(features: Tensor, scale: int) -> Tensor:
    """A pixel shuffle from and to channels-last. The channels come grouped by fine pixel, so that runs are copied."""
    images, _, rows, columns = features.shape
    squares = features.permute(0, 2, 3, 1).reshape(images, rows, columns, scale, -1)
    return squares.transpose(2, 3).reshape(images, rows * scale, columns * scale, -1).permute(0, 3, 1, 2)


class ChannelAttention(nn.Module):
    """Squeeze and excitation over a window around each pixel. Over a whole tile it would make seams."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(width // _REDUCTION, _LEAST_WIDTH)
        self.squeeze, self.excite = nn.Linear(width, narrow), nn.Linear(narrow, width)
        nn.init.ones_(self.squeeze.bias)  # so few units must not start dead

    def forward(self, features: Tensor) -> Tensor:
        # Squeezing commutes with the mean, and leaves fewer channels to pool.
        narrow = self.squeeze(features.permute(0, 2, 3, 1))
        pooled = window_mean(narrow.permute(0, 3, 1, 2).contiguous(), _POOLING_REACH).permute(0, 2, 3, 1)
        gate: Tensor = self.excite(pooled.relu()).sigmoid()
        return features * gate.permute(0, 3, 1, 2)
