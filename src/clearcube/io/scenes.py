"""Opening a file as a scene, whatever its format."""

import re
from contextlib import suppress
from dataclasses import replace

from clearcube.errors import ClearcubeError, InputError
from clearcube.io import envi, gdal, npy, pages, photo, products, sidecars
from clearcube.io.assembled import Assembled
from clearcube.io.colours import in_plain_colours
from clearcube.io.envi.header import is_header
from clearcube.io.envi.names import TIFF, data_file_of, header_of_tiff, headers_of
from clearcube.io.folders import product_in
from clearcube.io.location import Location, Where
from clearcube.io.location.local import unreadable
from clearcube.io.notes import quietly
from clearcube.io.pages import BandAxis
from clearcube.io.products.capture import calibrated
from clearcube.io.products.common import refuse_variable
from clearcube.io.spectral import with_spectral_tags
from clearcube.io.validity import with_rounded_nodata, with_tagged_gaps
from clearcube.raster.scene import Scene

_NETCDF = (".nc", ".nc4")


def open_scene(
    where: Where, request: products.Request = products.Request(), *, classes: bool = False, axis: BandAxis | None = None
) -> Scene:
    """A scene's description, with its pixels left on disk. `classes` allows class maps, as masks often are.

    `axis` is asked where the bands are, if the file is an array that tifffile has saved as pages.
    """
    path = Location.of(where)
    if isinstance(path, Assembled):
        return path.scene(request)
    try:
        if path.require().is_dir:
            path = product_in(path) or path
        if path.is_archive:
            raise InputError(f"{path}: holds no one scene or product; name one of its files, as in {path}/scene.tif")
        with gdal.environment():
            scene = products.read(path, request) or _open(path, request.variable, classes, axis)
    except OSError as error:
        if isinstance(error, ClearcubeError):
            raise
        raise unreadable(error.filename or path, error) from error
    return with_rounded_nodata(replace(scene, profile=with_spectral_tags(scene.profile)))


def product_of(where: Where) -> str | None:
    """Which of `PRODUCTS` it stands for as a whole, to go by its name. None for a band file or a plain scene."""
    path = Location.of(where)
    path = (product_in(path) if path.is_dir() else path) or path
    module = products.module_of(path)
    return module if module and re.fullmatch(products.PRODUCTS[module].whole, path.name, re.IGNORECASE) else None


def is_netcdf(file: Location) -> bool:
    """Whether it is a netCDF file that is no product."""
    if file.suffix.lower() not in _NETCDF or isinstance(file, Assembled):
        return False
    from clearcube.io.products.emit import is_emit  # a GeoTIFF need not wait for HDF5 to load

    file.require()
    return not is_emit(file)


def files_of(where: Where) -> list[str]:
    """Those that a scene is read from. A plain GeoTIFF need not be opened for that, nor a damaged scene refused."""
    path = Location.of(where)
    if path.suffix.lower() not in TIFF or products.module_of(path) or (path.path and header_of_tiff(path)):
        with suppress(ClearcubeError), quietly():
            return list(open_scene(path, products.Request(clear=True)).files)
    beside = [path.parent / f"{path.name}{suffix}" for suffix in (".aux.xml", ".msk") if path.path]
    return [str(each) for each in (path, *beside) if each.exists()]


def _open(path: Location, variable: str | None, classes: bool, axis: BandAxis | None) -> Scene:
    if path.suffix.lower() == ".npy":
        refuse_variable(path, variable)
        return npy.read(path)
    if path.suffix.lower() != ".hdr":
        headers = headers_of(path) if path.is_file() else []
    elif (data := data_file_of(path)).suffix.lower() in TIFF:
        path, headers = data, []
    else:
        path, headers = data, [path]
    for header in filter(is_header, headers):
        scene = sidecars.with_aux_xml(envi.read(path, header, classes=classes), path)
        if not classes and (capture := calibrated(scene, header, variable)):
            return capture
        refuse_variable(path, variable)
        return scene
    try:
        opened = gdal.read(path)
    except InputError as error:
        if path.suffix.lower() in (".gz", ".bz2", ".xz", ".7z", ".rar"):
            raise InputError(f"{path}: is packed, and not as .zip, .tar or .tar.gz; unpack it first") from error
        if headers and error.__cause__:
            raise InputError(f"{headers[0]}: does not begin with the word ENVI; restore the whole header") from error
        raise
    return _whole_raster(opened, path, variable, classes, axis)


def _whole_raster(
    opened: gdal.Opened, path: Location, variable: str | None, classes: bool, axis: BandAxis | None
) -> Scene:
    """With what GDAL leaves out."""
    is_tiff = opened.driver == "GTiff"
    forms = pages.pages_of(opened, path) if is_tiff else ["{}"]
    if len(forms) == 1:
        refuse_variable(path, variable)
    elif variable is not None:
        forms = [pages.page_named(path, forms, variable)]
        opened = gdal.read(path, forms[0])
    if len(forms) > 1:
        scene = pages.as_bands(opened.scene, path, forms, axis)
    else:
        scene = opened.scene if classes else in_plain_colours(opened, path, forms[0])
    if is_tiff and not path.is_remote:
        scene = sidecars.with_envi_header(scene, header_of_tiff(path))
    return with_tagged_gaps(photo.as_shown(scene, path, opened.driver))
