"""PNG, JPEG and WebP, and TIFF where it holds a photo. GDAL has the pixels: Pillow cuts 16-bit colour to 8 bits."""

import base64
from dataclasses import dataclass, replace
from functools import cached_property

from clearcube.io.location import Location
from clearcube.io.notes import note
from clearcube.io.picture import DRIVERS, LAYOUT, read_header
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Grid
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
ICC = "SOURCE_ICC_PROFILE"


def as_shown(scene: Scene, path: Location, driver: str) -> Scene:
    """The scene as a viewer shows it, with what its file says about the picture."""
    profile, grid = scene.profile, scene.profile.grid
    tags = {key: text for key, text in profile.tags.items() if not (key.startswith("TIFFTAG") and LAYOUT.match(text))}
    if driver not in DRIVERS or (driver == "GTiff" and grid.is_placed and "EXIF" not in profile.domains):
        return replace(scene, profile=replace(profile, tags=tags))
    picture, orientation, icc = read_header(path, driver, grid.window.shape)
    orientation = 1 if grid.is_placed or len(profile.bands) > 4 else orientation
    # The picture stands for GDAL's copies of its tags.
    copies = ("EXIF", "XML:") if driver != "GTiff" or picture.exif or picture.gps else ()
    tags = {key: text for key, text in tags.items() if not key.startswith(copies)}
    domains = {name: entries for name, entries in profile.domains.items() if name not in copies}
    colours = {key: text for key, text in domains.pop("COLOR_PROFILE", {}).items() if key != ICC}
    if colours := colours | ({ICC: base64.b64encode(icc).decode()} if icc and len(profile.bands) <= 4 else {}):
        domains["COLOR_PROFILE"] = colours
    if orientation > 1:
        if picture.is_calibrated:
            note(path, "is turned upright, so the result leaves out its lens's calibration")
        grid = Grid(grid.columns, grid.rows) if orientation > 4 else grid
        picture = picture.reframed(grid.window.shape, transposed=orientation > 4)
    profile = replace(profile, grid=grid, tags=tags, domains=domains, picture=picture)
    if driver == "GTiff" and orientation == 1:
        return replace(scene, profile=profile)
    resident = grid.window.area * (profile.pixel_bytes + 2 * scene.gap_bands)
    return replace(scene, profile=profile, read=_Decoded(scene, orientation), resident_bytes=resident)


@dataclass(frozen=True)
class _Decoded:
    """These formats can be decoded only from their start, so they are decoded once and held."""

    stored: Scene
    orientation: int

    @cached_property
    def whole(self) -> Block:
        down = -1 if self.orientation in (3, 4, 7, 8) else 1
        across = -1 if self.orientation in (2, 3, 6, 7) else 1

        def upright(array: Array) -> Array:
            return (array.swapaxes(1, 2) if self.orientation > 4 else array)[:, ::down, ::across]

        values, hidden = self.stored.read(self.stored.profile.grid.window)
        return Block(upright(values), None if hidden is None else upright(hidden))

    def __call__(self, window: Window) -> Block:
        return self.whole.crop(window)
