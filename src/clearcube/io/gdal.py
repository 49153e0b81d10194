"""Reading whatever rasterio opens."""

import math
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, cast
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.enums import Interleaving
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from clearcube.errors import InputError
from clearcube.io.blocks import decoded_once
from clearcube.io.location import Location
from clearcube.io.metadata import read_palette, read_profile
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

_CACHE_BYTES = 2**26  # GDAL's own default is 5% of the machine's memory
_SETTINGS = {
    "GDAL_TIFF_INTERNAL_MASK": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # that shortcut reads a truncated file without complaint
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": False,  # a file beside the input
}
_LARGE_BLOCK = 2**25  # bytes
_DECODED_WHOLE = ("PNG", "JPEG", "WEBP")


class _Shared:
    """GDAL's cache and Python's warnings belong to the process. The first thread in sets them, and the last resets."""

    lock, users, changes = threading.RLock(), 0, ExitStack()


@contextmanager
def environment() -> Iterator[None]:
    with _Shared.lock:
        if not _Shared.users:
            _Shared.changes.callback(set_gdal_config, "GDAL_CACHEMAX", get_gdal_config("GDAL_CACHEMAX"))
            set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES)
            for category, module in ((NotGeoreferencedWarning, "rasterio|clearcube"), (UserWarning, r"PIL\.")):
                warnings.filterwarnings("ignore", category=category, module=module)
                _Shared.changes.callback(_unfilter, warnings.filters[0])
        _Shared.users += 1
    try:
        with rasterio.Env(**_SETTINGS):
            yield
    finally:
        with _Shared.lock:
            _Shared.users -= 1
            if not _Shared.users:
                _Shared.changes.close()


def _unfilter(entry: object) -> None:
    with suppress(ValueError):
        cast(list[object], warnings.filters).remove(entry)


@contextmanager
def failing_as(kind: Callable[[str], Exception]) -> Iterator[None]:
    """GDAL's environment, in which its failures become `kind` of their cause."""
    try:
        with environment():
            yield
    except Exception as error:
        if not type(error).__module__.startswith("rasterio."):  # its errors have no public base in common
            raise
        raise kind(cause(error)) from error


def cause(error: BaseException) -> str:
    """GDAL's own words, which rasterio keeps at the end of a chain."""
    return cause(error.__cause__) if error.__cause__ else " ".join(str(error).split()).rstrip(".")


