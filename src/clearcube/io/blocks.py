"""Decoding each block of a compressed or remote file once.

Methods read rows of cells with halos, so they come back to a large block many times, and the blocks across a wide scene
need not fit in memory. Decoded blocks therefore wait in a temporary file, which the system caches as far as it can.
"""

import math
import os
import tempfile
import threading
import weakref
from collections import OrderedDict, defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from clearcube.io.raw import Layout
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window

_SMALL_SCENE = 2**21  # bytes: not worth a file
_LEAST_CHUNK = 64, 256  # smaller blocks are taken in groups
_READ_BYTES = 2**24  # neighbouring chunks are decoded in one call up to this, which merges requests to a server
_LATER_PASSES = 2**30  # bytes that all scenes together may keep beyond the rows that are being read


def decoded_once(scene: Scene, block_shape: tuple[int, int], copies: float = 2) -> Scene:
    """`block_shape` has the rows and columns that are decoded together, which takes `copies` of them in memory."""
    whole, pixel_bytes = scene.profile.grid.window, scene.profile.pixel_bytes + scene.gap_bands
    if whole.area * pixel_bytes <= _SMALL_SCENE:
        return scene
    rows, columns = (
        min(math.ceil(least / side) * side, size)
        for least, side, size in zip(_LEAST_CHUNK, block_shape, whole.shape, strict=True)
    )
    decoding = max(int(copies * rows * columns * pixel_bytes) - 4 * _READ_BYTES, 0)  # the budget's reserve has the rest
    read = _Chunks(scene.read, whole, rows, columns, pixel_bytes)
    return replace(scene, read=read, decoding_bytes=decoding)


class _Spill:
    """A process's temporary file, in slots whose sizes are powers of two. It has no name, so it outlives no run."""

    def __init__(self) -> None:
        self.file, self.lock = tempfile.TemporaryFile(buffering=0), threading.RLock()  # noqa: SIM115
        self.free: dict[int, list[int]] = defaultdict(list)
        self.used = self.end = 0
        weakref.finalize(self, self.file.close)

    def put(self, array: Array) -> Layout:
        size = _slot_bytes(array.nbytes)
        with self.lock:
            self.used += size
            layout = Layout(array.shape, array.dtype, offset=self.free[size].pop() if self.free[size] else self.end)
            self.end = max(self.end, layout.offset + size)
            try:
                self.file.seek(layout.offset)
                for image in array:
                    if self.file.write(np.ascontiguousarray(image).data) != image.nbytes:
                        raise OSError("the disk is full")
            except OSError:
                self.release(layout)
                raise
        return layout

    def release(self, layout: Layout) -> None:
        size = _slot_bytes(layout.length - layout.offset)
        with self.lock:
            self.free[size].append(layout.offset)
            self.used -= size
            if not self.used:
                self.free.clear()
                self.end = self.file.truncate(0)


def _slot_bytes(size: int) -> int:
    return 1 << (size - 1).bit_length()


@cache
def _spill(_process: int) -> _Spill:
    """A forked process must not share its parent's."""
    return _Spill()


class _Kept(NamedTuple):
    spill: _Spill
    layouts: list[Layout]
    """Of the values, and of the mask if there is one."""
    process: int

    def read(self, window: Window) -> Block:
        return Block(*(layout.mapped(self.spill.file, window) for layout in self.layouts))

    def release(self) -> None:
        for layout in self.layouts if self.process == os.getpid() else ():
            self.spill.release(layout)


def _release(kept: dict[Window, _Kept]) -> None:
    for each in kept.values():
        each.release()


class _Chunks:
    """Reads through chunks, which are whole blocks."""

    def __init__(self, read: Read, whole: Window, rows: int, columns: int, pixel_bytes: int) -> None:
        self.read, self.whole, self.rows, self.columns, self.pixel_bytes = read, whole, rows, columns, pixel_bytes
        self.kept: OrderedDict[Window, _Kept] = OrderedDict()
        self.lock, self.needed = threading.Lock(), 0
        weakref.finalize(self, _release, self.kept).atexit = False  # the file is closed by then

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return _Chunks, (self.read, self.whole, self.rows, self.columns, self.pixel_bytes)

    def __call__(self, window: Window) -> Block:
        tops = range(window.top // self.rows * self.rows, window.bottom, self.rows)
        lefts = range(window.left // self.columns * self.columns, window.right, self.columns)
        at_once = max(_READ_BYTES // (self.rows * self.columns * self.pixel_bytes), 1)
        arrays: list[Array] = []

        def paste(block: Block, part: Window) -> None:
            parts = [array for array in block if array is not None]
            arrays[:] = arrays or [np.empty((len(array), *window.shape), array.dtype) for array in parts]
            for array, values in zip(arrays, parts, strict=True):
                array[part.within(window).slices] = values

        with self.lock:
            # The rows of chunks that a row of cells touches, and one for the next row's halo.
            self.needed = max(self.needed, (len(tops) + 1) * math.ceil(self.whole.right / self.columns))
            for top in tops:
                row = [Window(top, left, top + self.rows, left + self.columns).grown(0, self.whole) for left in lefts]
                missing = [chunk for chunk in row if chunk not in self.kept]
                for chunk in filter(self.kept.__contains__, row):
                    self.kept.move_to_end(chunk)
                    part = window.grown(0, chunk)
                    paste(self.kept[chunk].read(part.within(chunk)), part)
                for chunks in _runs(missing, self.columns, at_once):
                    span = chunks[0]._replace(right=chunks[-1].right)
                    block, part = self.read(span), window.grown(0, span)
                    paste(block.crop(part.within(span)), part)
                    for chunk in chunks:
                        self._keep(chunk, block.crop(chunk.within(span)))
                    del block
        return Block(*arrays)

    def _keep(self, chunk: Window, block: Block) -> None:
        with suppress(OSError):  # without room on the disk, it is decoded again
            kept = _Kept(_spill(os.getpid()), [], os.getpid())
            while len(self.kept) >= self.needed and kept.spill.used > _LATER_PASSES:
                self.kept.popitem(last=False)[1].release()
            try:
                kept.layouts.extend(kept.spill.put(array) for array in block if array is not None)
            except OSError:
                kept.release()
                raise
            self.kept[chunk] = kept


def _runs(chunks: list[Window], columns: int, most: int) -> list[list[Window]]:
    """Neighbours, up to `most` together."""
    runs = groupby(enumerate(chunks), lambda pair: (pair[1].left // columns - pair[0], pair[0] // most))
    return [[chunk for _, chunk in run] for _, run in runs]
