"""What is wrong in a few fine images and their coarse partners. Both are (date, band, row, column) on the blocks."""

from typing import NamedTuple

import numpy as np

from clearcube.methods.fuse.outliers import (
    EDGE,
    FLOOR,
    SEED,
    Residual,
    centre,
    is_overcast,
    shrunk,
    some_blocks,
    surely,
    whitening,
    zeroed,
)
from clearcube.methods.fuse.timeline import CYCLE
from clearcube.ops.filters import box_mean, cut
from clearcube.ops.statistics import median
from clearcube.ops.time import RandomWalk, interpolated
from clearcube.raster import Array

_USUAL_GAIN = 0.08  # by which a coarse image may differ from its neighbours in every band, and be believed


def neighbours_of(days: Array, levels: Array, shares: Array, index: int) -> list[Array]:
    """On each side of a fine image that has any, the nearest values of blocks that are clear."""
    clear = 0.9 * shares.max(axis=0)
    sides = _sides(days, index)
    return [
        interpolated(np.where(shares[side] > clear, levels[side], np.nan), days[side], days[index]) for side in sides
    ]


def overcast_dates(days: Array, means: Array, shares: Array) -> Array:
    """Which fine images look like cloud all over, from their physical means. Never all do."""
    means, shares = (some_blocks(each)[..., None] for each in (means, shares))
    found = np.zeros(len(days), bool)
    for index in range(len(days) if len(days) > 1 else 0):
        found[index] = is_overcast(means[index], neighbours_of(days, means, shares, index))
    return found & ~found.all()


class Pairs:
    """Fine images against the coarse series' estimates for their days, in standard units."""

    def __init__(self, days: Array, levels: Array, partners: Array, shares: Array, cover: Array) -> None:
        self.days, self.levels, self.partners = days, levels, partners
        self.mismatch = levels - partners
        whole = np.where(some_blocks(shares) > 0.5, some_blocks(self.mismatch), np.nan)
        offsets = zeroed(median(whole))
        self.samples = whole - offsets[..., None]
        self.whitening = whitening(self.samples.swapaxes(0, 1).reshape(levels.shape[1], -1)[:, :: len(days)], FLOOR)
        self.mismatch -= _plausible(days, offsets, cover)[..., None, None]

    def outliers(self, index: int, leeway: Array, recorded: Array | None) -> Array:
        """The patches of a fine image that the coarse series does not show, and that do not last.

        `recorded` is the coarse image of that very day. It may show an event too short for the smoothed series.
        """
        days, level, mismatch, partner = self.days, self.levels[index], self.mismatch[index], self.partners[index]
        sides, matrix = _sides(days, index), self.whitening
        if len(sides) == 1:  # with evidence from one side alone, a date that is noisy all over gets the benefit
            lengths = np.linalg.norm(matrix @ self.samples[index], axis=0)
            matrix = matrix / np.fmax(median(lengths) / np.sqrt(len(matrix) - 0.5), 1)
        residual = Residual(shrunk(mismatch, leeway), matrix)
        seeds = residual.seeds(level if len(sides) > 1 else None)
        if seeds.any():
            # Sensors never lie exactly on each other, so a neighbouring block's value is no outlier.
            beyond = mismatch - mismatch.clip(*(_around(pick, partner) - partner for pick in (np.fmin, np.fmax)))
            deviations = np.linalg.norm(np.linalg.inv(matrix), axis=1)
            seeds &= (residual.excess <= SEED) | Residual(shrunk(beyond, leeway), np.diag(1 / deviations)).seeds()
        if len(sides) > 1:  # a wide patch, such as a shadow, stands out better in means, where misplaced ground cancels
            wide = box_mean(zeroed(shrunk(mismatch, leeway)))
            sample = some_blocks(np.where(np.isnan(mismatch), np.nan, wide))
            seeds |= Residual(wide, whitening(sample, EDGE * FLOOR)).seeds() & (residual.excess > EDGE)
        if not seeds.any():
            return seeds
        others = np.arange(len(days)) != index
        witnesses = [level - interpolated(self.levels[others], days[others], days[index])]
        witnesses += [mismatch - interpolated(self.mismatch[side], days[side], days[index]) for side in sides]
        witnesses += [] if recorded is None else [mismatch + partner - recorded]
        return residual.patches(seeds & residual.confirmed(witnesses))


