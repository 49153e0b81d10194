"""A TIFF of several pages, as ImageJ, tifffile and Pillow save a cube. Its pages are bands."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.io import gdal
from clearcube.io.blocks import decoded_once
from clearcube.io.colours import is_grey
from clearcube.io.exif import Tiff
from clearcube.io.location import Location
from clearcube.io.metadata import read_bands, read_grid, read_palette
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Scene, check_contents, plain_profile
from clearcube.raster.window import Window

_STRIP_BYTES = 2**25
BandAxis = Callable[[tuple[int, ...]], int]
"""From an array's shape to the axis of its bands."""


def pages_of(opened: gdal.Opened, path: Location) -> list[str]:
    """GDAL's form for each. Overviews and masks are none."""
    profile = opened.scene.profile
    numbers = sorted(map(int, re.findall(r"^GTIFF_DIR:(\d+):", "\n".join(opened.subdatasets), re.MULTILINE)))
    description = profile.tags.get("TIFFTAG_IMAGEDESCRIPTION", "")
    promised = re.match(r"ImageJ=.*\nimages=(\d+)", description)  # beyond 4 GiB, it lists only the first
    if (promised and int(promised[1]) > max(len(numbers), len(profile.bands))) or '"truncated": true' in description:
        raise InputError(f"{path}: lists only some of its stack's pages; save it as BigTIFF or ENVI")
    if len(numbers) < 2:
        return ["{}"]
    with path.open() as stream:  # by its number, GDAL would seek each from the first
        places = Tiff.of(stream).places(numbers[-1])
    return [f"GTIFF_DIR:off:{places[number - 1]}:{{}}" for number in numbers]


def page_named(path: Location, pages: Sequence[str], variable: str) -> str:
    if not (variable.strip().isdecimal() and 1 <= int(variable) <= len(pages)):
        raise OptionError(f"{path}: has no page {variable!r}; give --variable from 1 to {len(pages)}")
    return pages[int(variable) - 1]


def as_bands(first: Scene, path: Location, pages: Sequence[str], axis: BandAxis | None) -> Scene:
    """`first` is the first page."""
    profile, bands = first.profile, []
    is_array = len(profile.bands) == 1 and profile.tags.get("TIFFTAG_IMAGEDESCRIPTION", "").startswith('{"shape"')
    if is_array and axis and (band_axis := axis((len(pages), *profile.shape[1:]))):
        shape = profile.shape[band_axis], len(pages), profile.shape[3 - band_axis]
        turned = plain_profile(str(path), shape, profile.encoding.dtype)
        scene = Scene(first.name, turned, partial(_read_rows, path, pages, band_axis), first.files)
        return decoded_once(scene, (1, shape[2]))
    check_contents(str(path), (len(pages) * len(profile.bands), *profile.shape[1:]), profile.encoding.dtype)
    for number, form in enumerate(pages, 1):
        with gdal.opened(path, form) as dataset:
            # The first alone is asked for its overviews and masks, for which GDAL looks through all pages.
            page = profile if number == 1 else _described(dataset, profile)
            if not (page and _is_opaque(profile) and is_grey(read_palette(dataset))):  # ImageJ's is grey
                raise InputError(
                    f"{path}: its {len(pages)} pages are no stack of bands, as page {number} has another size, type or "
                    "place, or has a palette or transparency; give --variable with one page's number"
                )
            bands += [replace(band, colour="undefined") for band in page.bands]
    profile = replace(profile, bands=tuple(bands))
    rows = max(_STRIP_BYTES // (profile.pixel_bytes * profile.grid.columns), 1)
    return decoded_once(Scene(first.name, profile, partial(_read, path, pages), first.files), (rows, profile.shape[2]))


def _described(page: Any, first: Profile) -> Profile | None:
    """None unless it can lie beneath the first."""
    bands, _ = read_bands(page)
    same_gaps = page.nodata is None or str(page.nodata) == str(first.encoding.nodata)
    alike = read_grid(page).matches(first.grid) and set(page.dtypes) == {first.encoding.dtype.name} and same_gaps
    return replace(first, bands=bands) if alike and bands[-1].colour != "alpha" else None


def _is_opaque(profile: Profile) -> bool:
    return profile.encoding.alpha is None and not profile.encoding.mask_band


def _read_rows(path: Location, forms: Sequence[str], band_axis: int, window: Window) -> Block:
    """Where each page is one row."""
    rows = np.moveaxis(_read(path, forms[window.top : window.bottom], None).values, band_axis, 0)
    return Block(rows[..., window.left : window.right])


def _read(path: Location, forms: Sequence[str], window: Window | None) -> Block:
    """One page at a time, as a process may not have hundreds of files open."""
    images = []
    for form in forms:
        with gdal.opened(path, form) as dataset:
            images.append(dataset.read(window=window and gdal.gdal_window(window)))
    return Block(np.concatenate(images))
