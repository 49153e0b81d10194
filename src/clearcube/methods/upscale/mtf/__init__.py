"""A sensor's blur: as the user gives it, or estimated from the scene."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

from clearcube.errors import OptionError
from clearcube.methods.runtime import runner
from clearcube.methods.upscale import MTF_RANGE
from clearcube.ops.sensor import Blur, Sensor
from clearcube.raster import Array
from clearcube.weights import Weights

BLURS: tuple[float | None, ...] = (*(step / 20 for step in range(2, 15)), None)
"""What the network tells apart: Gaussian blurs by their MTF, and a bicubic reduction."""
CLASSIFIER_SCALE = 2
"""The reduction that it trains on. Its estimates serve every scale."""

Mtf: TypeAlias = str | float | Sequence[str | float | tuple[float, float]]

_PATCH, _LEAST_PATCH, _PATCHES = 64, 16, 12
_MARKED = 0.47  # a higher MTF is hard to tell from a bicubic reduction, and little is gained by it
_SOFTEST = 0.2  # below it, soft ground is likelier than so soft a sensor
_ROUGHEST = -0.15  # the correlation of successive steps: about 0.15 on sharp ground, and -0.5 in white noise
_FORMS = f"auto, bicubic, a number from {MTF_RANGE[0]} to {MTF_RANGE[1]}, ACROSSxDOWN, or a list with one for each band"


def parse_mtf(mtf: Mtf) -> Literal["auto"] | tuple[Blur, ...]:
    """One blur for all bands, or one for each."""

    def number(value: object) -> float:
        if not isinstance(value, str | Real) or not MTF_RANGE[0] <= float(value) <= MTF_RANGE[1]:
            raise ValueError
        return round(float(value), 3)

    def blur(value: object) -> Blur:
        if isinstance(value, str):
            if value.strip() == "bicubic":
                return None
            value = value.split("x") if "x" in value else value
        if isinstance(value, str) or not isinstance(value, list | tuple):
            return number(value)
        across, down = map(number, value)
        return down, across

    if isinstance(mtf, str) and mtf.strip().lower() == "auto":
        return "auto"
    given = mtf.tolist() if isinstance(mtf, np.ndarray) else mtf.lower().split(",") if isinstance(mtf, str) else mtf
    try:
        return tuple(map(blur, given if isinstance(given, list | tuple) and given else [given]))
    except ValueError:
        raise OptionError(f"--mtf is {' '.join(repr(mtf).split())[:60]}; give {_FORMS}") from None


def estimate_mtf(images: Array, classifier: Weights) -> float | None:
    """From (window, image, row, column) in contrasts, with NaN for nodata. None stands for a bicubic reduction."""
    patches = _clearest(images)
    if not len(patches):
        return None
    logits, weights = runner(f"{__name__}.network:BlurClassifier", classifier, "cpu")("forward", patches[:, None])
    pooled = logits.sum(axis=0) / weights.sum()
    median = _decide(np.exp(pooled - np.logaddexp.reduce(pooled)))
    # The network has seen only blurs. A scene that is aliased, as by nearest neighbours, can pass for any of them.
    candidates = np.arange(median, _MARKED + 0.05, 0.05).round(2).tolist() if median else []
    return next((mtf for mtf in candidates if _smoothness(patches, mtf) >= _ROUGHEST), None)


def _smoothness(patches: Array, mtf: float) -> float:
    """With that blur undone: the correlation of each step between neighbours with the next, along the rougher axis."""
    sharp = Sensor(CLASSIFIER_SCALE, mtf).as_bicubic(patches)
    both = (np.diff(images, axis=1) for images in (sharp, sharp.swapaxes(1, 2)))
    return min(float((steps[:, 1:] * steps[:, :-1]).sum() / (np.square(steps).sum() + 1e-20)) for steps in both)


def _clearest(images: Array) -> Array:
    """(patch, row, column): the patches without gaps that have the most contrast."""
    side = min(_PATCH, *images.shape[2:])
    while side >= _LEAST_PATCH:
        tops, lefts = (np.linspace(0, size - side, math.ceil(size / side)).astype(int) for size in images.shape[2:])
        views = np.lib.stride_tricks.sliding_window_view(images, (side, side), (2, 3))
        patches = views[:, :, tops[:, None], lefts].reshape(-1, side, side)
        contrast = np.minimum(abs(np.diff(patches[:, ::2])), 20).mean(axis=(1, 2)) + 0 * patches.sum(axis=(1, 2))
        best = np.argsort(-contrast)[: _PATCHES * (_PATCH // side) ** 2]  # NaN sorts last
        if len(best := best[contrast[best] > 0]):
            return np.ascontiguousarray(patches[best], np.float32)
        side //= 2
    return np.empty(0)


def _decide(probabilities: Array) -> float | None:
    """The posterior's median, or a bicubic reduction if that is likelier than a marked blur."""
    gaussians = np.array(BLURS[:-1])
    if probabilities[:-1][gaussians < _MARKED].sum() < 0.5:
        return None
    below = (probabilities[:-1].cumsum() - probabilities[:-1] / 2) / probabilities[:-1].sum()
    return round(max(float(np.interp(0.5, below, gaussians)), _SOFTEST), 2)
