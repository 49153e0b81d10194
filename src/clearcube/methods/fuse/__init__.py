"""Methods that predict a fine image for a date, and what such a method is."""

from collections.abc import Callable
from typing import Protocol

from clearcube.methods.contract import Tiling
from clearcube.methods.fuse.series import Series
from clearcube.raster import Array
from clearcube.raster.window import Window


class Prediction(Protocol):
    """A method's plan for one date. It can be pickled, and several threads may call it at once."""

    def map(self, prepared: Array, context: Window, core: Window) -> tuple[Array, ...]:
        """The image in the core of a cell, and its standard deviation if that was asked for.

        `context` is the cell with its halo, in the scene, and `core` counts from its corner.
        """


Preparation = Callable[[Array, Window], Array]
"""From a cell's (date, band, row, column) fine values, and its place, to what the predictions for all dates share."""


class Predictor(Protocol):
    """A method that has been fitted to a series."""

    @property
    def prepare(self) -> Preparation: ...

    def plan(self, day: int) -> Prediction: ...


class Fuser(Protocol):
    """A frozen dataclass, whose fields are its options. `dates.AtDates` makes it a `Method`."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the images that it gives for each date."""

    def reaches(self, days: Array, day: int) -> bool:
        """Whether fine images of these days let it predict that one."""

    def tiling(self, series: Series) -> Tiling: ...

    def fit(self, series: Series) -> Predictor: ...


def cell_side(dates: int, bands: int) -> int:
    """A cell of all dates and bands holds a few million samples at most."""
    return next((side for side in (256, 128, 64) if dates * bands * side**2 <= 2**22), 32)
