"""netCDF files and Zarr stores as xarray's Datasets, by CF's conventions."""

import re
import warnings
from contextlib import ExitStack
from datetime import date
from typing import Any

import numpy as np

from clearcube.errors import ClearcubeError, InputError, MissingExtraError, needs_extra
from clearcube.io.dates import as_date
from clearcube.io.location import Location
from clearcube.io.products.hdf5 import swath
from clearcube.raster.profile import Grid
from clearcube.sources.dataarrays import named_plane

with needs_extra("a cube", "xarray"):
    import xarray

_PER_BAND = ("wavelength", "wavelengths", "fwhm", "bbl", "good_wavelengths")


def open_dataset(file: Location) -> Any:
    """Its values stay on disk."""
    is_store = file.require().is_dir
    if is_store and not file.path:
        raise InputError(f"{file}: is a Zarr store that is not on this machine; open it with xarray, and give that")
    try:
        with ExitStack() as stack:
            dataset = _north_up(_decoded(_stored(file, is_store, stack)))
            dataset.set_close(stack.pop_all().close)
    except ImportError as error:
        raise MissingExtraError.of(f"{file}:", "xarray") from error
    except (OSError, ValueError, LookupError, TypeError) as error:
        if isinstance(error, ClearcubeError):
            raise
        kind = "Zarr store" if is_store else "netCDF file"
        raise InputError(f"{file}: is no whole {kind} ({str(error).splitlines()[0]}); copy it again") from error
    return dataset


def only_day(dataset: Any) -> date | None:
    times = [each.values for each in dataset.coords.values() if each.dtype.kind == "M" and each.size == 1]
    return as_date(times[0].flat[0], "its time") if len(times) == 1 and not np.isnat(times[0]).any() else None


def swath_of(image: Any, y: str, x: str) -> Grid | None:
    """If it has a latitude and a longitude for each pixel."""
    places = {_direction(each): each.variable for each in image.coords.values() if set(each.dims) == {y, x}}
    return swath(places["n"].transpose(y, x), places["e"].transpose(y, x)) if {"n", "e"} <= set(places) else None


def _stored(file: Location, is_store: bool, stack: ExitStack) -> Any:
    """If its root has no image, with its groups' variables: AVIRIS and NASA's ocean products keep them there."""
    options: dict[str, Any] = {"engine": "zarr", "consolidated": False}
    if not is_store:
        with file.open() as stream:  # SciPy reads the classic format, and h5netcdf version 4
            options = {"engine": "scipy" if stream.read(3) == b"CDF" else "h5netcdf"}
    source, options = str(file.path or file.on_disk), options | {"cache": False, "decode_cf": False}
    root = stack.enter_context(xarray.open_dataset(source, **options))
    if options["engine"] == "scipy" or any(each.ndim > 1 for each in root.data_vars.values()):
        return root
    groups = [stack.enter_context(group) for group in xarray.open_groups(source, **options).values()]
    names = [key for group in groups for key, each in group.data_vars.items() if each.ndim > 1]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"{file}: has {name} in several groups; open one with xarray, and give that")
    return xarray.merge(groups, compat="override", join="exact", combine_attrs="override")


def _decoded(stored: Any) -> Any:
    """Images of integers stay packed, as a GeoTIFF's do."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of several fill values and of variables that are named but absent
        dataset, packed = (
            xarray.decode_cf(stored.copy(), mask_and_scale=unpack, decode_coords="all", decode_timedelta=False)
            for unpack in (True, False)
        )
    dataset = dataset.set_coords(
        [key for key, each in dataset.data_vars.items() if key in _PER_BAND or _direction(each)]
    )
    for key in list(dataset.data_vars):
        if packed[key].dtype.kind in "iu" and "_Unsigned" not in packed[key].attrs:
            dataset[key] = packed[key].variable
    return dataset


def _north_up(dataset: Any) -> Any:
    """netCDF's rows usually run northwards, and other rasters' southwards."""
    for image in dataset.data_vars.values():
        if (plane := named_plane(image)) and plane[0] in image.coords:
            y = image[plane[0]]
            if (image.rio.crs or _direction(y)) and y[0] < y[-1]:
                return dataset.isel({plane[0]: slice(None, None, -1)})
    return dataset


def _direction(variable: Any) -> str | None:
    """North's or east's initial, if it holds latitudes or longitudes."""
    match = re.fullmatch(r"degrees?_?(n|e)(orth|ast)?", str(variable.attrs.get("units")), re.IGNORECASE)
    return match[1].lower() if match else None
