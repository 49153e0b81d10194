"""A gain and an offset for every line of every band, as the detectors of a push-broom sensor have them.

They are the most probable ones under a Gaussian model of the means of short segments of the lines: what is left lies in
the scene's subspace, and its components change little from one line to the next, except where the scene is busy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from clearcube.ops.filters import box_mean
from clearcube.ops.lines import Lines
from clearcube.ops.subspace import Subspace, mix
from clearcube.raster import Array

_SEGMENT = 8  # pixels
_LASTING = 3  # segments over which a step in the scene is taken to last, so that they count as one
_WHITE_PEAK = 6  # times its mean: the power that white noise seldom passes at one frequency
_LOUDEST = 1e4  # stripes over noise, in variance: beyond it the noise is overstated, for single precision
_ROUNDS, _ITERATIONS = 3, 16  # of reweighting, and of conjugate gradients in each


def equalise(subspace: Subspace, lines: Lines, cube: Array, unknown: Array, variance: Array) -> None:
    """Take the gains and offsets out of a whitened cube, in place. `variance` is roughly their effect in each band."""
    bands = np.flatnonzero(variance)
    counts = lines.segments(np.ones((1, *cube.shape[1:]), np.float32), _SEGMENT)[0]
    left = lines.segments(cube, _SEGMENT) / np.maximum(counts, 1)
    means, gaps = left[bands], unknown[bands]
    known = np.ones_like(means)
    if gaps.any():  # filled samples carry no stripe
        known -= lines.segments(gaps.astype(np.float32), _SEGMENT) / np.maximum(counts, 1)
    counts *= known.mean(axis=0) / max(float(variance.max()) / _LOUDEST, 1)
    zero = (subspace.mean / subspace.sigma).astype(np.float32)[bands, None]
    # (offset or gain, band, segment, line). With each band's prior deviation in it, the unknowns have unit variance.
    design = np.stack([known, known * (means + zero[..., None])])
    size = np.sqrt((design**2 * counts).sum(axis=(2, 3)) / (counts.sum() + 1e-6)) + 1e-6
    prior = (np.sqrt(variance[bands]) / size).astype(np.float32)[..., None]
    found = np.zeros((2, len(bands), means.shape[2]), np.float32)
    for turn in range(_ROUNDS):
        left[bands] = means - np.einsum("abkl,abl->bkl", design, found)
        precision = _Precision.of(subspace, left, counts, striped=not turn)
        among = replace(precision, basis=subspace.basis[bands])
        scores, determined = _solve(design * prior[..., None], among, precision(left)[bands], found / (prior + 1e-20))
        scores = _kept_white(scores, lines.per_pixel)
        found = scores * prior
        prior *= np.sqrt(((scores**2).sum(axis=2) + 1) / (determined + 1))[..., None]  # MacKay's evidence update
    offsets, gains = found
    cube[bands] -= (cube[bands] * lines.paint(gains) + lines.paint(offsets + gains * zero)) * ~gaps


def _kept_white(scores: Array, per_pixel: int) -> Array:
    """Detectors differ independently, so what far outweighs the steps between them at any frequency is the scene's."""
    white = ((scores[..., per_pixel:] - scores[..., :-per_pixel]) ** 2).mean(axis=2, keepdims=True) / 2 * per_pixel
    spectrum = np.fft.rfft(scores, norm="ortho")
    spectrum *= np.minimum(_WHITE_PEAK * white / (abs(spectrum) ** 2 + 1e-30), 1)
    return np.fft.irfft(spectrum, scores.shape[2], norm="ortho")


@dataclass(frozen=True)
class _Precision:
    """The inverse covariance of (band, segment, line) means without stripes."""

    basis: Array
    weight: Array
    """Of each segment's noise."""
    freedom: Array
    """The part of that weight which each component is spared, being signal."""
    stiffness: Array
    """Of each component's steps from line to line."""

    @classmethod
    def of(cls, subspace: Subspace, means: Array, counts: Array, *, striped: bool) -> "_Precision":
        basis, noise = subspace.basis, 1 / np.maximum(counts, 1e-3)
        components = mix(basis.T, means)
        misfit = ((means - mix(basis, components)) ** 2).sum(axis=0) / max(len(basis) - len(components), 1)
        weight = 1 / (noise if striped else np.maximum(noise, misfit))  # rare signal counts for little
        power = weight * subspace.power[:, None, None] * len(counts)  # the scene may be the same all along a line
        stiffness = 1 / (noise[:, 1:] + noise[:, :-1] + _LASTING * box_mean(np.diff(components) ** 2))
        return cls(basis, weight, weight * power / (1 + power), stiffness)

    def __call__(self, means: Array) -> Array:
        components = mix(self.basis.T, means)
        pull = self.stiffness * np.diff(components)
        components *= -self.freedom
        components[..., 1:] += pull
        components[..., :-1] -= pull
        product: Array = self.weight * means + mix(self.basis, components)
        return product

    @property
    def diagonal(self) -> Array:
        components = -self.freedom
        components[..., 1:] += self.stiffness
        components[..., :-1] += self.stiffness
        diagonal: Array = np.maximum(self.weight + mix(self.basis**2, components), 0)
        return diagonal


def _solve(design: Array, precision: _Precision, weighted: Array, start: Array) -> tuple[Array, Array]:
    """The z that minimise |z|^2 + (m - Hz)' P (m - Hz), and how many of each band's the data determine.

    `weighted` is P (m - Hz) at the start. Each band's z keep a mean of 0: a gain that all lines share is the scene's.
    """

    def centred(values: Array) -> Array:
        values -= values.mean(axis=2, keepdims=True)
        return values

    def gathered(means: Array) -> Array:
        return centred(np.einsum("abkl,bkl->abl", design, means))

    blocks = np.einsum("abkl,cbkl->acbl", design * precision.diagonal, design).astype(np.float64)
    offsets, gains, both = blocks[0, 0] + 1, blocks[1, 1] + 1, blocks[0, 1]
    inverse = np.array([[gains, -both], [-both, offsets]]) / np.maximum(offsets * gains - both**2, offsets + gains - 1)
    inverse = inverse.astype(np.float32)
    step = _conjugate_gradients(
        lambda z: z + gathered(precision(np.einsum("abkl,abl->bkl", design, z))),
        gathered(weighted) - start,
        lambda z: centred(np.einsum("acbl,cbl->abl", inverse, z)),
    )
    return start + step, np.maximum(1 - np.einsum("aabl->abl", inverse), 0).sum(axis=2)


def _conjugate_gradients(times: Callable[[Array], Array], right: Array, guess: Callable[[Array], Array]) -> Array:
    solution, direction = np.zeros_like(right), guess(right)
    error = np.vdot(right, direction)
    for _ in range(_ITERATIONS):
        image = times(direction)
        if not (curvature := np.vdot(direction, image)) > 0 < error:
            break
        solution += error / curvature * direction
        right = right - error / curvature * image
        scaled = guess(right)
        error, before = np.vdot(right, scaled), error
        direction = scaled + error / before * direction
    return solution
