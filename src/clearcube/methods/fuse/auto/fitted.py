"""What the fine dates near a day say about it, worked out on the blocks."""

from functools import cached_property

import numpy as np

from clearcube.methods.fuse.auto.kriging import NUGGET, Kriging
from clearcube.methods.fuse.auto.mismatch import Mismatch
from clearcube.methods.fuse.auto.prediction import Prediction, Variance
from clearcube.methods.fuse.auto.registration import Cosines
from clearcube.methods.fuse.auto.unmixing import explain, local_slopes, timing
from clearcube.methods.fuse.layers import GROUND_NUGGET, Layers
from clearcube.methods.fuse.timeline import CYCLE
from clearcube.ops.time import RandomWalk, pull, pulled
from clearcube.raster import Array

_SMOOTHING = 0.2  # of the detail: dates never lie exactly on each other, and each has its own noise
_LEAST_CHANGE = 0.02  # of an image's own power, so that something may happen between two dates that are alike


class Fitted:
    def __init__(self, layers: Layers, uncertainty: bool) -> None:
        self.layers, self.uncertainty, self.prepare = layers, uncertainty, layers.details
        self.cosines = Cosines(*layers.levels.shape[2:])
        _, squares, counts = layers.moments
        variances = squares.diagonal(0, 1, 2) / np.maximum(counts.diagonal(0, 1, 2), 1)
        sizes = np.sqrt(np.where(variances, variances, variances.max(axis=1, keepdims=True)) + 1e-4)
        self.correlations = np.where(counts, layers.moments.correlations, 0.5)
        self.patterns = Kriging(layers.days, self.correlations, sizes, layers.cover)
        self.means = layers.levels.mean(axis=(2, 3))
        self.drift = RandomWalk.fit(layers.days, self.means, layers.cover, GROUND_NUGGET)

    @cached_property
    def mismatch(self) -> Mismatch | None:
        layers, timeline = self.layers, self.layers.series.timeline
        if not timeline or layers.partners is None or np.isnan(layers.partners).all():
            return None
        outside = layers.days - layers.days.clip(*timeline.days[[0, -1]])
        return Mismatch(self.cosines, layers, layers.partners, layers.cover / (1 + (outside / CYCLE) ** 2))

    def at(self, day: int) -> Prediction:
        layers, cosines = self.layers, self.cosines
        days, levels, bands = layers.days, layers.levels, layers.series.bands
        near, (weights, left), (between, drift) = pull(days, day), self.patterns.at(day), self.drift.at(day)
        weights = pulled(weights, near)
        mean = pulled(between, near) @ self.means - (weights * self.means.T).sum(axis=1)
        level = np.einsum("bd,dbrc->brc", weights.astype("f"), levels) + mean[:, None, None].astype("f")
        pair = self._pair(day)
        signs = np.array([-1, 1][-len(pair) :], np.float32)  # a lone date is its own change
        picked = np.kron(np.eye(len(days))[pair], np.eye(bands))  # the pair's details among all dates'
        mixing = [np.hstack([np.diag(weight) for weight in weights.T]), np.kron(signs, np.eye(bands)) @ picked]
        maps, strength = [], None
        coarse = layers.coarse(day) if self.mismatch and day not in days else None
        unexplained = drift + left * level.var(axis=(1, 2))
        if self.mismatch and day in days:  # its gaps were filled from its own surroundings, so that they show no edge
            unexplained = self.mismatch.variance(day)
        if self.mismatch and coarse is not None and not np.isnan(coarse).all():
            seen = self.mismatch.observe(day, coarse, cosines.of(level))
            features = levels[pair].reshape(-1, *cosines.shape)
            spectra = cosines.of(features)
            moved = np.tensordot(signs, spectra.reshape(len(pair), bands, -1), 1)
            shape = cosines.by_ring(moved**2 + _LEAST_CHANGE * spectra[:bands] ** 2)[:, cosines.ring] + 1e-6
            change = explain(cosines, seen, spectra, shape)

            difference = cosines.images(moved * (1 - np.exp(-2 * cosines.squared))) * (len(pair) - 1)
            share = timing(cosines, seen, change, difference)
            gain = change.power * seen.transfer * change.precision
            # The mean is believed unless the pairs have scattered far more than the ground is expected to move.
            signal = drift + change.power[:, cosines.varying].sum(axis=1) / len(cosines.ring)
            gain[:, 0] = np.minimum(3 * signal / (signal + seen.scatter + 1e-12), 1)
            field = cosines.images(gain * (change.rest - seen.transfer * cosines.of(share * difference)))
            axes, slopes = local_slopes(features, field)
            level += np.tensordot(change.slopes, features, 1) + share * difference + field
            mixing = [mixing[0] + change.slopes @ picked, mixing[1], axes @ picked]
            maps = [share[None], slopes.reshape(-1, *cosines.shape)]
            unexplained = (change.power * (1 - gain * seen.transfer)).mean(axis=1) + seen.offset_variance
            strength = change.strength
        return Prediction(
            layers.series.blocks,
            layers.units,
            layers.bounds(coarse),
            np.vstack(mixing, dtype=np.float32),
            np.vstack([layers.series.blocks.through(level), *maps], dtype=np.float32),
            float(_SMOOTHING * (1 - near.sum())),
            self._variance(day, pair, signs, unexplained, left, strength) if self.uncertainty else None,
        )

    def _pair(self, day: int) -> list[int]:
        """The best dates on either side, or else the best two."""
        days = self.layers.days
        order = np.argsort(abs(days - day) + NUGGET / self.layers.cover**2, kind="stable")
        across = [index for index in order[1:] if (days[index] - day) * (days[order[0]] - day) <= 0]
        return sorted(map(int, [order[0], *(across or order[1:])[:1]]))

    def _variance(
        self, day: int, pair: list[int], signs: Array, blocks: Array, left: Array, strength: Array | None
    ) -> Variance:
        """Kriging expects one variance of the detail. A coarse image that changed more suggests a larger one."""
        sizes = self.patterns.sizes[:, pair] * signs
        changed = np.einsum("bi,bij,bj->b", sizes, self.correlations[:, pair][:, :, pair], sizes).clip(0)
        changed += _LEAST_CHANGE * sizes[:, 0] ** 2
        # Snow or haze on the nearest dates may hide detail that the day has.
        detail = left * np.maximum(self.patterns.size(day), np.median(self.patterns.sizes, axis=1)) ** 2
        if strength is not None:
            detail = np.maximum(detail, strength * changed)
        return Variance(*(part[:, None, None].astype("f") for part in (blocks + detail / 2, detail / 2 / changed)))
