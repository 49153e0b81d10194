"""ENVI scenes. They are read here, because GDAL takes a truncated file as zeros and a misspelt interleave as BSQ."""

from dataclasses import replace
from typing import Any

import numpy as np

from clearcube.errors import InputError
from clearcube.io.envi import place
from clearcube.io.envi.header import Header, braced
from clearcube.io.location import Location
from clearcube.io.notes import note
from clearcube.io.raw import INTERLEAVES, Layout, RawFile
from clearcube.io.spectral import standard_units
from clearcube.io.validity import stored_nodata
from clearcube.raster.encoding import Encoding
from clearcube.raster.profile import Band, Profile
from clearcube.raster.scene import Scene, check_contents

TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
LAYOUT_CHANGES = ("file compression", "major frame offsets", "minor frame offsets")
BAND_LISTS = {  # by the field of `Band`
    "name": "band names",
    "wavelength": "wavelength",
    "fwhm": "fwhm",
    "good": "bbl",
    "scale": "data gain values",
    "offset": "data offset values",
}


def read(data: Location, header_path: Location, *, classes: bool = False) -> Scene:
    """`classes` lets a classification through."""
    header = Header(header_path)
    shape = _take_shape(header)
    code, order = header.number("data type", int), header.number("byte order", int) or 0
    interleave = (header.take("interleave") or ("bsq" if shape[0] == 1 else "missing")).lower()
    offset = header.number("header offset", int) or 0
    for key, value, valid in (
        ("data type", code, TYPES),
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
    for key in LAYOUT_CHANGES:
        if any(header.items(key, int) or []):
            raise InputError(f"{header_path}: '{key}' is not supported; convert the scene with gdal_translate")
    dtype = np.dtype(TYPES[code or 0])
    check_contents(str(header_path), shape, dtype)
    file = RawFile(data, Layout(shape, dtype.newbyteorder(">" if order else "<"), INTERLEAVES[interleave], offset))
    file.check_length()
    if (beyond := data.size - file.layout.length) >= shape[0] * shape[2] * dtype.itemsize:
        note(data, f"has {beyond:,} bytes more than its header describes, which are left out; check its size and type")
    profile = replace(_take_profile(header, shape, dtype), interleave=interleave, big_endian=bool(order))
    return Scene(str(data), profile, file.read, (str(data), str(header_path)))


def describe(header: Header, dtype: np.dtype[Any]) -> Profile:
    """What a header says of a scene that is stored in another format."""
    for key in ("data type", "byte order", "interleave", "header offset", "file type", *LAYOUT_CHANGES):
        header.take(key)
    return _take_profile(header, _take_shape(header), dtype)


def _take_shape(header: Header) -> tuple[int, int, int]:
    return header.size("bands"), header.size("lines"), header.size("samples")


def _take_profile(header: Header, shape: tuple[int, int, int], dtype: np.dtype[Any]) -> Profile:
    check_contents(str(header.path), shape, dtype)
    encoding = Encoding(dtype, stored_nodata(dtype, header.number("data ignore value", float)))
    grid, bands = place.take_grid(header, *shape[1:]), _take_bands(header, shape[0])
    return Profile(grid, bands, encoding, standard_units(header.take("wavelength units")), header.remaining())


def _take_bands(header: Header, count: int) -> tuple[Band, ...]:
    names = header.items("band names", str)
    if names and len(names) != count:  # commas within names are common, and nothing depends on the names
        header.entries["original band names"] = "original band names", braced(names)
        names = None
    numbers = {field: header.items(key, float, count) for field, key in BAND_LISTS.items() if field != "name"}

    def band(index: int) -> Band:
        wavelength, fwhm, good, scale, offset = (
            None if values is None or np.isnan(values[index]) else values[index] for values in numbers.values()
        )
        name = (names[index] or None) if names else None
        return Band(
            name, wavelength, fwhm, None if good is None else bool(good), 1.0 if scale is None else scale, offset or 0.0
        )

    return tuple(map(band, range(count)))
