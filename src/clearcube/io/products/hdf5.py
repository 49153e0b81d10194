"""Cubes in HDF5, whose axes only the product's specification tells. GDAL guesses them, and often wrongly."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import rasterio

from clearcube.io.products.common import parsing
from clearcube.raster.encoding import Block
from clearcube.raster.profile import ControlPoint, Grid
from clearcube.raster.scene import Scene, plain_profile
from clearcube.raster.window import Window

_POINTS = 12  # control points along each axis


@contextmanager
def opened(path: Path, product: str) -> Iterator[Any]:
    with parsing(path, f"{product} file"), h5py.File(path, "r") as file:
        yield file


def cube(path: Path, dataset: Any, axes: Sequence[int], bands: Sequence[int] | None = None) -> Scene:
    """`axes` are the dataset's for (band, row, column). `bands` picks and orders some."""
    count, rows, columns = (dataset.shape[axis] for axis in axes)
    profile = plain_profile(str(path), (count if bands is None else len(bands), rows, columns), dataset.dtype)
    return Scene(str(path), profile, partial(_read, path.absolute(), dataset.name, axes, bands), (str(path),))


def placed(scene: Scene, grid: Grid) -> Scene:
    return replace(scene, profile=replace(scene.profile, grid=grid))


def swath(latitudes: Any, longitudes: Any) -> Grid:
    """The sensor's own rows and columns, placed by control points."""
    rows, columns = (np.unique(np.linspace(0, size - 1, _POINTS).round().astype(int)) for size in latitudes.shape)
    north, east = (array[rows][:, columns].astype(float) for array in (latitudes, longitudes))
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


def _read(path: Path, name: str, axes: Sequence[int], bands: Sequence[int] | None, window: Window) -> Block:
    with opened(path, "HDF5") as file:
        values = file[name][tuple(window.slices[axis] for axis in np.argsort(axes))].transpose(axes)
    return Block((values if bands is None else values[bands]).astype(values.dtype.newbyteorder("="), copy=False))
