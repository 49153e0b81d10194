"""Learning a scene's noise, spectra and faults from a sample. Each hides the others, so they are found in turns.

Samples are (window, band, row, column).
"""

from dataclasses import replace

import numpy as np

from clearcube.methods.denoise.auto.impulses import Impulses
from clearcube.methods.denoise.auto.model import Denoiser, SpatialNoise
from clearcube.methods.denoise.auto.reference import Reference
from clearcube.methods.denoise.auto.screening import Screen, dead_lines
from clearcube.methods.denoise.auto.streaks import as_noise, streaked_bands
from clearcube.methods.denoise.auto.stripes import Stripes, find_and_remove
from clearcube.ops.factors import above_noise, improve
from clearcube.ops.noise import noise_growth, quiet_details
from clearcube.ops.statistics import median, some_pixels
from clearcube.ops.subspace import MANY_BANDS, Subspace
from clearcube.raster import Array

_FEWEST_PIXELS = 16
_TURNS = 6
_SETTLED = 0.2  # the relative change in noise below which another turn is not worth its time
_INFLATED = 0.7  # of the expected residual. A smaller one shows that impulses passed for noise
_GAPPY = 0.02  # the share of spectra with gaps from which their fill needs another turn
_LEAST_KEPT, _MOST_KEPT = 0.003, 0.25
_BIT = 16  # pixels, the side of each bit of the excerpt


def fit(windows: Array, reference: Reference | None = None) -> Denoiser | None:
    """None if no band can be measured."""
    bands = np.arange(windows.shape[1])
    while len(bands):
        screen = Screen.fit(windows)
        unknown = np.stack([screen(window)[1] for window in windows])
        measurable = _measurable(windows, unknown)
        if measurable.all():
            return _fit_bands(bands, screen, windows, unknown, reference)
        bands, windows = bands[measurable], windows.compress(measurable, axis=1)
    return None


def _fit_bands(bands: Array, screen: Screen, windows: Array, unknown: Array, reference: Reference | None) -> Denoiser:
    subspace = _first_guess(windows, unknown)
    cubes, gaps = _filled(subspace, windows, unknown), unknown
    missing = unknown.sum(axis=1, dtype=np.uint16)
    present = missing < len(bands)
    gappy = ((missing > 0) & present).sum() > _GAPPY * present.sum()
    prone = np.zeros(len(bands), bool)
    stripes: tuple[Stripes, ...] = ()
    for turn in range(_TURNS):
        previous, subspace = subspace, improve(subspace, cubes, gaps, trust_fill=turn > 0)
        if turn and np.quantile(abs(np.log(subspace.sigma / previous.sigma)), 0.95) < _SETTLED:
            break
        cubes, gaps = _filled(subspace, windows, unknown), unknown.copy()
        impulses = Impulses.fit(subspace, cubes, unknown, prone)
        found = np.sum([impulses.remove(*pair) for pair in zip(cubes, gaps, strict=True)], axis=0)
        prone = prone | impulses.are_common(found, missing.size)
        stripes = find_and_remove(subspace, cubes, gaps, stripes)
        excerpt = subspace.unwhiten(_excerpt(cubes, gaps), windows.dtype)
        inflated = (found > 0) & (impulses.spread < _INFLATED * np.sqrt(subspace.precision))
        if not (turn or gappy or inflated.any() or prone.any() or any(each.found for each in stripes)):
            break

    streaked = streaked_bands(subspace, subspace.whiten(excerpt))
    subspace = as_noise(subspace, streaked) if streaked.any() else subspace
    dead = np.asarray(unknown.any(axis=(0, 2, 3)))
    if dead.any():
        dead[dead] = np.any([dead_lines(window)[dead].any(axis=(1, 2)) for window in windows], axis=0)
    spatial = None
    if len(subspace.power) == len(bands):
        spatial = SpatialNoise(_growth(subspace, _filled(subspace, windows, gaps), present))
    some, gaps = (
        some_pixels(part, 1000)[None, :, None] if len(bands) >= MANY_BANDS else part for part in (windows, gaps)
    )
    impulses = Impulses.fit(subspace, _filled(subspace, some, gaps), gaps, prone)
    denoiser = Denoiser(
        bands, screen, subspace, impulses, stripes, dead, streaked, spatial, _kept(subspace, present), excerpt
    )
    if reference:
        denoiser = _with_known_noise(denoiser, windows, unknown, reference)
    return replace(denoiser, excerpt=denoiser.subspace.whiten(excerpt))


