"""Landsat 1 to 9: scenes of levels 1 and 2, and the tiles of Analysis Ready Data."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from xml.etree import ElementTree

from clearcube.errors import MissingInputError, OptionError
from clearcube.io import dates, gdal
from clearcube.io.layers import joined
from clearcube.io.location import Location
from clearcube.io.products import LANDSAT, Request, sensors
from clearcube.io.products.common import (
    RADIANCE,
    chosen,
    described,
    is_rescaled,
    note_alone,
    parsing,
    refuse_variable,
    without_clouds,
)
from clearcube.raster import Array
from clearcube.raster.gaps import with_valid
from clearcube.raster.profile import Band
from clearcube.raster.scene import Scene


class _Kind(NamedTuple):
    ending: str
    """Of its files' names, with a place for the band's number."""
    scaling: tuple[float, float] | None = None
    """The scale and offset that all of its files have."""
    dtype: str = "uint16"
    nodata: int = 0


class _File(NamedTuple):
    name: str
    kind: _Kind
    number: str
    channel: sensors.Channel


_LEVEL1 = _Kind("B{}.TIF")
_TEMPERATURE = _Kind("ST_B{}.TIF", (0.00341802, 149.0))
_COLLECTION2 = [_Kind("SR_B{}.TIF", (2.75e-5, -0.2)), _TEMPERATURE]
_COLLECTION1 = [_Kind(ending, (1e-4, 0), "int16", -9999) for ending in ("sr_band{}.tif", "SRB{}.tif")]
_SATURATED = 20000  # in Collection 1's surface reflectance
_ON_REQUEST = ("pan", "cirrus", "thermal", "thermal2", "temperature")


def read(path: Location, request: Request) -> Scene | None:
    prefix = re.findall(LANDSAT, path.name, re.IGNORECASE)[0] + "_"
    mtl = next(filter(None, (path.sibling(f"{prefix}MTL.{form}") for form in ("txt", "xml", "json"))), None)
    if path.suffix.lower() == ".tif":
        refuse_variable(path, request.variable)
        possible = _files(prefix, [*_COLLECTION2, *_COLLECTION1, _LEVEL1])
        files = {path: file} if (file := {each.name.lower(): each for each in possible}.get(path.name.lower())) else {}
    else:
        files = _choose(path, prefix, request.variable)
    if not files:
        note_alone(path, "known scale")
        return None
    scene, kind = joined(str(path), [gdal.read(each).scene for each in files]), next(iter(files.values())).kind
    if not mtl and is_rescaled(scene):
        return scene
    known = kind.scaling is not None and scene.profile.encoding.dtype == kind.dtype
    if not mtl and (not known or prefix[5:7].upper() in ("L1", "L2")):  # a tile never has one
        note_alone(path, "MTL file", known=known)
    with parsing(mtl or path, "Landsat MTL file"):
        entries = _entries(mtl, level2=kind is not _LEVEL1) if mtl and kind not in _COLLECTION1 else None
        bands = [_band(file, entries) if mtl or known else file.channel.band() for file in files.values()]
        day = entries["DATE_ACQUIRED"] if entries else str(dates.date_in(prefix, str(path)) or "")
    scene = described(scene, mtl or path, bands, kind.nodata, day)
    if kind in _COLLECTION1:
        scene = with_valid(scene, missing=[_SATURATED])
    if not request.clear or bands[0].name == "pan":
        return scene
    for ending, cloudy in _QUALITY.items():
        if quality := path.sibling(prefix + ending):
            return without_clouds(scene, gdal.read(quality).scene, cloudy)
    return without_clouds(scene, None, _cloudy)


def _files(prefix: str, kinds: Sequence[_Kind]) -> Iterator[_File]:
    """Those that the product may have."""
    letter, satellite = prefix[1].upper(), int(prefix[2] if prefix[2] != "0" else prefix[3])
    sensor = sensors.OLI if satellite >= 8 else sensors.ETM if letter == "E" else sensors.TM
    if letter == "M":
        sensor = {f"B{number}": band for number, band in enumerate(sensors.MSS, 4 if satellite <= 3 else 1)}
    for kind in kinds:
        for key, channel in sensor.items():
            named = channel._replace(name="temperature") if kind is _TEMPERATURE else channel
            if kind is _LEVEL1 or (kind is _TEMPERATURE) == (channel.name == "thermal"):
                yield _File(prefix + kind.ending.format(key[1:]), kind, key[1:], named)


def _choose(path: Location, prefix: str, variable: str | None) -> dict[Location, _File]:
    """The reflective bands of the highest level that is there, or those that the variable names."""
    for kinds in (_COLLECTION2, _COLLECTION1, [_LEVEL1]):
        if held := {place: file for file in _files(prefix, kinds) if (place := path.sibling(file.name))}:
            break
    else:
        raise MissingInputError(f"{path}: has no band file beside it; unpack the whole product into one folder")
    if not variable:
        reflective = {place: file for place, file in held.items() if file.channel.name not in _ON_REQUEST}
        return reflective or {place: file for place, file in held.items() if file.channel.name != "pan"} or held
    names = {
        alias: place
        for place, file in held.items()
        for alias in (f"{'ST_' * (file.kind is _TEMPERATURE)}B{file.number}", file.channel.name)
    }
    wanted = {place: held[place] for place in chosen(path, variable, names)}
    if len(wanted) > 1 and any(file.channel.name == "pan" for file in wanted.values()):
        raise OptionError(
            f"{path}: its panchromatic band has smaller pixels than the others; give --variable pan alone"
        )
    return wanted


def _entries(mtl: Location, *, level2: bool) -> dict[str, str]:
    """A product of level 2 also has the keys of level 1, with other values."""
    groups: dict[str, dict[str, str]] = {}
    if mtl.suffix.lower() == ".xml":
        root = ElementTree.fromstring(mtl.read_bytes())
        groups = {group.tag: {entry.tag: entry.text or "" for entry in group} for group in root}
    elif mtl.suffix.lower() == ".json":
        (groups,) = json.loads(mtl.read_text()).values()
    else:
        entries: dict[str, str] = {}
        for key, value in re.findall(r'(\w+)\s*=\s*"?([^"\n]*)', mtl.read_text()):
            if key == "GROUP":
                entries = groups.setdefault(value.strip(), {})
            entries[key] = value.strip()
    kept = (entries for group, entries in groups.items() if not (level2 and group.startswith("LEVEL1")))
    return {key: value for entries in kept for key, value in entries.items()}


def _band(file: _File, entries: dict[str, str] | None) -> Band:
    unit = "K" if file.kind is _TEMPERATURE else None
    if entries is None:
        scale, offset = file.kind.scaling or (1, 0)
        return file.channel.band(scale, offset, unit)
    quantity, sun = "TEMPERATURE" if unit else "REFLECTANCE", 1.0
    if file.kind is _LEVEL1:
        sun = math.sin(math.radians(float(entries["SUN_ELEVATION"])))
        if sun <= 0 or file.channel.name.startswith("thermal"):
            quantity, sun, unit = "RADIANCE", 1.0, RADIANCE
    ending = f"BAND_{'ST_B' * (unit == 'K')}{file.number}"
    scale, offset = (float(entries[f"{quantity}_{term}_{ending}"]) / sun for term in ("MULT", "ADD"))
    band = file.channel.band(scale, offset, unit)
    planck = {key: entries[f"{key}_{ending}"] for key in ("K1_CONSTANT", "K2_CONSTANT") if f"{key}_{ending}" in entries}
    return replace(band, tags={**band.tags, **planck})


def _cloudy(quality: Array) -> Array:
    """Bits 0 to 4: fill, a cloud's margin, cirrus, cloud and shadow."""
    flags: Array = quality & 0b11111 != 0
    return flags


def _cloudy_at_level1(quality: Array) -> Array:
    """Collection 1's bits 0 and 4, fill and cloud, and its pairs 7 and 11: sure shadow and sure cirrus."""
    flags: Array = (quality & 0b10001 != 0) | (quality >> 7 & 3 == 3) | (quality >> 11 & 3 == 3)
    return flags


def _cloudy_at_level2(quality: Array) -> Array:
    """Collection 1's bits 0, 3 and 5, fill, shadow and cloud, and its pair 8: sure cirrus."""
    flags: Array = (quality & 0b101001 != 0) | (quality >> 8 & 3 == 3)
    return flags


_QUALITY = {
    "QA_PIXEL.TIF": _cloudy,
    "pixel_qa.tif": _cloudy_at_level2,
    "PIXELQA.tif": _cloudy_at_level2,
    "BQA.TIF": _cloudy_at_level1,
}
