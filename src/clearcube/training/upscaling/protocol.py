"""The experiment of SSADFN's paper: its bands, its split and its patches."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
from torch import Tensor

from clearcube.raster import Array
from clearcube.raster.window import Window
from clearcube.training.upscaling import ssadfn
from clearcube.training.upscaling.pieces import Groups

EPOCHS = 300
_BATCH, _PART = 16, 2


@dataclass(frozen=True)
class Protocol:
    shape: tuple[int, int, int]
    """Of the scene as it is published."""
    bands: slice
    training: Window
    tests: tuple[Window, ...]
    patches: Mapping[int, tuple[int, int]]
    """For each scale, the side of the fine patches and the step between them."""

    def test_windows(self, scale: int) -> list[Window]:
        """Cut to whole coarse pixels."""
        return [test._replace(right=test.right - test.shape[1] % scale) for test in self.tests]

    def corners(self, scale: int) -> list[tuple[int, ...]]:
        """Of the patches, in coarse pixels of the training part."""
        side, step = self.patches[scale]
        return list(product(*(range(0, (size - side) // scale + 1, step // scale) for size in self.training.shape)))


PROTOCOLS = {
    # The central 2304 x 2048 pixels, of which the top 512 rows are four test images.
    "chikusei": Protocol(
        (128, 2517, 2335),
        slice(49, 80),
        Window(618, 143, 2410, 2191),
        tuple(Window(106, left, 618, left + 512) for left in range(143, 2191, 512)),
        {scale: (16 * scale, 16 * scale) for scale in (2, 4, 8)},
    ),
    "pavia": Protocol(
        (102, 1096, 715),
        slice(35, 66),
        Window(0, 0, 1096, 512),
        tuple(Window(top, 512, top + 256, 715) for top in range(0, 1024, 256)),
        dict.fromkeys((2, 4, 8), (64, 32)),
    ),
}


class ProtocolLesson(ssadfn.Lesson):
    """Every patch of a fixed grid once in an epoch, with its true neighbours, and nothing varied."""

    def follow(self, protocol: Protocol, seed: int) -> None:
        self.corners, self.seed = protocol.corners(self.sensor.scale), seed
        self.side = protocol.patches[self.sensor.scale][0] // self.sensor.scale
        self.epoch = math.ceil(len(self.corners) / _BATCH)

    def study(self, training: Groups, validation: Groups) -> None:
        ((self.fine,),) = training
        coarse, self.detail = self.pair(self.fine)
        self.coarse = np.pad(coarse, [(0, 0), *[(self.network.sizes.patch,) * 2] * 2], "edge")

    def parts(self, step: int) -> int:
        return _BATCH // _PART

    def losses(self, random: np.random.Generator, step: int, part: int) -> list[Tensor]:
        order = np.random.default_rng([self.seed, step // self.epoch]).permutation(len(self.corners))
        chosen = order.take(np.arange(_PART) + step % self.epoch * _BATCH + part * _PART, mode="wrap")

        def cut(images: Array, scale: int, margin: int = 0) -> Array:
            corners, side = (self.corners[place] for place in chosen), self.side + 2 * margin
            windows = (Window(top, left, top + side, left + side).scaled(scale) for top, left in corners)
            return np.array([images[window.slices] for window in windows])

        scale, margin = self.sensor.scale, self.network.sizes.patch
        return [self.loss(cut(self.coarse, 1, margin), cut(self.detail, scale), cut(self.fine, scale), margin)]
