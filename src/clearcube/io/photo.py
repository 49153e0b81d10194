"""PNG, JPEG and WebP, and TIFF where it holds a photo.

GDAL has the pixels, because Pillow cuts 16-bit colour to 8 bits. Pillow has the orientation and the colour profile.
"""

import base64
import logging
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import rasterio.shutil
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin
from rasterio._err import CPLE_BaseError

from clearcube.errors import OptionError
from clearcube.io import geotiff
from clearcube.io.gdal import cause, environment
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding, value_range
from clearcube.raster.profile import HISTORY, Band, Grid, Profile
from clearcube.raster.scene import Scene, Sink
from clearcube.raster.window import Window

logger = logging.getLogger(__name__)


class _Format(NamedTuple):
    name: str
    bands: tuple[int, ...]
    types: tuple[str, ...]
    largest_side: int
    most_pixels: float = math.inf


_JPEG = _Format("JPEG", (1, 3), ("uint8",), 65_500)
_WEBP = _Format("WebP", (3, 4), ("uint8",), 16_383, 36e6)  # it is encoded in memory
FORMATS = {
    ".png": _Format("PNG", (1, 2, 3, 4), ("uint8", "uint16"), 1_000_000),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": _WEBP,
}
# Image.open would refuse a large photo, of which only the header is wanted.
_HEADERS: dict[str, Callable[[Path], Image.Image]] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
    "GTiff": TiffImagePlugin.TiffImageFile,
}
_COLOURS = {1: "gray", 2: "gray alpha", 3: "red green blue", 4: "red green blue alpha"}
_ICC = "SOURCE_ICC_PROFILE"


def as_shown(scene: Scene, path: Path, driver: str, palette: Array | None) -> Scene:
    """The scene as a viewer shows it. `palette` is (band, index), if its values are indices of colours."""
    if driver not in _HEADERS:
        return scene
    profile = scene.profile
    orientation, icc = (1, None) if profile.grid.is_placed or len(profile.bands) > 4 else _header(path, driver)
    if icc:
        colours = {**profile.domains.get("COLOR_PROFILE", {}), _ICC: base64.b64encode(icc).decode()}
        profile = replace(profile, domains={**profile.domains, "COLOR_PROFILE": colours})
    if driver == "GTiff" and orientation == 1:
        return replace(scene, profile=profile)
    if orientation > 1:
        tags = {key: text for key, text in profile.tags.items() if not key.startswith(("EXIF_Orient", "EXIF_Pixel"))}
        grid = Grid(profile.grid.columns, profile.grid.rows) if orientation > 4 else profile.grid
        profile = replace(profile, grid=grid, tags=tags)
    if palette is not None:
        encoding = Encoding(palette.dtype, alpha=3 if len(palette) == 4 else None)
        profile = replace(_with_colours(profile, len(palette)), encoding=encoding)
    resident = profile.grid.window.area * (scene.profile.pixel_bytes + 2 * scene.gap_bands)
    return replace(scene, profile=profile, read=_Decoded(scene, orientation, palette), resident_bytes=resident)


def _header(path: Path, driver: str) -> tuple[int, bytes | None]:
    """The EXIF orientation and the ICC profile."""
    try:
        with warnings.catch_warnings(action="ignore"), _HEADERS[driver](path) as image:
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)  # PNG's own would decode it all
            icc = None if image.mode == "CMYK" else image.info.get("icc_profile")  # GDAL gives CMYK as RGB
    except (SyntaxError, OSError, ValueError):  # Pillow knows few of TIFF's layouts, and the others are no photos
        return 1, None
    return orientation if orientation in range(1, 9) else 1, icc


@dataclass(frozen=True)
class _Decoded:
    """These formats can be decoded only from their start, so they are decoded once and held."""

    stored: Scene
    orientation: int
    palette: Array | None

    @cached_property
    def whole(self) -> Block:
        down = -1 if self.orientation in (3, 4, 7, 8) else 1
        across = -1 if self.orientation in (2, 3, 6, 7) else 1

        def upright(array: Array) -> Array:
            return (array.swapaxes(1, 2) if self.orientation > 4 else array)[:, ::down, ::across]

        values, hidden = self.stored.read(self.stored.profile.grid.window)
        return Block(upright(values), None if hidden is None else upright(hidden))

    def __call__(self, window: Window) -> Block:
        block = self.whole.crop(window)
        return (
            block if self.palette is None else Block(self.palette.take(block.values[0], 1, mode="clip"), block.hidden)
        )


def _with_colours(profile: Profile, count: int) -> Profile:
    return replace(profile, bands=tuple(Band(colour=colour) for colour in _COLOURS[count].split()))


@contextmanager
def write(path: Path, profile: Profile, name: str, *, resumed: bool = False) -> Iterator[Sink]:
    """By way of a GeoTIFF beside it, because these formats can be written only from their start."""
    kind, encoding = FORMATS[path.suffix.lower()], profile.encoding
    count = len(profile.bands) + (encoding.mask_band and len(profile.bands) % 2)
    if obstacle := _obstacle(kind, profile, count):
        raise OptionError(f"{name}: {kind.name} cannot hold {obstacle}; write a .tif")
    if profile.grid.is_placed:
        logger.warning("%s: %s keeps no georeferencing; a .tif would", name, kind.name)
    history = profile.tags.get(HISTORY, "")
    grid, draft = Grid(*profile.shape[1:]), path.with_suffix(".tif")
    stored = replace(_with_colours(profile, count), grid=grid, encoding=Encoding(encoding.dtype, encoding.nodata))
    tags = {**profile.tags, "EXIF_Software": history} if kind is _JPEG else {HISTORY: history}
    with geotiff.write(draft, replace(stored, tags=tags), resumed=resumed) as sink:
        yield _MaskAsAlpha(profile, sink)
    try:
        with environment(), rasterio.Env(GDAL_PAM_ENABLED=False), rasterio.open(draft) as dataset:
            if kind is _WEBP:  # GDAL would drop the colour profile
                icc = base64.b64decode(profile.domains.get("COLOR_PROFILE", {}).get(_ICC, ""))
                image = Image.fromarray(dataset.read().transpose(1, 2, 0))
                exif = Image.Exif()
                exif[ExifTags.Base.Software] = history
                image.save(path, "WEBP", lossless=True, method=0, icc_profile=icc, exif=exif)
            else:
                options = {"quality": 95} if kind is _JPEG else {"zlevel": 1, "write_metadata_as_text": "yes"}
                rasterio.shutil.copy(dataset, path, driver=kind.name, **options)
    except CPLE_BaseError as error:
        raise OSError(cause(error)) from error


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
