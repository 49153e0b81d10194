"""The bounded sample on which a method is fitted."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from clearcube.errors import NoDataError
from clearcube.raster import Array
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window


@dataclass(frozen=True)
class SceneInput:
    """A scene as a method's `Input`."""

    scene: Scene
    physical: bool = False

    @property
    def name(self) -> str:
        return self.scene.name

    @property
    def profile(self) -> Profile:
        return self.scene.profile

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.profile.shape

    def read(self, window: Window) -> Array:
        return self.profile.floats(self.scene.read(window), physical=self.physical)

    def sample(self, side: int, samples: int) -> Array:
        best = self._best(side, samples)
        return np.stack([values for *_, values in best]) if len(best) > 1 else best[0][2][None]

    def windows(self, side: int, samples: int) -> list[Window]:
        return [window for _, window, _ in self._best(side, samples)]

    def _best(self, side: int, samples: int) -> list[tuple[float, Window, Array]]:
        bands, rows, columns = self.shape
        height, width = rows, columns
        if bands * rows * columns > samples:
            height = min(rows, max(side, side**2 // columns))
            width = min(columns, side**2 // height)
        count = max(samples // (bands * height * width), 1)
        best: list[tuple[float, Window, Array]] = []
        for window in _spread_windows(rows, columns, height, width):
            values = self.read(window)
            if (worth := _worth(values)) > 0:
                best = sorted([*best, (worth, window, values)], key=lambda found: -found[0])[:count]
            if len(best) == count and best[-1][0] == 1:
                break
        if not best:
            raise NoDataError(f"{self.name}: has no valid pixel; check its nodata value and masks")
        return best


def _spread_windows(rows: int, columns: int, height: int, width: int) -> list[Window]:
    """Windows that cover the scene, in an order of which every beginning is spread evenly over it."""
    places = product(range(-(-rows // height)), range(-(-columns // width)))
    ordered = sorted(places, key=lambda place: (0.5 + 0.754877666 * place[0] + 0.569840291 * place[1]) % 1)
    corners = [(min(row * height, rows - height), min(column * width, columns - width)) for row, column in ordered]
    return [Window(top, left, top + height, left + width) for top, left in corners]


def _worth(values: Array) -> float:
    """1 if half the pixels have data that varies, less for collars and fill, and 0 without any data."""
    pixels = values.reshape(len(values), -1)
    here, beside = pixels[:, :-1:17], pixels[:, 1::17]
    varying = ((here < beside) | (here > beside)).any(axis=0).sum() / max(here.shape[1], 1)
    return min(2 * float(varying), 1) or 1e-9 * (not np.isnan(values).all())
