"""Learning a scene's noise, spectra and faults from a sample. Each hides the others, so they are found in turns."""

from collections.abc import Sequence

import numpy as np

from clearcube.methods.denoise.auto.impulses import Impulses
from clearcube.methods.denoise.auto.model import Denoiser, Unchanged
from clearcube.methods.denoise.auto.screening import Screen
from clearcube.methods.denoise.auto.stripes import Stripes, find_and_remove
from clearcube.ops.noise import noise_growth, quiet_details
from clearcube.ops.statistics import median, some_pixels
from clearcube.ops.subspace import MANY_BANDS, Subspace, estimate
from clearcube.raster import Array

_FEWEST_PIXELS = 16
_ROUNDS = 6
_SETTLED = 0.2  # the relative change in noise below which another round is not worth its time


def fit(windows: Sequence[Array]) -> Denoiser | Unchanged:
    bands = np.arange(len(windows[0]) if windows else 0)
    while True:
        if not len(bands):
            return Unchanged()
        screen = Screen.fit(windows)
        unknown = [screen(window)[1] for window in windows]
        measurable = _measurable(windows, unknown)
        if measurable.all():
            break
        bands, windows = bands[measurable], [window[measurable] for window in windows]

    subspace = _first_guess(windows, unknown)
    cubes = _filled(subspace, windows, unknown)
    gaps, prone = unknown, np.zeros(len(bands), bool)
    stripes: tuple[Stripes, ...] = ()
    for turn in range(_ROUNDS):
        previous, (subspace, left_out) = subspace, _improve(subspace, cubes, gaps, first=turn == 0)
        change = np.quantile(abs(np.log(subspace.sigma / previous.sigma)), 0.95)
        if turn and change < _SETTLED:
            break
        cubes, gaps = _filled(subspace, windows, unknown), [mask.copy() for mask in unknown]
        impulses = Impulses.fit(subspace, cubes, unknown, prone)
        found = sum(impulses.remove(*pair) for pair in zip(cubes, gaps, strict=True))
        prone = prone | impulses.are_common(found, sum(cube[0].size for cube in cubes))
        stripes = find_and_remove(subspace, cubes, gaps, stripes)
        striped = any(each.found for each in stripes)
        inflated = (np.asarray(found) > 0) & (impulses.spread < 0.7 * np.sqrt(subspace.surprise))
        if not (turn or left_out > 0.02 or striped or inflated.any() or prone.any()):
            break

    if len(bands) >= MANY_BANDS:  # what is left to learn needs spectra, but no neighbours
        windows, unknown, gaps = ([some_pixels(part, 1200)[:, None]] for part in (windows, unknown, gaps))
    cubes = _filled(subspace, windows, gaps)
    impulses = Impulses.fit(subspace, cubes, gaps, prone)
    return Denoiser(bands, screen, subspace, impulses, stripes, _growth(subspace, cubes, gaps))


def _measurable(windows: Sequence[Array], unknown: Sequence[Array]) -> Array:
    """The bands that vary, and have data in enough of the pixels to be related to the others."""
    pixels = sum(mask[0].size for mask in unknown)
    known = pixels - np.array(
        [sum(np.count_nonzero(mask[band]) for mask in unknown) for band in range(len(unknown[0]))]
    )
    measurable: Array = known >= max(_FEWEST_PIXELS, 0.05 * known.max())
    some = some_pixels(windows, 64)
    for band in np.flatnonzero(measurable & ~(np.fmax.reduce(some, axis=1) > np.fmin.reduce(some, axis=1))):
        measurable[band] = (
            np.ptp(np.hstack([cube[band][~mask[band]] for cube, mask in zip(windows, unknown, strict=True)])) > 0
        )
    return measurable


def _first_guess(windows: Sequence[Array], unknown: Sequence[Array]) -> Subspace:
    """A model that only brings the bands to one scale. With few bands it also fills gaps from their neighbours."""
    some = np.where(some_pixels(unknown, 512), np.nan, some_pixels(windows, 512)).astype(np.float64)
    centre = median(some)
    spread = median(abs(some - centre[:, None]))
    for band in np.flatnonzero(~(spread > 0)):
        values = np.hstack([cube[band][~mask[band]] for cube, mask in zip(windows, unknown, strict=True)])
        centre[band], spread[band] = values.mean(dtype=np.float64), values.std(dtype=np.float64)
    rank = len(centre) if len(centre) < MANY_BANDS else 0
    return Subspace(centre, spread / 10, np.eye(len(centre), rank, dtype="f4"), np.full(rank, 200, "f4"))


def _filled(subspace: Subspace, windows: Sequence[Array], unknown: Sequence[Array]) -> list[Array]:
    cubes = [subspace.whiten(window) for window in windows]
    for pair in zip(cubes, unknown, strict=True):
        subspace.fill(*pair)
    return cubes


def _improve(
    subspace: Subspace, cubes: Sequence[Array], gaps: Sequence[Array], *, first: bool
) -> tuple[Subspace, float]:
    """A new model from cubes that the old one whitened and filled, which it uses up; and the share of pixels with gaps."""
    bands = len(subspace.sigma)
    missing = [mask.sum(axis=0, dtype=np.uint16) for mask in gaps]
    present, complete = (sum(int((count <= most).sum()) for count in missing) for most in (bands - 1, 0))
    # The first guess fills gaps badly, so whole spectra are preferred while there are enough of them.
    whole = complete == present or (first and complete > max(present / 4, 2 * bands))
    most = 0 if whole else max(0.35 * bands, np.quantile(np.hstack([count[count < bands] for count in missing]), 0.25))
    usable = [count <= most for count in missing]
    pixels = sum(int(mask.sum()) for mask in usable)
    share = np.ones(bands, np.float32)
    if not whole:
        known = sum(
            np.count_nonzero((~mask & use).reshape(bands, -1), axis=1) for mask, use in zip(gaps, usable, strict=True)
        )
        share = np.maximum(known / pixels, 0.02).astype(np.float32)
    for cube, use in zip(cubes, usable, strict=True):
        # Filled samples only echo the old model. Stretching the known samples' residuals by the share that is
        # missing makes the band unbiased again, and merely noisier.
        if not whole and bands >= MANY_BANDS:
            residual = subspace.residual(cube)
            residual *= (1 / share - 1)[:, None, None]
            cube += residual
    weights = [use.ravel().astype(np.float32) for use in usable]
    centre = sum(cube.reshape(bands, -1) @ weight for cube, weight in zip(cubes, weights, strict=True)) / pixels
    for cube in cubes:
        cube -= centre[:, None, None]
    found = estimate(cubes, usable)
    correction = np.sqrt(share) if bands >= MANY_BANDS else 1 / np.sqrt(share)
    basis, scales, _ = np.linalg.svd(found.basis * np.sqrt(found.power) / correction[:, None], full_matrices=False)
    if whole:
        basis, scales = found.basis, np.sqrt(found.power)
    model = Subspace(
        subspace.mean + subspace.sigma * centre, subspace.sigma * found.sigma * correction, basis, scales**2
    )
    return model, 1 - complete / present


def _growth(subspace: Subspace, cubes: Sequence[Array], gaps: Sequence[Array]) -> Array:
    if len(subspace.sigma) < MANY_BANDS:
        residuals, brightness = quiet_details(cubes, [~mask.all(axis=0) for mask in gaps])
    else:
        pixels = cubes[0][:, 0]
        residuals = subspace.residual(pixels)
        residuals, brightness = np.where(gaps[0][:, 0], np.nan, residuals), pixels - residuals
    return noise_growth(residuals, brightness).astype(np.float32)
