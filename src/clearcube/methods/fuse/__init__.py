"""Methods that predict a fine image for a date, and what such a method is."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from clearcube.methods.contract import Tiling
from clearcube.methods.fuse.series import Series
from clearcube.ops.bounds import Bounds
from clearcube.raster import Array
from clearcube.raster.window import Window


class Prepared(NamedTuple):
    """What the predictions from the same fine dates share, in one cell."""

    values: Array
    """(date, band, row, column)."""
    rejected: Array
    """(date, row, column): the pixels that are not believed."""


Preparation = Callable[[Array, Window], Prepared]
"""Takes a cell's (date, band, row, column) fine values, and its place."""


class Prediction(Protocol):
    """A method's model of one date. It can be pickled, and several threads may call it at once."""

    @property
    def bounds(self) -> Bounds | None:
        """What keeps its images physical."""

    def map(self, prepared: Array, context: Window, core: Window) -> tuple[Array, ...]:
        """The image in the core of a cell, and its standard deviation if that was asked for.

        `context` is the cell with its halo, in the scene, and `core` counts from its corner.
        """


class Predictor(Protocol):
    """A method that has been fitted to some neighbouring fine dates."""

    @property
    def prepare(self) -> Preparation: ...

    def at(self, day: int) -> Prediction: ...


class Fuser(Protocol):
    """A frozen dataclass, whose fields are its options. `dates.AtDates` makes it a `Method`."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the images that it gives for each date."""

    def reaches(self, series: Series, day: int) -> bool:
        """Whether it can predict that day."""

    def tiling(self, series: Series) -> Tiling: ...

    def fit(self, series: Series, days: tuple[int, ...]) -> Predictor: ...


def cell_side(bands: int) -> int:
    """A cell of all neighbouring dates and all bands holds some million samples at most."""
    return 256 if bands <= 10 else 128
