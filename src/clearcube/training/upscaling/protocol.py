"""The experiment of SSADFN's paper: its bands, its split and its patches."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from clearcube.raster.window import Window
from clearcube.training.gradients import Batch
from clearcube.training.upscaling import ssadfn
from clearcube.training.upscaling.dataset import Groups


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


class ProtocolTask(ssadfn.Task):
    """Every patch of a fixed grid once in an epoch, with its true neighbours, and nothing varied."""

    def follow(self, protocol: Protocol) -> None:
        self.corners, self.batch = np.array(protocol.corners(self.scale)), max(self.settings["batch"], 1)
        self.side = protocol.patches[self.scale][0] // self.scale
        self.epoch = math.ceil(len(self.corners) / self.batch)

    def load(self, training: Groups, validation: Groups) -> None:
        ((fine,),) = training
        self.fine = torch.from_numpy(fine).to(self.device)
        coarse, self.detail = self.pair(self.fine)
        self.coarse = torch.nn.functional.pad(coarse, [self.network.sizes.patch] * 4, "replicate")

    def batches(self, random: np.random.Generator, step: int) -> list[Batch]:
        order = np.random.default_rng([self.setup.seed, step // self.epoch]).permutation(len(self.corners))
        chosen = self.corners[order.take(np.arange(self.batch) + step % self.epoch * self.batch, mode="wrap")]
        return [(part,) for part in np.array_split(chosen, len(self.micro_batches(self.batch, ssadfn.MICRO_BATCH)))]

    def losses(self, *batch: Tensor) -> list[Tensor]:
        def cut(images: Tensor, scale: int, margin: int = 0) -> Tensor:
            offsets = torch.arange((self.side + 2 * margin) * scale, device=self.device)
            rows, columns = (batch[0][..., None] * scale + offsets).unbind(1)
            return images[:, rows[:, :, None], columns[:, None]].transpose(0, 1)

        scale, margin = self.scale, self.network.sizes.patch
        return [self.loss(cut(self.coarse, 1, margin), cut(self.detail, scale), cut(self.fine, scale), margin)]
