"""The formats that are written. A new one is a module here, and a row of the table."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from clearcube.io.envi import names
from clearcube.io.writers import envi, geotiff, npy, photo
from clearcube.io.writers.draft import Draft
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Sink


def _plain_bytes(profile: Profile) -> float:
    return profile.grid.window.area * profile.pixel_bytes


@dataclass(frozen=True)
class Writer:
    suffixes: tuple[str, ...]
    write: Callable[[Draft], AbstractContextManager[Sink]]
    """Keeps the pixels that the draft holds already. It ends with the files whole, or else with an OSError."""
    needed_bytes: Callable[[Profile], float] = _plain_bytes
    """On disk, with what it keeps there meanwhile."""
    holds_masks: bool = False
    has_header: bool = False


GEOTIFF = Writer((".tif", ".tiff"), geotiff.write, geotiff.stored_bytes, holds_masks=True)
COG = Writer(GEOTIFF.suffixes, geotiff.write_cog, lambda profile: 2.7 * geotiff.stored_bytes(profile), holds_masks=True)
WRITERS = (
    GEOTIFF,
    Writer((".hdr", *names.SUFFIXES), envi.write, has_header=True),
    Writer((".npy",), npy.write),
    Writer(tuple(photo.FORMATS), photo.write, lambda profile: 2 * _plain_bytes(profile), holds_masks=True),
)
BY_SUFFIX = {suffix: writer for writer in WRITERS for suffix in writer.suffixes}
