"""The network that tells a sensor's blur from the edges and texture of one band."""

from torch import Tensor, nn

from clearcube.methods.upscale.layers import convolution, envelope, steps
from clearcube.methods.upscale.mtf import BLURS


class BlurClassifier(nn.Module):
    """Every place gives logits for `BLURS`, and a weight that says how much it shows."""

    exported = ("forward",)

    def __init__(self, scale: int, width: int, layers: int) -> None:
        super().__init__()
        if width < 1:
            raise ValueError("width is 1 or more")
        self.stem = nn.Conv2d(2, width, 5, bias=False)
        body: list[nn.Module] = [nn.ReLU(), nn.Conv2d(width, width, 3, stride=2), nn.ReLU()]
        for _ in range(layers):
            body += [nn.Conv2d(width, width, 3), nn.ReLU()]
        self.body = nn.Sequential(*body, convolution(width, 2 * width, 1, bias=True), nn.ReLU())
        self.attention, self.head = (convolution(2 * width, size, 1, bias=True) for size in (1, len(BLURS)))
        for layer in (self.stem, *self.body):
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(image, 1, row, column) to the means of the weighted logits and of the weights, which can be pooled."""
        differences = steps(images)[:, :, :-1, :-1]
        features = self.body(self.stem(differences) / envelope(differences, 4)[:, :, 2:-2, 2:-2])
        weights = self.attention(features).float().sigmoid() + 1e-6
        return (self.head(features) * weights).mean((2, 3)), weights.mean((2, 3))
