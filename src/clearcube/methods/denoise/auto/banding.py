"""Faint, broad banding along the scan lines of an orthorectified scene. It shows in ratios once the grain is gone.

A scene has about the same structure in every direction, so what the means along the scan lines hold beyond those along
other lines is the sensor's.
"""

import numpy as np

from clearcube.methods.denoise.auto.screening import Screen
from clearcube.ops.lines import SHORTEST, Lines, oblique_angle
from clearcube.ops.subspace import Subspace, mix
from clearcube.raster import Array

_FEWEST_COMPONENTS = 24  # a scene with fewer has none so faint that banding could fill it
_PROMINENCE = 2.2
_OTHER_DIRECTIONS = 30, 70, 110, 150  # degrees from the scan lines
_MARGIN = 2  # on the scene's variance in those directions, which is measured on few lines
_MOST = 3  # times the noise variance, in any component. It bounds the harm to a real feature that lies along the lines


def scan_angle(subspace: Subspace, screen: Screen, windows: Array, bands: Array) -> float | None:
    """The direction of lines in the faint components of a few windows, which hold too little scene to mislead."""
    rank = len(subspace.power)
    if not _FEWEST_COMPONENTS <= rank < len(bands):
        return None
    images = []
    for window in windows[:4, bands, :128, :128]:
        cube = np.ascontiguousarray(subspace.whiten(window))
        subspace.fill(cube, screen(window)[1])
        images.append(mix(subspace.rotation.forward[rank // 3 :], cube))
    faint = np.vstack(images)
    faint -= faint.mean(axis=(1, 2), keepdims=True)
    return oblique_angle(faint / (faint.std(axis=(1, 2), keepdims=True) + 1e-6), _PROMINENCE)


def banding_in(components: Array, level: Array, angle: float) -> Array:
    """Its Wiener estimate. Like the noise variance `level`, banding grows with brightness."""
    if min(level.shape) < SHORTEST or not level.any():
        return np.zeros_like(components)
    strength = np.minimum(level / level[level > 0].mean(), 2)
    weighted = (components - components.mean(axis=(1, 2), keepdims=True, where=level > 0)) * strength

    def along(direction: float) -> tuple[Lines, Array, Array]:
        lines = Lines(level.shape, direction, per_pixel=1)
        weight = lines.totals(strength[None] ** 2)[0] + 1
        means = lines.totals(weighted) / weight
        return lines, means, means * weight @ means.T / weight.sum()

    lines, means, covariance = along(angle)
    others = np.mean([along(angle + turn)[2] for turn in _OTHER_DIRECTIONS], axis=0)
    scene = _MARGIN * (others + 0.02 * np.eye(len(others)))
    root = np.linalg.cholesky(scene)
    ratio, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, covariance).T))
    spectra, deviation, _ = np.linalg.svd(root @ axes * np.sqrt(np.maximum(ratio - _MARGIN, 0)))
    banding = spectra * np.minimum(deviation**2, _MOST) @ spectra.T
    estimate: Array = lines.paint((banding @ np.linalg.solve(banding + scene, means)).astype(np.float32)) * strength
    return estimate
