"""Cubes in HDF5, whose axes only the product's specification tells. GDAL guesses them, and often wrongly."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import h5py
import numpy as np
import rasterio

from clearcube.io.blocks import decoded_once
from clearcube.io.location import Location
from clearcube.io.products.common import parsing
from clearcube.raster.encoding import Block
from clearcube.raster.profile import ControlPoint, Grid
from clearcube.raster.scene import Scene, plain_profile
from clearcube.raster.window import Window

_POINTS = 12  # control points along each axis


@contextmanager
def opened(path: Location, product: str) -> Iterator[Any]:
    with parsing(path, f"{product} file"), path.open() as stream, h5py.File(path.path or stream, "r") as file:
        yield file


def is_hdf5(path: Location) -> bool:
    """The signature stands first, or after a block of the user's such as MATLAB writes."""
    with path.open() as stream:
        start = stream.read(4096)
    return any(start.startswith(b"\x89HDF\r\n\x1a\n", place) for place in (0, 512, 1024, 2048))


def cube(path: Location, dataset: Any, axes: Sequence[int], bands: Sequence[int] | None = None) -> Scene:
    """`axes` are the dataset's for (band, row, column) or (row, column). `bands` picks and orders some."""
    count, rows, columns = (1, *(dataset.shape[axis] for axis in axes))[-3:]
    profile = plain_profile(str(path), (count if bands is None else len(bands), rows, columns), dataset.dtype)
    scene = Scene(str(path), profile, partial(_read, path, dataset.name, axes, bands), (str(path),))
    if path.path and not dataset.compression:
        return scene
    chunk = dataset.chunks or [size if axis == axes[-1] else 1 for axis, size in enumerate(dataset.shape)]
    return decoded_once(scene, (chunk[axes[-2]], chunk[axes[-1]]))


def placed(scene: Scene, grid: Grid) -> Scene:
    return replace(scene, profile=replace(scene.profile, grid=grid))


def swath(latitudes: Any, longitudes: Any) -> Grid:
    """The sensor's own rows and columns, placed by control points."""
    rows, columns = (np.unique(np.linspace(0, size - 1, _POINTS).round().astype(int)) for size in latitudes.shape)
    north, east = (np.asarray(array[rows][:, columns], float) for array in (latitudes, longitudes))
    known = (abs(north) <= 90) & (abs(east) <= 180)
    if known.any() and np.ptp(east[known]) > 180:  # it crosses the date line
        east %= 360
    points = tuple(
        ControlPoint(rows[row] + 0.5, columns[column] + 0.5, east[row, column], north[row, column])
        for row, column in np.argwhere(known)
    )
    return Grid(latitudes.shape[0], latitudes.shape[1], None, epsg(4326) if points else None, points)


def epsg(code: int) -> str:
    return str(rasterio.CRS.from_epsg(code).to_wkt())


def text(value: Any) -> str:
    """An attribute or a dataset that holds one string or number."""
    first = np.ravel(value)[0]
    return first.decode() if isinstance(first, bytes) else str(first)


def _read(path: Location, name: str, axes: Sequence[int], bands: Sequence[int] | None, window: Window) -> Block:
    with opened(path, "HDF5") as file:
        values = file[name][tuple(window.slices[axis - len(axes)] for axis in np.argsort(axes))].transpose(axes)
    values = values.reshape(-1, *window.shape)
    return Block((values if bands is None else values[bands]).astype(values.dtype.newbyteorder("="), copy=False))
