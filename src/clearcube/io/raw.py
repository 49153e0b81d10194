"""Uncompressed cubes in files, as ENVI and .npy store them."""

import math
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BufferedRandom
from pathlib import Path
from typing import IO, Any

import numpy as np

from clearcube.errors import ClearcubeError, InputError
from clearcube.io.location import Location
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.window import Window

INTERLEAVES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
BY_CHANNEL_AXIS = tuple(INTERLEAVES.values())
_MAPPED_BYTES = 2**25


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: tuple[int, ...] = INTERLEAVES["bsq"]
    """The axes of (band, row, column), from the outermost in the file to the innermost."""
    offset: int = 0

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.axes)

    @property
    def length(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize

    def empty(self, window: Window, dtype: np.dtype[Any]) -> Array:
        """Room for the window, with the file's order of axes."""
        shape = (self.shape[0], *window.shape)
        return np.empty([shape[axis] for axis in self.axes], dtype)

    def mapped(self, file: IO[bytes], window: Window) -> Array:
        """The window's values, from a file on disk. Mapped pages count as memory in use, so few are mapped at once."""
        outer, *inner = (window.slices[axis] for axis in self.axes)
        count, *plane = self.stored_shape
        first, last, _ = outer.indices(count)
        plane_bytes = math.prod(plane) * self.dtype.itemsize
        step = max(_MAPPED_BYTES // plane_bytes, 1)
        values = self.empty(window, self.dtype.newbyteorder("="))
        for start in range(first, last, step):
            planes, place = min(step, last - start), self.offset + start * plane_bytes
            before = place % mmap.ALLOCATIONGRANULARITY
            pages = mmap.mmap(
                file.fileno(), before + planes * plane_bytes, access=mmap.ACCESS_READ, offset=place - before
            )
            stored = np.ndarray((planes, *plane), self.dtype, pages, before)
            values[start - first : start - first + planes] = stored[:, inner[0], inner[1]]
        return values.transpose(np.argsort(self.axes))

    def streamed(self, stream: IO[bytes], window: Window) -> Array:
        """The same from any stream, in few and long reads."""
        outer, middle, inner = (window.slices[axis] for axis in self.axes)
        count, lines, line = self.stored_shape
        (first, last, _), (top, bottom, _) = outer.indices(count), middle.indices(lines)
        line_bytes = line * self.dtype.itemsize
        step = max(_MAPPED_BYTES // (lines * line_bytes), 1) if bottom - top == lines else 1
        values = self.empty(window, self.dtype.newbyteorder("="))
        for start in range(first, last, step):
            shape = min(step, last - start), bottom - top, line
            stream.seek(self.offset + (start * lines + top) * line_bytes)
            stored = np.frombuffer(stream.read(math.prod(shape[:2]) * line_bytes), self.dtype).reshape(shape)
            values[start - first : start - first + shape[0]] = stored[:, :, inner]
        return values.transpose(np.argsort(self.axes))

    @contextmanager
    def sink(self, path: Path, profile: Profile, head: bytes = b"") -> Iterator["RawSink"]:
        """Puts `head` before the pixels and nothing after them. Pixels that the file holds already stay."""
        path.touch()
        with path.open("r+b") as stream:
            stream.write(head)
            stream.truncate(self.length)
            yield RawSink(profile, self, stream)


@dataclass(frozen=True)
class RawFile:
    location: Location
    layout: Layout

    def check_length(self) -> None:
        if (found := self.location.size) < self.layout.length:
            raise InputError(
                f"{self.location}: has {found:,} bytes where its header describes {self.layout.length:,}; "
                "copy the file again if it is truncated, or correct the header"
            )

    def read(self, window: Window) -> Block:
        try:
            with self.location.open() as stream:
                return Block((self.layout.mapped if self.location.path else self.layout.streamed)(stream, window))
        except (OSError, ValueError) as error:
            if isinstance(error, ClearcubeError):
                raise
            raise InputError(
                f"{self.location}: can no longer be read ({error}); keep it in place during the run"
            ) from error


@dataclass(frozen=True)
class RawSink:
    profile: Profile
    layout: Layout
    stream: BufferedRandom

    def flush(self) -> None:
        self.stream.flush()

    def write(self, window: Window, block: Block) -> None:
        values = np.ascontiguousarray(block.values.transpose(self.layout.axes), self.layout.dtype)
        for run in self._runs(window, values):
            self.stream.write(run)

    def read(self, window: Window) -> Array:
        """What has been written there, or else 0."""
        values = self.layout.empty(window, self.layout.dtype)
        for run in self._runs(window, values):
            self.stream.readinto(run)
        return values.transpose(np.argsort(self.layout.axes))

    def bands(self, first: int, count: int) -> "RawSink":
        """Some bands of a file that stores them one after another."""
        layout, plane = self.layout, self.layout.shape[1:]
        offset = layout.offset + first * math.prod(plane) * layout.dtype.itemsize
        return replace(self, layout=replace(layout, shape=(count, *plane), offset=offset))

    def _runs(self, window: Window, values: Array) -> Iterator[memoryview]:
        """The parts of the window's values that are contiguous in the file, each with the stream at its start."""
        whole = self.layout.stored_shape
        corner = np.array([0, window.top, window.left])[list(self.layout.axes)]
        # Axes that the window spans whole join the one before them in a single run of bytes.
        outer = max(axis for axis in range(3) if axis == 0 or values.shape[axis] != whole[axis])
        start = self.layout.offset + int(np.ravel_multi_index(tuple(corner), whole)) * values.itemsize
        strides = [math.prod(whole[axis + 1 :]) * values.itemsize for axis in range(outer)]
        for index in np.ndindex(values.shape[:outer]):
            self.stream.seek(start + sum(place * stride for place, stride in zip(index, strides, strict=True)))
            yield values[index].data
