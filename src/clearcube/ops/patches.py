"""Wiener filtering of groups of similar patches, on component images whose noise is alike and independent."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clearcube.ops.filters import over_windows
from clearcube.ops.noise import patch_basis
from clearcube.ops.spatial_noise import patch_covariance
from clearcube.ops.statistics import noise_edge, scattered
from clearcube.raster import Array

LARGEST_PATCH = 4
_GUIDES = 56  # dimensions that a group's model may have; its cost is cubic in this
_GROUP = 300  # patches
_CACHED_SAMPLES = 2**17
_FEATURES = 5  # principal components of the patches, by which they are grouped
# How far apart, in features, two patches are put by a pixel of distance, and by a factor of e in noise variance.
_NEARNESS, _SAME_LEVEL = 0.06, 4
_LEAST_NOISE = 0.05  # of its mean variance, in any pattern of a patch
WHITE = np.ones((1, 1))


def filter_patches(components: Array, level: Array, correlation: Array = WHITE) -> Array:
    """Sort patches into groups of alike ones, and keep of each patch what its group has in common.

    `components` is (component, row, column), strongest first. `level` is each pixel's noise variance, or 0 for no data,
    and `correlation` is the noise's by lag.
    """
    result, valid = components.copy(), level > 0
    if np.count_nonzero(valid) < 2 * LARGEST_PATCH**2:
        return result
    typical = float(level[valid].mean())
    shape, batches = _plan(components, valid, correlation * typical)
    top, left = _corners(valid, shape)
    corners, whitener = top * level.shape[1] + left, _whitener(correlation, shape)
    variance = np.where(valid, level, typical)[top + shape[0] // 2, left + shape[1] // 2]
    groups = None
    for batch, dimensions in batches:
        patches = _Patches(components[batch], shape, whitener)
        guides = patches.reduced(corners, dimensions)
        if groups is None:
            first = (
                guides if batch.start == 0 else _Patches(components[:4], shape, whitener).reduced(corners, _FEATURES)
            )
            features = np.empty((len(corners), min(first.shape[1], _FEATURES) + 3), np.float32)
            features[:, 3:] = first[:, :_FEATURES] / np.sqrt(first[::17, :_FEATURES].std(axis=0) + 1e-6)
            features[:, :3].T[...] = _NEARNESS * top, _NEARNESS * left, _SAME_LEVEL * np.log(variance)
            groups = _group(features, _GROUP)
        _filter_groups(patches, corners[groups], guides.take(groups, axis=0), variance[groups].mean(axis=1))
        patches.average(out=result[batch])
    return result


def _whitener(covariance: Array, shape: tuple[int, int]) -> Array:
    """The matrix that makes a flattened patch's noise white, given its covariance by lag."""
    power, axes = np.linalg.eigh(patch_covariance(covariance, shape))
    whitener: Array = axes / np.sqrt(np.maximum(power, _LEAST_NOISE * power.mean())) @ axes.T
    return whitener


