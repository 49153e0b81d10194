"""The noise's covariance between bands, by factor analysis: a covariance is low-rank signal plus banded noise.

Resampling a spectrum mixes a few adjacent bands, so its noise is banded. Restricted maximum likelihood fits the
band on the directions that hold no signal, by Fisher scoring.
"""

import numpy as np

from clearcube.ops.filters import cut
from clearcube.ops.noise import band_groups, quiet_details, unexplained_variance
from clearcube.ops.statistics import noise_edge, scatter_matrix
from clearcube.ops.subspace import MANY_BANDS
from clearcube.raster import Array

_REACHES = 4, 8  # bands that may share noise with a band, on either side
_BANDS_PER_LAG = 5  # with fewer, a lag's correlations could as well be signal
_SHORT_RUN = 72  # bands
_MOST_UNKNOWNS = 2304  # that are fitted together; the cost is cubic in this
_WHITE_FLOOR = 2e-3  # of the noise variance: the least that any direction is taken to have
_LEAST_CORRELATION = 0.13  # less does no harm, and signal passes for nearly as much
_PRIOR_DEVIATIONS = 0.3, 0.1  # at first: of a correlation, and of its change from one band to the next
_STEPS = 10
_LEAST_VARIANCE = 1e-10  # in samples of about unit contrast, which single precision resolves no further


def detail_noise(cubes: Array, usable: Array) -> Array:
    """The covariance of the noise in the finest spatial detail of (window, band, row, column) samples.

    That detail holds the least signal, and no stripes along rows or columns.
    """
    bands = cubes.shape[1]
    if bands < MANY_BANDS:
        return _flat_area_noise(cubes, usable)
    details, filled = cubes, usable[:, None].astype(np.uint8)
    for axis in (axis for axis in (2, 3) if cubes.shape[axis] > 1):
        details = cut(details, axis, 0, -1, 2) - cut(details, axis, 1, None, 2)
        filled = cut(filled, axis, 0, -1, 2) + cut(filled, axis, 1, None, 2)
        details *= 0.5**0.5
    details = details.swapaxes(0, 1).reshape(bands, -1)
    if filled.min() < filled.max():
        details = details[:, filled.ravel() >= np.quantile(filled[filled > 0], 0.8)]
    return noise_in(details, details.shape[1])


