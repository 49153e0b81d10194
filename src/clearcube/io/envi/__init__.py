"""ENVI scenes. They are read here, because GDAL takes a truncated file as zeros and a misspelt interleave as BSQ."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.io.envi import place
from clearcube.io.envi.header import Header, braced, compose, safe_key
from clearcube.io.raw import INTERLEAVES, RawFile
from clearcube.io.spectral import standard_units
from clearcube.raster.encoding import Encoding, holds
from clearcube.raster.profile import Band, Profile
from clearcube.raster.scene import Scene, Sink, check_contents

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_LAYOUT_CHANGES = ("file compression", "major frame offsets", "minor frame offsets")
_BAND_LISTS = {  # by the field of `Band`
    "name": "band names",
    "wavelength": "wavelength",
    "fwhm": "fwhm",
    "good": "bbl",
    "scale": "data gain values",
    "offset": "data offset values",
}


def read(data: Path, header_path: Path, *, classes: bool = False) -> Scene:
    """`classes` lets a classification through."""
    header = Header(header_path)
    count, rows, columns = shape = header.size("bands"), header.size("lines"), header.size("samples")
    code, order = header.number("data type", int), header.number("byte order", int) or 0
    interleave = (header.take("interleave") or ("bsq" if count == 1 else "missing")).lower()
    offset = header.number("header offset", int) or 0
    for key, value, valid in (
        ("data type", code, _TYPES),
        ("byte order", order, (0, 1)),
        ("interleave", interleave, INTERLEAVES),
    ):
        if value not in valid:
            raise InputError(
                f"{header_path}: '{key}' is {value or 'missing'}; set it to one of {', '.join(map(str, valid))}"
            )
    if offset < 0:
        raise InputError(f"{header_path}: 'header offset' is {offset}; set it to 0 or more")
    if "classification" in (header.take("file type") or "").lower() and not classes:
        raise InputError(f"{header_path}: describes classes, not measurements; give the image that they were made from")
    for key in _LAYOUT_CHANGES:
        if any(header.items(key, int) or []):
            raise InputError(f"{header_path}: '{key}' is not supported; convert the scene with gdal_translate")
    dtype = np.dtype(_TYPES[code or 0])
    check_contents(str(header_path), shape, dtype)
    file = RawFile(data, shape, dtype.newbyteorder(">" if order else "<"), INTERLEAVES[interleave], offset)
    file.check_length()

    nodata = header.number("data ignore value", float)
    encoding = Encoding(dtype, nodata if nodata is not None and holds(dtype, nodata) else None)
    grid, bands = place.take_grid(header, rows, columns), _take_bands(header, count)
    units = standard_units(header.take("wavelength units"))
    profile = Profile(grid, bands, encoding, units, header.remaining(), interleave=interleave, big_endian=bool(order))
    return Scene(str(data), profile, file.read, (str(data), str(header_path)))


def write(data: Path, header: Path, profile: Profile, name: str) -> AbstractContextManager[Sink]:
    """`name` is what messages call the scene."""
    count, rows, columns = profile.shape
    dtype = profile.encoding.dtype
    code = next((code for code, kind in _TYPES.items() if dtype == kind), None)
    if code is None:
        raise OptionError(f"{name}: ENVI cannot hold {dtype}; choose another --dtype")
    interleave = suffix if (suffix := data.suffix[1:].lower()) in INTERLEAVES else profile.interleave
    entries: dict[str, object] = {
        "samples": columns,
        "lines": rows,
        "bands": count,
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": code,
        "interleave": interleave,
        "byte order": int(profile.big_endian),
        "data ignore value": profile.encoding.nodata,
        **place.grid_entries(name, profile.grid),
        "wavelength units": profile.wavelength_units,
        **{key: _listed(profile.bands, field) for field, key in _BAND_LISTS.items()},
    }
    reserved = {*entries, *place.KEYS, *_LAYOUT_CHANGES}
    tags = {key: text for key, text in profile.tags.items() if safe_key(key).lower().replace("_", " ") not in reserved}
    header.write_text(compose(entries | tags), "utf-8")
    stored = dtype.newbyteorder(">" if profile.big_endian else "<")
    return RawFile(data, profile.shape, stored, INTERLEAVES[interleave]).sink(profile)


def _take_bands(header: Header, count: int) -> tuple[Band, ...]:
    names = header.items("band names", str)
    if names and len(names) != count:  # commas within names are common, and nothing depends on the names
        header.entries["original band names"] = "original band names", braced(names)
        names = None
    numbers = {field: header.items(key, float, count) for field, key in _BAND_LISTS.items() if field != "name"}

    def band(index: int) -> Band:
        wavelength, fwhm, good, scale, offset = (
            None if values is None or np.isnan(values[index]) else values[index] for values in numbers.values()
        )
        name = (names[index] or None) if names else None
        return Band(
            name, wavelength, fwhm, None if good is None else bool(good), 1.0 if scale is None else scale, offset or 0.0
        )

    return tuple(map(band, range(count)))


def _listed(bands: Sequence[Band], field: str) -> str | None:
    values = [getattr(band, field) for band in bands]
    if all(value == getattr(Band(), field) for value in values):
        return None
    if field == "name":
        return braced(name or f"Band {number}" for number, name in enumerate(values, 1))
    return braced(
        int(value is not False) if field == "good" else np.nan if value is None else value for value in values
    )
