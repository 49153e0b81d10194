"""A result as the kind of array that the caller gave."""

from typing import Any

import numpy as np

from clearcube.raster.profile import Profile
from clearcube.raster.scene import array_scene
from clearcube.sources.scenes import Reading, part_of


def like(given: Any, values: Any, profile: Profile, reading: Reading) -> Any:
    """`values` are (band, row, column)."""
    if not isinstance(given, np.ndarray):
        from clearcube.sources.dataarrays import Layout

        return Layout.of(given, "the array").dressed(values, profile)
    values = values if given.ndim == 3 else values[0]
    if isinstance(given, np.ma.MaskedArray):
        part = part_of(array_scene(given), reading.window, reading.bounds)
        mask = np.ma.getmaskarray(given)[..., *part.slices[1:]]
        for axis in (-2, -1):
            mask = mask.take(
                ((np.arange(values.shape[axis]) + 0.5) * mask.shape[axis] // values.shape[axis]).astype(int), axis
            )
        return np.ma.array(values, mask=mask)
    return values
