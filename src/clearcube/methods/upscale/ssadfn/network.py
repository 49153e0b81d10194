"""SSADFN's network. The numbers in comments are those of the paper's equations."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from clearcube.methods.upscale.layers import ChannelAttention, convolution, feature_shuffle, initialise, steps
from clearcube.methods.upscale.ssadfn.passes import Sizes, both_passes


class SSADFN(nn.Module):
    """A forward pass over the bands for spatial detail, and a backward pass that corrects their spectra.

    Like auto's network, it sees only differences between neighbours, and its convolutions have no biases.
    """

    exported = ("differences", "forward_unit", "backward_unit")

    def __init__(self, **config: int) -> None:
        super().__init__()
        self.sizes = sizes = Sizes(**config)
        width, bands = sizes.width, sizes.adjacent_bands
        self.band_stem = convolution(2, width)
        self.patches_stem = convolution(2 * (sizes.adjacent_patches or 2 * bands + 1), width)
        self.spatial = nn.ModuleList(SpatialBlock(width, sizes.pixel_attention) for _ in range(sizes.spatial_blocks))
        # A convolution over joined inputs is the sum of one over each, so the hidden state's part stands alone.
        self.forward_fusion, self.forward_memory = convolution(2 * width, width), convolution(width, width, 1)
        self.image_stems = nn.ModuleList(convolution(2 * count, width) for count in (1, bands, bands))
        self.state_stems = nn.ModuleList(convolution(width, width, 1) for _ in range(3))
        self.spectral = nn.ModuleList(
            SpectralBlock(width, sizes.channel_attention) for _ in range(sizes.spectral_blocks)
        )
        self.backward_fusion = convolution(3 * width, width, 1)
        self.spatial_head, self.spectral_head = Upsampler(sizes), Upsampler(sizes)
        for layer in (self.band_stem, self.forward_fusion, self.backward_fusion, *self.state_stems[:2]):
            initialise(layer, nn.init.kaiming_normal_)  # torch's own would fade along this path

    def forward(self, coarse: Tensor, margin: int = 0) -> tuple[Tensor, Tensor]:
        """(image, band, row, column) to the detail of the spatial image and of the final one, (2) and (8).

        The margin serves only as adjacent patches, and gets no result.
        """
        return both_passes(lambda method, *inputs: getattr(self, method)(*inputs), torch, self.sizes, coarse, margin)

    def differences(self, band: Tensor) -> tuple[Tensor]:
        """With room for the adjacent patches. Beyond the border the ground is flat."""
        return (pad(steps(band), [self.sizes.patch] * 4),)

    def forward_unit(self, band: Tensor, patches: Tensor, state: Tensor) -> tuple[Tensor]:
        """A band's hidden state, from that of the band before it."""
        streams = [self.band_stem(band), self.patches_stem(patches)]
        for block in self.spatial:
            streams = block(streams)
        return (silu(self.forward_fusion(torch.cat(streams, dim=1)) + self.forward_memory(state)),)

    def backward_unit(
        self, band: Tensor, before: Tensor, after: Tensor, own: Tensor, earlier: Tensor, later: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A band's backward state and its two details, from its own and its neighbours' images and states."""
        pairs = zip(self.image_stems, (band, before, after), self.state_stems, (own, earlier, later), strict=True)
        streams = [image_stem(image) + state_stem(state) for image_stem, image, state_stem, state in pairs]  # (9)-(11)
        for block in self.spectral:
            streams = block(streams)
        state, spatial = silu(self.backward_fusion(torch.cat(streams, dim=1))), self.spatial_head(own)
        return state, spatial, spatial + self.spectral_head(state)


class _Streams(nn.Module):
    """A multi-stream fusion residual block: each stream is convolved, all are fused, and each takes from that."""

    def __init__(self, width: int, streams: int, fusions: list[nn.Module]) -> None:
        super().__init__()
        self.entries = nn.ModuleList(convolution(width, width) for _ in range(streams))
        self.fusions = nn.ModuleList(fusions)
        self.exits = nn.ModuleList(convolution(2 * width, width) for _ in range(streams))

    def forward(self, streams: list[Tensor]) -> list[Tensor]:
        features = [silu(entry(stream)) for entry, stream in zip(self.entries, streams, strict=True)]  # (3), (4)
        fused = features[0]
        for fusion, feature in zip(self.fusions, features[1:], strict=True):
            fused = fusion(torch.cat([fused, feature], dim=1))  # (5)
        return [
            silu(way_out(torch.cat([fused, feature], dim=1))) + stream  # (6), (7)
            for way_out, feature, stream in zip(self.exits, features, streams, strict=True)
        ]


class SpatialBlock(_Streams):
    """MSFRB-Spa."""

    def __init__(self, width: int, attention: int) -> None:
        gate = PixelAttention(width) if attention else convolution(width, width)
        super().__init__(width, 2, [nn.Sequential(convolution(2 * width, width), nn.SiLU(), gate)])


class SpectralBlock(_Streams):
    """MSFRB-Spec: the earlier bands are fused in first, and then the later ones."""

    def __init__(self, width: int, attention: int) -> None:
        gates = [ChannelAttention(width) if attention else convolution(width, width) for _ in range(2)]
        super().__init__(width, 3, [nn.Sequential(convolution(2 * width, width, 1), nn.SiLU(), gate) for gate in gates])


class PixelAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = convolution(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features * torch.sigmoid(self.gate(features))


class Upsampler(nn.Module):
    """One pixel shuffle for each factor of two, down to one channel in single precision."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        widths = [sizes.width, *[sizes.fine_width] * (sizes.scale.bit_length() - 2), 1]
        self.stages = nn.ModuleList(convolution(inputs, 4 * outputs) for inputs, outputs in pairwise(widths))
        initialise(self.stages[-1], lambda weight: weight.normal_(std=1e-3))

    def forward(self, features: Tensor) -> Tensor:
        for stage in self.stages:
            features = feature_shuffle(stage(features), 2)
        return features.float()
