"""MODIS at 500 m, as HDF4: daily reflectance (MOD09GA, MYD09GA) and nadir reflectance (MCD43A4)."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import rasterio

from clearcube.errors import InputError, needs_extra
from clearcube.io import dates
from clearcube.io.blocks import decoded_once
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.products.common import chosen, described, parsing, without_clouds
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Band, Grid, Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

# Each band's name, and its first and last nanometre.
_BANDS = [
    ("red", 620, 670),
    ("nir", 841, 876),
    ("blue", 459, 479),
    ("green", 545, 565),
    ("nir2", 1230, 1250),
    ("swir1", 1628, 1652),
    ("swir2", 2105, 2155),
]
_FIELDS = ("sur_refl_b0{}_1", "Nadir_Reflectance_Band{}")
_STATE = "state_1km_1"
_SINUSOIDAL = "+proj=sinu +lon_0=0 +x_0=0 +y_0=0 +R=6371007.181 +units=m"
_LOCK = threading.Lock()  # HDF4 is not safe for threads


def read(path: Location, request: Request) -> Scene:
    with _opened(path) as file, parsing(path, "MODIS file"):
        shapes, text = {name: facts[1] for name, facts in file.datasets().items()}, file.attributes()
        pattern = next((pattern for pattern in _FIELDS if pattern.format(1) in shapes), None)
        if pattern is None:
            raise InputError(f"{path}: is not MOD09GA, MYD09GA or MCD43A4; convert it to GeoTIFF")
        aliases = {alias: str(number) for number, band in enumerate(_BANDS, 1) for alias in (f"B{number}", band[0])}
        numbers = chosen(path, request.variable, aliases) if request.variable else list("1234567")
        attributes = file.select(pattern.format(1)).attributes()
        scale = min(attributes["scale_factor"], 1 / attributes["scale_factor"])  # MOD09GA's divides
        (west, north), (east, south) = (
            map(float, re.findall(rf"{corner}=\((.*?),(.*?)\)", text["StructMetadata.0"])[0])
            for corner in ("UpperLeftPointMtrs", "LowerRightMtrs")
        )
        nodata = attributes["_FillValue"]

    def layers(names: list[str], dtype: str) -> Scene:
        rows, columns = shapes[names[0]]
        transform = (east - west) / columns, 0, west, 0, (south - north) / rows, north
        grid = Grid(rows, columns, transform, rasterio.CRS.from_proj4(_SINUSOIDAL).to_wkt())
        profile = Profile(grid, (Band(),) * len(names), Encoding(np.dtype(dtype)))
        # HDF4 decodes a field from its start.
        return decoded_once(Scene(str(path), profile, partial(_read, path, names)), (rows, columns))

    facts = (_BANDS[int(number) - 1] for number in numbers)
    bands = [Band(name, (first + last) / 2, last - first, scale=scale) for name, first, last in facts]
    # MCD43A4 stands for the middle of its 16 days, which only the granule's name gives.
    day = dates.date_in("".join(re.findall(r"\.A\d{7}\.", text.get("CoreMetadata.0", ""))[:1]), str(path))
    scene = described(layers(list(map(pattern.format, numbers)), "int16"), path, bands, nodata, str(day or ""))
    return without_clouds(scene, layers([_STATE], "uint16"), _cloudy) if request.clear and _STATE in shapes else scene


@contextmanager
def _opened(path: Location) -> Iterator[Any]:
    with needs_extra(f"{path}: HDF4", "modis"):
        from pyhdf.error import HDF4Error
        from pyhdf.SD import SD
    try:
        with _LOCK:
            file = SD(str(path.on_disk))
            try:
                yield file
            finally:
                file.end()
    except HDF4Error as error:
        raise InputError(f"{path}: is no whole HDF4 file ({error}); download it again") from error


def _read(path: Location, names: list[str], window: Window) -> Block:
    with _opened(path) as file, parsing(path, "MODIS file"):
        return Block(np.stack([file.select(name).get([window.top, window.left], list(window.shape)) for name in names]))


def _cloudy(state: Array) -> Array:
    """Cloudy or mixed; shadow, the internal cloud flag, or next to a cloud; or thick cirrus."""
    flags: Array = np.isin(state & 3, (1, 2)) | (state & (1 << 2 | 1 << 10 | 1 << 13) != 0) | (state >> 8 & 3 == 3)
    return flags
