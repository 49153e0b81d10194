"""GFSRGAN's generator: one feedback block, run several times with the same weights.

Fine features stay at the coarse resolution, as 16 groups of channels on a grid that is shifted by half a pixel. On
that grid, the 8 x 8 convolutions of stride 4, transposed or not, are plain 2 x 2 ones.
"""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate, linear

from clearcube.methods.upscale.gfsrgan import CHANNELS, SCALE
from clearcube.methods.upscale.layers import ChannelAttention, convolution, feature_shuffle, initialise, sloped

_GAIN = 8  # brings the contrast of an image in 0..1 near 1


@dataclass(frozen=True)
class Sizes:
    """The defaults are the paper's."""

    scale: int = SCALE
    width: int = 64
    groups: int = 6
    feedback_steps: int = 4
    rcab: int = 1

    def __post_init__(self) -> None:
        if min(self.width, self.groups, self.feedback_steps) < 1:
            raise ValueError("width, groups and feedback_steps are 1 or more")


class Generator(nn.Module):
    exported = ("enlarge",)

    def __init__(self, **config: int) -> None:
        super().__init__()
        self.sizes = sizes = Sizes(**config)
        width = sizes.width
        self.stem, self.narrow = _activated(convolution(CHANNELS, 4 * width, bias=True)), _Join(4, width)
        self.entry = _Join(2, width)
        self.groups = nn.ModuleList(ProjectionGroup(width, inputs + 1) for inputs in range(sizes.groups))
        self.exit = _Join(sizes.groups, width)
        self.attention = RCAB(width) if sizes.rcab else nn.Identity()
        self.up, self.head = _activated(Up(width)), convolution(width, CHANNELS, bias=True)
        for name, parameter in self.named_parameters():
            if name.endswith("bias") and "squeeze" not in name:
                nn.init.zeros_(parameter)
        # The first layer starts from edges, which the level would drown.
        initialise(self.stem[0], lambda weight: weight.sub_(weight.mean(dim=(2, 3), keepdim=True)))
        initialise(self.head, lambda weight: weight.mul_(0.1))

    def forward(self, coarse: Tensor, *, every_step: bool = False) -> list[Tensor]:
        """(image, colour, row, column) in 0..1 to the last step's enlargement, or to every step's."""
        centred = ((coarse - 0.5) * _GAIN).contiguous(memory_format=torch.channels_last)
        padded = nn.functional.pad(centred, [1] * 4, "replicate")
        states = [features := self.narrow([self.stem(padded)[:, :, 1:-1, 1:-1]])]
        for _ in range(self.sizes.feedback_steps):
            low = [self.entry([features, states[-1]])]
            high: list[Tensor] = []
            for group in self.groups:
                group(low, high)
            states.append(self.attention(self.exit(low[1:])))
        smooth = interpolate(coarse, scale_factor=SCALE, mode="bilinear")
        return [smooth + self._residual(state) for state in states[1 if every_step else -1 :]]

    def enlarge(self, coarse: Tensor) -> Tensor:
        return self.forward(coarse)[0]

    def _residual(self, state: Tensor) -> Tensor:
        residual: Tensor = self.head(feature_shuffle(self.up(state), SCALE))[:, :, 2:-2, 2:-2]
        return residual.float() / _GAIN


class ProjectionGroup(nn.Module):
    """Up from all coarse features so far, and down from all fine ones. It adds its own to each list."""

    def __init__(self, width: int, inputs: int) -> None:
        super().__init__()
        self.joins = nn.ModuleList(_Join(inputs, width) for _ in range(2 * (inputs > 1)))
        self.up, self.down = _activated(Up(width)), _activated(nn.Conv2d(SCALE**2 * width, width, 2))

    def forward(self, low: list[Tensor], high: list[Tensor]) -> None:
        high.append(self.up(self.joins[0](low) if self.joins else low[0]))
        low.append(self.down(self.joins[1](high, SCALE**2) if self.joins else high[0]))


class Up(nn.Conv2d):
    """A transposed convolution of stride 4. Its 16 phases share their biases."""

    def __init__(self, width: int) -> None:
        super().__init__(width, SCALE**2 * width, 2)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, features: Tensor) -> Tensor:
        assert self.bias is not None
        return conv2d(features, self.weight, self.bias.repeat(SCALE**2), 1, 1)


class RCAB(nn.Module):
    """A residual block with channel attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        first, second = (convolution(width, width, bias=True) for _ in range(2))
        self.body = nn.Sequential(first, nn.ReLU(inplace=True), second, ChannelAttention(width))

    def forward(self, features: Tensor) -> Tensor:
        found: Tensor = self.body(features)
        return features + found


class _Join(nn.Module):
    """A 1 x 1 convolution over joined features, each of which may hold several fine pixels."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.mix = _activated(nn.Conv2d(inputs * width, width, 1))

    def forward(self, features: list[Tensor], pixels: int = 1) -> Tensor:
        joined = torch.cat([torch.unflatten(each.permute(0, 2, 3, 1), 3, (pixels, -1)) for each in features], dim=4)
        layer, activation = cast(nn.Conv2d, self.mix[0]), self.mix[1]
        mixed: Tensor = activation(linear(joined, layer.weight.flatten(1), layer.bias))
        return mixed.flatten(3).permute(0, 3, 1, 2)


def _activated(layer: nn.Conv2d) -> nn.Sequential:
    initialise(layer, lambda weight: nn.init.kaiming_normal_(weight, 0.2))
    return nn.Sequential(layer, PReLU(init=0.2))


class PReLU(nn.PReLU):
    def forward(self, features: Tensor) -> Tensor:
        return sloped(features, self.weight)