class Weather(NamedTuple):
    """How far the fine images follow a coarse image's anomaly: its offset from the smoothed series.

    In reflectance that is the view angle's doing. In temperature it is the day's weather, which both sensors see.
    """

    share: float
    limit: Array
    """(band, 1, 1): the pairs vouch for no larger anomaly."""

    @classmethod
    def of(cls, misses: Array, anomalies: Array) -> "Weather":
        """Both are (pair, band, 1, 1), and count from the smoothed series. All or nothing is weighed by likelihood."""
        if len(misses) < 2:
            return cls(0, anomalies.sum(axis=0))
        without, within = (each.var(axis=0).sum() + 1e-12 for each in (misses, misses - anomalies))
        odds = float(min(within / without, 1)) ** ((len(misses) - 1) / 2)
        return cls((1 - odds) / (1 + odds), EDGE * np.sqrt(np.mean(anomalies**2, axis=0)))

    def real(self, anomalies: Array) -> Array:
        part: Array = self.share * anomalies.clip(-self.limit, self.limit)
        return part


def pair_gains(ground: Array, partners: Array) -> Array:
    """(date, 1, 1, 1): by what share each partner is too bright in all bands. Both count from the physical zero."""
    sizes, offsets = abs(centre(ground)) + 1e-6, centre(partners - ground)
    gains = np.median(offsets / sizes, axis=(1, 2, 3))
    middle = np.argsort(gains)[(len(gains) - 1) // 2 : len(gains) // 2 + 1]
    gains = np.median((offsets - offsets[middle[abs(gains[middle]).argmin()]]) / sizes, axis=(1, 2, 3), keepdims=True)
    return _beyond(gains, 2 * _USUAL_GAIN)


def lone_gain(change: Array, ground: Array, days: int) -> Array:
    """The share by which a coarse image is too bright in all bands, from its change since a pair so many days away.

    The view angle scales all bands and places alike. The ground never does, so what else has changed measures how much
    of a gain may be real.
    """
    size = np.sqrt(np.mean(ground**2, axis=(1, 2), keepdims=True)) + 1e-6
    gain = np.median(centre(change) / size)
    rest = zeroed(change - gain * ground) / size
    for step in (1, 2, 3):  # without the sensor's noise
        rest = box_mean(rest, step)
    return _beyond(np.asarray(gain), float(np.sqrt((SEED / 2) ** 2 * np.mean(rest**2) + _USUAL_GAIN**2 * days / CYCLE)))


def _beyond(gains: Array, knee: float) -> Array:
    """Each gain if it lies well beyond the knee, and 0 if well within."""
    return np.asarray(gains * surely(gains, knee), np.float32)


def _sides(days: Array, index: int) -> list[slice]:
    return [side for side in (slice(index), slice(index + 1, None)) if len(days[side])]


def _plausible(days: Array, offsets: Array, cover: Array) -> Array:
    """Each date's offset, as far as those around it make it plausible. Haze over a whole image lies beyond that."""
    if len(days) <= 3:
        return offsets
    walk = RandomWalk.robust(days, offsets, cover)
    leeway = EDGE * np.sqrt([walk.at(day)[1] for day in days]) * cover[:, None] ** 4
    leeway[[0, -1]] = np.inf
    plausible: Array = offsets - walk.misses + walk.misses.clip(-leeway, leeway)
    return plausible.astype(np.float32)


def _around(pick: np.ufunc, images: Array) -> Array:
    """The least or the greatest of 3 x 3 blocks."""
    images = np.pad(images, ((0, 0), (1, 1), (1, 1)), "edge")
    for axis in (1, 2):
        images = pick(pick(cut(images, axis, 0, -2), cut(images, axis, 1, -1)), cut(images, axis, 2))
    return images