def _corners(valid: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The top rows and left columns of the patches that hold any data."""
    chosen = over_windows(np.logical_or, valid, shape)
    return np.divmod(np.flatnonzero(chosen), chosen.shape[1])


def _plan(components: Array, valid: Array, noise: Array) -> tuple[tuple[int, int], list[tuple[slice, int]]]:
    """The widest patches whose signal one model can hold; failing that, narrow ones in several batches.

    Each batch is some components to filter together, and the dimensions of their signal.
    """
    rank = len(components)
    for size in range(LARGEST_PATCH, 2, -1):
        if rank * size**2 > 400 and size > 3:
            continue
        shape = min(size, valid.shape[0]), min(size, valid.shape[1])
        top, left = _corners(valid, shape)
        some = scattered(len(top), 1500)
        pixels = (top[some] * valid.shape[1] + left[some])[:, None] + np.add.outer(
            np.arange(shape[0]) * valid.shape[1], np.arange(shape[1])
        ).ravel()
        transform = (patch_basis(*shape) @ _whitener(noise, shape)).astype(np.float32)
        spectra = transform @ components.reshape(rank, -1).take(pixels.T, axis=1)
        power = np.vecdot(spectra, spectra) / len(some)
        dimensions = np.maximum((power > 1.35).sum(axis=1), 2)
        if (power > 1.5).sum() <= _GUIDES * 0.8:
            return shape, [(slice(0, rank), min(int(dimensions.sum()), _GUIDES))]
    # Where even the finest detail far outweighs the noise, there is nothing to gain.
    start = int(np.argmax(np.append(power.min(axis=1) < 12, True)))
    count = int(np.ceil(dimensions[start:].sum() / (1.3 * _GUIDES)))
    cost = np.cumsum(dimensions[start:])
    ends = [start + int(np.searchsorted(cost, cost[-1] * (part + 1) / count)) + 1 for part in range(count)]
    return shape, [(slice(begin, end), int(dimensions[begin:end].sum())) for begin, end in pairwise([start, *ends])]


class _Patches:
    """Reads patches by their top left pixel, and sums estimates of them. Each patch row is one run of memory."""

    def __init__(self, images: Array, shape: tuple[int, int], whitener: Array) -> None:
        self.shape, self.images, self.whitener = shape, images, whitener
        count, _, columns = images.shape
        # Single precision cannot hold a covariance whose signal is too far above the noise.
        dtype = np.float64 if abs(images[0]).max() > 2e3 else np.float32
        interleaved = np.ascontiguousarray(images.transpose(1, 2, 0), dtype).ravel()
        self.runs = np.ascontiguousarray(sliding_window_view(interleaved, shape[1] * count)[::count])
        self.offsets = np.arange(shape[0]) * columns
        self.sums = np.zeros_like(self.runs)
        # As single items, runs are scattered several times as fast.
        self.whole_runs = self.sums.view((np.void, self.sums[0].nbytes))[:, 0]
        self.weights = np.zeros(images[0].size, dtype)
        self.tapers = [np.hanning(size + 4)[2:-2].astype(dtype) for size in shape]

    def read(self, corners: Array) -> Array:
        rows: Array = self.runs.take(corners[..., None] + self.offsets, axis=0)
        return rows.reshape(*corners.shape, -1)

    def _whiten(self, columns: Array) -> Array:
        whitened: Array = self.whitener.astype(columns.dtype) @ columns.reshape(len(self.whitener), -1)
        return whitened.reshape(columns.shape)

    def reduced(self, corners: Array, dimensions: int) -> Array:
        """The whitened patches' leading principal components."""
        some = self.read(corners[scattered(len(corners), 4000)])
        some -= some.mean(axis=0)
        axes = self._whiten(np.linalg.eigh(self._whiten(self._whiten(some.T @ some).T))[1][:, ::-1][:, :dimensions])
        return np.vstack([self.read(part) @ axes for part in np.array_split(corners, len(corners) // 1024 + 1)])

    def add(self, corners: Array, estimates: Array, weights: Array) -> None:
        """Count in (patch row, group, patch, value) estimates, already multiplied by their weights and the taper."""
        for offset, row in zip(self.offsets, estimates, strict=True):
            row += self.sums.take(corners + offset, axis=0)
            self.whole_runs[corners + offset] = row.view(self.whole_runs.dtype)[..., 0]
        self.weights[corners] += weights[:, None]

    def average(self, out: Array) -> None:
        count, rows, columns = self.images.shape
        total, weight = np.zeros((count, rows * columns), self.sums.dtype), self.weights
        for column, part in enumerate(np.split(self.sums.T, self.shape[1])):
            total[:, column : column + part.shape[1]] += part
        for step, tapers in zip((columns, 1), self.tapers, strict=True):
            weight, before = np.zeros_like(weight), weight
            for place, taper in enumerate(tapers):
                weight[place * step :] += taper * before[: len(weight) - place * step]
        np.copyto(out, (total / np.maximum(weight, 1e-30)).reshape(out.shape), where=weight.reshape(rows, columns) > 0)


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
        order += np.arange(0, groups.size, groups.shape[1])[:, None]
        groups = groups.take(order).reshape(2 * len(groups), -1)
    return groups


def _filter_groups(patches: _Patches, corners: Array, guides: Array, levels: Array) -> None:
    """Regress each group's whole patches on the directions in which its guides stand above the noise."""
    _, members, dimensions = guides.shape
    guides -= guides.mean(axis=1, keepdims=True)
    strengths, axes = np.linalg.eigh(guides.mT @ guides / members)
    gains = _shrinkage(strengths / levels[:, None], dimensions, members)
    taper = np.multiply.outer(*patches.tapers).repeat(len(patches.images))
    weights = (1 / (1 + np.vecdot(gains, gains)) / levels).astype(guides.dtype)
    counts, slopes = np.count_nonzero(gains, axis=1), (gains / np.maximum(strengths, 1e-6)).astype(guides.dtype)
    # Groups that keep about as many directions go together, as many as the cache holds.
    together = max(_CACHED_SAMPLES // (members * taper.size), 1)
    for some in np.split(np.argsort(counts, kind="stable"), range(together, len(counts), together)):
        kept = slice(dimensions - counts[some[-1]], None)
        # With a constant among the factors, one product gives the mean and the regression.
        factors = np.ones((len(some), members, counts[some[-1]] + 1), guides.dtype)
        factors[..., 1:] = guides[some] @ axes[some, :, kept]
        noisy = patches.read(corners[some])
        first = noisy[:, :1].copy()
        noisy -= first  # keeps the sums small, for precision
        loadings = factors.mT @ noisy
        loadings[:, 1:] *= slopes[some, kept, None]
        loadings[:, :1] += members * first
        loadings *= taper * (weights[some, None, None] / members)
        by_row = loadings.reshape(*loadings.shape[:2], patches.shape[0], -1).transpose(2, 0, 1, 3)
        patches.add(corners[some], factors @ by_row, weights[some])


def _shrinkage(strengths: Array, dimensions: int, members: int) -> Array:
    """The least-squares gain for each sample eigenvalue of signal in unit noise (Gavish and Donoho, 2017)."""
    ratio = dimensions / members
    strengths = np.maximum(strengths.astype(np.float64), 1e-6)
    gain = np.sqrt(np.maximum((strengths - 1 - ratio) ** 2 - 4 * ratio, 0)) / strengths
    return np.where(strengths > noise_edge(dimensions, members), gain, 0)
