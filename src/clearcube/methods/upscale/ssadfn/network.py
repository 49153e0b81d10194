"""SSADFN's network. The numbers in comments are those of the paper's equations."""

from dataclasses import dataclass
from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from clearcube.methods.upscale.layers import ChannelAttention, convolution, feature_shuffle, initialise, steps

BATCH_PIXELS = 2**15  # larger batches of bands fall out of the cache
_AROUND = [place for place in product((-1, 0, 1), repeat=2) if any(place)]
_PLACES = {0: [], 3: [place for place in _AROUND if max(place) < 1], 8: _AROUND}


@dataclass(frozen=True)
class Sizes:
    """The defaults are the paper's."""

    scale: int
    width: int = 64
    fine_width: int = 64
    """Between the pixel shuffles."""
    patch: int = 16
    """How far away the adjacent patches lie."""
    adjacent_bands: int = 4
    """m, on either side."""
    adjacent_patches: int = 8
    """n."""
    spatial_blocks: int = 3
    """M."""
    spectral_blocks: int = 2
    """N."""
    pixel_attention: int = 1
    channel_attention: int = 1
    """0 puts a plain convolution in an attention's place."""

    def __post_init__(self) -> None:
        if self.adjacent_patches not in _PLACES:
            raise ValueError("adjacent_patches is 0, 3 or 8")
        if min(self.width, self.fine_width, self.patch, self.adjacent_bands) < 1:
            raise ValueError("width, fine_width, patch and adjacent_bands are 1 or more")


class SSADFN(nn.Module):
    """A forward pass over the bands for spatial detail, and a backward pass that corrects their spectra.

    Like auto's network, it sees only differences between neighbours, and its convolutions have no biases.
    """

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
        images, bands = coarse.shape[:2]
        around = _Surroundings(coarse, margin, self.sizes)
        count = max(BATCH_PIXELS // coarse[:, 0].numel(), 1)
        batches = [range(start, min(start + count, bands)) for start in range(0, bands, count)]

        states: list[Tensor] = []
        for batch in batches:
            for context in self._context(around, batch).chunk(len(batch)):
                states.append(silu(context + self.forward_memory(states[-1]) if states else context))
        later = torch.zeros_like(states[0])
        states.insert(0, later)

        spatial, final = [], []
        for batch in reversed(batches):
            own, earlier = (torch.cat([states[band + shift] for band in batch]) for shift in (1, 0))
            first, second, third = (
                stem(part) for stem, part in zip(self.image_stems, around.bands(batch), strict=True)
            )
            ready = first + self.state_stems[0](own), second + self.state_stems[1](earlier), third  # (9) to (11)
            corrections = []
            for *streams, last in reversed(list(zip(*(part.chunk(len(batch)) for part in ready), strict=True))):
                streams.append(last + self.state_stems[2](later))
                for block in self.spectral:
                    streams = block(streams)
                later = silu(self.backward_fusion(torch.cat(streams, dim=1)))
                corrections.append(later)
            spatial.append(self.spatial_head(own))
            final.append(spatial[-1] + self.spectral_head(torch.cat(corrections[::-1])))
        first, second = (torch.unflatten(torch.cat(parts[::-1]), 0, (bands, images)) for parts in (spatial, final))
        return first.transpose(0, 1), second.transpose(0, 1)

    def _context(self, around: "_Surroundings", batch: range) -> Tensor:
        """All of the forward unit that needs no hidden state."""
        streams = [self.band_stem(around.band(batch)), self.patches_stem(around.patches(batch))]
        for block in self.spatial:
            streams = block(streams)
        context: Tensor = self.forward_fusion(torch.cat(streams, dim=1))
        return context


class _Surroundings:
    """Each band's inputs, (1), as (band and image, channel, row, column).

    The first and last band are repeated outwards, and beyond the border the ground is flat.
    """

    def __init__(self, coarse: Tensor, margin: int, sizes: Sizes) -> None:
        self.sizes, self.start, self.shape = (
            sizes,
            sizes.patch + margin,
            [size - 2 * margin for size in coarse.shape[2:]],
        )
        differences = steps(coarse.transpose(0, 1).flatten(0, 1)[:, None]).permute(0, 2, 3, 1)
        self.steps = torch.unflatten(nn.functional.pad(differences, (0, 0, *[sizes.patch] * 4)), 0, coarse.shape[1::-1])

    def band(self, batch: range) -> Tensor:
        return self._gather(batch, [(0, 0, 0)])

    def bands(self, batch: range) -> list[Tensor]:
        """The band, those before it and those after it."""
        count = self.sizes.adjacent_bands
        sides = range(1), range(-count, 0), range(1, count + 1)
        return [self._gather(batch, [(shift, 0, 0) for shift in side]) for side in sides]

    def patches(self, batch: range) -> Tensor:
        """Without adjacent patches, the paper's ablation puts the adjacent bands here."""
        count = self.sizes.adjacent_bands
        places = [(0, down, across) for down, across in _PLACES[self.sizes.adjacent_patches]]
        return self._gather(batch, places or [(shift, 0, 0) for shift in range(-count, count + 1)])

    def _gather(self, batch: range, places: list[tuple[int, int, int]]) -> Tensor:
        parts = []
        for shift, down, across in places:
            top, left = (self.start + self.sizes.patch * step for step in (down, across))
            window = self.steps[:, :, top : top + self.shape[0], left : left + self.shape[1]]
            parts.append(window[[min(max(band + shift, 0), len(window) - 1) for band in batch]])
        return torch.cat(parts, dim=-1).flatten(0, 1).permute(0, 3, 1, 2)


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
    """One pixel shuffle for each factor of two, down to (image, row, column) in single precision."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        widths = [sizes.width, *[sizes.fine_width] * (sizes.scale.bit_length() - 2), 1]
        self.stages = nn.ModuleList(convolution(inputs, 4 * outputs) for inputs, outputs in pairwise(widths))
        initialise(self.stages[-1], lambda weight: weight.normal_(std=1e-3))

    def forward(self, features: Tensor) -> Tensor:
        for stage in self.stages:
            features = feature_shuffle(stage(features), 2)
        return features[:, 0].float()
