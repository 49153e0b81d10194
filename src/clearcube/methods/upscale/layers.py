"""Layers that several upscaling networks use."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_REDUCTION, _LEAST_WIDTH = 16, 4
_BY_BYTES = {4: torch.int32, 8: torch.int64, 16: torch.complex128}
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
    both = torch.cat([images.diff(dim=axis, append=images.narrow(axis, -1, 1)) for axis in (2, 3)], dim=1)
    return both.contiguous(memory_format=torch.channels_last)


def pixel_shuffle(features: Tensor, scale: int) -> Tensor:
    """The same as torch's own, which takes many times as long on a CPU."""
    images, _, rows, columns = features.shape
    runs = features.permute(0, 2, 3, 1).reshape(images, rows, columns, -1, scale, scale)
    if not features.requires_grad:  # each run of fine pixels then moves as one number
        runs = runs.contiguous().view(_BY_BYTES.get(scale * features.element_size(), features.dtype))
    lines = runs.permute(0, 3, 1, 4, 2, 5).reshape(images, -1, rows * scale, columns * runs.shape[-1])
    return lines if features.requires_grad else lines.contiguous().view(features.dtype)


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
        down, across = (_window_means(size, features.device) for size in features.shape[2:])
        pooled = (down @ narrow.permute(0, 3, 1, 2) @ across.T).permute(0, 2, 3, 1).contiguous()
        gate: Tensor = self.excite(pooled.relu()).sigmoid()
        return features * gate.permute(0, 3, 1, 2)


def _window_means(size: int, device: torch.device) -> Tensor:
    near = torch.ones(size, size, device=device).triu(-_POOLING_REACH).tril(_POOLING_REACH)
    return near / near.sum(dim=1, keepdim=True)
