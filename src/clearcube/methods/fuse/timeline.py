"""The coarse images as noisy measurements of the ground through time."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from clearcube.methods.fuse.outliers import (
    EDGE,
    FLOOR,
    SEED,
    centre,
    deviation,
    is_overcast,
    some_blocks,
    surely,
    transients,
    zeroed,
)
from clearcube.ops.filters import filled
from clearcube.ops.statistics import median, robust_deviation
from clearcube.ops.time import RandomWalk, interpolated
from clearcube.raster import Array

CYCLE = 16  # days, after which a polar orbiter's view angles repeat
_SIDE = 8  # images on each side of a day that may bear on it
_LASTING = 4  # daily images in a row, or fewer over more days: what they all show is no cloud
HELD = 2 * _SIDE + 3
"""The most images that bear on a day, with those that the outermost are compared with."""


class Timeline:
    """Images are (band, row, column) on the blocks, in their own units, with NaN for nodata."""

    def __init__(self, name: str, days: Array, load: Callable[[int], Array], estimates: int) -> None:
        """`load` gives the image at that place in `days`. So many `estimates` are kept at hand."""
        self.name, self.days, self.load = name, days, lru_cache(HELD)(load)
        self.at, self._clouds = lru_cache(estimates)(self._estimate), lru_cache(2 * HELD)(self._find_clouds)
        self.rejected: dict[int, float] = {}
        """For the days that have been asked for, the share of their own image's data that was left out."""
        self.gains: Array | None = None
        """Each band's factor to the fine images' units, as the last fit found it."""

    def span(self, day: int) -> range:
        """The places in `days` on which the day's estimate can depend."""
        first, last = int(self.days.searchsorted(day)), int(self.days.searchsorted(day, "right"))
        return range(max(first - _SIDE - 1, 0), min(last + _SIDE + 1, len(self.days)))

    def recorded(self, day: int) -> Array | None:
        return self.load(int(self.days.searchsorted(day))) if day in self.days else None

    def anomaly(self, day: int) -> Array:
        """(band, 1, 1): by how much the day's own image lies above its estimate, or 0 without one."""
        estimate = self.at(day)
        return centre((self._clear(int(self.days.searchsorted(day))) if day in self.days else estimate) - estimate)

    def is_dense(self, day: int) -> bool:
        """Whether so many images lie near the day that they check each other."""
        return bool((abs(self.days - day) < CYCLE).sum() > _LASTING)

    def _sides(self, day: int) -> tuple[list[int], list[int]]:
        """The images before and after the day, the nearest first."""
        return np.flatnonzero(self.days < day)[::-1][:_SIDE].tolist(), np.flatnonzero(self.days > day)[:_SIDE].tolist()

    def _around(self, day: int) -> list[int]:
        before, after = self._sides(day)
        return [*before[::-1], *np.flatnonzero(self.days == day).tolist(), *after]

    def _near(self, day: int) -> list[int]:
        places = [place for place in self._around(day) if abs(self.days[place] - day) < CYCLE]
        return [place for place in places if len(places) <= _LASTING or not np.isnan(self._clear(place)).all()]

    def _estimate(self, day: int) -> Array:
        """The ground on any day: smoothed in time if there are enough images near, and else interpolated."""
        place, image, outliers = int(self.days.searchsorted(day)), None, np.array(False)
        if self.is_dense(day) and (quiet := self._quiet(day)) is not None:
            return quiet
        strays = {}
        if len(near := self._near(day)) > _LASTING:
            image, outliers = _smoothed(self.days[near], np.stack([self._clear(each) for each in near]), day)
        else:
            strays = self._strays(day)
            if day in self.days and np.isnan(image := self._clear(place) - strays.get(place, 0)).all():
                image = None
        if day in self.days and (known := ~np.isnan(self.load(place)).all(axis=0)).any():
            self.rejected[day] = float((outliers | self._clouds(place))[known].mean())
        if image is not None and not np.isnan(image).any():
            return image
        images = {place: each for side in self._sides(day) for place, each in self._until_covered(side).items()}
        if not images:
            return self.load(self.span(day)[0]) * np.nan if image is None else image
        order = sorted(images)
        between = interpolated(
            np.stack([images[place] - strays.get(place, 0) for place in order]), self.days[order], day
        )
        return between if image is None else np.where(np.isnan(image), between + filled(image - between), image)

    def _strays(self, day: int) -> dict[int, float]:
        """How far the sparse images around a day lie above the seasonal trend, if they have one band.

        Several bands show a false brightness in each image alone: see `lone_gain`.
        """
        if len(self.load(self.span(day)[0])) > 1:
            return {}
        places = [place for place in self._around(day) if not np.isnan(self._clear(place)).all()]
        if len(places) <= _LASTING:
            return {}
        days, images = self.days[places], np.stack([some_blocks(self._clear(place)) for place in places])[..., None]
        offsets = centre(images - _median(images - centre(images)))[..., 0, 0].astype(float)
        usual = offsets - _spikes(days, offsets)
        walk = RandomWalk.robust(days, usual, np.ones(len(days)))
        trend = np.array([walk.at(each)[0] for each in days]) @ usual
        return dict(zip(places, (offsets - trend).ravel().tolist(), strict=True))

    def _quiet(self, day: int) -> Array | None:
        """The day's image, if the nearest three are whole and in line. Then there is nothing to smooth or to reject."""
        places = np.sort(np.argsort(abs(self.days - day), kind="stable")[:3])
        first, middle, last = images = np.stack([self.load(place) for place in places.tolist()])
        enclosed = self.days[places[0]] <= day <= self.days[places[-1]]
        if enclosed and (abs(first - 2 * middle + last) <= np.sqrt(6) * FLOOR * deviation(middle)).all():
            return interpolated(images, self.days[places], day)
        return None

    def _clear(self, place: int) -> Array:
        clouds = self._clouds(place)
        return np.where(clouds, np.nan, self.load(place)) if clouds.any() else self.load(place)

    def _find_clouds(self, place: int) -> Array:
        image = self.load(place)
        others = [self.load(other) for other in (place - 1, place + 1) if 0 <= other < len(self.days)]
        if not others or is_overcast(image, others):
            return np.full(image.shape[1:], bool(others))
        return transients(image, others, close=False)

    def _until_covered(self, places: list[int]) -> dict[int, Array]:
        images, missing = {}, np.array(True)
        for place in places:
            if not (gaps := np.isnan(image := self._clear(place))).all():
                images[place], missing = image, missing & gaps
            if not missing.any():
                break
        return images


