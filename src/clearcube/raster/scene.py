"""A scene whose pixels are read on demand, and a place to put a result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from clearcube.errors import InputError
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Band, Grid, Profile
from clearcube.raster.window import Window

MOST_BANDS = 4096
MOST_SIDE, MOST_PIXELS, MOST_VALUES = 500_000, 10**10, 10**12
Read = Callable[[Window], Block]


@dataclass(frozen=True)
class Scene:
    name: str
    """What messages call it."""
    profile: Profile
    read: Read
    files: tuple[str, ...] = ()
    """Every file that it is read from."""
    gap_bands: int = 0
    """The number of bands in its blocks' masks."""
    resident_bytes: int = 0
    """The memory that it holds once it has been read from."""
    origin: tuple[int, int] = (0, 0)
    """Its first row and column, in the scene that it was cut from."""
    decoding_bytes: int = 0
    """The memory that it takes only while it decodes a large block, which one of a job's scenes does at a time."""

    def floats(self, window: Window) -> Array:
        return self.profile.encoding.decode(self.read(window))


class Sink(Protocol):
    """Takes the tiles of a result, in any order."""

    @property
    def profile(self) -> Profile: ...

    def write(self, window: Window, block: Block) -> None: ...

    def flush(self) -> None:
        """Hand all that was written to the system, in a state that a later run can go on from."""


@dataclass(frozen=True)
class Destination:
    """Where a run's results go."""

    sinks: Sequence[Sink]
    done: int = 0
    """The scene's pixels, cell by cell in their order, whose results the sinks hold from an earlier run."""
    reached: Callable[[int], object] = lambda done: None
    """Gets that number as it grows."""


@dataclass(frozen=True)
class Indexed:
    """Reads an xarray Variable of (band, row, column), which may lie on disk or be a Dask array."""

    array: Any

    def __call__(self, window: Window) -> Block:
        return Block(np.asarray(self.array[window.slices]))


def check_contents(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Refuse what no job can take, before anything is built for it."""
    if dtype.kind == "c":
        raise InputError(f"{name}: holds complex values; take their magnitude first")
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise InputError(f"{name}: holds {dtype} values; convert them to integers or to floats of up to 64 bits")
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise InputError(f"{name}: has the shape {shape}; give (band, row, column) or (row, column), none of them 0")
    if len(shape) == 3 and shape[0] > MOST_BANDS:
        raise InputError(
            f"{name}: has {shape[0]:,} bands, over the limit of {MOST_BANDS:,}; check its axes' order, or split it"
        )
    if max(shape) > MOST_SIDE or math.prod(shape[-2:]) > MOST_PIXELS or math.prod(shape) > MOST_VALUES:
        raise InputError(
            f"{name}: has {shape[-1]:,} x {shape[-2]:,} pixels, over the limit of {MOST_SIDE:,} a side, "
            f"{MOST_PIXELS:,} in all or {MOST_VALUES:,} values; split it"
        )


def plain_profile(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Profile:
    """The profile of bare numbers."""
    check_contents(name, shape, dtype)
    bands, rows, columns = (1, *shape)[-3:]
    return Profile(Grid(rows, columns), (Band(),) * bands, Encoding(dtype.newbyteorder("=")))


def array_scene(array: Array, name: str = "the array", channel_axis: int = 0) -> Scene:
    array = np.moveaxis(array, channel_axis, 0) if channel_axis else array
    profile = replace(plain_profile(name, array.shape, array.dtype), channel_axis=channel_axis)
    hidden = np.ma.getmaskarray(array).reshape(profile.shape) if np.ma.is_masked(array) else None
    whole = Block(np.asarray(array).reshape(profile.shape), hidden)
    return Scene(name, profile, partial(Block.crop, whole), gap_bands=0 if hidden is None else len(hidden))


class ArraySink:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.values = np.empty(profile.shape, profile.encoding.dtype)

    def write(self, window: Window, block: Block) -> None:
        self.values[window.slices] = block.values

    def flush(self) -> None:
        """Memory has nothing to hand on."""
