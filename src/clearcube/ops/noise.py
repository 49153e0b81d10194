"""Blind estimates of each band's noise."""

from functools import lru_cache

import numpy as np

from clearcube.ops.statistics import robust_deviation
from clearcube.raster import Array

_FLOOR = 1e-9  # of a band's variance: noise any fainter is lost in single precision
_BLOCK = 4


@lru_cache(maxsize=8)
def cosine_basis(size: int) -> Array:
    """The orthonormal discrete cosine transform, one frequency to a row."""
    frequency = np.arange(size)[:, None]
    basis: Array = np.cos(np.pi * frequency * (np.arange(size) + 0.5) / size)
    return basis * np.sqrt(np.where(frequency, 2, 1) / size)


def patch_basis(rows: int, columns: int) -> Array:
    """The cosine transform of flattened patches."""
    return np.kron(cosine_basis(rows), cosine_basis(columns))


def band_groups(bands: int, samples: float, longest: int = 128) -> list[slice]:
    """Runs of bands short enough to regress on each other, also when pixels are fewer than bands."""
    count = int(np.ceil(bands / np.clip(samples / 4, 3, longest)))
    return [slice(bands * group // count, bands * (group + 1) // count) for group in range(count)]


def unexplained_variance(covariance: Array, samples: float, reach: int = 0) -> Array:
    """Per band, the variance that is left by regression on the bands more than `reach` away."""
    bands = len(covariance)
    precision = np.linalg.inv(covariance + np.diag(np.diag(covariance) * _FLOOR + 1e-20))
    near = np.arange(bands)[:, None] + np.arange(2 * reach + 1)
    padded = np.eye(bands + 2 * reach)
    padded[reach : reach + bands, reach : reach + bands] = precision
    given_the_rest = np.linalg.inv(padded[near[:, :, None], near[:, None]])
    variance: Array = samples / max(samples - bands, 1) * given_the_rest[:, reach, reach]
    return variance


def quiet_details(cubes: Array, usable: Array) -> tuple[Array, Array]:
    """The finest detail of the flattest blocks, which is mostly noise, and the brightness there.

    Blocks are ranked by coarse detail, whose noise is independent of the fine detail's, so the choice adds no bias.
    They are chosen from every range of brightness, because noise may grow with it. Both results are
    (band, sample), by rising frequency.
    """
    rows, columns = (min(_BLOCK, size) for size in cubes[0].shape[1:])

    def blocks(stack: Array) -> Array:
        down, across = stack.shape[2] // rows, stack.shape[3] // columns
        tiled = stack[..., : down * rows, : across * columns].reshape(*stack.shape[:2], down, rows, across, columns)
        return tiled.transpose(1, 0, 2, 4, 3, 5).reshape(stack.shape[1], -1, rows * columns)

    filled = blocks(usable[:, None])[0].sum(axis=1)
    pixels = blocks(cubes)[:, filled >= (np.quantile(filled[filled > 0], 0.8) if filled.any() else 0)]
    spectra = pixels @ patch_basis(rows, columns).T
    frequency = np.add.outer(np.arange(rows), np.arange(columns)).ravel()
    fine = frequency > frequency.max() // 2
    brightness = pixels.mean(axis=2)
    texture = (spectra[..., (frequency > 0) & ~fine] ** 2).sum(axis=(0, 2))
    ranges = np.array_split(np.argsort(brightness.sum(axis=0)), min(8, len(texture) // 64 + 1))
    quiet = np.hstack([among[np.argsort(texture[among])[: max(len(among) // 4, 16)]] for among in ranges])
    order = np.flatnonzero(fine)[np.argsort(frequency[fine])]
    details = spectra[:, quiet][..., order].swapaxes(1, 2).reshape(len(pixels), -1)
    return details, np.tile(brightness[:, quiet], len(order))


def fine_noise_variance(cubes: Array, usable: Array) -> Array:
    """A quick estimate for each band: its quiet detail, less what the bands beside it explain."""
    if min(cubes.shape[2:]) < _BLOCK:
        return np.zeros(cubes.shape[1])
    details = quiet_details(cubes, usable)[0].astype(np.float64)
    count = details.shape[1]
    groups = [details[group] for group in band_groups(len(details), count)]
    unexplained = np.hstack([unexplained_variance(group @ group.T / count, count) for group in groups])
    variance: Array = np.minimum(unexplained, robust_deviation(details) ** 2)
    return variance


def noise_growth(residuals: Array, brightness: Array) -> Array:
    """Per band, how the noise variance grows with brightness, as a share of its value at brightness 0.

    Both inputs are (band, sample), and NaN residuals are left out. Growth that is not significant is 0.
    """
    known = np.isfinite(residuals)
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    power = np.where(known, residuals**2, 0)
    power = np.minimum(power, 16 * power.sum(axis=1, keepdims=True) / count)
    mean_power = power.sum(axis=1, keepdims=True) / count
    centre = (brightness * known).sum(axis=1, keepdims=True) / count
    offsets = (brightness - centre) * known
    evidence = offsets * (power - mean_power)
    slope = evidence.sum(axis=1) / ((offsets**2).sum(axis=1) + 1e-20)
    # Bands share a sensor, so where most show growth, weaker evidence will do for each.
    score = evidence.sum(axis=1) / np.sqrt((evidence**2).sum(axis=1) + 1e-20)
    at_zero = mean_power[:, 0] - slope * centre[:, 0]
    significant = (score > (1 if np.median(score) > 2 else 5)) & (at_zero > 0)
    growth: Array = np.divide(slope, at_zero, out=np.zeros_like(slope), where=significant)
    return growth
