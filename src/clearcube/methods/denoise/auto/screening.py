"""Samples that carry no measurement plus noise, told by their exact values: faults, and clipped or flat areas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.ops.filters import box_sum, plateaus, sum_of_three
from clearcube.ops.lines import SHORTEST
from clearcube.ops.statistics import some_pixels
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
        stuck: dict[int, list[float]] = {}
        ceilings = {}
        bands = len(windows[0])
        # Each pixel comes with two along its diagonal, which no row or column of faults shares with it.
        limit = max(200_000 // bands, 1024)
        small = min(windows[0].shape[1:]) < 3
        parts = [np.s_[:]] * 3 if small else [np.s_[:, :-2, :-2], np.s_[:, 1:-1, 1:-1], np.s_[:, 2:, 2:]]
        here = some_pixels([window[parts[0]] for window in windows], limit)
        frequent = _frequent_values(here)
        if not frequent:
            return cls(stuck, ceilings)
        near, far = (some_pixels([window[part] for window in windows], limit) for part in parts[1:])
        ordered, ordered_near = np.sort(here, axis=1), np.sort(near, axis=1)
        for band, value, end in frequent:
            hit = np.flatnonzero(here[band] == value)
            # Faults fall anywhere, whatever the scene. Real values go with what lies beside them.
            beside = [(here[other, hit], ordered[other]) for other in (band - 1, band + 1) if 0 <= other < bands]
            real = any(_atypical(*pair) for pair in [(near[band, hit], ordered_near[band]), *beside])
            if end and not real:
                # In a band of pure noise, clipping falls anywhere too, but its neighbours are as close as any.
                first, second = near[band, hit], far[band, hit]
                others = [other for index, other, _ in frequent if index == band]
                free = ~(np.isin(first, others) | np.isin(second, others) | np.isnan(first + second))
                real = bool((abs(first - value) > 2 * abs(first - second))[free].sum() <= 0.55 * free.sum())
            if not real:
                stuck.setdefault(band, []).append(value)
            elif end > 0:
                ceilings[band] = value
        if len(ceilings) > 1 and len(common := set(ceilings.values())) == 1:
            ceilings = dict.fromkeys(np.flatnonzero(np.fmax.reduce(here, axis=1) <= max(common)).tolist(), max(common))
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


def _frequent_values(pixels: Array) -> list[tuple[int, float, int]]:
    """Band, value and end of the range (-1, 1, or 0 for neither) of values far more frequent than those beside them."""
    ordered = np.sort(pixels, axis=1)
    least = max(5, pixels.shape[1] // 5000)
    found = []
    for band in np.flatnonzero((ordered[:, least:] == ordered[:, :-least]).any(axis=1)):
        values = ordered[band, ~np.isnan(ordered[band])]
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        counts = np.diff(starts, append=len(values))
        padded = np.pad(counts, 3)
        # Rescaled integers give a comb, so a value is set against several neighbours.
        around = np.maximum.reduce([padded[shift : shift + len(counts)] for shift in (0, 1, 2, 4, 5, 6)])
        for place in np.flatnonzero(
            (counts > least) & (counts > _EXCESS * around + 3 * np.sqrt(np.maximum(around - 1, 0)))
        ):
            end = int(place == len(counts) - 1) - int(place == 0)
            found.append((int(band), float(values[starts[place]]), end))
    return found


def _atypical(some: Array, ordered: Array) -> bool:
    """Whether values are no fair draw from sorted ones, by a wide margin (the Kolmogorov-Smirnov distance)."""
    some = np.sort(some)
    below = ordered.searchsorted(some, "left") / len(ordered) - some.searchsorted(some, "left") / len(some)
    above = some.searchsorted(some, "right") / len(some) - ordered.searchsorted(some, "right") / len(ordered)
    return bool(max(abs(below).max(), abs(above).max()) > 0.25 + 1 / np.sqrt(len(some)))


def dead_lines(cube: Array) -> Array:
    """Which samples lie in a thin run of rows or columns that each hold one value throughout."""
    dead = np.zeros(cube.shape, bool)
    for image, marks in ((cube, dead), (cube.swapaxes(1, 2), dead.swapaxes(1, 2))):
        length = image.shape[1]
        if length < SHORTEST or image.shape[2] < 3:
            continue
        probes = image[:, :: length // 12]
        band, line = np.nonzero(
            ~((probes[:, 1:] != probes[:, :-1]) & ~np.isnan(probes[:, 1:] - probes[:, :-1])).any(axis=1)
        )
        values = image[band, :, line]
        level = np.fmax.reduce(values, axis=1)
        flat = np.zeros((len(image), image.shape[2]), bool)
        flat[band, line] = (level == np.fmin.reduce(values, axis=1)) & (
            (values == level[:, None]).sum(axis=1) >= SHORTEST
        )
        for index in np.flatnonzero(flat.any(axis=1)):
            for start, stop in np.flatnonzero(np.diff(flat[index], prepend=False, append=False)).reshape(-1, 2):
                flat[index, start:stop] = stop - start <= min(_WIDEST_DEAD_RUN, image.shape[2] // 2)
        # A line at the top of the range in most bands is something bright, such as a saturated road.
        bright = np.zeros_like(flat)
        if flat.any():
            bright[band, line] = level >= np.fmax.reduce(probes, axis=(1, 2))[band]
        flat &= 2 * (flat & bright).sum(axis=0) <= len(image)
        band, line = np.nonzero(flat)
        marks[band, :, line] = True
    return dead
