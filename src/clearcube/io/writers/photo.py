"""Writing PNG, JPEG and WebP."""

import base64
import logging
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import rasterio
import rasterio.shutil
from PIL import ExifTags, Image

from clearcube.errors import OptionError
from clearcube.io.colours import with_colours
from clearcube.io.gdal import failing_as
from clearcube.io.photo import ICC
from clearcube.io.picture import picture_for
from clearcube.io.writers import geotiff
from clearcube.io.writers import picture as tags
from clearcube.io.writers.draft import Draft, named
from clearcube.raster.encoding import Block, Encoding, value_range
from clearcube.raster.picture import Entry, Picture
from clearcube.raster.profile import HISTORY, Grid, Profile
from clearcube.raster.scene import Sink
from clearcube.raster.window import Window

logger = logging.getLogger(__name__)


class _Format(NamedTuple):
    name: str
    bands: tuple[int, ...]
    types: tuple[str, ...]
    largest_side: int
    most_pixels: float = math.inf
    ending: bytes = b""


_JPEG = _Format("JPEG", (1, 3), ("uint8",), 65_500, ending=b"\xff\xd9")
_WEBP = _Format("WebP", (3, 4), ("uint8",), 16_383, 36e6)  # it is encoded in memory
_PNG = _Format("PNG", (1, 2, 3, 4), ("uint8", "uint16"), 1_000_000, ending=b"IEND\xaeB`\x82")
FORMATS = {".png": _PNG, ".jpg": _JPEG, ".jpeg": _JPEG, ".webp": _WEBP}


@contextmanager
def write(draft: Draft) -> Iterator[Sink]:
    """By way of a GeoTIFF beside it, because these formats can be written only from their start."""
    path, profile, name, _ = draft
    kind, encoding = FORMATS[path.suffix.lower()], profile.encoding
    count = len(profile.bands) + (encoding.mask_band and len(profile.bands) % 2)
    if obstacle := _obstacle(kind, profile, count):
        raise OptionError(f"{name}: {kind.name} cannot hold {obstacle}; write a .tif")
    if profile.grid.is_placed:
        logger.warning("%s: %s keeps no georeferencing; a .tif would", name, kind.name)
    history = profile.tags.get(HISTORY, "")
    grid, plain = Grid(*profile.shape[1:]), path.with_suffix(".tif")
    stored = replace(with_colours(profile, count), grid=grid, encoding=Encoding(encoding.dtype, encoding.nodata))
    # A TIFF that GDAL made from a JPEG has its EXIF as text, which GDAL turns back.
    as_text = {key: text for key, text in profile.tags.items() if kind is _JPEG and key.startswith("EXIF_")}
    stored = replace(stored, tags=as_text | {"EXIF_Software" if as_text else HISTORY: history}, picture=None)
    with geotiff.write(Draft(plain, stored, name)) as sink:
        yield _MaskAsAlpha(profile, sink)
    picture = picture_for(profile, name, kind.name) or Picture(grid.window.shape)
    if kind is not _PNG:
        picture = replace(picture, main={**picture.main, ExifTags.Base.Software: Entry.of(history)})
    bare = path.with_name(f".bare{path.suffix}")
    with failing_as(OSError), named(plain) as source, named(bare) as result, rasterio.open(source) as dataset:
        if kind is _WEBP:  # GDAL would drop the colour profile
            icc = base64.b64decode(profile.domains.get("COLOR_PROFILE", {}).get(ICC, ""))
            image, xmp = Image.fromarray(dataset.read().transpose(1, 2, 0)), picture.xmp.encode("latin-1")
            image.save(path, "WEBP", lossless=True, method=0, icc_profile=icc, exif=tags.exif_of(picture), xmp=xmp)
            return
        options = {"quality": 95} if kind is _JPEG else {"zlevel": 1, "write_metadata_as_text": "yes"}
        rasterio.shutil.copy(dataset, result, driver=kind.name, **options)
    plain.unlink()
    with bare.open("rb") as stream, path.open("wb") as file:
        stream.seek(-len(kind.ending), os.SEEK_END)
        if stream.read() != kind.ending:  # GDAL reports no failure of its last write
            raise OSError("the file came out short")
        stream.seek(0)
        start = (
            tags.jpeg_start(stream, picture, name, exif=not as_text)
            if kind is _JPEG
            else tags.png_start(stream, picture)
        )
        file.write(start)
        shutil.copyfileobj(stream, file)


def _obstacle(kind: _Format, profile: Profile, count: int) -> str | None:
    """What the format cannot hold of a scene that takes `count` bands with its mask."""
    (bands, rows, columns), encoding = profile.shape, profile.encoding
    if count not in kind.bands or encoding.dtype.name not in kind.types:
        return f"{bands} band(s) of {encoding.dtype}{' with a mask' * encoding.mask_band}"
    if bands % 2 == 0 and profile.bands[-1].colour != "alpha":
        return f"{bands} bands that are not colours and alpha"
    if encoding.nodata is not None and (kind.name, count) != ("PNG", 1):
        return "a nodata value"
    if max(rows, columns) > kind.largest_side:
        return f"more than {kind.largest_side:,} pixels a side"
    return f"more than {kind.most_pixels:,.0f} pixels here" if rows * columns > kind.most_pixels else None


@dataclass(frozen=True)
class _MaskAsAlpha:
    profile: Profile
    sink: Sink

    def flush(self) -> None:
        self.sink.flush()

    def write(self, window: Window, block: Block) -> None:
        values = block.values
        if block.hidden is not None:
            opaque = values.dtype.type(value_range(values.dtype)[1])
            colours, alpha = (values, opaque) if len(values) % 2 else (values[:-1], values[-1:])
            values = np.vstack([colours, alpha * ~block.hidden])
        self.sink.write(window, Block(values))
