"""Interpolation between dates."""

from dataclasses import dataclass

import numpy as np

from clearcube.ops.statistics import robust_deviation
from clearcube.raster import Array

_NUGGETS, _POWERS = (grid.ravel() for grid in np.meshgrid(4.0 ** np.arange(-1, 6), [1, 2, 4]))
_FREEDOM = 4  # Student's degrees of freedom
_PULL_DAYS = 5


def interpolated(stack: Array, days: Array, day: int) -> Array:
    """Each sample, linear in time between its nearest values on either side, or else the nearest one, or else NaN.

    `stack` has one image or cube for each of the sorted `days`, with NaN for nodata.
    """

    def nearest(order: Array) -> tuple[Array, Array]:
        values, distance = np.full(stack.shape[1:], np.nan, stack.dtype), np.ones(stack.shape[1:], stack.dtype)
        for index in order:
            missing = np.isnan(values)
            if not missing.any():
                break
            np.copyto(values, stack[index], where=missing)
            np.copyto(distance, abs(days[index] - day), where=missing)
        return values, distance

    before, since = nearest(np.flatnonzero(days <= day)[::-1])
    after, until = nearest(np.flatnonzero(days > day))
    blend = before + (after - before) * (since / (since + until))
    result: Array = np.where(np.isnan(blend), np.fmax(before, after), blend)
    return result


def linear_weights(days: Array, day: int) -> Array:
    return np.array([np.interp(day, days, unit) for unit in np.eye(len(days))])


def pull(days: Array, day: int) -> Array:
    """How much each date counts beyond its kriging weight: wholly on its own day, and not at all some days away.

    Kriging with a nugget jumps at the data. These are Shepard's weights, which lead a series through them smoothly.
    """
    if day in days:
        return np.asarray(days == day, float)
    near = (1 - ((days - day) / _PULL_DAYS) ** 2).clip(0) ** 2
    odds = near / (1 - near)
    shares: Array = odds / (1 + odds.sum())
    return shares


def pulled(weights: Array, shares: Array) -> Array:
    """(..., date) weights under such a pull."""
    result: Array = weights * (1 - shares.sum()) + shares
    return result


@dataclass(frozen=True)
class RandomWalk:
    """The local level model: a random walk, seen through noise with the variance of nugget / cover^power days' steps.

    Neither parameter is chosen. A grid of hypotheses is averaged over, by their restricted likelihood.
    """

    days: Array
    inverses: Array
    """(hypothesis, date + 1, date + 1): of the ordinary kriging systems."""
    posterior: Array
    rates: Array
    """(hypothesis, series): the variance of one day's step."""
    values: Array

    @classmethod
    def fit(
        cls, days: Array, values: Array, cover: Array, most: float = np.inf, trust: Array | int = 1
    ) -> "RandomWalk":
        """`values` are (date, series), without NaN, and `cover` is the share of the ground that each date shows.

        `most` limits the nugget, and `trust` divides each date's noise.
        """
        count, centred = len(days), values - values.mean(axis=0, dtype=np.float64)
        noise = _NUGGETS[:, None] / np.maximum(trust * cover ** _POWERS[:, None], 1e-6)
        systems = np.ones((len(noise), count + 1, count + 1))
        systems[:, :-1, :-1] = noise[..., None] * np.eye(count) - abs(days - days[:, None]) / 2
        systems[:, -1, -1] = 0
        inverses = np.linalg.inv(systems)
        rates = (inverses[:, :-1, :-1] @ centred * centred).sum(axis=1).clip(1e-30) / max(count - 1, 1)
        # The series are far from independent, so together they count as one.
        deviance = (count - 1) * np.log(rates).mean(axis=1) + np.linalg.slogdet(systems)[1]
        deviance[most < _NUGGETS] = np.inf
        likelihood = np.exp((deviance.min() - deviance) / 2)
        return cls(days, inverses, likelihood / likelihood.sum(), rates, centred)

    @classmethod
    def robust(cls, days: Array, values: Array, cover: Array, most: float = np.inf) -> "RandomWalk":
        """The same, where a date that the others predict badly counts less, as under Student's t."""
        walk = cls.fit(days, values, cover, most)
        if len(days) <= 3:
            return walk
        scores = walk.misses * np.sqrt(walk.posterior @ walk.inverses.diagonal(0, 1, 2)[:, :-1])[:, None]
        squares = np.mean((scores / (robust_deviation(scores.T) + 1e-30)).clip(-1e6, 1e6) ** 2, axis=1)
        return cls.fit(days, values, cover, most, 1 / (1 + squares / _FREEDOM))

    @property
    def misses(self) -> Array:
        """(date, series): each value less its prediction from the other dates."""
        inverses = self.inverses[:, :-1, :-1]
        misses: Array = np.tensordot(self.posterior, inverses / inverses.diagonal(0, 1, 2)[..., None], 1) @ self.values
        return misses

    def at(self, day: int) -> tuple[Array, Array]:
        """Each date's weight, and for each series the variance of what a clear image of that day would show."""
        wanted = np.append(-abs(self.days - day) / 2, 1)
        solutions = self.inverses @ wanted
        return self.posterior @ solutions[:, :-1], self.posterior * (_NUGGETS - solutions @ wanted) @ self.rates
