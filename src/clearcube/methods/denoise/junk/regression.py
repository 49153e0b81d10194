"""What the clean bands predict of the junk ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from clearcube.ops.subspace import mix
from clearcube.raster import Array

_MOST_GUIDES = 48
_MOST_SHARED = 0.8  # of a band's noise variance
# The priors that are weighed against each other, as shares of a band's variance.
_REACHES = (0.4, 1, 2, 4, 10, 40)  # bands over which a guide's expected weight falls to 1 / e
_SPECTRAL_SHARES = (1, 0.1, 0.01)
_SPATIAL_SHARES = (3e-3, 1e-6)
_AROUND = [(row, column) for row in range(3) for column in range(3) if (row, column) != (1, 1)]


@dataclass(frozen=True)
class Regression:
    """Each junk band from the guides nearest in the spectrum, and from the 3 x 3 pixels of the one on either side.

    Those pixels make up for bands that differ in focus or registration.
    """

    guides: Array
    sides: Array
    weights: Array
    """(junk band, feature)."""
    offsets: Array
    explained: Array
    """The variance of each prediction."""

    @classmethod
    def fit(
        cls,
        cubes: Array,
        usable: Array,
        junk: Sequence[int],
        clean: Sequence[int],
        places: Array,
        barred: Array | None = None,
    ) -> "Regression":
        """From (window, band, row, column) samples and the pixels that count. `places` are the bands' numbers.

        `barred` marks, by junk band and clean band, the guides that a band must not use.
        """
        pools = [
            np.array(clean)[~row] for row in (np.zeros((len(junk), len(clean)), bool) if barred is None else barred)
        ]
        nearest = [
            pool[np.argsort(abs(places[pool] - places[band]), kind="stable")[:_MOST_GUIDES]]
            for band, pool in zip(junk, pools, strict=True)
        ]
        beside = [_on_either_side(band, pool) for band, pool in zip(junk, pools, strict=True)]
        guides, sides = np.unique(np.hstack(nearest)), np.unique(np.hstack(beside))
        count, sums, products = int(usable.sum()), np.zeros(1), np.zeros((1, 1))
        for cube, counted in zip(cubes, usable, strict=True):
            rows = np.vstack([_features(cube, guides, sides), cube[junk]])[:, counted].astype(np.float64)
            sums, products = sums + rows.sum(axis=1), products + rows @ rows.T
        mean = sums / max(count, 1)
        products = products - np.outer(sums, mean)
        spread = np.sqrt(np.maximum(products.diagonal(), 0) / max(count, 1)) + 1e-9
        features = len(products) - len(junk)
        weights = np.zeros((len(junk), features))
        for index, (band, near, two) in enumerate(zip(junk, nearest, beside, strict=True)):
            own = np.repeat(guides.searchsorted(two), len(_AROUND))
            pixels = len(guides) + (sides.searchsorted(two)[:, None] * len(_AROUND) + np.arange(len(_AROUND))).ravel()
            chosen = np.hstack([guides.searchsorted(near), pixels, features + index])
            scale = spread[np.hstack([guides.searchsorted(near), own, features + index])]
            gram = products[np.ix_(chosen, chosen)] / np.outer(scale, scale)
            weights[index, chosen[:-1]] = _posterior(gram, count, places[near] - places[band]) * scale[-1] / scale[:-1]
        explained = np.vecdot(weights @ products[:features, :features], weights) / max(count, 1)
        offsets = mean[features:] - weights @ mean[:features]
        return cls(guides, sides, weights.astype(np.float32), offsets.astype(np.float32), explained)

    @classmethod
    def adjacent(cls, cubes: Array, usable: Array, junk: Sequence[int], clean: Sequence[int]) -> "Regression":
        """No fit, but the mean of the guide on either side, each brought to the band's own mean and contrast."""
        beside = [_on_either_side(band, np.array(clean)) for band in junk]
        guides = np.unique(np.hstack(beside))
        weights, offsets, explained = np.zeros((len(junk), len(guides))), np.zeros(len(junk)), np.zeros(len(junk))
        for index, (band, two) in enumerate(zip(junk, beside, strict=True)):
            pixels = cubes[:, [band, *two]].swapaxes(0, 1)[:, usable].astype(np.float64)
            covariance = np.cov(pixels, bias=True)
            explained[index] = max(covariance[0, 0] - 1, 0)
            gains = (
                np.sign(covariance[0, 1:]) * np.sqrt(explained[index] / (covariance.diagonal()[1:] + 1e-12)) / len(two)
            )
            weights[index, guides.searchsorted(two)] = gains
            offsets[index] = pixels[0].mean() - gains @ pixels[1:].mean(axis=1)
        return cls(guides, guides[:0], weights.astype(np.float32), offsets.astype(np.float32), explained)

    def __call__(self, cube: Array) -> Array:
        predicted: Array = mix(self.weights, _features(cube, self.guides, self.sides)) + self.offsets[:, None, None]
        return predicted

    def sources(self, chosen: Array, count: int) -> Array:
        """The guides with the largest weights in some of the junk bands."""
        sizes = abs(self.weights[chosen, : len(self.guides)]).sum(axis=0)
        return np.sort(self.guides[np.argsort(-sizes)[: max(min(count, np.count_nonzero(sizes)), 1)]])


