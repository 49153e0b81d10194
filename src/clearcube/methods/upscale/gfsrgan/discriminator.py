"""GFSRGAN's discriminator, and the game that it plays with the generator."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import softplus

from clearcube.methods.upscale.gfsrgan import CHANNELS

SIDE = 128


def vgg128(width: int = 64) -> nn.Sequential:
    """(image, colour, 128, 128) to a raw score for each image."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([CHANNELS, width, 2 * width, 4 * width, 8 * width, 8 * width]):
        if layers:
            layers += _normalised(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False))
        else:
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.LeakyReLU(0.2)]
        layers += _normalised(nn.Conv2d(outputs, outputs, 4, stride=2, padding=1, bias=False))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(8 * width * 4 * 4, 100), nn.LeakyReLU(0.2), nn.Linear(100, 1))


def _normalised(layer: nn.Conv2d) -> list[nn.Module]:
    """It only ever trains, so it keeps no running statistics for threads to race on."""
    return [layer, nn.BatchNorm2d(layer.out_channels, track_running_stats=False), nn.LeakyReLU(0.2)]


def ralsgan(real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
    """The generator's and the discriminator's relativistic average least-squares losses, from the scores."""
    real, fake = real - fake.mean(), fake - real.mean()
    generator = ((fake - 1).square().mean() + (real + 1).square().mean()) / 2
    return generator, ((real - 1).square().mean() + (fake + 1).square().mean()) / 2


def standard(real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
    """The same for the standard GAN of the paper's ablation."""
    return softplus(-fake).mean(), softplus(-real).mean() + softplus(fake).mean()


GAMES = {"ralsgan": ralsgan, "standard": standard}
