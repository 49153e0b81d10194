"""Estimating a subspace, and the noise around it, from samples of (window, band, row, column)."""

from dataclasses import replace

import numpy as np

from clearcube.ops.covariance import decorrelator, detail_noise, normalised, whitened
from clearcube.ops.filters import box_mean, cut, sum_of_three
from clearcube.ops.noise import cosine_basis
from clearcube.ops.spatial_noise import noise_level, patch_covariance
from clearcube.ops.statistics import noise_edge, scatter_matrix
from clearcube.ops.subspace import Rotation, Subspace, mix
from clearcube.raster import Array

_FEWEST_QUIET = 8  # eigenvalues that must agree, to be taken for noise
_UNEVEN = 0.35  # the deviation of the noise level's logarithm from which pixels are weighted by it
_LEAST_NOISE = 0.65  # of blurred or whole pixels, over that of the finest detail. Only filled samples give less
_LEAST_POWER = 0.02
_SINGLE_PRECISION_LIMIT = 2e3  # of a band's variance over its noise variance
_BLUR = np.outer([1, 2, 1], [1, 2, 1]).ravel() / 6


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
        # Filled samples only echo the old model. Stretching the known samples' residuals by the share that is missing
        # makes the band unbiased again, and merely noisier.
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
    correction = np.minimum(1 / (stretch * np.sqrt(share)), 1)  # filled samples have no noise, and stretched ones more
    mean, sigma = subspace.mean + subspace.sigma * centre, subspace.sigma * found.sigma * correction
    return Subspace.of(mean, sigma, found.basis * np.sqrt(found.power) / correction[:, None], found.whitener)


def estimate(cubes: Array, usable: Array) -> Subspace:
    """The subspace of the usable pixels of centred samples. The other pixels hold a smooth fill."""
    covariance = detail_noise(cubes, usable)
    correlation, cubes = normalised(covariance), cubes if usable.all() else cubes * usable[:, None]
    sigma = np.sqrt(covariance.diagonal())
    found, level = _signal(cubes, usable, sigma, correlation)
    if np.log(level[usable]).std() < _UNEVEN:
        return found
    # Quiet areas show components that noisy ones would hide.
    weighted = _signal(cubes / np.sqrt(level)[:, None], usable, found.sigma, correlation)[0]
    return replace(weighted, sigma=found.sigma)


def above_noise(cubes: Array, usable: Array, covariance: Array, between_pixels: Array) -> Subspace:
    """The same where the noise is known: its covariance between bands, and its correlation between pixels."""
    sigma, whitener = np.sqrt(covariance.diagonal()), decorrelator(normalised(covariance))
    cubes = cubes * usable[:, None]
    strength, axes, samples = _blurred_components(cubes, usable, sigma, whitener)
    floor = _BLUR @ patch_covariance(between_pixels, (3, 3)) @ _BLUR
    rank = max(int((strength > floor * noise_edge(len(sigma), samples)).sum()), 1)
    return _measured(cubes, usable, sigma, Rotation.of(axes[:, :rank], whitener), whitener)


def outline(cubes: Array, usable: Array, sigma: Array, whitener: Array | None) -> Subspace:
    """A quick subspace of centred samples in about that noise. Their other pixels are 0."""
    strength, axes, samples = _blurred_components(cubes, usable, sigma, whitener)
    floor, rank = _noise_floor(strength, samples)
    # Blurring raises the variance of a smooth component 7 times.
    loadings = Rotation.of(axes[:, :rank], whitener).inverse * np.sqrt(np.maximum(strength[:rank] - floor, 0) / 7)
    return Subspace.of(np.zeros_like(sigma), sigma, loadings, whitener)


def _signal(cubes: Array, usable: Array, sigma: Array, correlation: Array) -> tuple[Subspace, Array]:
    """The subspace, with `sigma` scaled from the finest detail to whole pixels, and the noise's relative level."""
    whitener = decorrelator(correlation)
    strength, axes, samples = _blurred_components(cubes, usable, sigma, whitener)
    floor, rank = _noise_floor(strength, samples)
    rotation = Rotation.of(axes[:, :rank], whitener)
    if rank == len(sigma):
        return _measured(cubes, usable, sigma, rotation, whitener), np.ones(usable.shape)
    components, probes = np.split(_project(np.vstack([rotation.forward, rotation.probes]), sigma, cubes), [rank], 1)
    variance = max(float(_power(probes, usable).mean()), _LEAST_NOISE)
    loadings, own_noise = _regress(cubes, usable, components, probes[:, :4])
    rotation = _spanning(loadings / sigma[:, None] - rotation.inverse * own_noise, whitener)
    strength = strength[:rank] / floor
    error = 2 * strength / np.maximum(strength - 1, 1e-3) ** 2 / samples
    rotation = _spanning(_smooth_spectra(rotation.inverse, sigma, correlation, error), whitener)
    level = noise_level(probes / variance**0.5, usable.astype(np.float32))
    return _measured(cubes, usable, sigma * variance**0.5, rotation, whitener), np.maximum(level, 0.1)


