"""A photo's alpha band, which says how opaque a pixel is."""

from dataclasses import dataclass

import numpy as np

from clearcube.methods.contract import Footprint, Method, Model, Sampler
from clearcube.ops.filters import filled
from clearcube.ops.resampling import enlarge
from clearcube.raster import Array
from clearcube.raster.window import Window


@dataclass(frozen=True)
class WithOpacity:
    """The method for the colours, and bicubic for the last band.

    The colour of a transparent pixel is a gap to the method. So it takes its neighbours' and leaves no dark fringe.
    """

    method: Method

    def footprint(self, shape: tuple[int, int, int]) -> Footprint:
        return self.method.footprint((shape[0] - 1, *shape[1:]))

    def fit(self, scene: Sampler) -> Model:
        return _Model(self.method.fit(_Colours(scene)), self.footprint(scene.shape).scale)


@dataclass(frozen=True)
class _Colours:
    scene: Sampler

    @property
    def shape(self) -> tuple[int, int, int]:
        bands, rows, columns = self.scene.shape
        return bands - 1, rows, columns

    def sample(self, side: int, samples: int) -> Array:
        return _visible(self.scene.sample(side, samples))


@dataclass(frozen=True)
class _Model:
    colours: Model
    scale: int

    def map(self, cell: Array, core: Window) -> Array:
        return np.vstack([self.colours.map(_visible(cell), core), enlarge(filled(cell[-1:].copy()), self.scale, core)])


def _visible(cube: Array) -> Array:
    return np.where(cube[..., -1:, :, :] == 0, np.nan, cube[..., :-1, :, :])
