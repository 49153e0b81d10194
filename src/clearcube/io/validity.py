"""Stored values that a file's metadata rules out, beside its one nodata value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clearcube.raster.encoding import Block, holds, value_range
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window


def with_valid(scene: Scene, low: float = -math.inf, high: float = math.inf, missing: Sequence[float] = ()) -> Scene:
    """The scene with nodata in place of the missing values, and of those below `low` or above `high`."""
    encoding = scene.profile.encoding
    dtype, (least, most) = encoding.dtype, value_range(encoding.dtype)
    missing = [value for value in missing if holds(dtype, value) and value != encoding.nodata and not math.isnan(value)]
    spare = [end for end, ruled_out in ((least, low > least), (most, high < most)) if ruled_out]
    if not missing and not spare:
        return scene
    nodata = encoding.nodata
    if nodata is None:
        nodata = missing[0] if missing else math.nan if dtype.kind == "f" else spare[0]
    profile = replace(scene.profile, encoding=replace(encoding, nodata=nodata))
    if not spare and missing == [nodata]:
        return replace(scene, profile=profile)
    return replace(scene, profile=profile, read=_Valid(scene.read, max(low, least), min(high, most), missing, nodata))


@dataclass(frozen=True)
class _Valid:
    read: Read
    low: float
    high: float
    missing: Sequence[float]
    nodata: float

    def __call__(self, window: Window) -> Block:
        values, hidden = self.read(window)
        invalid = (values < self.low) | (values > self.high)
        for value in self.missing:
            invalid |= values == values.dtype.type(value)
        return Block(np.where(invalid, values.dtype.type(self.nodata), values) if invalid.any() else values, hidden)
