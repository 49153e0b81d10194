"""A result as the kind of array that the caller gave. For a file that is a DataArray."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np

from clearcube.errors import MissingExtraError, OptionError
from clearcube.io.products import Request
from clearcube.raster.profile import Profile
from clearcube.raster.scene import array_scene
from clearcube.sources.scenes import Reading, part_of
from clearcube.sources.types import is_xarray


def require_xarray(name: str) -> None:
    """Before any work is done on a file whose result stays in memory."""
    try:
        import clearcube.sources.dataarrays  # noqa: F401
    except MissingExtraError as error:
        raise OptionError(f"{name}: give `out`, or for a DataArray run: pip install 'clearcube[xarray]'") from error


def like(given: Any, values: Any, profile: Profile, reading: Reading) -> Any:
    """`values` are (band, row, column)."""
    if not isinstance(given, np.ndarray):
        from clearcube.sources import cubes, dataarrays

        if is_xarray(given):
            return cubes.like(given, values, profile, reading.request)
        return dataarrays.described(values, profile)
    values = values if given.ndim == 3 else values[0]
    if isinstance(given, np.ma.MaskedArray):
        given = np.moveaxis(given, profile.channel_axis, 0)
        part = part_of(array_scene(given), reading.window, reading.bounds)
        mask = np.ma.getmaskarray(given)[..., *part.slices[1:]]
        for axis in (-2, -1):
            mask = mask.take(
                ((np.arange(values.shape[axis]) + 0.5) * mask.shape[axis] // values.shape[axis]).astype(int), axis
            )
        values = np.ma.array(values, mask=mask)
    return _in_order(values, profile)


def series_like(
    given: Any, results: Mapping[str, Mapping[date, Any]], profiles: Mapping[str, Profile], variable: str | None
) -> Any:
    """Each output's images: by date for a mapping, and else along a dimension. One output goes without its name."""
    if isinstance(given, Mapping) and not is_xarray(given) and "type" not in given:
        arrays = {
            name: {day: _in_order(image, profiles[name]) for day, image in images.items()}
            for name, images in results.items()
        }
        return arrays if len(arrays) > 1 else next(iter(arrays.values()))
    from clearcube.sources.cubes import stacked

    return stacked(given, results, profiles, Request(variable, clear=True))


def _in_order(values: Any, profile: Profile) -> Any:
    """Pillow and OpenCV want it so in memory too."""
    return np.moveaxis(values, 0, profile.channel_axis).copy() if profile.channel_axis else values
