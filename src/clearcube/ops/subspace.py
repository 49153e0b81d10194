"""The few spectral shapes that a scene is made of, and what follows from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clearcube.ops.filters import neighbour_mean
from clearcube.raster import Array

MANY_BANDS = 16  # from here on, the other bands tell a band's signal from its noise
_PROBES = 16
_FILL_TOLERANCE = 0.1  # in noise variances


class Rotation(NamedTuple):
    """The minimum noise fraction (MNF) transform, in which the noise is white. Each part applies to whitened cubes."""

    forward: Array
    """(component, band)."""
    inverse: Array
    """(band, component)."""
    probes: Array
    """(probe, band): blends in which the signal cancels, and which show the noise alone. Few bands have none."""

    @classmethod
    def of(cls, axes: Array, whitener: Array | None) -> "Rotation":
        """From orthonormal (band, component) axes in the space that the whitener leads to."""
        bands, rank = axes.shape
        blends: Array = np.random.default_rng(0).standard_normal((bands, min(bands - rank, _PROBES)))
        if whitener is not None:  # as blends of the bands themselves, which stay clear of directions without noise
            blends = np.linalg.solve(whitener.T, blends)
        forward, inverse = np.hstack([axes, np.linalg.qr(blends - axes @ (axes.T @ blends))[0]]).T, axes
        if whitener is not None:
            forward, inverse = forward @ whitener, np.linalg.solve(whitener, axes)
        return cls(*(np.ascontiguousarray(part, np.float32) for part in (forward[:rank], inverse, forward[rank:])))

    def __call__(self, cube: Array) -> tuple[Array, Array]:
        """The components and the probes' images."""
        images = mix(np.vstack([self.forward, self.probes]), cube)
        return images[: len(self.forward)], images[len(self.forward) :]


@dataclass(frozen=True)
class Subspace:
    """A factor model: spectrum = mean + sigma * (basis @ components + noise), with noise of unit variance."""

    mean: Array
    sigma: Array
    basis: Array
    """(band, component), orthonormal, strongest first."""
    power: Array
    """Each component's variance without the noise."""
    whitener: Array | None = None
    """The lower triangle that removes the noise's correlation between bands, if it has any."""

    @classmethod
    def of(cls, mean: Array, sigma: Array, loadings: Array, whitener: Array | None) -> "Subspace":
        """From any (band, component) matrix L for which L L' is the signal's covariance, in noise deviations."""
        basis, scales, _ = np.linalg.svd(loadings, full_matrices=False)
        return cls(mean, sigma, basis.astype(np.float32), np.maximum(scales**2, 1e-4).astype(np.float32), whitener)

    @property
    def correlation(self) -> Array:
        """Of the noise, between bands."""
        return np.eye(len(self.sigma)) if self.whitener is None else np.linalg.inv(self.whitener.T @ self.whitener)

    @cached_property
    def rotation(self) -> Rotation:
        loadings = self.basis * np.sqrt(self.power, dtype=np.float64)
        axes = self.basis if self.whitener is None else np.linalg.svd(self.whitener @ loadings, False)[0]
        return Rotation.of(axes, self.whitener)

    @cached_property
    def gain(self) -> Array:
        """Each component's Wiener gain."""
        gain: Array = self.power / (self.power + 1)
        return gain

    @cached_property
    def precision(self) -> Array:
        """The diagonal of the spectra's inverse covariance: the share of a change in a band that `residual` shows."""
        share: Array = np.maximum(1 - self.basis**2 @ self.gain, 1e-4)
        return share

    def whiten(self, cube: Array) -> Array:
        """The cube about its mean, in noise deviations and single precision."""
        with np.errstate(over="ignore"):  # a fill value may overflow, and is replaced as unknown
            centred: Array = cube - self.mean.astype(cube.dtype)[:, None, None]
            centred /= self.sigma.astype(cube.dtype)[:, None, None]
            return centred.astype(np.float32, copy=False)

    def unwhiten(self, whitened: Array, dtype: np.dtype) -> Array:
        """The inverse, in the same memory if the type allows."""
        cube = whitened.astype(dtype, copy=False)
        with np.errstate(over="ignore"):
            cube *= self.sigma.astype(dtype)[:, None, None]
            cube += self.mean.astype(dtype)[:, None, None]
        return cube

    def project(self, whitened: Array) -> Array:
        return mix(self.basis.T, whitened)

    def residual(self, whitened: Array) -> Array:
        """What the model does not expect in each spectrum."""
        expected = mix(self.basis * self.gain, self.project(whitened))
        return np.subtract(whitened, expected, out=expected)

    def fill(self, whitened: Array, unknown: Array) -> None:
        """Replace unknown samples, in place, by what the pixel's other bands and its neighbours predict."""
        bands = np.flatnonzero(unknown.any(axis=(1, 2)))
        if not len(bands):
            return
        gaps = unknown[bands].reshape(len(bands), -1)
        spectra = whitened.reshape(len(whitened), -1)
        zeroed = (spectra[bands].view(np.int32) * ~gaps).view(np.float32)  # clears NaN too, and without a branch
        spectra[bands] = zeroed
        if not len(self.power):
            return
        known = 1 - gaps.sum(axis=0, dtype=np.uint16).astype(np.float32) / len(whitened)
        sparse = known < (0.5 if len(whitened) >= MANY_BANDS else 1)
        some = np.flatnonzero(known < 1)
        pixels = slice(None) if sparse.any() or len(some) > len(known) / 10 else some
        gaps, known, seen = gaps[:, pixels], known[pixels], self.project(spectra[:, pixels])
        components = seen.copy()
        # Where components are nearly as many as bands, the missing ones weigh so little that a small error is large.
        tolerance = _FILL_TOLERANCE * (1.03 - len(self.power) / len(whitened))

        def solve(chosen: Array, target: Array, power: Array) -> None:
            places = np.flatnonzero(chosen)
            some_gaps, target = gaps.take(places, 1), target.take(places, 1)
            components[:, places] = _solve(self.basis[bands], some_gaps, target, power, tolerance)

        solve((known > 0) & (known < 1), seen, self.power)
        if sparse.any():
            weight = known**4
            around = neighbour_mean(components.reshape(-1, *unknown.shape[1:]), weight.reshape(unknown.shape[1:]))
            around = around.reshape(seen.shape)
            roughness = np.maximum((components - around) ** 2 @ weight / max(weight.sum(), 1e-6) - 1, 0.05)
            solve(sparse & (known > 0), seen + around / roughness[:, None], roughness)
            np.copyto(components, around, where=known == 0)
        predicted = self.basis[bands] @ components
        # Across a long run of missing bands, small faults of the model can grow without bound.
        np.minimum(predicted, 2 * zeroed.max(axis=1, keepdims=True), out=predicted)
        np.maximum(predicted, 2 * zeroed.min(axis=1, keepdims=True), out=predicted)
        predicted *= gaps
        zeroed[:, pixels] += predicted
        spectra[bands] = zeroed


