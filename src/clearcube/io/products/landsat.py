"""Landsat 4 to 9, Collection 2: surface reflectance and temperature of level 2, and reflectance of level 1."""

import math
import re

from clearcube.errors import MissingInputError
from clearcube.io import gdal
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.products.common import (
    chosen,
    described,
    joined,
    parsing,
    refuse_variable,
    without_clouds,
)
from clearcube.raster import Array
from clearcube.raster.profile import Band
from clearcube.raster.scene import Scene

_ID_LENGTH = 41
# Each band's name, and its first and last nanometre.
_OLI = {
    "1": ("coastal", 435, 451),
    "2": ("blue", 452, 512),
    "3": ("green", 533, 590),
    "4": ("red", 636, 673),
    "5": ("nir", 851, 879),
    "6": ("swir1", 1566, 1651),
    "7": ("swir2", 2107, 2294),
    "ST_B10": ("temperature", 10600, 11190),
}
_TM = {
    "1": ("blue", 450, 520),
    "2": ("green", 520, 600),
    "3": ("red", 630, 690),
    "4": ("nir", 770, 900),
    "5": ("swir1", 1550, 1750),
    "7": ("swir2", 2080, 2350),
    "ST_B6": ("temperature", 10400, 12500),
}


def read(path: Location, request: Request) -> Scene | None:
    prefix = path.name[:_ID_LENGTH]
    if not (mtl := path.sibling(f"{prefix}MTL.txt")):
        return None
    with parsing(mtl, "Landsat MTL file"):
        groups = _groups(mtl)
        attributes = groups["IMAGE_ATTRIBUTES"]
        if attributes["SENSOR_ID"] == "MSS":
            return None
        table = _OLI if "OLI" in attributes["SENSOR_ID"] else _TM
        names = {key: groups["PRODUCT_CONTENTS"].get(f"FILE_NAME_BAND_{key}") for key in table}
        files = {key: file for key, name in names.items() if name and (file := path.sibling(name))}
        if path.suffix.lower() == ".tif":
            refuse_variable(path, request.variable)
            if not (keys := [key for key, file in files.items() if file.name.lower() == path.name.lower()]):
                return None
        elif request.variable:
            aliases = {alias: key for key in files for alias in (f"B{key}" if key.isdigit() else key, table[key][0])}
            keys = chosen(path, request.variable, aliases)
        elif not (keys := [key for key in files if key.isdigit()] or list(files)):
            raise MissingInputError(f"{path}: has no band file beside it; unpack the whole product into one folder")
        bands = [_band(key, table[key], groups) for key in keys]
        scene = joined(str(path), [gdal.read(files[key]).scene for key in keys])
        scene = described(scene, mtl, bands, 0, attributes["DATE_ACQUIRED"])
    if not request.clear:
        return scene
    quality = path.sibling(f"{prefix}QA_PIXEL.TIF")
    return without_clouds(scene, gdal.read(quality).scene if quality else None, _cloudy)


def _groups(mtl: Location) -> dict[str, dict[str, str]]:
    """The same keys stand in several groups, with other values."""
    groups: dict[str, dict[str, str]] = {}
    entries: dict[str, str] = {}
    for key, value in re.findall(r'(\w+)\s*=\s*"?([^"\n]*)', mtl.read_text()):
        if key == "GROUP":
            entries = groups.setdefault(value.strip(), {})
        entries[key] = value.strip()
    return groups


def _band(key: str, facts: tuple[str, int, int], groups: dict[str, dict[str, str]]) -> Band:
    (name, first, last), quantity, sun = facts, "REFLECTANCE", 1.0
    if not key.isdigit():
        quantity, entries = "TEMPERATURE", groups["LEVEL2_SURFACE_TEMPERATURE_PARAMETERS"]
    elif groups["PRODUCT_CONTENTS"]["PROCESSING_LEVEL"].startswith("L2"):
        entries = groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"]
    else:
        entries = groups["LEVEL1_RADIOMETRIC_RESCALING"]
        sun = math.sin(math.radians(float(groups["IMAGE_ATTRIBUTES"]["SUN_ELEVATION"])))
    scale, offset = (float(entries[f"{quantity}_{term}_BAND_{key}"]) / sun for term in ("MULT", "ADD"))
    return Band(name, (first + last) / 2, last - first, None, scale, offset, None if key.isdigit() else "K")


def _cloudy(quality: Array) -> Array:
    """QA_PIXEL's bits 0 to 4: fill, a cloud's margin, cirrus, cloud and shadow."""
    flags: Array = quality & 0b11111 != 0
    return flags
