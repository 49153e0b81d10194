"""The network that predicts what the patch filter got wrong."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle

from clearcube.methods.upscale.auto.network import Residual
from clearcube.methods.upscale.layers import convolution, steps

_KNEE = 3  # noise deviations: larger inputs are compressed, so that 8 bits resolve the small ones


class PolishingNetwork(nn.Module):
    """Residual blocks at half the resolution. It has no biases, so where the filter removed nothing, it adds little."""

    exported = ("forward",)

    def __init__(self, scale: int, channels: int, width: int, blocks: int) -> None:
        super().__init__()
        if min(channels, width) < 1:
            raise ValueError("channels and width are 1 or more")
        self.channels = channels
        self.stem = nn.Conv2d(3 * channels + 3, width, 4, 2, 1, bias=False)
        self.blocks = nn.Sequential(*(Residual(width) for _ in range(blocks)))
        self.head = convolution(width, 4 * channels)
        nn.init.zeros_(self.head.weight)

    def forward(self, kept: Tensor, removed: Tensor, scale: Tensor) -> Tensor:
        """From `polishing.inputs`, with even sides, to the errors in noise deviations."""
        features = torch.cat([steps(kept) * scale, removed], dim=1)
        features = features / (features.abs() / _KNEE + 1)
        return pixel_shuffle(self.head(self.blocks(self.stem(features))), 2)
