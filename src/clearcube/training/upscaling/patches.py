"""Patches of the user's scenes, varied so that a network meets more than it was given."""

import numpy as np

from clearcube.methods.upscale.guides import USUAL_GUIDES
from clearcube.ops.resampling import resize
from clearcube.ops.subspace import mix
from clearcube.raster import Array
from clearcube.training.upscaling.pieces import LEAST_SIDE, Groups

# The shares of patches that are varied in each way.
_SHUFFLED = 0.2
_MIXED = 0.05
_SHRUNK = 0.15
_ESTRANGED = 0.03  # one channel shows another place, so that what one band alone holds does not leak into the others
_VARIED = np.array([_SHUFFLED, _MIXED, _SHRUNK, _ESTRANGED])


class Patches:
    """Each group is drawn from equally often, and each piece within it by its area."""

    def __init__(self, groups: Groups, scale: int) -> None:
        self.pieces, self.scale = [piece for group in groups for piece in group], scale
        areas = [np.array([piece[0].size for piece in group]) for group in groups]
        self.chances = np.hstack([area / area.sum() for area in areas]) / len(groups)

    def draw(self, random: np.random.Generator, count: int, channels: int, side: int, *, varied: bool = True) -> Array:
        """(patch, channel, row, column), `side` coarse pixels square if the pieces allow."""
        pieces, side = self._choose(random, count, side)
        return np.array([_patch(random, piece, channels, side, _VARIED * varied) for piece in pieces])

    def draw_photos(self, random: np.random.Generator, count: int, side: int) -> Array:
        """The same in the pieces' own three colours."""
        pieces, side = self._choose(random, count, side)
        return np.array([_patch(random, piece, 3, side, _VARIED * [0, 0, 1, 0]) for piece in pieces])

    def _choose(self, random: np.random.Generator, count: int, side: int) -> tuple[list[Array], int]:
        pieces = [self.pieces[place] for place in random.choice(len(self.pieces), count, p=self.chances)]
        side = min(side, *(min(piece.shape[1:]) // self.scale for piece in pieces))
        return pieces, (side - side % LEAST_SIDE) * self.scale  # each new shape has its convolutions compiled anew


def _patch(random: np.random.Generator, piece: Array, channels: int, side: int, shares: Array) -> Array:
    shuffled, mixed, shrunk, estranged = random.random(4) < shares
    bands = random.permutation(len(piece)) if shuffled else _neighbours(random, len(piece), channels)
    span = min(side + shrunk * side * random.integers(1, 5) // 4, *piece.shape[1:])
    top, left = (random.integers(size - span + 1) for size in piece.shape[1:])
    patch = piece[np.resize(bands, channels), top : top + span, left : left + span]
    if span > side:
        patch = resize(patch, side, side)
    if mixed:
        patch = mix(random.normal(np.eye(channels), 0.4).astype(np.float32), patch)
    if estranged:
        channel = random.integers(channels)
        patch[channel] = np.rot90(patch[channel]) * random.uniform(0, 3)
    down, across, turned = random.choice([-1, 1], 3)
    return patch[:, ::down, ::across].swapaxes(1, 2 if turned > 0 else 1)


def _neighbours(random: np.random.Generator, bands: int, channels: int) -> Array:
    """A colour image's own bands, or a cube's about as far apart as its guides are."""
    if bands < 2 * channels:
        return np.arange(bands)
    run = np.arange(channels) * random.integers(1, 1 + min(1 + 2 * bands // USUAL_GUIDES, bands // channels))
    return run + int(random.integers(bands - int(run[-1])))
