"""Reading whatever rasterio opens."""

import math
import os
import re
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import Context
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import Interleaving
from rasterio.env import get_gdal_config, getenv, hasenv, set_gdal_config
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from clearcube.errors import InputError
from clearcube.io.blocks import decoded_once
from clearcube.io.location import Location, patience
from clearcube.io.location.credentials import without_credentials
from clearcube.io.metadata import read_palette, read_profile
from clearcube.io.mount import Mount
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

T = TypeVar("T")

_CACHE_BYTES = 2**26  # GDAL's own default is 5% of the machine's memory
_SETTINGS = {
    "GDAL_TIFF_INTERNAL_MASK": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # that shortcut reads a truncated file without complaint
    "GDAL_DISABLE_READDIR_ON_OPEN": False,  # with the popular EMPTY_DIR, GDAL would see no header or sidecar
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": False,  # a file beside the input
}
_UNLESS_SET = {
    **patience.GDAL_DEFAULTS,  # for what GDAL fetches itself, such as a VRT's sources
    # Without credentials, GDAL would ask the metadata addresses of the clouds' virtual machines for some.
    "CPL_AWS_EC2_API_ROOT_URL": "disabled://",
    "CPL_AZURE_VM_API_ROOT_URL": "disabled",
    "CPL_GCE_SKIP": True,
}
_NO_RASTER = "is not a readable raster ({}); give a whole GeoTIFF, or an ENVI file with its .hdr"
_DAMAGED = "is truncated or damaged ({}); copy the file again"
_FAILURES = (RasterioError, CRSError, CPLE_BaseError, UnicodeError)
_LARGE_BLOCK = 2**25  # bytes
_ONLY_FROM_DISK = (".nc", ".nc4")  # the netCDF library reads in a thread of its own
_DECODED_WHOLE = ("PNG", "JPEG", "WEBP")


class _Shared:
    """GDAL's cache and Python's warnings belong to the process. The first thread in sets them, and the last resets."""

    lock, users, changes = threading.RLock(), 0, ExitStack()
    thread = threading.local()


@contextmanager
def environment() -> Iterator[None]:
    """Entering it again costs nothing, so a caller may hold it around many small reads."""
    if getattr(_Shared.thread, "inside", False):
        yield
        return
    with _Shared.lock:
        if not _Shared.users:
            _Shared.changes.callback(set_gdal_config, "GDAL_CACHEMAX", get_gdal_config("GDAL_CACHEMAX"))
            set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES)
            for category, module in ((NotGeoreferencedWarning, "rasterio|clearcube"), (UserWarning, r"PIL\.")):
                warnings.filterwarnings("ignore", category=category, module=module)
                _Shared.changes.callback(_unfilter, warnings.filters[0])
        _Shared.users += 1
    try:
        theirs = getenv() if hasenv() else {}
        defaults = {key: value for key, value in _UNLESS_SET.items() if key not in theirs and key not in os.environ}
        with rasterio.Env(**_SETTINGS, **defaults):
            _Shared.thread.inside = True
            yield
    finally:
        _Shared.thread.inside = False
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
    subdatasets: tuple[str, ...]


class _Handle:
    """An open dataset, which GDAL reads by its own means or else through a mount."""

    def __init__(self, file: Location, form: str) -> None:
        name = file.gdal_name
        if not name and file.suffix.lower() in _ONLY_FROM_DISK:
            name = str(file.on_disk)
        self.file, self.mount = file, None if name else Mount(file)
        self.name = self.mount.name if self.mount else name
        self.dataset = self.run(lambda: rasterio.open(form.replace("{}", self.name, 1)), _NO_RASTER)
        self.close = weakref.finalize(self, _close, self.dataset, self.mount)
        self.close.atexit = False  # a thread may still be reading

    def run(self, action: Callable[[], T], failure: str) -> T:
        """`failure` is the message for an error of GDAL's, with a place for its cause."""

        def within() -> T:
            # GDAL's own threads could not reach a mount.
            with environment(), rasterio.Env(GDAL_NUM_THREADS=1) if self.mount else nullcontext():
                return action()

        try:
            return self.mount.run(within) if self.mount else within()
        except _FAILURES as error:
            # A traceback would show the credentials in a name that GDAL fetches itself.
            raise self.refusal(error, failure) from (error if "/vsi" not in cause(error) and self.file.path else None)

    def refusal(self, error: Exception, failure: str) -> InputError:
        self.file.recheck()
        told = without_credentials(cause(error).replace(self.name, self.file.name))
        return InputError(f"{self.file}: {failure.format(told)}")


