"""A rectangle's values, small enough for a page. scripts/patches.js reads them back."""

import base64
import zlib
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from clearcube.raster import Array
from clearcube.raster.window import Window

_CODES = 65_000  # of 16 bits, in which 0 is a gap
_LEVELS = 4000  # at least, over the usual values of a band that is not held exactly


def packed(values: Array, window: Window, bands: Sequence[int], quanta: Array, block: int = 1) -> dict[str, Any]:
    """`values` are (layer, band, row, column), each for `block` x `block` pixels of the window.

    `quanta` are the steps between each band's stored values, or 0 for floats. Those that allow it are held exactly.
    """
    lows, steps = np.transpose([_scale(values[:, band], quantum) for band, quantum in enumerate(quanta)])
    codes = np.empty(values.shape, "<u2")
    for band, (low, step) in enumerate(zip(lows, steps, strict=True)):
        codes[:, band] = np.nan_to_num(((values[:, band] - low) / step).round().clip(0, _CODES + 1) + 1)
    predictors = []
    for layer in reversed(range(len(codes))):
        predictors.append(_predictor(codes[max(layer - 2, 0) : layer + 1]))
        codes[layer] = _residual(codes[: layer + 1], *predictors[-1])
    signed = codes.view("<i2")
    planes = ((signed << 1) ^ (signed >> 15)).reshape(-1).view(np.uint8).reshape(-1, 2).T  # small ones of either sign
    deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return {
        "window": list(map(int, window)),
        "block": block,
        "bands": list(map(int, bands)),
        "lows": lows.tolist(),
        "steps": steps.tolist(),
        "exact": bool(block == 1 and (steps == quanta).all()),
        "predictors": predictors[::-1],
        "bytes": base64.b64encode(deflate.compress(planes.tobytes()) + deflate.flush()).decode(),
    }


def _scale(values: Array, quantum: float) -> tuple[float, float]:
    """The value of the first code, and the step between codes."""
    known = values[np.isfinite(values)]
    if not len(known):
        return 0.0, quantum or 1.0
    low, high = float(known.min()), float(known.max())
    if quantum and high - low <= _CODES * quantum:
        return low, quantum
    usual = float(np.diff(np.percentile(known[:: len(known) // 20_000 + 1].astype(float), [1, 99]))[0])
    least = max(high / _CODES - low / _CODES, usual / _LEVELS / 2.5) or max(abs(low) * 1e-7, 1e-30)
    power = 10 ** np.floor(np.log10(least))
    step = float(next(size * power for size in (1, 2, 5, 10) if size * power >= least))
    return float(np.floor(low / step) * step), step


def _predictor(codes: Array) -> tuple[int, int, int]:
    """The way to take differences that leaves the last layer the fewest bits."""
    rows = codes[:, :, :: codes[0].size // 10_000 + 1]

    def bits(choice: tuple[int, int, int]) -> float:
        return float(np.log1p(abs(_residual(rows, *choice).view("<i2").astype(np.float32))).sum())

    return min(product(range(len(codes)), (0, 1), (0, 1)), key=bits)


def _residual(codes: Array, back: int, bands: int, columns: int) -> Array:
    """The last layer less the one `back` before it, and then less the band and the column before. It wraps around."""
    layer: Array = codes[-1] - codes[-1 - back] if back else codes[-1]
    for axis in [0] * bands + [2] * columns:
        layer = np.diff(layer, axis=axis, prepend=np.uint16(0))
    return layer
