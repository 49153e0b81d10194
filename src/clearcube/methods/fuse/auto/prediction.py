"""The model of one date, and what it does to one cell."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clearcube.methods.fuse.layers import Units
from clearcube.ops.blocks import Blocks
from clearcube.ops.bounds import Bounds
from clearcube.ops.filters import box_mean
from clearcube.ops.subspace import mix
from clearcube.raster import Array
from clearcube.raster.window import Window

HALO = 2


class Variance(NamedTuple):
    """Each band's: a part that is the same everywhere, and a factor for the local square of the change in detail."""

    even: Array
    uneven: Array


@dataclass(frozen=True)
class Prediction:
    """It maps the details of the neighbouring dates, and its results are in standard units until the last step."""

    blocks: Blocks
    units: Units
    bounds: Bounds
    mixing: Array
    """From all dates' details to the bands' own, their change between two dates, and any local components."""
    surfaces: Array
    """Coefficients: of the bands' levels, and perhaps of the timing and of the local components' slopes."""
    smoothing: float
    variance: Variance | None

    def map(self, prepared: Array, context: Window, core: Window) -> tuple[Array, ...]:
        bands = prepared.shape[1]
        mixed = mix(self.mixing, prepared.reshape(-1, *context.shape))
        detail, change, components = np.split(mixed, [bands, 2 * bands])
        image, timing, slopes = np.split(self.blocks.surface(self.surfaces, context), [bands, bands + 1])
        image += detail
        if self.smoothing:
            smooth = box_mean(detail)
            smooth -= detail
            image += np.multiply(smooth, self.smoothing, out=smooth)
        if len(timing):
            image += np.multiply(timing, change, out=detail)
            for component, slope in zip(components, slopes.reshape(-1, *image.shape), strict=True):
                image += np.multiply(slope, component, out=slope)
        results = [self.units.undo(image[core.slices])]
        if self.variance:
            variance = self.variance.even + self.variance.uneven * box_mean(box_mean(change**2))[core.slices]
            results.append(np.sqrt(variance) * self.units.spread)
        return tuple(results)
