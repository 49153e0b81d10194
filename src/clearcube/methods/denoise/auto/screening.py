"""Samples that carry no measurement plus noise, told by their exact values: faults, and clipped or flat areas."""

from dataclasses import dataclass

import numpy as np

from clearcube.ops.filters import box_sum, median_of_three, plateaus, sum_of_three
from clearcube.ops.lines import SHORTEST
from clearcube.ops.statistics import median, some_pixels
from clearcube.ops.subspace import MANY_BANDS
from clearcube.raster import Array

_EXCESS = 4  # how much more frequent than its neighbours a value must be to be suspect
_COARSE = 0.06  # the share of chance ties between neighbours from which a band's noise is about one count
_WIDEST_DEAD_RUN = 8  # lines


@dataclass(frozen=True)
class Screen:
    """What a scene's over-frequent values mean."""

    stuck: dict[int, list[float]]
    """By band, the values that faulty samples take, wherever they lie: salt and pepper."""
    ceilings: dict[int, float]
    """By band, the value at which the sensor saturates."""
    coarse: Array
    """Bands whose noise is so near one count that small flat patches arise by chance."""
    limit: Array
    """By band, the magnitude beyond which a value is a fill or a fault, and would swamp any sum."""

    @classmethod
    def fit(cls, windows: Array) -> "Screen":
        # Each pixel comes with two along its diagonal, which no row or column of faults shares with it.
        _, bands, rows, columns = windows.shape
        step = columns + 1 if rows > 2 else 1
        count = max(200_000 // bands, 1024)
        here, near, far = (some_pixels(windows, count, steps * step) for steps in range(3))
        coarse = ((here == near) & (near != far)).mean(axis=1) > _COARSE
        varying = (here != near) & (here != 0)  # so not a fill, however much of the scene that covers
        limit = np.fmin(1e6 * median(np.where(varying, abs(here), np.nan)).astype(float), np.finfo(here.dtype).max / 4)
        frequent = _frequent_values(np.sort(here, axis=1))
        if not frequent:
            return cls({}, {}, coarse, limit)
        real = _follow_the_scene(frequent, here, near)
        beside = [some_pixels(windows, count, shift) for shift in (1, columns)]
        stuck: dict[int, list[float]] = {}
        ceilings = {}
        for (band, value, end), is_real in zip(frequent, real, strict=True):
            if end and not is_real:
                hits = here[band] == value
                suspects = [other for index, other, _ in frequent if index == band]
                # A saturated road lies in a line.
                road = end > 0 and any((each[band, hits] == value).mean() > hits.mean() + 0.4 for each in beside)
                is_real = road or _clips_noise(value, near[band, hits], far[band, hits], suspects)
            if not is_real:
                stuck.setdefault(band, []).append(value)
            elif end > 0:
                ceilings[band] = value
        return cls(stuck, ceilings, coarse, limit)

    def __call__(self, cube: Array) -> tuple[Array, Array]:
        """The samples to hold exactly as they are, and those to leave out of every estimate: held, faulty or NaN."""
        fill = np.zeros(cube.shape[1:], bool)
        if len(cube) > 1:  # a spectrum that is one value throughout is a fill, unless few bands make it merely grey
            maybe = (cube[0] == cube[-1]) & ((cube[0] == 0) | (len(cube) >= MANY_BANDS))
            fill[maybe] = (cube[:, maybe] == cube[0, maybe]).all(axis=0)
        faulty = dead_lines(cube)
        if self.stuck:
            bands = list(self.stuck)
            hit = np.array(
                [np.logical_or.reduce([cube[band] == value for value in self.stuck[band]]) for band in bands]
            )
            faulty[bands] |= hit & ~(plateaus(cube[bands], 5) | fill)
        held = plateaus(cube, 3)
        coarse = np.flatnonzero(self.coarse & held.any(axis=(1, 2)))
        held[coarse] = plateaus(cube[coarse], 7)
        if self.ceilings:
            ceilings = np.array([self.ceilings.get(band, np.nan) for band in range(len(cube))], cube.dtype)
            saturated = cube == ceilings[:, None, None]
            held |= _touching(saturated)
        held[:, fill] = True
        held &= ~faulty
        reach = np.fmax(np.fmax.reduce(cube, axis=(1, 2)), -np.fmin.reduce(cube, axis=(1, 2)))
        for band in np.flatnonzero(reach > self.limit):
            absurd = abs(cube[band, None]) > self.limit[band]
            faulty[band] |= absurd[0]
            held[band] |= _touching(absurd)[0]
        faulty |= held
        faulty |= np.isnan(cube)
        return held, faulty


def _touching(flags: Array) -> Array:
    """The flagged samples that have a flagged neighbour. A lone one may be an impulse."""
    touching: Array = flags & (sum_of_three(box_sum(flags.view(np.uint8)), 0) > 1)
    return touching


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


def _clips_noise(value: float, near: Array, far: Array, suspects: list[float]) -> bool:
    """In a band of pure noise, clipping falls anywhere too, but its neighbours are as close to it as to each other."""
    near, far = near.astype(float), far.astype(float)
    free = ~(np.isin(near, suspects) | np.isin(far, suspects) | np.isnan(near + far))
    return bool((abs(near - value) > 2 * abs(near - far))[free].sum() <= 0.55 * free.sum())


def dead_lines(cube: Array) -> Array:
    """Which samples lie in a thin run of rows or columns that each hold one value nearly throughout."""
    dead = np.zeros(cube.shape, bool)
    for image, marks in ((cube, dead), (cube.swapaxes(1, 2), dead.swapaxes(1, 2))):
        length = image.shape[1]
        if length < SHORTEST or image.shape[2] < 3:
            continue
        # A few probes find the candidates. Impulses may lie on top of a dead line.
        probes = np.ascontiguousarray(image[:, np.arange(9) * (length - 1) // 8].swapaxes(0, 1))
        level = median_of_three(*median_of_three(probes[:3], probes[3:6], probes[6:]))
        level[np.isnan(level)] = median(probes[:, np.isnan(level)].T)
        agree, valid = (flags.sum(axis=0, dtype=np.uint8) for flags in (probes == level, probes == probes))
        mostly = 2 * agree > valid
        if not mostly.any():
            continue
        band, line = np.nonzero(_thin_runs(mostly))
        values = image[band, :, line]
        same = values == level[band, line, None]
        flat = np.zeros(level.shape, bool)
        flat[band, line] = same.sum(axis=1) >= np.maximum(0.8 * (values == values).sum(axis=1), SHORTEST)
        # A line at the top of the range in most bands is something bright, such as a saturated road.
        bright = level >= np.fmax.reduce(probes, axis=(0, 2))[:, None]
        flat &= 2 * (flat & bright).sum(axis=0) <= len(image)
        marks[band, :, line] |= same & flat[band, line, None]
    return dead


def _thin_runs(flags: Array) -> Array:
    """The (band, line) flags that form no wide run, and no rim such as a collar leaves at the edge of a cell."""
    count = flags.shape[1]
    start, stop = np.nonzero(np.diff(flags, axis=1, prepend=False, append=False))[1].reshape(-1, 2).T
    rim = (start == 0) | (stop == count)
    shared = 2 * flags.sum(axis=0)[np.where(start == 0, 0, count - 1)] > len(flags)
    thin = flags.copy()
    thin[flags] = ((stop - start <= np.where(rim, 3, _WIDEST_DEAD_RUN)) & ~(rim & shared)).repeat(stop - start)
    return thin