def noise_in(values: Array, samples: float) -> Array:
    """The noise's covariance in centred (band, pixel) values, which are worth so many independent samples."""

    def covariances(longest: int) -> list[tuple[slice, Array]]:
        runs, count = band_groups(len(values), samples, longest), max(values.shape[1], 1)
        parts = [scatter_matrix(values[run]) / count for run in runs]
        return [(run, part + _LEAST_VARIANCE * np.eye(len(part))) for run, part in zip(runs, parts, strict=True)]

    # Short runs of bands are quick, and enough for white noise. Shared noise would cross their ends.
    short = covariances(_SHORT_RUN)
    noise = np.zeros((len(values),) * 2)
    for reach in _REACHES if any(_looks_shared(part, samples) for _, part in short) else (0,):
        noise[...] = 0
        for run, part in covariances(_MOST_UNKNOWNS // (reach + 1)) if reach else short:
            noise[run, run] = _banded(part, samples, min(reach, len(part) // _BANDS_PER_LAG))
        # A kernel that reaches further shows in the last lags.
        if len(noise) < _BANDS_PER_LAG * (reach + 1) or abs(normalised(noise).diagonal(reach - 1).mean()) < 0.12:
            break
    return noise


def _looks_shared(covariance: Array, samples: float) -> bool:
    """Smooth signal gives a band about the same partial correlation with the next two. Shared noise does not."""
    if len(covariance) < MANY_BANDS or samples < 2 * len(covariance):
        return False
    ridge = (
        10
        * _WHITE_FLOOR
        * unexplained_variance(covariance, samples, min(_REACHES[0], len(covariance) // _BANDS_PER_LAG))
    )
    partial = normalised(np.linalg.inv(covariance + np.diag(ridge)))
    contrast = abs(np.median(partial.diagonal(1)[1:] - partial.diagonal(2)))
    return bool(contrast > _LEAST_CORRELATION + 3 / np.sqrt(samples * len(covariance)))


def _flat_area_noise(cubes: Array, usable: Array) -> Array:
    """Few bands cannot tell noise from texture, so only the flattest areas count."""
    details = quiet_details(cubes, usable)[0]
    count = max(details.shape[1], 1)
    covariance = noise_in(details, count)
    # Noise has the same power at every frequency, so where the finest detail still fades, it is partly the scene's.
    fine, finest = (unexplained_variance(scatter_matrix(half), count) for half in np.array_split(details, 2, axis=1))
    fading = np.clip(finest / fine * (1 + 3 / np.sqrt(count)), 0.4, 1) ** 0.75
    lowered: Array = covariance * np.outer(fading, fading)
    return lowered


def _banded(covariance: Array, samples: float, reach: int) -> Array:
    """The banded part of a covariance that was measured on so many independent samples."""
    bands = len(covariance)
    if samples < 2 * bands:
        return np.diag(covariance.diagonal())
    variance = unexplained_variance(covariance, samples, reach)
    covariance, noise = covariance + np.diag(_WHITE_FLOOR * variance), np.diag(variance)
    priors = np.outer(np.square(_PRIOR_DEVIATIONS), np.ones(reach + 1))
    for step in range(_STEPS):
        sigma, correlation = np.sqrt(noise.diagonal()), normalised(noise)
        scale, whitener = np.outer(sigma, sigma), decorrelator(correlation)
        power, axes = np.linalg.eigh(whitened(covariance / scale, whitener))
        # Until its correlation is known, noise may stand up to four times above the edge.
        edge = 1.15 * noise_edge(bands, samples) * (max(4 / 2**step, 1) if reach else 1)
        quiet = max(int((power < edge).sum()), bands // 2 + 1)
        axes = axes[:, :quiet] if whitener is None else whitener.T @ axes[:, :quiet]
        precision, observed = axes @ axes.T, axes * (power[:quiet] * samples / (samples - bands + quiet)) @ axes.T
        change = _scoring_step(correlation, precision, observed, samples, priors[:, : reach + 1])
        relative = np.linalg.eigvalsh(whitened(change, whitener)) if reach else change.diagonal()
        noise = (correlation + change * 0.8 / max(-relative.min(), 0.8)) * scale  # it stays positive definite
        for lag in range(1, reach + 1):  # empirical Bayes, by which a lag that the data do not need falls to 0
            shared = normalised(noise).diagonal(lag)
            priors[:, lag] = np.mean(shared**2) + 1e-5, np.mean(np.diff(shared) ** 2) + 1e-5
        if np.mean(relative**2) < 0.1**2 and (step > 1 or not reach):
            break
    return noise


def normalised(covariance: Array) -> Array:
    root = np.sqrt(covariance.diagonal()) + 1e-150
    correlation: Array = covariance / root / root[:, None]
    return correlation


def decorrelator(correlation: Array) -> Array | None:
    """The lower triangle W for which W R W' = 1, or None if there is no correlation to remove."""
    return np.linalg.inv(np.linalg.cholesky(correlation)) if np.tril(correlation, -1).any() else None


def whitened(covariance: Array, whitener: Array | None) -> Array:
    return covariance if whitener is None else whitener @ covariance @ whitener.T


def _scoring_step(correlation: Array, precision: Array, observed: Array, samples: float, priors: Array) -> Array:
    """The change to a banded correlation matrix that one step of Fisher scoring asks for.

    `priors` has two rows by lag: the variance of a correlation, and of its change from one band to the next.
    """
    bands, lags = len(precision), range(priors.shape[1])
    lag = np.hstack([np.full(bands - each, each) for each in lags])
    row = np.hstack([np.arange(bands - each) for each in lags])
    column, half = row + lag, np.where(lag, 1, 0.5)
    parts = [(slice(0, bands - each), slice(each, bands)) for each in lags]
    information = np.block(
        [[precision[i, k] * precision[j, m] + precision[i, m] * precision[j, k] for k, m in parts] for i, j in parts]
    )
    information *= samples * np.outer(half, half)
    score = samples * half * (observed - precision)[row, column]

    link = ((lag[1:] == lag[:-1]) & (lag[1:] > 0)) / priors[1, lag[1:]]
    prior = np.diag(1 / priors[0, lag] + np.append(link, 0) + np.append(0, link)) - np.diag(link, 1) - np.diag(link, -1)
    step = np.linalg.solve(information + prior, score - prior @ (correlation[row, column] * (lag > 0)))
    change = np.zeros_like(correlation)
    change[row, column] = change[column, row] = step
    return change
