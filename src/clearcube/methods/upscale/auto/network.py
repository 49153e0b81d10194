"""The network that predicts the detail which a reduction removed."""

from torch import Tensor, nn

from clearcube.methods.upscale.layers import convolution, pixel_shuffle, steps


class DetailNetwork(nn.Module):
    """Residual blocks at the coarse resolution, and a pixel shuffle.

    It sees only differences between neighbours and has no biases. So it ignores an offset, its result grows in
    proportion to the contrast, flat ground stays flat, and bfloat16 never touches the radiometry.
    """

    def __init__(self, scale: int, channels: int, width: int, blocks: int) -> None:
        super().__init__()
        if min(channels, width) < 1:
            raise ValueError("channels and width are 1 or more")
        self.scale, self.channels = scale, channels
        self.stem = convolution(2 * channels, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(convolution(width, width), nn.ReLU(inplace=True), convolution(width, width))
            for _ in range(blocks)
        )
        self.head = convolution(width, channels * scale**2)
        nn.init.zeros_(self.head.weight)

    def forward(self, coarse: Tensor) -> Tensor:
        """(image, channel, row, column), in single precision, to its detail at the fine resolution."""
        features = self.stem(steps(coarse))
        for block in self.blocks:
            features = block(features).add_(features)
        return pixel_shuffle(self.head(features), self.scale).float()
