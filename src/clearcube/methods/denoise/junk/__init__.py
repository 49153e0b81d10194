"""Restoring junk bands alone: repair their faults, predict them from clean bands, and add their own signal."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from clearcube.errors import band_number
from clearcube.methods.contract import Cell, Input, Tiling
from clearcube.methods.denoise.auto import AutoDenoiser, fitting
from clearcube.methods.denoise.auto.diagnosis import diagnose
from clearcube.methods.denoise.auto.model import Denoiser, Unchanged
from clearcube.methods.denoise.junk.displaced import Displaced
from clearcube.methods.denoise.junk.leftovers import Run, find_runs
from clearcube.methods.denoise.junk.regression import Regression
from clearcube.methods.denoise.junk.selection import Named, choose
from clearcube.raster import Array
from clearcube.raster.bands import Bands
from clearcube.raster.window import Window

logger = logging.getLogger(__name__)

_HALO = 8
_NAMED_GUIDES = 4
_ONLY_NOISE = -6  # decibels of signal over noise

Refiner = Callable[[Array, Array, Array], Array]
"""From the junk bands' leftovers, the whole cube and its usable pixels, to the signal in those leftovers."""


@dataclass(frozen=True)
class Sample:
    """Repaired windows in units of each band's noise, and the regression on them. Bands count as in `cubes`."""

    cubes: Array
    usable: Array
    places: Array
    """Each band's number in the scene."""
    junk: Array
    clean: list[int]
    regression: Regression
    leftovers: Array
    runs: list[Run]

    @classmethod
    def of(cls, cubes: Array, usable: Array, places: Array, junk: list[int], clean: list[int]) -> "Sample":
        regression = Regression.fit(cubes, usable, junk, clean, places)
        leftovers = np.stack([cube[junk] - regression(cube) for cube in cubes])
        runs = find_runs(leftovers, usable, np.array(junk), clean, places)
        return cls(cubes, usable, places, np.array(junk), clean, regression, leftovers, runs)


@dataclass(frozen=True)
class BandRestorer:
    physical: ClassVar = False
    bands: Bands | None
    guides: Bands | None
    learn: Callable[[Sample], Refiner]

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        whole = AutoDenoiser().tiling(inputs)
        return whole._replace(halo=_HALO, pixel_bytes=whole.pixel_bytes + 24 * inputs[0].shape[0])

    def fit(self, inputs: Sequence[Input]) -> "Restorer | Unchanged":
        (scene,) = inputs
        named = Named.of(scene, self.bands, self.guides)
        windows = AutoDenoiser().sample(scene)
        denoiser, name = fitting.fit(windows), scene.name
        findings = diagnose(denoiser, windows)
        junk, guides = choose(named, findings)
        for band in sorted(set(named.bands or ()) - set(junk)):
            logger.warning("%s: band %d is empty or constant, and stays as it is", name, band_number(band))
        if not junk or not isinstance(denoiser, Denoiser):
            logger.warning("%s: has no band to restore", name)
            return Unchanged()
        places = denoiser.bands
        indices = places.searchsorted(junk).tolist(), places.searchsorted(guides).tolist()
        repaired = [_repaired(denoiser, window, indices[0]) for window in windows]
        cubes, usable = map(np.stack, zip(*repaired, strict=True))
        whole = Window(0, 0, *scene.shape[1:])
        lone_cell = windows[0].shape == scene.shape and whole.split(self.tiling(inputs).cell) == [[whole]]
        known = (windows[0], repaired[0]) if lone_cell else None
        del repaired
        displaced = Displaced.remove(cubes, usable, *indices, places)
        sample = Sample.of(cubes, usable, places, *indices)
        refine = self.learn(sample)
        own = np.hstack([run.own_variance for run in sample.runs])
        for index, (band, kept, predicted) in enumerate(zip(junk, own, sample.regression.explained, strict=True)):
            sources = ", ".join(map(str, places[sample.regression.sources(index, _NAMED_GUIDES)] + band_number(0)))
            snr = 10 * np.log10(kept + predicted + 1e-4)
            share = f"{kept / (kept + predicted + 1e-12):.0%} of its variance is its own, and the rest is predicted"
            verdict = "it held little but noise, so the result is a prediction" if snr < _ONLY_NOISE else share
            logger.warning(
                "%s: band %d (SNR %.0f dB), chiefly from %s: %s", name, band_number(band), snr, sources, verdict
            )
        return Restorer(denoiser, sample.junk, sample.regression, displaced, refine, known)


@dataclass(frozen=True)
class Restorer:
    denoiser: Denoiser
    junk: Array
    regression: Regression
    displaced: Displaced
    refine: Refiner
    known: tuple[Array, tuple[Array, Array]] | None
    """A scene of one cell is its own sample, which the fit has repaired already."""

    @property
    def changed(self) -> Array:
        bands: Array = self.denoiser.bands[self.junk]
        return bands

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        cell = cells[0].values
        result, subspace = cell[core.slices].copy(), self.denoiser.subspace
        if self.known and cell.tobytes() == self.known[0].tobytes():
            cube, usable = self.known[1]
        else:
            cube, usable = _repaired(self.denoiser, cell, self.junk)
        if usable.any():
            predicted = self.regression(cube)
            leftovers = cube[self.junk] / self.displaced.noise - predicted
            predicted += self.refine(leftovers * (usable & (abs(leftovers) <= self.displaced.limits)), cube, usable)
            predicted *= self.displaced.noise
            restored = predicted * subspace.sigma[self.junk, None, None] + subspace.mean[self.junk, None, None]
            result[self.changed] = np.where(usable, restored, cell[self.changed])[core.slices]
        return [result]


def _repaired(denoiser: Denoiser, cell: Array, junk: Array | list[int]) -> tuple[Array, Array]:
    """The whitened cube without faults, and the pixels that have any measurement."""
    values = cell[denoiser.bands]
    held, unknown = denoiser.screen(values)
    usable = np.asarray(~unknown.all(axis=0))
    if not usable.any():
        return np.zeros(values.shape, np.float32), usable
    cube = denoiser.repair(values, unknown)
    denoiser.remove_pure_stripes(cube)
    held[junk] = False
    if held.any():  # a guide's flat or saturated area is what it shows there, unless it is a fill value
        whitened = denoiser.subspace.whiten(values)
        np.copyto(cube, whitened, where=held & usable & (abs(whitened) < 1e5))
    return cube, usable
