"""The formats that are written. A new one is a module here, and a row of the table."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from clearcube.io.envi import names
from clearcube.io.writers import cubes, envi, geotiff, npy, photo
from clearcube.io.writers.draft import Draft
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Sink


def _plain_bytes(profile: Profile) -> float:
    return profile.grid.window.area * profile.pixel_bytes


def _twice(profile: Profile) -> float:
    return 2 * _plain_bytes(profile)


@dataclass(frozen=True)
class Writer:
    suffixes: tuple[str, ...]
    write: Callable[[Draft], AbstractContextManager[Sink]]
    """Keeps the pixels that the draft holds already. It ends with the files whole, or else with an OSError."""
    needed_bytes: Callable[[Profile], float] = _plain_bytes
    """On disk, with what it keeps there meanwhile."""
    holds_masks: bool = False
    has_header: bool = False
    marks: tuple[str, ...] = ()
    """If it writes a folder: the files of which one shows that a folder is of its format."""
    store: cubes.Store | None = None
    """If it can also hold a series."""


def _cube_writer(suffix: str, store: cubes.Store, marks: tuple[str, ...] = ()) -> Writer:
    return Writer((suffix,), partial(cubes.write, store), _twice, marks=marks, store=store)


GEOTIFF = Writer((".tif", ".tiff"), geotiff.write, geotiff.stored_bytes, holds_masks=True)
COG = Writer(GEOTIFF.suffixes, geotiff.write_cog, lambda profile: 2.7 * geotiff.stored_bytes(profile), holds_masks=True)
WRITERS = (
    GEOTIFF,
    Writer((".hdr", *names.SUFFIXES), envi.write, has_header=True),
    Writer((".npy",), npy.write),
    Writer(tuple(photo.FORMATS), photo.write, _twice, holds_masks=True),
    _cube_writer(".zarr", cubes.store_zarr, (".zgroup", ".zarray", "zarr.json")),
    _cube_writer(".nc", cubes.store_netcdf),
)
BY_SUFFIX = {suffix: writer for writer in WRITERS for suffix in writer.suffixes}
