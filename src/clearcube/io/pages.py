"""A TIFF of several pages, as ImageJ, tifffile and Pillow save a cube. Its pages are bands."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.io import gdal
from clearcube.io.blocks import decoded_once
from clearcube.io.colours import is_grey
from clearcube.io.location import Location
from clearcube.io.metadata import read_palette, read_profile
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Scene, check_contents
from clearcube.raster.window import Window

_STRIP_BYTES = 2**25


def pages_of(opened: gdal.Opened) -> list[str]:
    """GDAL's form for each. Overviews and masks are none."""
    profile, numbers = (
        opened.scene.profile,
        re.findall(r"^GTIFF_DIR:(\d+):", "\n".join(opened.subdatasets), re.MULTILINE),
    )
    promised = re.match(r"ImageJ=.*\nimages=(\d+)", profile.tags.get("TIFFTAG_IMAGEDESCRIPTION", ""))
    if promised and int(promised[1]) > max(len(numbers), len(profile.bands)):  # ImageJ does so beyond 4 GiB
        raise InputError(
            f"{opened.scene.name}: lists only {len(numbers) or 1} of its stack's {promised[1]} pages; "
            "save it as BigTIFF or ENVI"
        )
    return [f"GTIFF_DIR:{number}:{{}}" for number in sorted(map(int, numbers))] or ["{}"]


def page_named(path: Location, pages: Sequence[str], variable: str) -> str:
    if not (variable.strip().isdecimal() and 1 <= int(variable) <= len(pages)):
        raise OptionError(f"{path}: has no page {variable!r}; give --variable from 1 to {len(pages)}")
    return pages[int(variable) - 1]


def as_bands(first: Scene, path: Location, pages: Sequence[str]) -> Scene:
    """`first` is the first page."""
    profile, forms, bands = first.profile, [], []
    check_contents(str(path), (len(pages) * len(profile.bands), *profile.shape[1:]), profile.encoding.dtype)
    for number, form in enumerate(pages, 1):
        with gdal.opened(path, form) as dataset:
            page = read_profile(str(path), dataset)
            if not _alike(profile, page) or not is_grey(read_palette(dataset)):  # ImageJ gives measurements a grey one
                raise InputError(
                    f"{path}: its {len(pages)} pages are no stack of bands, as page {number} has another size, type or "
                    "place, or has a palette or transparency; give --variable with one page's number"
                )
            forms.append(f"GTIFF_DIR:off:{dataset.get_tag_item('IFD_OFFSET', 'TIFF', 1)}:{{}}")  # found at once
            bands += [replace(band, colour="undefined") for band in page.bands]
    profile = replace(profile, bands=tuple(bands))
    scene = Scene(first.name, profile, partial(_read, path, forms), first.files)
    return decoded_once(
        scene, (max(_STRIP_BYTES // (profile.pixel_bytes * profile.grid.columns), 1), profile.grid.columns)
    )


def _alike(first: Profile, page: Profile) -> bool:
    ours, theirs = first.encoding, page.encoding
    masked = theirs.alpha is not None or theirs.mask_band
    same_gaps = theirs.nodata is None or str(theirs.nodata) == str(ours.nodata)
    return page.grid.matches(first.grid) and theirs.dtype == ours.dtype and same_gaps and not masked


def _read(path: Location, forms: Sequence[str], window: Window) -> Block:
    """One page at a time, as a process may not have hundreds of files open."""
    images = []
    for form in forms:
        with gdal.opened(path, form) as dataset:
            images.append(dataset.read(window=gdal.gdal_window(window)))
    return Block(np.concatenate(images))