def mix(matrix: Array, cube: Array) -> Array:
    """The matrix applied to every spectrum."""
    product: Array = matrix @ cube.reshape(len(cube), int(np.prod(cube.shape[1:])))
    return product.reshape(len(matrix), *cube.shape[1:])


def _solve(basis: Array, gaps: Array, target: Array, power: Array, tolerance: float) -> Array:
    """Per pixel, solve (1 + 1 / power - basis' gaps basis) x = target, by preconditioned conjugate gradients."""
    diagonal = (1 + 1 / power)[:, None]
    weight = gaps.astype(np.float32)
    inverse = 1 / np.maximum(diagonal - (basis**2).T @ weight, 1e-6)
    solution, residual = np.zeros_like(target), target
    direction = residual * inverse
    error = np.einsum("kp,kp->p", residual, direction)
    result = solution
    pixels: Array = np.arange(len(error))
    for _ in range(2 * len(power) + 4):
        hidden = basis @ direction
        hidden *= weight
        image = diagonal * direction - basis.T @ hidden
        curvature = np.einsum("kp,kp->p", direction, image)
        step = np.divide(error, curvature, out=np.zeros_like(error), where=curvature > 1e-12)
        solution = solution + step * direction
        residual = residual - step * image
        scaled = residual * inverse
        error, previous = np.einsum("kp,kp->p", residual, scaled), error
        direction = scaled + error / (previous + 1e-20) * direction
        unsolved = np.flatnonzero(error > tolerance)
        if len(unsolved) <= len(pixels) // 2:
            result[:, pixels] = solution
            state: tuple[Array, ...] = pixels, solution, residual, direction, error, weight, inverse
            pixels, solution, residual, direction, error, weight, inverse = (part.take(unsolved, -1) for part in state)
            if not len(pixels):
                break
    result[:, pixels] = solution
    return result