def _smoothed(days: Array, images: Array, day: int) -> tuple[Array, Array]:
    """The image of a day, and the outliers of the nearest one. It works in place.

    Each image's offset, which view angle and thin haze move, and its pattern are kriged in time apart. Values far from
    the median in time are left out, unless they last: those are an event, which is not smoothed.
    """
    nearest, least = int(abs(days - day).argmin()), FLOOR * np.median(deviation(images), axis=0)
    offsets = centre(images)
    images -= offsets
    more = centre(images - _median(images))  # an image's own median depends on which ground it shows
    images -= more
    pilot = _median(images)
    images -= pilot
    deviations = robust_deviation(np.diff(some_blocks(images), 2, axis=0)) / np.sqrt(6)  # which a trend does not enter
    noise = np.hypot(zeroed(median(np.where(deviations > 0, deviations, np.nan).T))[:, None, None], least)
    noise = np.where(noise > 0, noise, 1)
    images /= noise
    gaps = np.isnan(images)
    np.copyto(images, 0, where=gaps)

    odd = np.einsum("dbrc,dbrc->drc", images, images) > len(noise) * (SEED - EDGE / 2) ** 2
    rows, columns = np.nonzero(odd[nearest])
    anomalies, alone = images[..., rows, columns], np.partition(abs(days - days[nearest]), 1)[1]
    slight = np.mean((anomalies[nearest] * noise[..., 0]) ** 2 - (SEED * alone * least[..., 0]) ** 2, axis=0) < 0
    lasts = _lasting(days, anomalies, nearest) | slight  # the ground does that much in so many days
    event = slice(None), rows[lasts], columns[lasts]
    unsmoothed = interpolated(np.where(gaps[:, *event], np.nan, images[:, *event]), days, day)
    odd[event] = False
    kept = ~gaps & ~odd[:, None]
    images *= kept
    cover = kept.mean(axis=(1, 2, 3)) + 1e-6
    weights = RandomWalk.fit(days, some_blocks(images)[..., ::8].reshape(len(days), -1), cover).at(day)[0]
    weights = weights.clip(1e-9).astype(images.dtype)
    pattern = np.tensordot(weights, images, 1) / (np.einsum("d,dbrc->brc", weights, kept) + 1e-30)
    pattern[event] = zeroed(unsmoothed)
    offsets += more
    offset = np.tensordot(RandomWalk.robust(days, offsets[..., 0, 0], cover).at(day)[0], offsets, 1)
    if (abs(np.diff(offsets, 2, axis=0)) < EDGE * np.sqrt(6) * least).all():  # smoothing would only flatten a peak
        offset = interpolated(offsets, days, day)
    return pilot + pattern * noise + offset.astype(images.dtype), odd[nearest]


def _spikes(days: Array, values: Array) -> Array:
    """Of (date, 1) values: where one stands far beyond both its neighbours, its distance from the line between them."""
    before, own, after, gaps = values[:-2], values[1:-1], values[2:], np.diff(days)[:, None]
    share = gaps[1:] / (gaps[1:] + gaps[:-1])
    misses, widths = own - share * before - (1 - share) * after, np.sqrt(share * gaps[:-1])  # as of a random walk
    heights = abs(own - own.clip(np.minimum(before, after), np.maximum(before, after))) / widths
    around = np.pad(heights, ((1, 1), (0, 0)))
    heights *= heights >= np.maximum(around[:-2], around[2:])  # a spike makes its neighbours stand out too
    found = misses * surely(heights, EDGE * robust_deviation((misses / widths).T))
    return np.pad(found, ((1, 1), (0, 0)))


def _lasting(days: Array, values: Array, index: int) -> Array:
    """Which blocks of (date, band, block) anomalies have that date's on a run of dates that no cloud would stay for."""
    shared = np.einsum("dbn,bn->dn", values, values[index])
    alike = 4 * shared > shared[index]
    before, after = (np.logical_and.accumulate(side).sum(axis=0) - 1 for side in (alike[index::-1], alike[index:]))
    lasts: Array = before + after + days[index + after] - days[index - before] >= 2 * (_LASTING - 1)
    return lasts


def _median(images: Array) -> Array:
    """Along time. A band at a time takes little memory."""
    return np.stack([median(np.moveaxis(band, 0, -1)) for band in images.swapaxes(0, 1)])