def _close(dataset: Any, mount: Mount | None) -> None:
    (mount.context if mount else Context()).copy().run(dataset.close)


@contextmanager
def opened(file: Location, form: str = "{}") -> Iterator[Any]:
    """The rasterio dataset, for its metadata. `form` names a part of the file, as in GTIFF_DIR:2:{}."""
    handle = _Handle(file, form)
    if handle.mount:
        handle.mount.adopt()
    try:
        with environment():
            yield handle.dataset
    except _FAILURES as error:
        raise handle.refusal(error, _NO_RASTER) from None
    finally:
        handle.close()
        if handle.mount:
            handle.mount.check()


def read(file: Location, form: str = "{}") -> Opened:
    handle = _Handle(file, form)

    def described() -> Opened:
        profile = read_profile(str(file), dataset := handle.dataset)
        # VRT and a few other formats give each band a nodata value or mask of its own.
        uneven = len(set(map(str, dataset.nodatavals))) > 1 or [] in dataset.mask_flag_enums
        gap_bands = dataset.count if uneven else int(profile.encoding.mask_band)
        others = handle.mount.among(dataset.files) if handle.mount else _files(dataset) if file.path else []
        files = tuple(dict.fromkeys(map(str, [file, *others])))
        scene = Scene(str(file), profile, _Reader(file, form, gap_bands, handle), files, gap_bands)
        parts = tuple(dataset.tags(ns="SUBDATASETS").values())
        return Opened(_decoded_once(scene, dataset, file), dataset.driver, read_palette(dataset), parts)

    return handle.run(described, _NO_RASTER)


def band_reader(file: Location, gap_bands: int) -> Callable[[Window, Sequence[int]], Block]:
    """Reads only the bands that it is given, all through one dataset."""
    return _Reader(file, "{}", gap_bands)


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


def _files(dataset: Any) -> list[str]:
    """Its sidecars. For a VRT also its sources, with their own sidecars and sources in turn."""
    found, waiting = [name for name in dataset.files if name != dataset.name], _sources(dataset)
    if not found and not waiting:
        return []
    seen = {own := _resolved(dataset.name)}
    for source in map(_resolved, waiting):
        if source not in seen:
            seen.add(source)
            found.append(source)
            if Location.of(source).path:
                with suppress(RasterioError, UnicodeError), rasterio.open(source) as inner:  # a raw band is no raster
                    found += inner.files
                    waiting += _sources(inner)
    return [name for name in map(_resolved, found) if name != own]


def _resolved(name: str) -> str:
    file = Location.of(name)
    return os.path.realpath(file) if file.path else str(file)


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
    """Keeps the file open, so that GDAL's cache serves the halos, and opens it anew after pickling or a failure."""

    def __init__(self, file: Location, form: str, gap_bands: int, handle: _Handle | None = None) -> None:
        self.file, self.form, self.gap_bands, self.handle = file, form, gap_bands, handle
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Location, str, int]]:
        return _Reader, (self.file, self.form, self.gap_bands)

    def __call__(self, window: Window, bands: Sequence[int] | None = None) -> Block:
        with self.lock:
            handle, self.handle = self.handle or _Handle(self.file, self.form), None
            try:
                block, held = handle.run(lambda: self._read(handle.dataset, window, bands), _DAMAGED)
            except InputError:
                with environment():  # elsewhere, GDAL would print its complaint
                    handle.close()
                raise
            if held <= _LARGE_BLOCK:
                self.handle = handle
            else:
                handle.close()
        return block

    def _read(self, dataset: Any, window: Window, bands: Sequence[int] | None) -> tuple[Block, int]:
        """With the bytes that the dataset holds on to afterwards."""
        area, indexes = gdal_window(window), dataset.indexes if bands is None else [band + 1 for band in bands]
        masks = list(indexes[: self.gap_bands])
        if len(set(dataset.dtypes)) == 1:
            values = dataset.read(indexes, window=area)
        else:
            values = np.stack([dataset.read(index, window=area) for index in indexes])
        block = Block(values, dataset.read_masks(masks, window=area) == 0 if masks else None)
        return block, math.prod(dataset.block_shapes[0]) * _bands_in_block(dataset) * values.itemsize
