"""The few spectral shapes that a scene is made of, and what follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearcube.ops import noise
from clearcube.ops.filters import box_mean, cut, neighbour_mean, sum_of_three
from clearcube.ops.statistics import noise_edge, scatter_matrix
from clearcube.raster import Array

MANY_BANDS = 16  # from here on, the other bands tell a band's signal from its noise
_SINGLE_PRECISION_LIMIT = 2e3  # of a band's variance over its noise variance


@dataclass(frozen=True)
class Subspace:
    """A factor model: spectrum = mean + sigma * (basis @ components + unit noise)."""

    mean: Array
    sigma: Array
    basis: Array
    """(band, component), orthonormal, strongest first."""
    power: Array
    """Each component's variance without the noise."""

    @cached_property
    def gain(self) -> Array:
        """Each component's Wiener gain."""
        return self.power / (self.power + 1)

    @cached_property
    def surprise(self) -> Array:
        """The share of a change in one band that `residual` shows in that band."""
        share: Array = np.maximum(1 - self.basis**2 @ self.gain, 1e-4)
        return share

    def whiten(self, cube: Array) -> Array:
        """The cube about its mean, in noise deviations and single precision."""
        centred = cube - self.mean.astype(cube.dtype)[:, None, None]
        centred /= self.sigma.astype(cube.dtype)[:, None, None]
        return centred.astype(np.float32, copy=False)

    def project(self, whitened: Array) -> Array:
        return mix(self.basis.T, whitened)

    def expand(self, components: Array) -> Array:
        return mix(self.basis, components)

    def residual(self, whitened: Array) -> Array:
        """What the model does not expect in each spectrum."""
        expected = mix(self.basis * self.gain, self.project(whitened))
        return np.subtract(whitened, expected, out=expected)

    def fill(self, whitened: Array, unknown: Array) -> None:
        """Replace unknown samples, in place, by what the pixel's other bands and its neighbours predict."""
        bands = np.flatnonzero(unknown.any(axis=(1, 2)))
        if not len(bands):
            return
        bits = whitened.view(np.int32)
        bits *= ~unknown  # clears NaN too, and without a branch
        gaps = unknown[bands].reshape(len(bands), -1)
        known = 1 - gaps.sum(axis=0, dtype=np.uint16).astype(np.float32) / len(whitened)
        seen = self.project(whitened).reshape(len(self.power), known.size)
        components = seen.copy()

        def solve(chosen: Array, prior: Array, power: Array) -> None:
            pixels = np.flatnonzero(chosen)
            if len(pixels):
                target = seen.take(pixels, 1) + prior.take(pixels, 1) / power[:, None]
                components[:, pixels] = _solve(self.basis[bands], gaps.take(pixels, 1), target, power)

        solve((known > 0) & (known < 1), np.zeros_like(seen), self.power)
        starved = known < (0.5 if len(whitened) >= MANY_BANDS else 1)
        if starved.any() and len(seen):
            weight = known**4
            around = neighbour_mean(components.reshape(-1, *unknown.shape[1:]), weight.reshape(unknown.shape[1:]))
            around = around.reshape(seen.shape)
            roughness = (components - around) ** 2 @ weight / max(weight.sum(), 1e-6)
            solve(starved & (known > 0), around, np.maximum(roughness - 1, 0.05))
            np.copyto(components, around, where=known == 0)
        predicted = self.basis[bands] @ components
        predicted *= gaps
        for band, values in zip(bands, predicted, strict=True):
            whitened[band] += values.reshape(unknown.shape[1:])


def mix(matrix: Array, cube: Array) -> Array:
    """The matrix applied to every spectrum."""
    product: Array = matrix @ cube.reshape(len(cube), int(np.prod(cube.shape[1:])))
    return product.reshape(len(matrix), *cube.shape[1:])


def _solve(basis: Array, gaps: Array, target: Array, power: Array) -> Array:
    """Per pixel, solve (1 + 1 / power - basis' gaps basis) x = target, by preconditioned conjugate gradients."""
    diagonal = (1 + 1 / power)[:, None]
    weight = gaps.astype(np.float32)
    inverse = 1 / np.maximum(diagonal - (basis**2).T @ weight, 1e-6)
    solution, residual = np.zeros_like(target), target
    direction = residual * inverse
    error = np.einsum("kp,kp->p", residual, direction)
    result, pixels = solution, np.arange(len(error))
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
        unsolved = np.flatnonzero(error > (0.02 if len(basis) >= MANY_BANDS else 1e-5))
        if len(unsolved) <= len(pixels) // 2:
            result[:, pixels] = solution
            state = pixels, solution, residual, direction, error, weight, inverse
            pixels, solution, residual, direction, error, weight, inverse = (part.take(unsolved, -1) for part in state)
            if not len(pixels):
                break
    result[:, pixels] = solution
    return result


