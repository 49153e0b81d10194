"""Reading whatever rasterio opens."""

import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from clearcube.errors import InputError
from clearcube.io.spectral import standard_units
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding, holds
from clearcube.raster.profile import Band, ControlPoint, Grid, Profile
from clearcube.raster.scene import Scene, check_contents
from clearcube.raster.window import Window

_SETTINGS = {
    "GDAL_CACHEMAX": 2**26,  # GDAL's own default is 5% of the machine's memory
    "GDAL_TIFF_INTERNAL_MASK": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # that shortcut reads a truncated file without complaint
}
_STRUCTURAL_DOMAINS = ("IMAGE_STRUCTURE", "DERIVED_SUBDATASETS", "SUBDATASETS", "RPC", "xml:")


@contextmanager
def environment() -> Iterator[None]:
    with warnings.catch_warnings(), rasterio.Env(**_SETTINGS):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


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


def read(path: Path) -> Opened:
    try:
        with environment():
            dataset = rasterio.open(path.absolute())
            profile = _profile(str(path), dataset)
            # VRT and a few other formats give each band a nodata value or mask of its own.
            uneven = len(set(map(str, dataset.nodatavals))) > 1 or [] in dataset.mask_flag_enums
            gap_bands = dataset.count if uneven else int(profile.encoding.mask_band)
            scene = Scene(str(path), profile, _Reader(path.absolute(), gap_bands, dataset), _files(dataset), gap_bands)
            return Opened(scene, dataset.driver, _palette(dataset))
    except (RasterioError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path}: is not a readable raster ({cause(error)}); give a whole GeoTIFF, or an ENVI file with its .hdr"
        ) from error


def _files(dataset: Any) -> tuple[str, ...]:
    """With the sources of a VRT, their sidecars, and their own sources in turn."""
    found = {os.path.realpath(name): name for name in dataset.files}
    waiting, seen = _sources(dataset), {os.path.realpath(dataset.name)}
    for source in waiting:
        if (real := os.path.realpath(source)) not in seen:
            seen.add(real)
            found.setdefault(real, source)
            with suppress(RasterioError), rasterio.open(source) as inner:  # a raw band's file is no raster
                found |= {os.path.realpath(name): name for name in inner.files}
                waiting += _sources(inner)
    return tuple(found.values())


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


def read_grid(dataset: Any) -> Grid:
    points, gcp_crs = dataset.gcps
    crs = dataset.crs or gcp_crs
    return Grid(
        dataset.height,
        dataset.width,
        None if dataset.transform.is_identity else tuple(dataset.transform)[:6],
        crs.to_wkt(version="WKT2_2019") if crs else None,
        tuple(ControlPoint(point.row, point.col, point.x, point.y, point.z or 0.0) for point in points),
        dataset.tags(ns="RPC"),
    )


def crs_name(wkt: str) -> str:
    """Its authority code, or else its WKT."""
    return str(rasterio.CRS.from_wkt(wkt).to_string())


def _profile(name: str, dataset: Any) -> Profile:
    if not dataset.count:
        raise InputError(f"{name}: holds {len(dataset.subdatasets)} data sets, not one raster; export one to GeoTIFF")
    if dataset.driver in ("HDF5", "HDF5Image", "netCDF") and dataset.transform.is_identity:
        # GDAL guesses, and turns EMIT upside down and takes NEON's rows for bands.
        raise InputError(f"{name}: does not say which axes are rows and bands; export it to ENVI, GeoTIFF or .npy")
    dtype = np.result_type(*("complex64" if "complex" in kind else kind for kind in set(dataset.dtypes)))
    check_contents(name, (dataset.count, *dataset.shape), dtype)
    colours = dataset.colorinterp
    flags = dataset.mask_flag_enums[0]
    mask_band = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
    nodata = dataset.nodata
    colour_key = mask_band and MaskFlags.nodata in flags
    if nodata is not None and (colour_key or not holds(dtype, nodata) or len(set(map(str, dataset.nodatavals))) > 1):
        nodata = None
    alpha = dataset.count - 1 if colours[-1] == ColorInterp.alpha and dataset.count > 1 else None

    bands, units = [], None
    columns = dataset.descriptions, dataset.scales, dataset.offsets, dataset.units, colours
    for index, (title, scale, offset, unit, colour) in enumerate(zip(*columns, strict=True), 1):
        tags = {key: text for key, text in dataset.tags(index).items() if not key.startswith("STATISTICS_")}
        units = tags.pop("wavelength_units", units)
        wavelength, fwhm, bbl = (_take_number(tags, key) for key in ("wavelength", "fwhm", "bbl"))
        imagery = dataset.tags(index, ns="IMAGERY")
        if wavelength is None and "CENTRAL_WAVELENGTH_UM" in imagery:
            wavelength, fwhm, units = (
                _take_number(imagery, "CENTRAL_WAVELENGTH_UM"),
                _take_number(imagery, "FWHM_UM"),
                "um",
            )
        good = None if bbl is None else bool(bbl)
        bands.append(Band(title or None, wavelength, fwhm, good, scale, offset, unit or None, colour.name, tags))
    tags = dataset.tags()
    tags.pop("NODATA_VALUES", None)  # a colour key, which the mask stands for
    domains = {
        domain: dataset.tags(ns=domain)
        for domain in dataset.tag_namespaces()
        if domain and not domain.startswith(_STRUCTURAL_DOMAINS)
    }
    units = standard_units(units or tags.get("wavelength_units"))
    return Profile(read_grid(dataset), tuple(bands), Encoding(dtype, nodata, mask_band, alpha), units, tags, domains)


def _palette(dataset: Any) -> Array | None:
    if ColorInterp.palette in dataset.colorinterp:
        colours = np.array(list(dataset.colormap(dataset.colorinterp.index(ColorInterp.palette) + 1).values()), "uint8")
        return colours.T[: 3 if (colours[:, 3] == 255).all() else 4]
    if dataset.driver == "PNG" and (bits := int(dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))) < 8:
        return np.linspace(0, 255, 2**bits).astype("uint8")[None]
    return None


def _take_number(tags: dict[str, str], key: str) -> float | None:
    """Move a tag out if it is a number. Anything else stays among the tags."""
    with suppress(KeyError, ValueError):
        number = float(tags[key])
        del tags[key]
        return number
    return None


class _Reader:
    """Keeps the file open, so that GDAL's cache serves the halos, and opens it anew after pickling."""

    def __init__(self, path: Path, gap_bands: int, dataset: Any = None) -> None:
        self.path, self.gap_bands, self.dataset = path, gap_bands, dataset
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Path, int]]:
        return _Reader, (self.path, self.gap_bands)

    def __call__(self, window: Window) -> Block:
        area = gdal_window(window)
        try:
            with self.lock, environment():
                dataset = self.dataset = self.dataset or rasterio.open(self.path)
                if len(set(dataset.dtypes)) == 1:
                    values = dataset.read(window=area)
                else:
                    values = np.stack([dataset.read(index, window=area) for index in dataset.indexes])
                masks = list(range(1, self.gap_bands + 1))
                return Block(values, dataset.read_masks(masks, window=area) == 0 if masks else None)
        except RasterioError as error:
            raise InputError(f"{self.path}: is truncated or damaged ({cause(error)}); copy the file again") from error
