"""Uncompressed cubes on disk, as ENVI and .npy store them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedRandom
from pathlib import Path
from typing import Any

import numpy as np

from clearcube.errors import InputError
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.window import Window

INTERLEAVES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
_MAPPED_BYTES = 2**25


@dataclass(frozen=True)
class RawFile:
    path: Path
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    axes: tuple[int, ...] = INTERLEAVES["bsq"]
    """The axes of (band, row, column), from the outermost in the file to the innermost."""
    offset: int = 0
    folder: Path = field(default_factory=Path.cwd)
    """Where a relative path starts. A worker, or the caller later on, may be elsewhere."""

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

    def check_length(self) -> None:
        needed, found = self.length, self.path.stat().st_size
        if found < needed:
            raise InputError(
                f"{self.path}: has {found:,} bytes where its header describes {needed:,}; "
                "copy the file again if it is truncated, or correct the header"
            )

    def read(self, window: Window) -> Block:
        outer, *inner = (window.slices[axis] for axis in self.axes)
        count, *plane = self.stored_shape
        first, last, _ = outer.indices(count)
        plane_bytes = math.prod(plane) * self.dtype.itemsize
        step = max(_MAPPED_BYTES // plane_bytes, 1)
        values = self.empty(window, self.dtype.newbyteorder("="))
        try:
            with (self.folder / self.path).open("rb") as stream:
                # Mapped pages count as memory in use, so only a few planes are mapped at a time.
                for start in range(first, last, step):
                    planes = min(step, last - start)
                    mapped = np.memmap(stream, self.dtype, "r", self.offset + start * plane_bytes, (planes, *plane))
                    values[start - first : start - first + planes] = mapped[:, inner[0], inner[1]]
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self.path}: can no longer be read ({error}); keep it in place during the run"
            ) from error
        return Block(values.transpose(np.argsort(self.axes)))

    @contextmanager
    def sink(self, profile: Profile, head: bytes = b"") -> Iterator["RawSink"]:
        """Puts `head` before the pixels and nothing after them. Pixels that the file holds already stay."""
        self.path.touch()
        with self.path.open("r+b") as stream:
            stream.write(head)
            stream.truncate(self.length)
            yield RawSink(profile, self, stream)


@dataclass(frozen=True)
class RawSink:
    profile: Profile
    file: RawFile
    stream: BufferedRandom

    def flush(self) -> None:
        self.stream.flush()

    def write(self, window: Window, block: Block) -> None:
        values = np.ascontiguousarray(block.values.transpose(self.file.axes), self.file.dtype)
        for run in self._runs(window, values):
            self.stream.write(run)

    def read(self, window: Window) -> Array:
        """What has been written there, or else 0."""
        values = self.file.empty(window, self.file.dtype)
        for run in self._runs(window, values):
            self.stream.readinto(run)
        return values.transpose(np.argsort(self.file.axes))

    def _runs(self, window: Window, values: Array) -> Iterator[memoryview]:
        """The parts of the window's values that are contiguous in the file, each with the stream at its start."""
        whole = self.file.stored_shape
        corner = np.array([0, window.top, window.left])[list(self.file.axes)]
        # Axes that the window spans whole join the one before them in a single run of bytes.
        outer = max(axis for axis in range(3) if axis == 0 or values.shape[axis] != whole[axis])
        start = self.file.offset + int(np.ravel_multi_index(tuple(corner), whole)) * values.itemsize
        strides = [math.prod(whole[axis + 1 :]) * values.itemsize for axis in range(outer)]
        for index in np.ndindex(values.shape[:outer]):
            self.stream.seek(start + sum(place * stride for place, stride in zip(index, strides, strict=True)))
            yield values[index].data