def estimate(cubes: Sequence[Array], usable: Sequence[Array]) -> Subspace:
    """The subspace of the usable pixels of centred cubes. The other pixels hold a smooth fill."""
    bands, samples = len(cubes[0]), sum(int(mask.sum()) for mask in usable)
    filled, cubes = cubes, [cube if mask.all() else cube * mask for cube, mask in zip(cubes, usable, strict=True)]
    if bands < MANY_BANDS:
        sigma = np.sqrt(_spatial_noise(filled, usable))
        covariance = sum(scatter_matrix(cube.reshape(bands, -1), precise=True) for cube in cubes) / samples
        sigma = np.maximum(sigma, 1e-4 * np.sqrt(np.diag(covariance)) + 1e-12)
        strength, basis = np.linalg.eigh(covariance / sigma / sigma[:, None])
        return _subspace(sigma, basis[:, ::-1], strength[::-1])

    groups = noise.band_groups(bands, samples)
    for precise in (False, True):
        parts = [
            sum(scatter_matrix(cube[group].reshape(-1, cube[0].size), precise=precise) for cube in cubes) / samples
            for group in groups
        ]
        total = np.hstack([np.diag(part) for part in parts])
        unexplained = [noise.unexplained_variance(part, samples) for part in parts]
        if (np.hstack(unexplained) * _SINGLE_PRECISION_LIMIT > total).all():
            break
    variance = np.hstack([noise.noise_variance(*pair, samples) for pair in zip(parts, unexplained, strict=True)])

    # Blurring lifts faint components, which are smooth, above the noise, which is not.
    blurred = [_blurred_scatter(cube, precise=precise) for cube in cubes]
    gain = blurred[0][1]
    covariance = sum(scatter for scatter, _, _ in blurred) / samples
    independent = max(samples / blurred[0][2], 1)
    runs = noise.band_groups(bands, independent)
    colour = np.hstack([noise.unexplained_variance(covariance[run, run], independent) for run in runs])
    colour /= np.hstack(unexplained)
    floor = np.median(colour)  # above 1 where resampling has smoothed the noise
    # What no other band explains is a band's own signal if it is smooth.
    for band in np.flatnonzero(colour > max(2 * gain / 3, 2 * floor)):
        variance[band] = min(variance[band], _spatial_noise([cube[band, None] for cube in filled], usable)[0])

    sigma = np.sqrt(np.maximum(variance, 1e-9 * total + 1e-20))
    strength, basis = np.linalg.eigh(covariance / sigma / sigma[:, None])
    rank = max(int((strength > floor * noise_edge(bands, independent)).sum()), 1)
    strength, basis = strength[::-1][:rank] / floor, basis[:, ::-1][:, :rank]
    basis = _refine(basis, sigma, cubes, samples)
    basis = _smooth_spectra(basis, sigma, 1.5 * strength / np.maximum(strength - 1, 1e-3) ** 2 / independent)
    axes = (basis / sigma[:, None]).T.astype(np.float32)
    return _subspace(sigma, basis, sum((mix(axes, cube) ** 2).sum(axis=(1, 2)) for cube in cubes) / samples)


def _refine(basis: Array, sigma: Array, cubes: Sequence[Array], samples: int) -> Array:
    """Regress the bands on the components, each blurred only as much as its own noise calls for."""
    components = [mix((basis / sigma[:, None]).T.astype(np.float32), cube) for cube in cubes]
    smooth = [box_mean(images) for images in components]
    detail = sum(((images - mean) ** 2).sum(axis=(1, 2)) for images, mean in zip(components, smooth, strict=True))
    sharp = 1 - 1 / np.maximum(np.asarray(detail) / samples * 9 / 8, 1)
    products = -basis * (sharp + (1 - sharp) / 9)  # what a band's noise shares with the components
    for cube, images, mean in zip(cubes, components, smooth, strict=True):
        mean += sharp[:, None, None] * (images - mean)
        products += cube.reshape(len(cube), -1) @ mean.reshape(len(mean), -1).T / samples / sigma[:, None]
    return np.linalg.qr(products)[0]


def _subspace(sigma: Array, basis: Array, variance: Array) -> Subspace:
    power = np.maximum(variance - 1, 0.02).astype(np.float32)
    return Subspace(np.zeros_like(sigma), sigma, np.ascontiguousarray(basis, np.float32), power)


def _spatial_noise(cubes: Sequence[Array], usable: Sequence[Array]) -> Array:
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


def _blurred_scatter(cube: Array, *, precise: bool) -> tuple[Array, float, float]:
    """The scatter matrix after a 1-2-1 blur, scaled so that white noise keeps its own.

    Also the factor by which smooth signal gains, and the number of pixels that now count as one.
    """
    pixels, axes = cube[0].size, [axis for axis in (1, 2) if cube.shape[axis] >= 16]
    for axis in axes:  # after the blur, every other pixel says nearly all
        middle = cut(cube, axis, 1, -1, 2)
        cube = cut(cube, axis, 0, -2, 2) + cut(cube, axis, 2, None, 2)
        cube += middle
        cube += middle
    scatter = scatter_matrix(cube.reshape(len(cube), -1), precise=precise) * pixels / cube[0].size / 6 ** len(axes)
    return scatter, (16 / 6) ** len(axes), (38 / 36) ** len(axes) * pixels / cube[0].size


def _smooth_spectra(basis: Array, sigma: Array, error: Array) -> Array:
    """The basis with its own sampling error, of the given variance per entry, filtered out along the bands."""
    transform = noise.cosine_basis(len(basis))
    spectrum = transform @ (basis * sigma[:, None])
    local = sum_of_three(sum_of_three(np.stack([spectrum**2, np.ones_like(spectrum)]), 1), 1, 3)
    power = sum_of_three(local[0], 0, 2) / sum_of_three(local[1], 0, 2)
    spectrum *= np.maximum(1 - error * np.mean(sigma**2) / (power + 1e-30), 0.01)
    return np.linalg.qr(transform.T @ spectrum / sigma[:, None])[0]
