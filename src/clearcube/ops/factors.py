"""Estimating a subspace, with each band's noise, from noisy samples of (window, band, row, column)."""

from typing import NamedTuple

import numpy as np

from clearcube.ops import noise
from clearcube.ops.filters import box_mean, cut, sum_of_three
from clearcube.ops.statistics import noise_edge, scatter_matrix
from clearcube.ops.subspace import MANY_BANDS, Subspace, mix
from clearcube.raster import Array

_SINGLE_PRECISION_LIMIT = 2e3  # of a band's variance over its noise variance


def improve(subspace: Subspace, cubes: Array, gaps: Array, *, trust_fill: bool) -> Subspace:
    """A better model from samples that this one whitened and filled. It uses them up."""
    bands = len(subspace.sigma)
    missing = gaps.sum(axis=1, dtype=np.uint16)
    present = missing < bands
    # Whole spectra are preferred while there are enough of them, and then nearly whole ones.
    enough = max(present.sum() / 4, 2 * bands)
    for most in (0.05 * bands * trust_fill, 0.35 * bands, np.quantile(missing[present], 0.5)):
        usable = missing <= most
        if usable.sum() >= min(enough, present.sum()):
            break
    share = stretch = np.ones(bands, np.float32)
    if missing[usable].any():
        known = [np.count_nonzero(usable & ~band) for band in gaps.swapaxes(0, 1)]
        share = np.maximum(known / usable.sum(), 0.02).astype(np.float32)
        if bands >= MANY_BANDS:
            # Filled samples only echo the old model. Stretching the known samples' residuals by the share that
            # is missing makes the band unbiased again, and merely noisier.
            stretch = np.minimum(1 / share, 4)
            for cube, mask in zip(cubes, gaps, strict=True):
                residual = subspace.residual(cube)
                residual *= (stretch - 1)[:, None, None]
                residual *= ~mask
                cube += residual
    weights = usable.reshape(len(cubes), -1, 1) / np.float32(usable.sum())
    centre = (cubes.reshape(len(cubes), bands, -1) @ weights).sum(axis=(0, 2))
    cubes -= centre[:, None, None]
    found = estimate(cubes, usable)
    correction = 1 / (stretch * np.sqrt(share))  # filled samples have no noise, and stretched ones more
    if bands >= MANY_BANDS:
        correction = np.minimum(correction, 1)
    basis, scales, _ = np.linalg.svd(found.basis * np.sqrt(found.power) / correction[:, None], full_matrices=False)
    return Subspace(
        subspace.mean + subspace.sigma * centre, subspace.sigma * found.sigma * correction, basis, scales**2
    )


def estimate(cubes: Array, usable: Array) -> Subspace:
    """The subspace of the usable pixels of centred samples. The other pixels hold a smooth fill."""
    bands, samples = cubes.shape[1], int(usable.sum())
    filled, cubes = cubes, cubes if usable.all() else cubes * usable[:, None]
    if bands < MANY_BANDS:
        covariance = _scatter(cubes, precise=True) / samples
        sigma = np.sqrt(np.maximum(_spatial_noise(filled, usable), 1e-8 * np.diag(covariance) + 1e-20))
        strength, basis = np.linalg.eigh(covariance / sigma / sigma[:, None])
        return _subspace(sigma, basis[:, ::-1], strength[::-1])

    variance, unexplained, precise = _spectral_noise(cubes, samples)
    # Blurring lifts faint components, which are smooth, above the noise, which is not.
    blurred = _blur(cubes, samples, precise=precise)
    runs = noise.band_groups(bands, blurred.samples)
    colour = np.hstack([noise.unexplained_variance(blurred.covariance[run, run], blurred.samples) for run in runs])
    colour /= unexplained
    floor = np.median(colour)  # above 1 where resampling has smoothed the noise

    # What no other band explains is noise only as far as it is white. The rest may be the band's own signal.
    scene_like = max(2 * blurred.gain / 3, 2 * floor)
    own = (colour > 1.5 * floor) & (variance > 0.75 * unexplained)
    variance *= np.where(own, np.clip((scene_like - colour) / (scene_like - floor), 0.3, 1), 1)
    for band in np.flatnonzero(colour > scene_like):
        variance[band] = min(variance[band], _spatial_noise(filled[:, band, None], usable)[0])

    sigma = np.sqrt(np.maximum(variance, 1e-9 * np.diag(blurred.covariance) + 1e-20))
    strength, basis = np.linalg.eigh(blurred.covariance / sigma / sigma[:, None])
    rank = max(int((strength > floor * noise_edge(bands, blurred.samples)).sum()), 1)
    strength = strength[::-1][:rank] / floor
    basis = _refine(basis[:, ::-1][:, :rank], sigma, cubes, samples)
    basis = _smooth_spectra(basis, sigma, 2 * strength / np.maximum(strength - 1, 1e-3) ** 2 / blurred.samples)
    return _subspace(sigma, basis, (_project(basis, sigma, cubes) ** 2).sum(axis=(0, 2, 3)) / samples)


