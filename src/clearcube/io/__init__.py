"""Files to scenes and back."""

from dataclasses import replace
from pathlib import Path

from clearcube.errors import ClearcubeError, InputError, MissingInputError
from clearcube.io import envi, gdal, npy
from clearcube.io.envi.header import is_header
from clearcube.io.envi.names import data_file_of, headers_of
from clearcube.io.spectral import with_named_wavelengths
from clearcube.raster.scene import Scene


def open_scene(path: Path, *, classes: bool = False) -> Scene:
    """A scene's description, with its pixels left on disk. `classes` allows class maps, as masks often are."""
    try:
        if not path.exists():
            raise MissingInputError(f"{path}: does not exist; check the name and the folder")
        scene = _open(path, classes)
    except OSError as error:
        if isinstance(error, ClearcubeError):
            raise
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror}); check its permissions"
        ) from error
    return replace(scene, profile=with_named_wavelengths(scene.profile))


def _open(path: Path, classes: bool) -> Scene:
    if path.suffix.lower() == ".npy":
        return npy.read(path)
    if path.suffix.lower() == ".hdr":
        data = data_file_of(path)
        return envi.read(data, path, classes=classes) if is_header(path) else gdal.read(data, classes=classes)
    headers = [header for header in headers_of(path) if is_header(header)] if path.is_file() else []
    return envi.read(path, headers[0], classes=classes) if headers else gdal.read(path, classes=classes)
