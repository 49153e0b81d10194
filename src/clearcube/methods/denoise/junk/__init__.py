"""Restoring junk bands: repair their faults, predict them from clean bands, and add their own signal."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from clearcube.errors import band_number, for_page
from clearcube.methods.contract import Cell, Input, Model, Tiling
from clearcube.methods.denoise.auto import AutoDenoiser
from clearcube.methods.denoise.auto.diagnosis import diagnose, pixel_noise
from clearcube.methods.denoise.auto.model import Denoiser, Unchanged
from clearcube.methods.denoise.junk.displaced import Displaced
from clearcube.methods.denoise.junk.notes import notes
from clearcube.methods.denoise.junk.regression import Regression, sharing_noise
from clearcube.methods.denoise.junk.sample import Sample
from clearcube.methods.denoise.junk.selection import Named, choose
from clearcube.ops.bounds import Bounds
from clearcube.raster import Array
from clearcube.raster.bands import Bands
from clearcube.raster.window import Window

logger = logging.getLogger(__name__)

_HALO = 8
_FILL = 1e5  # noise deviations from the mean, beyond which a value is a fill

Refiner = Callable[[Array, Array, Array], Array]
"""From the junk bands' residuals, the whole cube and its usable pixels, to the signal in those residuals."""


@dataclass(frozen=True)
class BandRestorer:
    physical: ClassVar = False
    bands: Bands | None
    guides: Bands | None
    learn: Callable[[Sample], Refiner]
    cube: AutoDenoiser
    """It measures the noise and finds the faults."""
    whole: bool = False
    """Whether it also denoises the other bands."""
    plain: bool = False
    """Whether the refiner gets the bands as they are, with no repair and no regression."""

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        tiling = self.cube.tiling(inputs)
        return tiling._replace(halo=_HALO, pixel_bytes=tiling.pixel_bytes + 24 * inputs[0].shape[0])

    def fit(self, inputs: Sequence[Input]) -> Model:
        (scene,) = inputs
        named, windows = Named.of(scene, self.bands, self.guides), self.cube.sample(scene)
        denoiser = self.cube.denoiser(windows)
        junk, guides = choose(named, diagnose(denoiser))
        others = self.cube.model(scene, windows, denoiser) if self.whole else Unchanged()
        for band in sorted(set(named.bands or ()) - set(junk)):
            logger.warning("%s: band %d is empty or constant, and stays as it is", scene.name, band_number(band))
        if not junk or not denoiser:
            logger.warning("%s: has no band to restore", scene.name)
            return others
        places = denoiser.bands
        junk, guides = places.searchsorted(junk).tolist(), places.searchsorted(guides).tolist()
        repaired = [_repaired(denoiser, window, junk, plain=self.plain) for window in windows]
        cubes, usable = map(np.stack, zip(*repaired, strict=True))
        whole = Window(0, 0, *scene.shape[1:])
        lone_cell = windows[0].shape == scene.shape and whole.split(self.tiling(inputs).cell) == [[whole]]
        known = (windows[0], repaired[0]) if lone_cell else None
        del repaired
        displaced = Displaced.none(len(junk)) if self.plain else Displaced.remove(cubes, usable, junk, guides, places)
        barred = sharing_noise(denoiser.subspace.correlation, junk, guides) if named.guides is None else None
        sample = Sample.of(cubes, usable, places, junk, guides, pixel_noise(denoiser)[1], barred, plain=self.plain)
        sample = sample.without_own_signal(denoiser.streaked[junk])
        refine = self.learn(sample)
        for note in notes(sample).values():
            logger.warning("%s: %s", scene.name, note)
        bounds, found = Bounds.of(windows, scene.profile.bands), {**others.findings, **for_page(lambda: notes(sample))}
        return Restorer(self, denoiser, sample.junk, sample.regression, displaced, refine, others, bounds, found, known)


@dataclass(frozen=True)
class Restorer:
    method: BandRestorer
    denoiser: Denoiser
    junk: Array
    regression: Regression
    displaced: Displaced
    refine: Refiner
    others: Model
    bounds: Bounds
    findings: Mapping[str, str]
    known: tuple[Array, tuple[Array, Array]] | None
    """A scene of one cell is its own sample, which the fit has repaired already."""

    @property
    def changed(self) -> Array:
        return self.denoiser.bands if self.method.whole else self.denoiser.bands[self.junk]

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        cell, subspace, bands = cells[0].values, self.denoiser.subspace, self.denoiser.bands[self.junk]
        result = self.others.map(cells, core)[0].copy()
        if self.known and cell.tobytes() == self.known[0].tobytes():
            cube, usable = self.known[1]
        else:
            cube, usable = _repaired(self.denoiser, cell, self.junk, plain=self.method.plain)
        if usable.any():
            predicted = self.regression(cube)
            residuals = cube[self.junk] / self.displaced.noise - predicted
            predicted += self.refine(residuals * (usable & (abs(residuals) <= self.displaced.limits)), cube, usable)
            predicted *= self.displaced.noise
            restored = predicted * subspace.sigma[self.junk, None, None] + subspace.mean[self.junk, None, None]
            bounds = Bounds(self.bounds.low[bands], self.bounds.high[bands]).admitting(cell[bands])
            result[bands] = np.where(usable, bounds.clip(restored), cell[bands])[core.slices]
        return [result]


def _repaired(denoiser: Denoiser, cell: Array, junk: Array | list[int], *, plain: bool) -> tuple[Array, Array]:
    """The whitened cube without gaps and, unless it is to be plain, without faults; and the pixels that have data."""
    values = cell[denoiser.bands]
    held, unknown = denoiser.screen(values)
    usable = np.asarray(~unknown.all(axis=0))
    if not usable.any():
        return np.zeros(values.shape, np.float32), usable
    if plain:
        cube = denoiser.subspace.whiten(values)
        denoiser.subspace.fill(cube, ~(abs(cube) < _FILL) | ~usable)
        return cube, usable
    cube = denoiser.repair(values, unknown)
    denoiser.remove_pure_stripes(cube)
    held[junk] = False
    if held.any():  # a guide's flat or saturated area is what it shows there
        whitened = denoiser.subspace.whiten(values)
        np.copyto(cube, whitened, where=held & usable & (abs(whitened) < _FILL))
    return cube, usable