def _scatter(cubes: Array, *, precise: bool) -> Array:
    total = np.zeros((cubes.shape[1],) * 2)
    for cube in cubes:
        total += scatter_matrix(cube.reshape(len(cube), -1), precise=precise)
    return total


def _project(basis: Array, sigma: Array, cubes: Array) -> Array:
    return np.stack([mix((basis / sigma[:, None]).T.astype(np.float32), cube) for cube in cubes])


def _spectral_noise(cubes: Array, samples: int) -> tuple[Array, Array, bool]:
    """Each band's noise variance, what the other bands leave unexplained, and whether that took double precision."""
    for precise in (False, True):
        parts = [
            _scatter(cubes[:, run], precise=precise) / samples for run in noise.band_groups(cubes.shape[1], samples)
        ]
        left = [noise.unexplained_variance(part, samples) for part in parts]
        if (np.hstack(left) * _SINGLE_PRECISION_LIMIT > np.hstack([np.diag(part) for part in parts])).all():
            break
    variance = np.hstack([noise.noise_variance(*pair, samples) for pair in zip(parts, left, strict=True)])
    return variance, np.hstack(left), precise


class _Blurred(NamedTuple):
    covariance: Array
    """Scaled so that white noise keeps its own."""
    gain: float
    """The factor by which smooth signal gains."""
    samples: float
    """The number of independent pixels."""


def _blur(cubes: Array, samples: int, *, precise: bool) -> _Blurred:
    """The covariance after a 1-2-1 blur, from every other row and column, which say nearly all."""
    pixels, axes = cubes[:, 0].size, [axis for axis in (2, 3) if cubes.shape[axis] >= 16]
    for axis in axes:
        middle = cut(cubes, axis, 1, -1, 2)
        cubes = cut(cubes, axis, 0, -2, 2) + cut(cubes, axis, 2, None, 2)
        cubes += middle
        cubes += middle
    kept = samples * cubes[:, 0].size / pixels
    covariance = _scatter(cubes, precise=precise) / kept / 6 ** len(axes)
    return _Blurred(covariance, (16 / 6) ** len(axes), max(kept * (36 / 38) ** len(axes), 1))


def _refine(basis: Array, sigma: Array, cubes: Array, samples: int) -> Array:
    """Regress the bands on the components, each blurred only as much as its own noise calls for."""
    components = _project(basis, sigma, cubes)
    guides = box_mean(components)
    components -= guides
    sharp = 1 - 1 / np.maximum((components**2).sum(axis=(0, 2, 3)) / samples * 9 / 8, 1)
    guides += sharp[:, None, None] * components
    products = (cubes.reshape(*cubes.shape[:2], -1) @ guides.reshape(*guides.shape[:2], -1).mT).sum(axis=0)
    own_noise = basis * (sharp + (1 - sharp) / 9)  # what a band's noise shares with the guides
    return np.linalg.qr(products / samples / sigma[:, None] - own_noise)[0]


def _subspace(sigma: Array, basis: Array, variance: Array) -> Subspace:
    power = np.maximum(variance - 1, 0.02).astype(np.float32)
    return Subspace(np.zeros_like(sigma), sigma, np.ascontiguousarray(basis, np.float32), power)


def _spatial_noise(cubes: Array, usable: Array) -> Array:
    """Noise has the same power at every frequency, so where the finest detail still fades, it is partly the scene's."""
    details = noise.quiet_details(cubes, usable)[0]
    levels = []
    for part in (details, details[:, : details.shape[1] // 2], details[:, details.shape[1] // 2 :]):
        samples = max(part.shape[1], 1)
        covariance = scatter_matrix(part, precise=True) / samples
        enough = samples >= 4 * len(details)
        unexplained = noise.unexplained_variance(covariance, samples) if enough else np.diag(covariance) + 1e-20
        levels.append(noise.noise_variance(covariance, unexplained, samples) if enough else unexplained)
    overall, fine, finest = levels
    fading = np.minimum(finest / fine * (1 + 3 / np.sqrt(details.shape[1])), 1)
    variance: Array = overall * np.maximum(fading, 0.4) ** 1.5
    return variance


def _smooth_spectra(basis: Array, sigma: Array, error: Array) -> Array:
    """The basis with its own sampling error, of the given variance per entry, filtered out along the bands."""
    transform = noise.cosine_basis(len(basis))
    spectrum = transform @ (basis * sigma[:, None])
    local = sum_of_three(sum_of_three(np.stack([spectrum**2, np.ones_like(spectrum)]), 1), 1, 3)
    power = sum_of_three(local[0], 0, 2) / sum_of_three(local[1], 0, 2)
    spectrum *= np.maximum(1 - error * np.mean(sigma**2) / (power + 1e-30), 0.01)
    return np.linalg.qr(transform.T @ spectrum / sigma[:, None])[0]
