"""LPIPS (Zhang, Isola, Efros, Shechtman and Wang, 2018), version 0.1 with VGG16, as sums that merge across cells."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from clearcube.metrics.vgg import Vgg
from clearcube.raster import Array
from clearcube.raster.window import Window

LEAST_SIDE = 16
REACH = 112  # pixels: the deepest features' own, rounded up to their step


@dataclass(frozen=True)
class Lpips:
    vgg: Vgg
    heads: Mapping[str, Tensor]

    @torch.inference_mode()
    def sums(self, pair: Array, core: Window) -> Array:
        """(2, stage): the distances in the core, and their number. `pair` is two images in 0..1, with NaN for gaps."""
        gaps = np.isnan(pair).any(axis=(0, 1))
        images = torch.from_numpy(np.where(gaps, 0.5, pair).astype(np.float32)).expand(2, 3, -1, -1)
        valid, sums = torch.from_numpy(~gaps).float()[None], []
        for stage, features in enumerate(self.vgg(images)):
            features = features.relu_().div_(torch.linalg.vector_norm(features, dim=1, keepdim=True) + 1e-10)
            distance = torch.conv2d(features[0].sub_(features[1]).square_(), self.heads[f"lin{stage}.model.1.weight"])
            inside = core.coarsened(2**stage).slices
            weights = avg_pool2d(valid, 2**stage)[inside]
            sums.append([float((distance[inside] * weights).sum()), float(weights.sum())])
        return np.array(sums).T


def lpips(sums: Array) -> float:
    return float((sums[0] / np.maximum(sums[1], 1e-9)).sum())
