"""Samples that carry no measurement plus noise, told by their exact values: faults, and clipped or flat areas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.ops.filters import box_sum, plateaus, sum_of_three
from clearcube.ops.lines import SHORTEST
from clearcube.ops.statistics import scattered
from clearcube.raster import Array

_EXCESS = 4  # how much more frequent than its neighbours a value must be to be suspect
_WIDEST_DEAD_RUN = 8  # lines


@dataclass(frozen=True)
class Screen:
    """What a scene's over-frequent values mean."""

    stuck: dict[int, list[float]]
    """By band, the values that faulty samples take, wherever they lie: salt and pepper."""
    ceilings: dict[int, float]
    """By band, the value at which the sensor saturates."""

    @classmethod
    def fit(cls, windows: Sequence[Array]) -> "Screen":
        bands = len(windows[0])
        # Each pixel comes with two along its diagonal, which no row or column of faults shares with it.
        step = windows[0].shape[2] + 1 if windows[0].shape[1] > 2 else 1
        flat = [window.reshape(bands, -1) for window in windows]
        places = scattered(flat[0].shape[1], max(200_000 // bands, 1024) // len(flat))

        def pixels(steps: int) -> Array:
            return np.hstack([each.take(places + steps * step, axis=1, mode="wrap") for each in flat])

        here = pixels(0)
        ordered = np.sort(here, axis=1)
        frequent = _frequent_values(ordered)
        if not frequent:
            return cls({}, {})
        near, far = pixels(1), pixels(2)
        real = _follow_the_scene(frequent, here, near)
        stuck: dict[int, list[float]] = {}
        ceilings = {}
        for (band, value, end), is_real in zip(frequent, real, strict=True):
            if end and not is_real:
                # In a band of pure noise, clipping falls anywhere too, but its neighbours are as close as any.
                first, second = (each[band, here[band] == value] for each in (near, far))
                suspects = [other for index, other, _ in frequent if index == band]
                free = ~(np.isin(first, suspects) | np.isin(second, suspects) | np.isnan(first + second))
                is_real = (abs(first - value) > 2 * abs(first - second))[free].sum() <= 0.55 * free.sum()
            if not is_real:
                stuck.setdefault(band, []).append(value)
            elif end > 0:
                ceilings[band] = value
        if len(ceilings) > 1 and len(set(ceilings.values())) == 1:  # the sensor's, so other bands have it too
            top = max(ceilings.values())
            ceilings = dict.fromkeys(np.flatnonzero(np.fmax.reduce(here, axis=1) <= top).tolist(), top)
        return cls(stuck, ceilings)

    def __call__(self, cube: Array) -> tuple[Array, Array]:
        """The samples to hold exactly as they are, and those to leave out of every estimate: held, faulty or NaN."""
        faulty = dead_lines(cube)
        if self.stuck:
            bands = list(self.stuck)
            hit = np.array(
                [np.logical_or.reduce([cube[band] == value for value in self.stuck[band]]) for band in bands]
            )
            faulty[bands] |= hit & ~plateaus(cube[bands], 5)
        held = plateaus(cube, 3)
        if self.ceilings:
            ceilings = np.array([self.ceilings.get(band, np.nan) for band in range(len(cube))], cube.dtype)
            saturated = cube == ceilings[:, None, None]
            # A lone sample at the ceiling may be an impulse; if not, denoising moves it no further than its noise.
            held |= saturated & (sum_of_three(box_sum(saturated.view(np.uint8)), 0) > 1)
        if len(cube) > 1 and (cube[0] == 0).any():
            held |= ~cube.any(axis=0)
        held &= ~faulty
        faulty |= held
        faulty |= np.isnan(cube)
        return held, faulty


def _frequent_values(ordered: Array) -> list[tuple[int, float, int]]:
    """Band, value and end of the range (-1, 1, or 0 for neither) of values far more frequent than those beside them."""
    least = max(5, ordered.shape[1] // 5000)
    bands = np.flatnonzero((ordered[:, least:] == ordered[:, :-least]).any(axis=1))
    ordered = ordered[bands]
    fresh = np.ones(ordered.shape, bool)
    fresh[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(fresh)
    values, rows = ordered.take(starts), starts // ordered.shape[1]
    counts = np.diff(starts, append=ordered.size) * ~np.isnan(values)
    places = np.flatnonzero(counts > least)
    # Rescaled integers give a comb, so a value is set against several neighbours.
    beside = places + np.array([-1, 1, -2, 2, -3, 3])[:, None]
    inside = (beside >= 0) & (beside < len(counts)) & (rows.take(beside, mode="clip") == rows[places])
    others = counts.take(beside, mode="clip") * inside
    around, ends = others.max(axis=0), (others[1] == 0).astype(int) - (others[0] == 0)
    frequent = counts[places] > _EXCESS * around + 3 * np.sqrt(np.maximum(around - 1, 0))
    places = places[frequent]
    return list(zip(bands[rows[places]].tolist(), values[places].tolist(), ends[frequent].tolist(), strict=True))


def _follow_the_scene(frequent: list[tuple[int, float, int]], here: Array, near: Array) -> Array:
    """Whether each value goes with what lies beside it, in space or in the spectrum. Faults fall anywhere."""
    bands, values, _ = map(np.array, zip(*frequent, strict=True))
    hits = here[bands] == values[:, None]
    count = hits.sum(axis=1)
    last = len(here) - 1
    adjacent = [here[abs(bands - 1)], here[last - abs(last - bands - 1)]] if last else []
    distance = np.zeros(len(bands))
    for beside in (near[bands], *adjacent):
        # The Kolmogorov-Smirnov distance between the hits and all pixels, at a few points.
        for level in np.sort(beside, axis=1)[:, beside.shape[1] // 10 :: max(beside.shape[1] // 5, 1)].T:
            below = beside <= level[:, None]
            share = (below & hits).sum(axis=1, dtype=np.int32) / count
            distance = np.maximum(distance, abs(share - below.sum(axis=1, dtype=np.int32) / below.shape[1]))
    follows: Array = distance > 0.25 + 1 / np.sqrt(count)
    return follows


def dead_lines(cube: Array) -> Array:
    """Which samples lie in a thin run of rows or columns that each hold one value throughout."""
    dead = np.zeros(cube.shape, bool)
    for image, marks in ((cube, dead), (cube.swapaxes(1, 2), dead.swapaxes(1, 2))):
        length = image.shape[1]
        if length < SHORTEST or image.shape[2] < 3:
            continue
        probes = image[:, :: length // 8]
        low = high = probes[:, 0]
        for probe in np.ascontiguousarray(probes.swapaxes(0, 1)):
            low, high = np.fmin(low, probe), np.fmax(high, probe)
        band, line = np.nonzero(low == high)
        if not len(band):
            continue
        values = image[band, :, line]
        level = np.fmax.reduce(values, axis=1)
        flat = np.zeros((len(image), image.shape[2]), bool)
        flat[band, line] = (level == np.fmin.reduce(values, axis=1)) & (
            (values == level[:, None]).sum(axis=1) >= SHORTEST
        )
        edges = np.flatnonzero(np.diff(flat, axis=1, prepend=False, append=False)).reshape(-1, 2)
        widths = edges[:, 1] - edges[:, 0]
        flat[flat] = (widths <= min(_WIDEST_DEAD_RUN, image.shape[2] // 2)).repeat(widths)
        # A line at the top of the range in most bands is something bright, such as a saturated road.
        bright = low >= np.fmax.reduce(high, axis=1, keepdims=True)
        flat &= 2 * (flat & bright).sum(axis=0) <= len(image)
        band, line = np.nonzero(flat)
        marks[band, :, line] = True
    return dead