def sharing_noise(correlation: Array, junk: Sequence[int], clean: Sequence[int]) -> Array:
    """(junk band, clean band): the guides that together would hand a band nearly all of its noise back."""
    shared = correlation[np.ix_(junk, clean)]
    handed_back = np.vecdot(shared, np.linalg.solve(correlation[np.ix_(clean, clean)], shared.T).T)
    barred: Array = (handed_back > _MOST_SHARED)[:, None] & (abs(shared) > 0.1)
    return barred & ~barred.all(axis=1, keepdims=True)


def _on_either_side(band: int, pool: Array) -> Array:
    return np.hstack([pool[pool < band][-1:], pool[pool > band][:1]])


def _features(cube: Array, guides: Array, sides: Array) -> Array:
    rows, columns = cube.shape[1:]
    padded = np.pad(cube[sides], ((0, 0), (1, 1), (1, 1)), "edge")
    steps = np.stack([padded[:, top : top + rows, left : left + columns] for top, left in _AROUND], axis=1)
    return np.vstack([cube[guides], (steps - cube[sides, None]).reshape(len(sides) * len(_AROUND), rows, columns)])


def _posterior(gram: Array, count: int, offsets: Array) -> Array:
    """The mean weights over all priors, each counted by its evidence. The last row of `gram` is the junk band's.

    With too few guides a band is missed, and with too many its noise is learnt. The evidence finds the middle.
    """
    among, against, size, spectral = gram[:-1, :-1], gram[:-1, -1], len(gram) - 1, len(offsets)
    free = np.linalg.solve(among + 1e-9 * (count + 1) * np.eye(size), against)
    noise = max((gram[-1, -1] - against @ free) / (count - size), 1e-10) if count > 2 * size else 0.5
    priors = []
    for reach, share, spatial in product(_REACHES, _SPECTRAL_SHARES, _SPATIAL_SHARES):
        near = np.exp((abs(offsets).min() - abs(offsets)) / reach)
        near = np.pad(near / near.sum(), (0, size - spectral))
        alike = np.eye(size) + np.pad(np.exp(-abs(offsets - offsets[:, None]) / reach), (0, size - spectral))
        # Each guide has its own weight, which is like its neighbours', and one gain on their mean is free.
        own = share * np.sqrt(np.outer(near, near)) * alike
        priors.append(own + np.diag(spatial * (np.arange(size) >= spectral)) + np.outer(near, near))
    systems = np.eye(size) + np.array(priors) @ among / noise
    weights = np.linalg.solve(systems, (np.array(priors) @ against / noise)[..., None])[..., 0]
    evidence = (weights @ against / noise - np.linalg.slogdet(systems)[1]) / 2
    mean: Array = np.average(weights, 0, np.exp(evidence - evidence.max()))
    return mean
