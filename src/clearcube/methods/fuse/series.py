"""A fine and a coarse series as a method sees them: in physical units, with NaN for nodata and days as ordinals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from clearcube.methods.fuse.survey import Survey
from clearcube.methods.fuse.timeline import HELD, Timeline
from clearcube.ops.blocks import Blocks
from clearcube.raster import Array
from clearcube.raster.window import Window

MOST_NEIGHBOURS = 12
_LOOKS = 3  # clear images' worth on one side of a day, beyond which a date adds little


class Neighbours(NamedTuple):
    """The fine dates from which a day is predicted."""

    days: tuple[int, ...]
    first: float
    last: float
    """No image beyond these two days, which may be infinite, could change the choice."""


@dataclass(frozen=True)
class Series:
    days: Array
    """The fine images' days, sorted."""
    bands: int
    window: Window
    blocks: Blocks
    read: Callable[[int, Window], Array]
    survey: Callable[[int], Survey]
    offset: Callable[[int], float]
    """These three take a fine day. The offset is what its file adds to its values unsaid; the others are without it."""
    timeline: Timeline | None
    rejected: dict[int, float] = field(default_factory=dict)
    """For the fine days that have been screened, the share of their data that was left out."""

    @property
    def block_bytes(self) -> int:
        """The size of one cube of blocks."""
        return 4 * self.bands * math.prod(self.blocks.shape)

    @property
    def most_neighbours(self) -> int:
        return min(len(self.days), MOST_NEIGHBOURS)

    @property
    def cubes(self) -> tuple[int, int]:
        return block_cubes(len(self.days), len(self.timeline.days) if self.timeline else 0)

    def stack(self, days: Sequence[int], window: Window) -> Array:
        """(date, band, row, column)."""
        return np.stack([self.read(day, window) for day in days])

    def without(self, day: int) -> "Series":
        """The series with one fine date withheld."""
        return replace(self, days=self.days[self.days != day], rejected={})

    def neighbours(self, day: int) -> Neighbours:
        """On each side the nearest dates with data, and farther ones for ground that those do not show."""
        place = int(self.days.searchsorted(day, "right"))
        before, first = self._walk(self.days[:place][::-1].tolist(), -math.inf)
        after, last = self._walk(self.days[place:].tolist(), math.inf)
        return Neighbours((*before[::-1], *after), first, last)

    def _walk(self, days: list[int], end: float) -> tuple[list[int], float]:
        """The chosen days, and the last that was looked at."""
        chosen: list[int] = []
        looks, best = 1e-3, np.zeros(1, np.float32)
        for day in days:
            _, shares, extent, _ = self.survey(day)
            wanted = looks < _LOOKS and len(chosen) < MOST_NEIGHBOURS // 2 - 2
            if shares.any() and (wanted or (shares > best + 1e-5).any()):
                chosen.append(day)
            looks, best = looks + float(shares.sum() / extent.sum()) / len(shares), np.maximum(best, shares)
            if len(chosen) == MOST_NEIGHBOURS // 2 or looks >= _LOOKS + (best < extent - 1e-5).any():
                return chosen, day
        return chosen, end


def block_cubes(fine: int, coarse: int) -> tuple[int, int]:
    """For a series of so many dates, the cubes of blocks that are held throughout, and those that a fit takes."""
    fine, coarse = min(fine, MOST_NEIGHBOURS), min(coarse, HELD)
    return 5 * fine + coarse, max(3 * fine + 30, 3 * coarse)
