"""SSADFN: a recurrent network over the bands. docs/methods.md gives the paper, and where this departs from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from clearcube.methods.contract import Input, Tiling
from clearcube.methods.upscale.projection import Deblurring, Projection, Sample, fit_bytes
from clearcube.methods.upscale.ssadfn.passes import Sizes, both_passes
from clearcube.raster import Array

_REACH = 10  # pixels, besides the adjacent patches
_LARGEST_CELL = 128
_LONGEST_RUN = 32


@dataclass(frozen=True)
class Ssadfn(Deblurring):
    scales: ClassVar = (2, 4, 8)
    kind: ClassVar = f"{__name__}.network:SSADFN"
    graphs: ClassVar = ("differences", "forward_unit", "backward_unit")

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        bands, sizes = inputs[0].shape[0], Sizes(**self.weights.config)
        run_bytes = min(bands, _LONGEST_RUN) * (4 * sizes.width + 16 * sizes.scale**2) + 80 * sizes.width
        pixel_bytes = run_bytes + (40 + 4 * sizes.scale**2) * bands
        tiling = self.cells(bands, _REACH + sizes.patch, pixel_bytes, _LARGEST_CELL)
        return tiling._replace(fit_bytes=fit_bytes(bands), held_bytes=self.network.held_bytes)

    def fit(self, inputs: Sequence[Input]) -> Projection:
        sample = Sample.of(inputs[0])
        return self.projection(partial(self._detail, np.flatnonzero(sample.units.varies)), sample)

    def _detail(self, live: Array, images: Array) -> Array:
        """A long spectrum is dealt into runs that are too short to be forgotten. Flat bands take no part."""
        detail = np.zeros((len(images), *(size * self.scale for size in images.shape[1:])), np.float32)
        count, sizes = -(-len(live) // _LONGEST_RUN), Sizes(**self.weights.config)
        for run in (live[first::count] for first in range(count)):
            detail[run] = both_passes(self.network, np, sizes, images[None, run])[1][0]
        return detail