def _blurred_components(
    cubes: Array, usable: Array, sigma: Array, whitener: Array | None
) -> tuple[Array, Array, float]:
    """Whitened eigenvalues and axes after a 1-2-1 blur, strongest first, and the independent pixels behind them.

    Blurring lifts faint components, which are smooth, above the noise, which is not. White noise keeps its variance.
    """
    axes = [axis for axis in (2, 3) if cubes.shape[axis] >= 16]
    for axis in axes:  # every other row and column say nearly all
        middle = cut(cubes, axis, 1, -1, 2)
        cubes = cut(cubes, axis, 0, -2, 2) + cut(cubes, axis, 2, None, 2)
        cubes += middle
        cubes += middle
    kept = usable.mean() * cubes[:, 0].size
    pixels = cubes.reshape(*cubes.shape[:2], -1)
    power = np.vecdot(pixels, pixels).sum(axis=0) / sigma**2 / kept / 6 ** len(axes)
    # Single precision is twice as fast, and enough while the noise is not lost in its rounding.
    single = whitener is None and power.max() < _SINGLE_PRECISION_LIMIT
    scatter = sum(part @ part.T if single else scatter_matrix(part) for part in pixels)
    strength, vectors = np.linalg.eigh(whitened(scatter / np.outer(sigma, sigma) / kept / 6 ** len(axes), whitener))
    return strength[::-1], vectors[:, ::-1], max(kept * (36 / 38) ** len(axes), 1)


def _noise_floor(strength: Array, samples: float) -> tuple[float, int]:
    """The level of the eigenvalues that are only noise, which resampling raises from 1, and how many stand above it."""
    bands, rank = len(strength), 0
    # Too few pixels, or smoothed spectra, leave directions that hold no noise either.
    count = min(int((strength > _LEAST_NOISE * max(1 - (bands / samples) ** 0.5, 0) ** 2).sum()), int(samples))
    while count - rank >= _FEWEST_QUIET:
        # To first order, the median of the Marchenko-Pastur law is 1 - ratio / 3.
        ratio = (bands - rank) / samples
        floor = max(float(np.median(strength[rank:count])) / (max(ratio, 1) - min(ratio, 1) / 3), _LEAST_NOISE)
        rank, before = int((strength > floor * noise_edge(bands, samples)).sum()), rank
        if rank <= before:
            return floor, max(before, 1)
    return 1, bands if bands - count < _FEWEST_QUIET else max(count, 1)


def _regress(cubes: Array, usable: Array, components: Array, probes: Array) -> tuple[Array, Array]:
    """The bands' covariance with each component, blurred only as much as its noise calls for, and the noise's part."""
    guides, smooth = box_mean(components), box_mean(probes)
    components -= guides
    sharp = np.maximum(1 - _power(probes - smooth, usable).mean() / (_power(components, usable) + 1e-20), 0)
    guides += sharp[:, None, None] * components
    products = (cubes.reshape(*cubes.shape[:2], -1) @ guides.reshape(*guides.shape[:2], -1).mT).sum(axis=0)
    own_noise = (sharp * np.vdot(probes, probes) + (1 - sharp) * np.vdot(probes, smooth)) / probes.shape[1]
    return products / usable.sum(), own_noise / usable.sum()


def _smooth_spectra(spectra: Array, sigma: Array, correlation: Array, error: Array) -> Array:
    """Wiener-filter components along the bands. Each one's sampling error is `error` times the noise's covariance."""
    transform = cosine_basis(len(spectra)) * sigma
    spectrum = transform @ spectra
    local = sum_of_three(sum_of_three(np.stack([spectrum**2, np.ones_like(spectrum)]), 1), 1, 3)
    power = sum_of_three(local[0], 0, 2) / sum_of_three(local[1], 0, 2)
    spectrum *= np.maximum(1 - np.outer(np.vecdot(transform @ correlation, transform), error) / (power + 1e-30), 0.01)
    smooth: Array = transform.T @ spectrum / sigma[:, None] ** 2
    return smooth


def _spanning(spectra: Array, whitener: Array | None) -> Rotation:
    return Rotation.of(np.linalg.qr(spectra if whitener is None else whitener @ spectra)[0], whitener)


def _measured(cubes: Array, usable: Array, sigma: Array, rotation: Rotation, whitener: Array | None) -> Subspace:
    power = np.maximum(_power(_project(rotation.forward, sigma, cubes), usable) - 1, _LEAST_POWER)
    return Subspace.of(np.zeros_like(sigma), sigma, rotation.inverse * np.sqrt(power, dtype=np.float64), whitener)


def _project(matrix: Array, sigma: Array, cubes: Array) -> Array:
    return np.stack([mix((matrix / sigma).astype(np.float32), cube) for cube in cubes])


def _power(images: Array, usable: Array) -> Array:
    flat = images.reshape(*images.shape[:2], -1)
    power: Array = np.vecdot(flat, flat).sum(axis=0) / np.float32(usable.sum())
    return power
