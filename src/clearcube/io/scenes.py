"""Opening a file as a scene, whatever its format."""

import re
from contextlib import suppress
from dataclasses import replace

from clearcube.errors import ClearcubeError, InputError
from clearcube.io import envi, gdal, npy, photo, products
from clearcube.io.assembled import Assembled
from clearcube.io.envi.header import is_header
from clearcube.io.envi.names import data_file_of, headers_of
from clearcube.io.folders import product_in
from clearcube.io.location import Location, Where
from clearcube.io.location.local import unreadable
from clearcube.io.products.common import refuse_variable
from clearcube.io.spectral import with_named_wavelengths
from clearcube.raster.scene import Scene


def open_scene(where: Where, request: products.Request = products.Request(), *, classes: bool = False) -> Scene:
    """A scene's description, with its pixels left on disk. `classes` allows class maps, as masks often are."""
    path = Location.of(where)
    if isinstance(path, Assembled):
        return path.scene(request)
    try:
        if path.require().is_dir:
            path = product_in(path) or path
        if path.is_archive:
            raise InputError(f"{path}: holds no one scene or product; name one of its files, as in {path}/scene.tif")
        if not (scene := products.read(path, request)):
            refuse_variable(path, request.variable)
            scene = _open(path, classes)
    except OSError as error:
        if isinstance(error, ClearcubeError):
            raise
        raise unreadable(error.filename or path, error) from error
    return replace(scene, profile=with_named_wavelengths(scene.profile))


def product_of(where: Where) -> str | None:
    """Which of `PRODUCTS` it stands for as a whole, to go by its name. None for a band file or a plain scene."""
    path = Location.of(where)
    path = (product_in(path) if path.is_dir() else path) or path
    module = products.module_of(path)
    return module if module and re.fullmatch(products.PRODUCTS[module].whole, path.name, re.IGNORECASE) else None


def files_of(where: Where) -> list[str]:
    """Those that a scene is read from. A plain GeoTIFF need not be opened for that, nor a damaged scene refused."""
    path = Location.of(where)
    if path.suffix.lower() not in (".tif", ".tiff") or products.module_of(path):
        with suppress(ClearcubeError):
            return list(open_scene(path, products.Request(clear=True)).files)
    sidecars = [path.parent / f"{path.name}{suffix}" for suffix in (".aux.xml", ".msk") if path.path]
    return [str(each) for each in (path, *sidecars) if each.exists()]


def _open(path: Location, classes: bool) -> Scene:
    if path.suffix.lower() == ".npy":
        return npy.read(path)
    if path.suffix.lower() == ".hdr":
        path, headers = data_file_of(path), [path]
    else:
        headers = headers_of(path) if path.is_file() else []
    for header in filter(is_header, headers):
        return envi.read(path, header, classes=classes)
    try:
        scene, driver, palette = gdal.read(path)
    except InputError as error:
        if path.suffix.lower() in (".gz", ".bz2", ".xz", ".7z", ".rar"):
            raise InputError(f"{path}: is packed, and not as .zip, .tar or .tar.gz; unpack it first") from error
        if headers and error.__cause__:
            raise InputError(f"{headers[0]}: does not begin with the word ENVI; restore the whole header") from error
        raise
    if classes:
        palette = None
    elif palette is not None and (driver != "PNG" or scene.profile.grid.is_placed):
        raise InputError(f"{path}: holds palette classes, not measurements; give the image that they were made from")
    return photo.as_shown(scene, path, driver, palette)