def gdal_window(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    return (window.top, window.bottom), (window.left, window.right)


class Opened(NamedTuple):
    scene: Scene
    driver: str
    palette: Array | None
    """(band, value): the colours that the scene's values stand for, if they are not measurements."""


@contextmanager
def opened(file: Location, form: str = "{}") -> Iterator[Any]:
    """The rasterio dataset, which stays open. `form` names a part of the file, as in GTIFF_DIR:2:{}."""
    try:
        with environment():
            yield rasterio.open(form.replace("{}", file.gdal_name, 1))
    except (RasterioError, CRSError, UnicodeError) as error:
        file.open().close()  # which may know better what is wrong
        raise InputError(
            f"{file}: is not a readable raster ({_told(error, file)}); "
            "give a whole GeoTIFF, or an ENVI file with its .hdr"
        ) from error


def read(file: Location, form: str = "{}") -> Opened:
    with opened(file, form) as dataset:
        profile = read_profile(str(file), dataset)
        # VRT and a few other formats give each band a nodata value or mask of its own.
        uneven = len(set(map(str, dataset.nodatavals))) > 1 or [] in dataset.mask_flag_enums
        gap_bands = dataset.count if uneven else int(profile.encoding.mask_band)
        files = tuple(dict.fromkeys([str(file), *(_files(dataset) if file.path else ())]))
        scene = Scene(str(file), profile, _Reader(file, form, gap_bands, dataset), files, gap_bands)
        return Opened(_decoded_once(scene, dataset, file), dataset.driver, read_palette(dataset))


def _decoded_once(scene: Scene, dataset: Any, file: Location) -> Scene:
    if dataset.driver in _DECODED_WHOLE:
        return scene
    if dataset.driver == "VRT":  # its sources' blocks are unknown, so these are the usual ones that are not too large
        side = next((side for side in (1024, 512) if side**2 * scene.profile.pixel_bytes <= _LARGE_BLOCK), 256)
        return decoded_once(scene, (side, side))
    compressed = "COMPRESSION" in dataset.tags(ns="IMAGE_STRUCTURE") or dataset.driver in ("JP2OpenJPEG", "netCDF")
    if not compressed and file.path:
        return scene
    # Beside our copy, GDAL has the block as it is stored and decoded, of all bands or of one.
    return decoded_once(scene, dataset.block_shapes[0], 1 + 2 * _bands_in_block(dataset) / dataset.count)


def _bands_in_block(dataset: Any) -> int:
    return 1 if dataset.interleaving == Interleaving.band else int(dataset.count)


def _told(error: BaseException, file: Location) -> str:
    return cause(error).replace(file.gdal_name, file.name)


def _files(dataset: Any) -> tuple[str, ...]:
    """Its sidecars. For a VRT also its sources, with their own sidecars and sources in turn."""
    found = dict.fromkeys(map(os.path.realpath, dataset.files))
    waiting, seen = _sources(dataset), {os.path.realpath(dataset.name)}
    for source in waiting:
        if (real := os.path.realpath(source)) not in seen:
            seen.add(real)
            found[real] = None
            with suppress(RasterioError), rasterio.open(source) as inner:  # a raw band's file is no raster
                found |= dict.fromkeys(map(os.path.realpath, inner.files))
                waiting += _sources(inner)
    return tuple(name for name in found if name != os.path.realpath(dataset.name))


def _sources(dataset: Any) -> list[str]:
    """GDAL's own list leaves out those of masks, and a file that is named within a text such as NETCDF:"x.nc":red."""
    if dataset.driver != "VRT":
        return []
    root, folder = ElementTree.fromstring(dataset.tags(ns="xml:VRT")["xml:VRT"]), Path(dataset.name).resolve().parent
    named = [
        (folder if element.get("relativeToVRT") == "1" else Path()) / part
        for element in root.iter()
        if element.tag in ("SourceFilename", "SourceDataset") and element.text
        for part in (element.text, *re.split(r'[":?]', element.text))
    ]
    return [*dataset.files, *map(str, filter(os.path.isfile, named))]


class _Reader:
    """Keeps the file open, so that GDAL's cache serves the halos, and opens it anew after pickling."""

    def __init__(self, file: Location, form: str, gap_bands: int, dataset: Any = None) -> None:
        self.file, self.form, self.gap_bands, self.dataset = file, form, gap_bands, dataset
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Location, str, int]]:
        return _Reader, (self.file, self.form, self.gap_bands)

    def __call__(self, window: Window) -> Block:
        try:
            with self.lock, environment():
                return self._read(gdal_window(window))
        except RasterioError as error:
            raise InputError(
                f"{self.file}: is truncated or damaged ({_told(error, self.file)}); copy the file again"
            ) from error

    def _read(self, area: tuple[tuple[int, int], tuple[int, int]]) -> Block:
        dataset = self.dataset = self.dataset or rasterio.open(self.form.replace("{}", self.file.gdal_name, 1))
        if len(set(dataset.dtypes)) == 1:
            values = dataset.read(window=area)
        else:
            values = np.stack([dataset.read(index, window=area) for index in dataset.indexes])
        masks = list(range(1, self.gap_bands + 1))
        block = Block(values, dataset.read_masks(masks, window=area) == 0 if masks else None)
        if math.prod(dataset.block_shapes[0]) * _bands_in_block(dataset) * values.itemsize > _LARGE_BLOCK:
            self.dataset = dataset.close()  # it would hold on to its last block
        return block
