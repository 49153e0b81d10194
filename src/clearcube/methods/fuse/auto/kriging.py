"""Kriging along time, of patterns whose correlation fades."""

import numpy as np

from clearcube.methods.fuse.timeline import CYCLE
from clearcube.ops.time import linear_weights
from clearcube.raster import Array

NUGGET = CYCLE
"""What one acquisition's own haze, light and noise are worth before the series shows it, in days of change."""


class Kriging:
    """Patterns with the correlation exp(-|clock_i - clock_j| - nugget_i - nugget_j) between the dates i and j.

    The clock runs at the pace that successive dates show. A date's nugget shows in how much better the dates on either
    side agree with each other than their agreement with it implies. That counts as much as the prior.
    """

    def __init__(self, days: Array, correlations: Array, sizes: Array, cover: Array) -> None:
        """`correlations` are (pattern, date, date), and the deviations `sizes` are (pattern, date)."""
        self.days, self.sizes, self.cover = days, sizes, cover
        if len(days) == 1:
            return
        distances = -np.log(correlations.clip(0.05, 0.999))
        steps, gaps = distances.diagonal(1, 1, 2), np.diff(days)
        pace = steps / (gaps + NUGGET)
        either_side = np.pad(pace, ((0, 0), (1, 1)), "edge")
        self.nuggets = nuggets = NUGGET * (either_side[:, 1:] + either_side[:, :-1]) / 4
        shown = (steps[:, 1:] + steps[:, :-1] - distances.diagonal(2, 1, 2)) / 2
        nuggets[:, 1:-1] = (nuggets[:, 1:-1] + shown.clip(0)) / 2
        advance = np.maximum(steps - nuggets[:, 1:] - nuggets[:, :-1], pace * gaps / 2)
        self.clock = np.cumsum(np.pad(advance, ((0, 0), (1, 0))), axis=1)
        among = np.exp(-abs(self.clock[:, None] - self.clock[..., None]) - nuggets[:, None] - nuggets[..., None])
        among[:, *np.diag_indices(len(days))] = 1 + (1 / cover**2 - 1) * (1 - np.exp(-2 * nuggets))
        self.inverse = np.linalg.inv(among)

    def at(self, day: int) -> tuple[Array, Array]:
        """(pattern, date): the weights, and the share of each pattern's variance that they leave."""
        days = self.days
        if len(days) == 1:
            return np.ones(self.sizes.shape), np.full(len(self.sizes), 0.5)
        beyond = day - np.clip(day, days[0], days[-1])
        now = self.clock @ linear_weights(days, day) + self.clock[:, -1] / np.ptp(days) * beyond
        like = likest(days, day, self.cover)
        wanted = np.exp(-abs(self.clock - now[:, None]) - self.nuggets - (self.nuggets @ like)[:, None])
        weights = (self.inverse @ wanted[..., None])[..., 0]
        left = 1 - (weights * wanted).sum(axis=1)
        if day in days:  # its gaps have only the other dates to go by
            place = days.searchsorted(day)
            left = np.minimum(1 / self.inverse[:, place, place], 1)
        return weights * self.size(day)[:, None] / self.sizes, left.clip(0)

    def size(self, day: int) -> Array:
        """Each pattern's deviation."""
        sizes: Array = np.exp(np.log(self.sizes) @ likest(self.days, day, self.cover))
        return sizes


def likest(days: Array, day: int, cover: Array) -> Array:
    """Weights for a statistic of the dates: those on either side, unless they show next to nothing."""
    weights = (linear_weights(days, day) + 1e-3) * cover**2
    shares: Array = weights / weights.sum()
    return shares
