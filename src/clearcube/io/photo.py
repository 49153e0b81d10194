"""PNG, JPEG and WebP, and TIFF where it holds a photo.

GDAL has the pixels, because Pillow cuts 16-bit colour to 8 bits. Pillow has the orientation and the colour profile.
"""

import base64
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import BinaryIO

from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin

from clearcube.errors import ClearcubeError
from clearcube.io.gdal import environment
from clearcube.io.location import Location
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Band, Grid, Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
# Image.open would refuse a large photo, of which only the header is wanted.
_HEADERS: dict[str, Callable[[BinaryIO], Image.Image]] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
    "GTiff": TiffImagePlugin.TiffImageFile,
}
_COLOURS = {1: "gray", 2: "gray alpha", 3: "red green blue", 4: "red green blue alpha"}
ICC = "SOURCE_ICC_PROFILE"


def as_shown(scene: Scene, path: Location, driver: str, palette: Array | None) -> Scene:
    """The scene as a viewer shows it. `palette` is (band, index), if its values are indices of colours."""
    if driver not in _HEADERS:
        return scene
    profile = scene.profile
    orientation, icc = (1, None) if profile.grid.is_placed or len(profile.bands) > 4 else _header(path, driver)
    if icc:
        colours = {**profile.domains.get("COLOR_PROFILE", {}), ICC: base64.b64encode(icc).decode()}
        profile = replace(profile, domains={**profile.domains, "COLOR_PROFILE": colours})
    if driver == "GTiff" and orientation == 1:
        return replace(scene, profile=profile)
    if orientation > 1:
        tags = {key: text for key, text in profile.tags.items() if not key.startswith(("EXIF_Orient", "EXIF_Pixel"))}
        grid = Grid(profile.grid.columns, profile.grid.rows) if orientation > 4 else profile.grid
        profile = replace(profile, grid=grid, tags=tags)
    if palette is not None:
        encoding = Encoding(palette.dtype, alpha=3 if len(palette) == 4 else None)
        profile = replace(with_colours(profile, len(palette)), encoding=encoding)
    resident = profile.grid.window.area * (scene.profile.pixel_bytes + 2 * scene.gap_bands)
    return replace(scene, profile=profile, read=_Decoded(scene, orientation, palette), resident_bytes=resident)


def _header(path: Location, driver: str) -> tuple[int, bytes | None]:
    """The EXIF orientation and the ICC profile."""
    try:
        with environment(), path.open() as stream, _HEADERS[driver](stream) as image:
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)  # PNG's own would decode it all
            icc = None if image.mode == "CMYK" else image.info.get("icc_profile")  # GDAL gives CMYK as RGB
    except (SyntaxError, OSError, ValueError) as error:
        if isinstance(error, ClearcubeError):
            raise
        return 1, None  # Pillow knows few of TIFF's layouts, and the others are no photos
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


def with_colours(profile: Profile, count: int) -> Profile:
    return replace(profile, bands=tuple(Band(colour=colour) for colour in _COLOURS[count].split()))
