"""How values are stored, and the one place where they are rounded and clipped."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from clearcube.raster import Array
from clearcube.raster.window import Window

_CACHED_SAMPLES = 2**16  # so few at a time that the temporaries stay in the cache


class Block(NamedTuple):
    """Values as they are stored."""

    values: Array
    hidden: Array | None = None
    """Samples that a mask hides: one band for all, or one for each."""

    def crop(self, window: Window) -> "Block":
        return Block(self.values[window.slices], None if self.hidden is None else self.hidden[window.slices])

    def hiding(self, more: Array) -> "Block":
        return Block(self.values, more if self.hidden is None else self.hidden | more)


@dataclass(frozen=True)
class Encoding:
    """A data type, and the three ways in which a file can mark gaps."""

    dtype: np.dtype[Any]
    nodata: float | None = None
    mask_band: bool = False
    alpha: int | None = None
    """The band whose zeros hide the pixel."""

    def decode(self, block: Block) -> Array:
        """Floats wide enough to hold the stored values, with NaN in the gaps."""
        floats = block.values.astype(np.result_type(self.dtype, np.float32), order="C")
        for gaps in self._gaps(block):
            if gaps.any():
                np.copyto(floats, np.nan, where=gaps)
        return floats

    def _gaps(self, block: Block) -> Iterator[Array]:
        if self.dtype.kind == "f":
            yield np.isinf(block.values)
        if self.nodata is not None:
            yield block.values == self.dtype.type(self.nodata)
        if self.alpha is not None:
            yield block.values[self.alpha] == 0
        if block.hidden is not None:
            yield block.hidden

    def encode(self, floats: Array, gaps: Array, beneath: Array) -> Block:
        """Round and clip, never onto a value that marks a gap. Integer gaps that only a mask marks keep `beneath`.

        `gaps` and `beneath` may be coarser than `floats` by a whole factor.
        """
        with np.errstate(invalid="ignore"):  # NaN lies in the gaps, which are written last
            values = np.empty(floats.shape, self.dtype)
            rows = max(_CACHED_SAMPLES // max(floats.shape[2], 1), 1)
            for band, top in product(range(len(floats)), range(0, floats.shape[1], rows)):
                values[band, top : top + rows] = _cast(floats[band, top : top + rows], self.dtype)
        if self.nodata is not None:
            _step_aside(values, floats, self.nodata)
        if self.alpha is not None:
            _step_aside(values[self.alpha], floats[self.alpha], 0)
        for band in np.flatnonzero(gaps.any(axis=(1, 2))).tolist():
            if self.nodata is None and self.dtype.kind != "f":
                mark = repeated(_cast(np.nan_to_num(beneath[band].astype(np.float64)), self.dtype), values.shape)
            else:
                mark = np.asarray(np.nan if self.nodata is None else self.nodata, self.dtype)
            np.copyto(values[band], mark, where=repeated(gaps[band], values.shape))
        if self.alpha is None and not self.mask_band:
            return Block(values)
        hidden = repeated(np.asarray(gaps.all(axis=0))[None], values.shape)
        if self.alpha is not None:
            values[self.alpha][hidden[0]] = 0
        return Block(values, hidden if self.mask_band else None)


def repeated(images: Array, shape: tuple[int, ...]) -> Array:
    """The images with each pixel repeated, to as many rows and columns as the shape has."""
    scale = shape[-1] // images.shape[-1]
    return images if scale == 1 else images.repeat(scale, -1).repeat(scale, -2)


def value_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def holds(dtype: np.dtype[Any], value: float) -> bool:
    """Whether the type can store the value."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return bool(np.isfinite(dtype.type(value)) == np.isfinite(value))
    low, high = value_range(dtype)
    return low <= value <= high and value == int(value)


def _cast(floats: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "f" and dtype.itemsize >= floats.dtype.itemsize:
        return floats.astype(dtype, copy=False)
    floats = floats.astype(np.result_type(floats, dtype), copy=False)
    low, high = value_range(dtype)
    if float(high) > high:  # 64-bit limits round up as floats
        high = float(np.nextafter(float(high), 0))
    clipped = floats.clip(low, high)
    return (clipped if dtype.kind == "f" else np.rint(clipped, out=clipped)).astype(dtype)


def _step_aside(values: Array, exact: Array, reserved: float) -> None:
    """Move values that landed on the reserved one to the nearest value beside it."""
    dtype, mark = values.dtype, values.dtype.type(reserved)
    landed = values == mark
    if landed.any():
        low, high = value_range(dtype)
        up = (mark < high) & ((exact[landed] >= mark) | (mark <= low))
        if dtype.kind == "f":
            values[landed] = np.nextafter(mark, np.where(up, high, low).astype(dtype))
        else:
            values[landed] = np.where(up, dtype.type(min(int(mark) + 1, high)), dtype.type(max(int(mark) - 1, low)))
