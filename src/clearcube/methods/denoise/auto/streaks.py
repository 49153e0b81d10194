"""Streaks in one band, which change along their line. The subspace takes them for a scene of that band's own."""

import numpy as np

from clearcube.ops.covariance import decorrelator
from clearcube.ops.subspace import MANY_BANDS, Subspace
from clearcube.raster import Array

_ONE_SIDED = 0.35  # by how much the correlation along streaks exceeds that across them
_STRONG = 4  # times the noise variance


def streaked_bands(subspace: Subspace, cube: Array) -> Array:
    """Those whose own part, in a whitened cube with NaN for nodata, is strong and smooth in only one direction."""
    own = subspace.precision < 1 / _STRONG
    if len(cube) < MANY_BANDS or min(cube.shape[1:]) < 8 or not own.any():
        return np.zeros(len(cube), bool)
    images = subspace.residual(np.nan_to_num(cube))[own]
    here, power = images[:, :-1, 1:-1], (images**2).mean(axis=(1, 2)) + 1e-20
    beside = images[:, :-1, 2:], images[:, 1:, :-2], images[:, 1:, 1:-1], images[:, 1:, 2:]
    correlations = np.array([(here * other).mean(axis=(1, 2)) / power for other in beside])
    own[own] = (np.ptp(correlations, axis=0) > _ONE_SIDED) & (correlations.min(axis=0) < 0.5)
    return own


def as_noise(subspace: Subspace, bands: Array) -> Subspace:
    """The model in which those bands hold only what the others predict, and the rest is their noise."""
    loadings = subspace.basis * np.sqrt(subspace.power, dtype=np.float64)
    others, variance = loadings[~bands], np.ones(len(loadings))
    unseen = np.linalg.solve(np.eye(others.shape[1]) + others.T @ others, loadings[bands].T).T
    variance[bands] += np.vecdot(unseen, loadings[bands])
    loadings[bands] -= unseen
    scale = variance**-0.5
    whitener = decorrelator(subspace.correlation * np.outer(scale, scale) + np.diag(1 - scale**2))
    model = Subspace.of(subspace.mean, subspace.sigma / scale, loadings * scale[:, None], whitener)
    rank = max(int((model.power > 0.015).sum()), 1)
    return Subspace(model.mean, model.sigma, model.basis[:, :rank].copy(), model.power[:rank], whitener)
