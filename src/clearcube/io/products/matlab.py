"""MATLAB files: a cube of rows x columns x bands, or a matrix of bands x pixels with the image's size beside it."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import h5py
import numpy as np
import scipy.io

from clearcube.errors import InputError, OptionError
from clearcube.io.location import Location
from clearcube.io.products import Request, hdf5
from clearcube.io.products.common import parsing
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Band
from clearcube.raster.scene import Scene, check_contents, plain_profile
from clearcube.raster.window import Window

_NUMERIC = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}
_SIZES = [("nrow", "ncol"), ("h", "w"), ("rows", "cols"), ("lines", "samples")]
_WAVELENGTHS = ("wavelength", "wavelengths", "wl", "lambda")
_ERRORS = (scipy.io.matlab.MatReadError, zlib.error)


def read(path: Location, request: Request) -> Scene:
    with parsing(path, "MATLAB file", *_ERRORS):
        variables = _variables(path)
        lower = {name.lower(): name for name in variables}
        numbers = {key for key, name in lower.items() if math.prod(variables[name][0]) == 1}
        sizes = next(
            ([int(_load(path, lower[key]).item()) for key in pair] for pair in _SIZES if {*pair} <= numbers), []
        )
        shapes = {name: _as_cube(shape, sizes) for name, (shape, _) in variables.items()}
        name = _choose(path, {name: shape for name, (shape, _) in variables.items()}, shapes, request.variable)
        stored, dtype = variables[name]
        profile = plain_profile(str(path), shapes[name] or (1, *stored), dtype)
        if len(stored) == 3 and hdf5.is_hdf5(path):
            with hdf5.opened(path, "MATLAB") as file:
                scene = hdf5.cube(path, file[name], (0, 2, 1))
        else:
            held = profile.grid.window.area * profile.pixel_bytes
            scene = Scene(str(path), profile, _Loaded(path, name, profile.shape, dtype), (str(path),), 0, held)
        for listed in (lower[key] for key in _WAVELENGTHS if key in lower):
            if math.prod(variables[listed][0]) == len(profile.bands):
                bands = tuple(Band(wavelength=float(centre)) for centre in _load(path, listed).flat)
                return replace(scene, profile=replace(profile, bands=bands))
        return scene


def _variables(path: Location) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
    """The numeric ones, with their shapes as MATLAB shows them."""
    listed: Sequence[tuple[str, tuple[int, ...], str]]
    if not hdf5.is_hdf5(path):
        listed = scipy.io.whosmat(path.on_disk)
    else:
        with hdf5.opened(path, "MATLAB") as file:
            listed = [
                (name, each.shape[::-1], hdf5.text(each.attrs.get("MATLAB_class", each.dtype.name)))
                for name, each in file.items()
                if isinstance(each, h5py.Dataset)
            ]
    return {name: (shape, np.dtype(kind)) for name, shape, kind in listed if kind in _NUMERIC}


def _as_cube(shape: tuple[int, ...], sizes: list[int]) -> tuple[int, ...] | None:
    """(band, row, column), if the variable is plainly an image."""
    if len(shape) == 3:
        return shape[2], *shape[:2]
    return (math.prod(shape) // math.prod(sizes), *sizes) if sizes and math.prod(sizes) in shape[:2] else None


def _choose(
    path: Location, stored: dict[str, tuple[int, ...]], cubes: dict[str, tuple[int, ...] | None], variable: str | None
) -> str:
    usable = {name: shape for name, shape in stored.items() if len(shape) <= 3 and math.prod(shape) > max(shape)}
    listing = ", ".join(f"{name} ({'x'.join(map(str, shape))})" for name, shape in usable.items()) or "(there is none)"
    if variable is not None:
        if variable not in usable:
            raise OptionError(f"{path}: has no image {variable!r}; give --variable from: {listing}")
        return variable
    fitting = [name for name in usable if cubes[name]]
    if "Y" in fitting and "A" in fitting:  # in the unmixing community's files, A holds the abundances
        fitting.remove("A")
    if len(fitting) != 1:
        found = "several images" if fitting else "no image cube"
        raise InputError(f"{path}: holds {found}; give --variable from: {listing}")
    return fitting[0]


def _load(path: Location, name: str) -> Array:
    if not hdf5.is_hdf5(path):
        return np.asarray(scipy.io.loadmat(path.on_disk, variable_names=[name])[name])
    with hdf5.opened(path, "MATLAB") as file:
        return np.asarray(file[name]).T


@dataclass(frozen=True)
class _Loaded:
    """Version 5 can be read only whole, and may store doubles in a smaller type."""

    path: Location
    name: str
    shape: tuple[int, int, int]
    dtype: np.dtype

    @cached_property
    def cube(self) -> Array:
        with parsing(self.path, "MATLAB file", *_ERRORS):
            values = _load(self.path, self.name)
        check_contents(str(self.path), self.shape, values.dtype)
        if values.ndim == 3:
            return values.transpose(2, 0, 1)
        if values.shape == self.shape[1:]:
            return values[None]
        return (values if len(values) == self.shape[0] else values.T).reshape(self.shape, order="F")

    def __call__(self, window: Window) -> Block:
        return Block(self.cube[window.slices].astype(self.dtype, copy=False))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _Loaded, (self.path, self.name, self.shape, self.dtype)
