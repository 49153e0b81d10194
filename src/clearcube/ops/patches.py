"""Wiener filtering of groups of similar patches, on component images with unit noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clearcube.ops.noise import cosine_basis
from clearcube.ops.statistics import noise_edge, scattered
from clearcube.raster import Array

LARGEST_PATCH = 5
_GUIDES = 56  # dimensions that a group's model may have; its cost is cubic in this
_GROUP = 300  # patches
_FEATURES = 14
_NEARNESS = 0.05  # how far apart, in features, one pixel of distance puts two patches


@dataclass(frozen=True)
class PatchFilter:
    """Sorts patches into groups of alike ones, and keeps of each patch what its group has in common."""

    size: int
    batches: tuple[tuple[slice, int], ...]
    """Components that are filtered together, and the dimensions of their signal. The others pass unchanged."""

    @classmethod
    def fit(cls, samples: Sequence[Array]) -> "PatchFilter":
        """The widest patches whose signal one model can hold; failing that, narrow ones in several batches."""
        rank = len(samples[0])
        for size in range(LARGEST_PATCH, 2, -1):
            power = _patch_power(samples, size)
            dimensions = np.maximum((power > 1.15).sum(axis=1), 2)
            if (power > 1.5).sum() <= _GUIDES * 0.8 and rank * size**2 <= 400:
                return cls(size, ((slice(0, rank), min(int(dimensions.sum()), _GUIDES)),))
        # Where even the finest detail far outweighs the noise, there is nothing to gain.
        start = int(np.argmax(np.append(power.min(axis=1) < 12, True)))
        count = int(np.ceil(dimensions[start:].sum() / (1.3 * _GUIDES)))
        cost = np.cumsum(dimensions[start:])
        ends = [start + int(np.searchsorted(cost, cost[-1] * (part + 1) / count)) + 1 for part in range(count)]
        runs = [slice(begin, end) for begin, end in zip([start, *ends], ends, strict=False)]
        return cls(size, tuple((run, int(dimensions[run].sum())) for run in runs))

    def __call__(self, components: Array, level: Array) -> Array:
        """Filter (component, row, column) images, given the noise variance at each pixel, or 0 where none has data."""
        result = components.copy()
        rows, columns = level.shape
        shape = min(self.size, rows), min(self.size, columns)
        padded = np.pad(level, [(0, 0), (0, 0)])
        windows = sliding_window_view(padded > 0, shape)
        top, left = np.nonzero(windows[..., shape[0] // 2, shape[1] // 2] if level.all() else windows.any(axis=(2, 3)))
        if len(top) < 16:
            return result
        corners = top * columns + left
        variance = level[top + shape[0] // 2, left + shape[1] // 2]
        groups = None
        for batch, dimensions in self.batches:
            patches = _Patches(components[batch], shape)
            guides = patches.reduced(corners, dimensions)
            if groups is None:
                leading = guides if batch.start == 0 else _Patches(components[:4], shape).reduced(corners, _FEATURES)
                features = leading[:, :_FEATURES] / np.sqrt(leading[::7, :_FEATURES].std(axis=0) + 1e-6)
                features = np.column_stack([features, _NEARNESS * top, _NEARNESS * left]).astype(np.float32)
                groups = _group(features, _GROUP * (1 if len(self.batches) == 1 else 2))
            levels = variance[groups].sum(axis=1) / np.maximum(np.count_nonzero(variance[groups], axis=1), 1)
            _filter_groups(patches, corners[groups], guides[groups], np.where(levels > 0, levels, 1))
            patches.average(out=result[batch])
        return result


class _Patches:
    """Reads patches by their top left pixel, and sums estimates of them. Each patch row is one run of memory."""

    def __init__(self, images: Array, shape: tuple[int, int]) -> None:
        self.shape, self.images = shape, images
        count, _, columns = images.shape
        # Single precision cannot hold a covariance whose signal is too far above the noise.
        dtype = np.float64 if abs(images[0]).max() > 2e3 else np.float32
        interleaved = np.ascontiguousarray(images.transpose(1, 2, 0), dtype).ravel()
        self.runs = np.ascontiguousarray(sliding_window_view(interleaved, shape[1] * count)[::count])
        self.offsets = np.arange(shape[0]) * columns
        self.sums = np.zeros_like(self.runs)
        self.weights = np.zeros(images[0].size, dtype)
        self.taper = np.outer(*(np.hanning(size + 4)[2:-2] for size in shape)).astype(dtype)

    def read(self, corners: Array) -> Array:
        return self.runs.take(corners[:, None] + self.offsets, axis=0).reshape(len(corners), -1)

    def reduced(self, corners: Array, dimensions: int) -> Array:
        """The patches' leading principal components."""
        some = self.read(corners[scattered(len(corners), 6000)])
        some -= some.mean(axis=0)
        axes = np.ascontiguousarray(np.linalg.eigh(some.T @ some)[1][:, ::-1][:, :dimensions])
        return np.vstack([self.read(part) @ axes for part in np.array_split(corners, len(corners) // 1024 + 1)])

    def add(self, corners: Array, estimates: Array, weight: float) -> None:
        """Count in estimates that are already multiplied by the weight and the taper."""
        for offset, row in zip(self.offsets, np.split(estimates, self.shape[0], axis=1), strict=True):
            row += self.sums.take(corners + offset, axis=0)
            self.sums[corners + offset] = row
        self.weights[corners] += weight

    def average(self, out: Array) -> None:
        count, rows, columns = self.images.shape
        total, weight = np.zeros((rows * columns, count), self.sums.dtype), np.zeros_like(self.weights)
        for column, part in enumerate(np.split(self.sums, self.shape[1], axis=1)):
            total[column : column + len(part)] += part
        for (row, column), taper in np.ndenumerate(self.taper):
            shift = row * columns + column
            weight[shift:] += taper * self.weights[: len(weight) - shift]
        weight = weight.reshape(rows, columns)
        np.divide(total.T.reshape(out.shape), weight, out=out, where=weight > 0, casting="same_kind")


def _patch_power(samples: Sequence[Array], size: int) -> Array:
    """(component, frequency): the variance of the patches' cosine coefficients."""
    shape = [min(size, length) for length in samples[0].shape[1:]]
    transform = np.kron(*map(cosine_basis, shape)).T.astype(np.float32)
    power = []
    for images in samples:
        step = max(int(np.sqrt(images[0].size * len(samples) / 2500)), 1)
        patches = sliding_window_view(images, shape, axis=(1, 2))[:, ::step, ::step]
        power.append(((patches.reshape(len(images), -1, len(transform)) @ transform) ** 2).mean(axis=1))
    mean: Array = np.mean(power, axis=0)
    return mean


def _group(features: Array, size: int) -> Array:
    """(group, member): the leaves of a balanced tree, each split across nearly the widest spread."""
    random = np.random.default_rng(0)
    groups = np.arange(len(features))[None]
    while groups.shape[1] > size * np.sqrt(2):
        if groups.shape[1] % 2:
            groups = np.hstack([groups, groups[:, :1]])
        members = features.take(groups, axis=0)
        some = members[:, :: max(groups.shape[1] // 96, 1)]
        some = some - some.mean(axis=1, keepdims=True)
        spread = some.mT @ some
        direction = random.standard_normal((len(groups), features.shape[1], 1), np.float32)
        for _ in range(3):
            direction = spread @ (direction / (abs(direction).max(axis=1, keepdims=True) + 1e-20))
        order = np.argpartition((members @ direction)[..., 0], groups.shape[1] // 2, axis=1)
        groups = np.take_along_axis(groups, order, axis=1).reshape(2 * len(groups), -1)
    return groups


def _filter_groups(patches: _Patches, corners: Array, guides: Array, levels: Array) -> None:
    """Regress each group's whole patches on the directions in which its guides stand above the noise."""
    _, members, dimensions = guides.shape
    guides -= guides.mean(axis=1, keepdims=True)
    strengths, axes = np.linalg.eigh(guides.mT @ guides / members)
    gains = _shrinkage(strengths / levels[:, None], dimensions, members)
    taper = patches.taper.repeat(len(patches.images))
    for group, gain in enumerate(gains):
        kept = np.flatnonzero(gain)
        weight = float(1 / (1 + gain @ gain) / levels[group])
        # With a constant among the factors, one product gives the mean and the regression.
        factors = np.ones((members, len(kept) + 1), guides.dtype)
        factors[:, 1:] = guides[group] @ axes[group][:, kept]
        noisy = patches.read(corners[group])
        first = noisy[0].copy()
        noisy -= first  # keeps the sums small, for precision
        loadings = factors.T @ noisy
        loadings[1:] *= (gain[kept] / strengths[group, kept])[:, None]
        loadings[0] += members * first
        loadings *= taper * (weight / members)
        patches.add(corners[group], factors @ loadings, weight)


def _shrinkage(strengths: Array, dimensions: int, members: int) -> Array:
    """The least-squares gain for each sample eigenvalue of signal in unit noise (Gavish and Donoho, 2017)."""
    ratio = dimensions / members
    strengths = np.maximum(strengths.astype(np.float64), 1e-6)
    gain = np.sqrt(np.maximum((strengths - 1 - ratio) ** 2 - 4 * ratio, 0)) / strengths
    return np.where(strengths > noise_edge(dimensions, members), gain, 0)