def _with_known_noise(denoiser: Denoiser, windows: Array, unknown: Array, reference: Reference) -> Denoiser:
    """The faults stay as they were found, and the noise is the reference's."""
    blind, present = denoiser.subspace, np.asarray(~unknown.all(axis=1))
    cubes = np.stack([denoiser.repair(*pair) for pair in zip(windows, unknown.copy(), strict=True)])
    covariance, between_pixels = reference.noise(denoiser.bands, blind.sigma)
    found = above_noise(cubes, present, covariance, between_pixels)
    subspace = replace(found, mean=blind.mean, sigma=blind.sigma * found.sigma)
    impulses = Impulses.fit(subspace, _filled(subspace, windows, unknown), unknown, denoiser.impulses.prone)
    spatial = SpatialNoise(np.zeros(len(subspace.power), np.float32), between_pixels)
    return replace(denoiser, subspace=subspace, impulses=impulses, spatial=spatial, kept=_kept(subspace, present))


def _kept(subspace: Subspace, present: Array) -> float:
    """The Wiener gain outside the subspace, if more components lie just under the limit of detection than above it.

    That limit is a power of sqrt(bands / samples) (Baik, Ben Arous and Peche). Where the gain comes out near 1%, the
    scene is simple and nothing is hidden. A little still stays, so that the result's covariance has an inverse.
    """
    bands, rank = subspace.basis.shape
    hidden = rank / (bands - rank) * (4 * bands / present.sum()) ** 0.5 if rank < bands else 0
    return float(np.clip(1.5 * hidden - 0.025, _LEAST_KEPT, _MOST_KEPT))


def _excerpt(cubes: Array, gaps: Array) -> Array:
    """A square mosaic of bits from all over the samples, with NaN for pixels without data."""
    height, width = (min(_BIT, size) for size in cubes.shape[2:])
    places = np.argwhere(~gaps[:, :, height // 2 :: height, width // 2 :: width].all(axis=1))
    places = places if len(places) else np.zeros((1, 3), int)
    side = int(np.clip(len(places) ** 0.5 / 3, min(len(places) ** 0.5, 2), 6))
    bits = []
    for window, row, column in places[np.linspace(0, len(places), side**2 + 2).astype(int)[1:-1]]:
        top, left = min(row * height, cubes.shape[2] - height), min(column * width, cubes.shape[3] - width)
        bit = np.s_[window, :, top : top + height, left : left + width]
        bits.append(np.where(gaps[bit].all(axis=0), np.nan, cubes[bit]))
    return np.block([bits[start : start + side] for start in range(0, len(bits), side)])


def _measurable(windows: Array, unknown: Array) -> Array:
    """The bands that have enough data to be related to the others, and that vary both ways, as noise does."""
    known = _known_counts(unknown)
    measurable: Array = known >= max(_FEWEST_PIXELS, 0.05 * known.max())
    for step in {1, windows.shape[3] if windows.shape[2] > 1 else 1}:
        here, beside = (_some_known(windows, unknown, 64, shift) for shift in (0, step))
        for band in np.flatnonzero(measurable & (((here < beside) | (here > beside)).mean(axis=1) < 0.2)):
            values = np.where(unknown[:, band], np.nan, windows[:, band])
            axis = 2 if step == 1 < values.shape[2] else 1
            measurable[band] = (np.fmax.reduce(values, axis) > np.fmin.reduce(values, axis)).any()
    return measurable


def _first_guess(windows: Array, unknown: Array) -> Subspace:
    """A model that only brings the bands to one scale."""
    some = _some_known(windows, unknown, 512).astype(np.float64)
    centre = median(some)
    spread = median(abs(some - centre[:, None]))
    for band in np.flatnonzero(~(spread > 0)):
        values = windows[:, band][~unknown[:, band]].astype(np.float64)
        centre[band], spread[band] = values.mean(), values.std()
    return Subspace(centre, spread / 10, np.zeros((len(centre), 0), np.float32), np.zeros(0, np.float32))


def _some_known(windows: Array, unknown: Array, limit: int, shift: int = 0) -> Array:
    return np.where(some_pixels(unknown, limit, shift), np.nan, some_pixels(windows, limit, shift))


def _known_counts(unknown: Array) -> Array:
    return np.array([band.size - np.count_nonzero(band) for band in unknown.swapaxes(0, 1)])


def _filled(subspace: Subspace, windows: Array, unknown: Array) -> Array:
    cubes = subspace.whiten(windows)
    for pair in zip(cubes, unknown, strict=True):
        subspace.fill(*pair)
    return cubes


def _growth(subspace: Subspace, cubes: Array, present: Array) -> Array:
    growth: Array = noise_growth(*quiet_details(cubes, present)) @ subspace.rotation.inverse / cubes.shape[1]
    return growth.astype(np.float32)
