"""The network that predicts the detail which a reduction removed."""

from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle

from clearcube.methods.upscale.layers import convolution, envelope, steps


class DetailNetwork(nn.Module):
    """Residual blocks at the coarse resolution, and a pixel shuffle.

    It sees only differences between neighbours and has no biases. So it ignores an offset, its result grows in
    proportion to the contrast, flat ground stays flat, and no rounding touches the radiometry. The differences are
    divided by their local envelope, so that 8 bits resolve dark water as finely as the cloud beside it.
    """

    exported = ("factors",)

    def __init__(self, scale: int, channels: int, width: int, blocks: int, envelope_reach: int = 0) -> None:
        super().__init__()
        if min(channels, width) < 1:
            raise ValueError("channels and width are 1 or more")
        self.scale, self.channels, self.envelope_reach = scale, channels, envelope_reach
        self.stem = convolution(2 * channels, width)
        self.blocks = nn.ModuleList(Residual(width) for _ in range(blocks))
        self.head = convolution(width, channels * scale**2)
        nn.init.zeros_(self.head.weight)

    def forward(self, coarse: Tensor) -> Tensor:
        """(image, channel, row, column), in single precision, to its detail at the fine resolution."""
        phases, unit = self._phases(coarse)
        return pixel_shuffle(phases * unit, self.scale)

    def factors(self, coarse: Tensor) -> tuple[Tensor, Tensor]:
        """The detail in units of the envelope, and the envelope at the coarse resolution."""
        phases, unit = self._phases(coarse)
        return pixel_shuffle(phases, self.scale), unit

    def _phases(self, coarse: Tensor) -> tuple[Tensor, Tensor]:
        features = steps(coarse)
        unit = envelope(features, self.envelope_reach) if self.envelope_reach else coarse[:, :1] * 0 + 1
        features = features / unit
        for layer in (self.stem, *self.blocks, self.head):
            features = layer(features)
        return features, unit


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(convolution(width, width), nn.ReLU(inplace=True), convolution(width, width))

    def forward(self, features: Tensor) -> Tensor:
        found: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return found + features
