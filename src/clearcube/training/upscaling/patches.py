"""Random, augmented patches of the user's scenes.

The pixels stay on the device. The host draws only a few numbers for each patch, and the device cuts a batch at once.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from clearcube.methods.upscale.guides import USUAL_GUIDES
from clearcube.ops.resampling import bicubic
from clearcube.raster import Array
from clearcube.training.upscaling.dataset import LEAST_SIDE, Groups

_ZOOMS = np.linspace(1, 1.5, 17)[1:]
_NOISY = 0.1  # the share of patches that get noise, so that noise is not taken for detail
_NOISE_SAMPLES = 2**20


class Augmentation(NamedTuple):
    """The shares of patches that are varied in each way. All are turned and flipped."""

    shrunk: float = 0
    """By up to 1.5, each axis by its own factor."""
    shuffled: float = 0
    """Any bands, in any order."""
    mixed: float = 0
    """Linear mixtures of the bands."""
    unrelated: float = 0
    """One channel shows other ground, so that what one band alone holds does not leak into the others."""


FULL = Augmentation(shrunk=0.5, shuffled=0.25, mixed=0.1, unrelated=0.03)


class Patches:
    """Each group is drawn from equally often, and each crop within it by its area. Small crops are mirrored."""

    def __init__(self, groups: Groups, device: torch.device) -> None:
        crops = [crop for group in groups for crop in group]
        areas = [np.array([crop[0].size for crop in group]) for group in groups]
        self.cumulative = np.cumsum(np.hstack([area / area.sum() for area in areas]) / len(groups))
        self.shapes = np.array([crop.shape for crop in crops])
        distinct = {id(crop): crop for crop in crops}  # a source may be named several times
        self.values = torch.empty(sum(crop.size for crop in distinct.values()), device=device)
        starts, end = {}, 0
        for key, crop in distinct.items():
            starts[key], end = end, end + crop.size
            self.values[starts[key] : end] = torch.from_numpy(crop.ravel())
        self.starts = np.array([starts[id(crop)] for crop in crops])
        self.noise = torch.from_numpy(np.random.default_rng(0).standard_normal(_NOISE_SAMPLES, np.float32)).to(device)
        self.zooms: dict[int, Tensor] = {}

    def side(self, wanted: int, scale: int) -> int:
        """In coarse pixels: the wanted side, or less if no crop is that large."""
        side = min(wanted, int(self.shapes[:, 1:].min(axis=1).max()) // scale)
        return side - side % LEAST_SIDE

    def draw(
        self, random: np.random.Generator, count: int, channels: int, side: int, shares: Augmentation
    ) -> tuple[Array, Array, Array, Array]:
        """The arguments with which `cut` gives that many patches, `side` fine pixels square."""
        crops = self.cumulative.searchsorted(random.random(count)).clip(max=len(self.shapes) - 1)
        bands, sizes = self.shapes[crops, :1], self.shapes[crops, 1:]
        shuffled, mixed, unrelated = random.random((3, count, 1)) < np.array(shares[1:])[:, None, None]
        zooms = random.integers(len(_ZOOMS), size=(int(count * shares.shrunk), 2))
        spans = np.vstack([_spans(side)[zooms], np.full((count - len(zooms), 2), side)])
        strides = np.stack([sizes[:, 1], np.ones(count, int)], axis=1)
        turned = random.random((count, 1)) < 0.5
        sizes, strides = (np.where(turned, pair[:, ::-1], pair) for pair in (sizes, strides))
        first = random.integers(np.maximum(sizes - spans, 0) + 1)
        first = np.where(random.random((count, 2)) < 0.5, first, -first - spans)  # the mirror image reads backwards
        axes = np.stack([first, sizes, strides], axis=2)[:, None].repeat(channels, axis=1)

        mixtures = np.eye(channels) + mixed[..., None] * random.normal(0, 0.4, (count, channels, channels))
        patch = np.flatnonzero(unrelated)
        channel = random.integers(channels, size=len(patch))
        axes[patch, channel] = axes[patch, channel, ::-1]
        mixtures[patch, channel] *= random.uniform(0, 3, (len(patch), 1))
        starts = self.starts[crops, None] + _bands(random, bands, channels, shuffled) * sizes.prod(axis=1)[:, None]
        return starts, axes, zooms, mixtures.astype(np.float32)

    def cut(self, side: int, starts: Tensor, axes: Tensor, zooms: Tensor, mixtures: Tensor) -> Tensor:
        """(patch, channel, row, column). The first patches are the shrunk ones, for which `zooms` has the factors."""
        shrunk = len(zooms)
        patches = self._gather(starts[shrunk:], axes[shrunk:], side)
        if shrunk:
            down, across = self._zooms(side)[zooms, None].unbind(1)
            large = self._gather(starts[:shrunk], axes[:shrunk], down.shape[-1])
            patches = torch.cat([down @ large @ across.mT, patches])
        return (mixtures @ patches.flatten(2)).view(patches.shape)

    def noisy(self, coarse: Tensor, levels: Tensor, seeds: Tensor) -> Tensor:
        """With white noise of each patch's level, from a stored sequence that `seeds` says where to enter."""
        places = (seeds[:, None] + torch.arange(coarse[0].numel(), device=coarse.device)) % _NOISE_SAMPLES
        return coarse + (levels[:, None] * self.noise[places]).view(coarse.shape)

    def _gather(self, starts: Tensor, axes: Tensor, side: int) -> Tensor:
        first, size, stride = axes[..., None].unbind(-2)
        places = (first + torch.arange(side, device=axes.device)) % (2 * size)
        rows, columns = (torch.minimum(places, 2 * size - 1 - places) * stride).unbind(2)
        return self.values.take((starts[..., None] + rows)[..., None] + columns[..., None, :])

    def _zooms(self, side: int) -> Tensor:
        """(zoom, side, widest span): bicubic reductions, padded with zeros."""
        if side not in self.zooms:
            spans = _spans(side).tolist()
            matrices = np.stack([np.pad(bicubic(side, span), [(0, 0), (0, spans[-1] - span)]) for span in spans])
            self.zooms[side] = torch.from_numpy(matrices).to(self.values.device)
        return self.zooms[side]


def draw_noise(
    random: np.random.Generator, count: int, share: float = _NOISY, least: float = 0.02
) -> tuple[Array, Array]:
    """The arguments for `Patches.noisy`: that share of the patches get from `least` to 0.4 contrasts."""
    levels = (random.random(count) < share) * np.exp(random.uniform(np.log(least), np.log(0.4), count))
    return levels.astype(np.float32), random.integers(_NOISE_SAMPLES, size=count)


def _spans(side: int) -> Array:
    return np.round(side * _ZOOMS).astype(int)


def _bands(random: np.random.Generator, bands: Array, channels: int, shuffled: Array) -> Array:
    """A colour image's own bands, or a cube's about as far apart as its guides are. `bands` is (patch, 1)."""
    widest = np.maximum(np.minimum(1 + 2 * bands // USUAL_GUIDES, bands // channels), 1)
    step = np.where(shuffled, random.integers(1, np.maximum(bands, 2)), random.integers(1, widest + 1))
    room = np.where(shuffled, bands, np.where(bands < 2 * channels, 1, bands - step * (channels - 1)))
    chosen: Array = (random.integers(room) + step * np.arange(channels)) % bands
    return chosen
