"""The ways in which files store colour, brought to grey or RGB with or without alpha."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clearcube.errors import InputError
from clearcube.io import gdal
from clearcube.io.exif import Tiff
from clearcube.io.location import Location
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding, value_range
from clearcube.raster.profile import Band, Profile
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window

_EXTRA_SAMPLES = 338
_COLOURS = {1: "gray", 2: "gray alpha", 3: "red green blue", 4: "red green blue alpha"}


def with_colours(profile: Profile, count: int) -> Profile:
    return replace(profile, bands=tuple(Band(colour=colour) for colour in _COLOURS[count].split()))


def in_plain_colours(opened: gdal.Opened, path: Location, form: str = "{}") -> Scene:
    """`form` is that by which it was opened."""
    scene, driver, palette, _ = opened
    placed = scene.profile.grid.is_placed
    coloured = not placed or palette is not None or scene.profile.bands[-1].colour in ("alpha", "black")
    if driver == "GTiff" and coloured and len(scene.profile.bands) <= 5:
        with gdal.opened(path, f"GTIFF_RAW:{form}") as stored:
            structure = stored.tags(ns="IMAGE_STRUCTURE") | stored.tags(stored.count, "IMAGE_STRUCTURE")
            count, inks = stored.count, stored.colorinterp[0].name == "cyan"
            place = int(stored.get_tag_item("IFD_OFFSET", "TIFF", 1))
        dtype = scene.profile.encoding.dtype
        bits, negative = int(structure.get("NBITS", 8 * dtype.itemsize)), structure.get("MINISWHITE") == "YES"
        if inks and count >= 4:
            raw = gdal.read(path, f"GTIFF_RAW:{form}").scene
            return _converted(raw, partial(_from_inks, _full(dtype)), count - 1)
        if count < len(scene.profile.bands):  # GDAL adds an opaque alpha to YCbCr and Lab
            return _converted(scene, partial(_first, count), count)
        if not placed and count in (2, 4) and _is_premultiplied(path, place):
            return _converted(scene, partial(_straight, _full(dtype)), count)
        if negative and (placed or dtype.kind != "u"):
            return _as_stored(scene)  # measurements, which only a viewer turns over
        if not placed and count <= 2 and (negative or bits == 1) and is_grey(palette):
            return _converted(scene, partial(_grey, 2**bits - 1, negative), count)
        if not placed and bits < 8 and palette is None and count in _COLOURS:
            return _converted(scene, partial(_grey, 2**bits - 1, False), count)
    if palette is None:
        return scene
    if placed or driver not in ("PNG", "GTiff", "BMP"):
        raise InputError(f"{path}: holds palette classes, not measurements; give the image that they were made from")
    if scene.profile.encoding.dtype.itemsize > 1:
        return _as_stored(scene)  # measurements with a table for their display, which no photo has
    with_alpha = len(scene.profile.bands) == 2
    colours = palette[:3] if with_alpha else palette
    colours = colours[:1] if driver != "PNG" and len(colours) == 3 and is_grey(colours) else colours
    return _converted(scene, partial(_looked_up, colours), len(colours) + with_alpha, palette.dtype)


def _is_premultiplied(path: Location, place: int) -> bool:
    """By the directory at that place. GDAL does not tell."""
    with path.open() as stream:
        return any(entry.number == 1 for entry in Tiff.of(stream).directory({_EXTRA_SAMPLES}, place).values())


def is_grey(palette: Array | None) -> bool:
    return palette is None or bool((palette[:3] == palette[0]).all())


def _as_stored(scene: Scene) -> Scene:
    first, *others = scene.profile.bands
    return replace(scene, profile=replace(scene.profile, bands=(replace(first, colour="gray"), *others)))


def _converted(scene: Scene, convert: Callable[[Array], Array], count: int, dtype: Any = None) -> Scene:
    encoding = Encoding(dtype or scene.profile.encoding.dtype, alpha=None if count % 2 else count - 1)
    encoding = replace(encoding, mask_band=scene.profile.encoding.mask_band and bool(count % 2))
    profile = replace(with_colours(scene.profile, count), encoding=encoding)
    return replace(scene, profile=profile, read=partial(_read, scene.read, convert))


def _read(read: Read, convert: Callable[[Array], Array], window: Window) -> Block:
    values, hidden = read(window)
    return Block(convert(values), hidden)


def _full(dtype: np.dtype[Any]) -> float:
    return 1.0 if dtype.kind == "f" else value_range(dtype)[1]


def _like(floats: Array, values: Array) -> Array:
    return (floats if values.dtype.kind == "f" else floats.round()).astype(values.dtype)


def _first(count: int, values: Array) -> Array:
    return values[:count]


def _from_inks(full: float, values: Array) -> Array:
    left = full - values[:4].astype(float)
    return np.vstack([_like(left[:3] * left[3] / full, values), values[4:]])


def _straight(full: float, values: Array) -> Array:
    colours = values[:-1] * (full / np.where(values[-1] > 0, values[-1], np.inf))
    return np.vstack([_like(colours if values.dtype.kind == "f" else colours.clip(0, full), values), values[-1:]])


def _grey(white: int, negative: bool, values: Array) -> Array:
    """Fewer than 8 bits are spread over 8."""
    values = np.vstack([white - values[:1], values[1:]]) if negative else values
    return _like(values * (255 / white), values) if white < 255 else values


def _looked_up(palette: Array, values: Array) -> Array:
    return np.vstack([palette.take(values[0], 1, mode="clip"), values[1:].astype(palette.dtype)])
