"""Learning a scene's noise, spectra and faults from a sample. Each hides the others, so they are found in turns.

Samples are (window, band, row, column).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clearcube.methods.denoise.auto.impulses import Impulses
from clearcube.methods.denoise.auto.model import Denoiser, Unchanged
from clearcube.methods.denoise.auto.screening import Screen
from clearcube.methods.denoise.auto.stripes import Stripes, find_and_remove
from clearcube.ops.factors import improve
from clearcube.ops.noise import noise_growth, quiet_details
from clearcube.ops.statistics import median, some_pixels
from clearcube.ops.subspace import MANY_BANDS, Subspace
from clearcube.raster import Array

_FEWEST_PIXELS = 16
_TURNS = 6
_SETTLED = 0.2  # the relative change in noise below which another turn is not worth its time


def fit(windows: Array) -> Denoiser | Unchanged:
    bands = np.arange(windows.shape[1])
    while len(bands):
        screen = Screen.fit(windows)
        unknown = np.stack([screen(window)[1] for window in windows])
        measurable = _measurable(windows, unknown)
        if measurable.all():
            return _fit_bands(bands, screen, windows, unknown)
        bands, windows = bands[measurable], windows.compress(measurable, axis=1)
    return Unchanged()


def _fit_bands(bands: Array, screen: Screen, windows: Array, unknown: Array) -> Denoiser:
    subspace = _first_guess(windows, unknown)
    cubes, gaps = _filled(subspace, windows, unknown), unknown
    bound = _bounds(subspace, cubes, unknown)
    missing = unknown.sum(axis=1, dtype=np.uint16)
    gappy = ((missing > 0) & (missing < len(bands))).sum() > 0.02 * (missing < len(bands)).sum()
    prone = np.zeros(len(bands), bool)
    stripes: tuple[Stripes, ...] = ()
    for turn in range(_TURNS):
        previous, subspace = subspace, bound(improve(subspace, cubes, gaps, trust_fill=turn > 0))
        if turn and np.quantile(abs(np.log(subspace.sigma / previous.sigma)), 0.95) < _SETTLED:
            break
        cubes, gaps = _filled(subspace, windows, unknown), unknown.copy()
        impulses = Impulses.fit(subspace, cubes, unknown, prone)
        found = np.sum([impulses.remove(*pair) for pair in zip(cubes, gaps, strict=True)], axis=0)
        prone = prone | impulses.are_common(found, missing.size)
        stripes = find_and_remove(subspace, cubes, gaps, stripes)
        inflated = (found > 0) & (impulses.spread < 0.7 * np.sqrt(subspace.surprise))  # impulses passed for noise
        if not (turn or gappy or inflated.any() or prone.any() or any(each.found for each in stripes)):
            break

    if len(bands) >= MANY_BANDS:  # what is left to learn needs spectra, but no neighbours
        windows, gaps = (some_pixels(part, 1000)[None, :, None] for part in (windows, gaps))
    cubes = _filled(subspace, windows, gaps)
    impulses = Impulses.fit(subspace, cubes, gaps, prone)
    return Denoiser(bands, screen, subspace, impulses, stripes, _growth(subspace, cubes, gaps))


def _measurable(windows: Array, unknown: Array) -> Array:
    """The bands that vary, and have data in enough of the pixels to be related to the others."""
    known = _known_counts(unknown)
    measurable: Array = known >= max(_FEWEST_PIXELS, 0.05 * known.max())
    some = _some_known(windows, unknown, 64)
    for band in np.flatnonzero(measurable & ~(np.fmax.reduce(some, axis=1) > np.fmin.reduce(some, axis=1))):
        values = windows[:, band][~unknown[:, band]]
        measurable[band] = values.max() > values.min()
    return measurable


def _first_guess(windows: Array, unknown: Array) -> Subspace:
    """A model that only brings the bands to one scale. With few bands it also fills gaps from their neighbours."""
    some = _some_known(windows, unknown, 512).astype(np.float64)
    centre = median(some)
    spread = median(abs(some - centre[:, None]))
    for band in np.flatnonzero(~(spread > 0)):
        values = windows[:, band][~unknown[:, band]].astype(np.float64)
        centre[band], spread[band] = values.mean(), values.std()
    rank = len(centre) if len(centre) < MANY_BANDS else 0
    return Subspace(centre, spread / 10, np.eye(len(centre), rank, dtype=np.float32), np.full(rank, 200, np.float32))


def _bounds(first: Subspace, cubes: Array, unknown: Array) -> Callable[[Subspace], Subspace]:
    """What keeps a model within the data: a band that is mostly gaps would otherwise drift with its own fill."""
    pixels = cubes.reshape(*cubes.shape[:2], -1)
    scatter = first.sigma * np.sqrt(np.vecdot(pixels, pixels).sum(axis=0) / _known_counts(unknown))
    low, high = first.mean - scatter, first.mean + scatter
    return lambda model: replace(model, mean=model.mean.clip(low, high), sigma=np.minimum(model.sigma, 1.1 * scatter))


def _some_known(windows: Array, unknown: Array, limit: int) -> Array:
    return np.where(some_pixels(unknown, limit), np.nan, some_pixels(windows, limit))


def _known_counts(unknown: Array) -> Array:
    return np.array([band.size - np.count_nonzero(band) for band in unknown.swapaxes(0, 1)])


def _filled(subspace: Subspace, windows: Array, unknown: Array) -> Array:
    cubes = subspace.whiten(windows)
    for pair in zip(cubes, unknown, strict=True):
        subspace.fill(*pair)
    return cubes


def _growth(subspace: Subspace, cubes: Array, gaps: Array) -> Array:
    if len(subspace.sigma) < MANY_BANDS:
        residuals, brightness = quiet_details(cubes, np.asarray(~gaps.all(axis=1)))
    else:
        pixels = cubes[0, :, 0]
        residuals = subspace.residual(pixels)
        residuals, brightness = np.where(gaps[0, :, 0], np.nan, residuals), pixels - residuals
    return noise_growth(residuals, brightness).astype(np.float32)
