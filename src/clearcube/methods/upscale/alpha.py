"""A photo's alpha band, which says how opaque a pixel is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from clearcube.methods.contract import Cell, Input, Method, Model, Tiling
from clearcube.ops.filters import filled
from clearcube.ops.resampling import enlarge
from clearcube.ops.sensor import BandSensors, Sensor
from clearcube.raster import Array
from clearcube.raster.profile import Profile
from clearcube.raster.window import Window


@dataclass(frozen=True)
class WithAlpha:
    """The method for the colours, and bicubic for the last band.

    The colour of a transparent pixel is a gap to the method. So it takes its neighbours' and leaves no dark fringe.
    """

    physical: ClassVar = False
    method: Method

    @property
    def caution(self) -> str | None:
        return getattr(self.method, "caution", None)

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        return self.method.tiling([_Colours(inputs[0])])

    def fit(self, inputs: Sequence[Input]) -> Model:
        return _Model(self.method.fit([_Colours(inputs[0])]), self.tiling(inputs).scale)


@dataclass(frozen=True)
class _Colours:
    scene: Input

    @property
    def name(self) -> str:
        return self.scene.name

    @property
    def profile(self) -> Profile:
        return replace(self.scene.profile, bands=self.scene.profile.bands[:-1])

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.profile.shape

    def read(self, window: Window) -> Array:
        return _visible(self.scene.read(window))

    def sample(self, side: int, samples: int) -> Array:
        return _visible(self.scene.sample(side, samples))

    def windows(self, side: int, samples: int) -> list[Window]:
        return self.scene.windows(side, samples)


@dataclass(frozen=True)
class _Model:
    colours: Model
    scale: int

    @property
    def findings(self) -> Mapping[str, str]:
        return getattr(self.colours, "findings", {})

    @property
    def sensor(self) -> Sensor | BandSensors:
        return getattr(self.colours, "sensor", Sensor(self.scale))

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        cell, window = cells[0]
        (colours,) = self.colours.map([Cell(_visible(cell), window)], core)
        return [np.vstack([colours, enlarge(filled(cell[-1:].copy()), self.scale, core)])]


def _visible(cube: Array) -> Array:
    return np.where(cube[..., -1:, :, :] == 0, np.nan, cube[..., :-1, :, :])
