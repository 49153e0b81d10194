"""What a method is. The engine does everything else: files, tiles, nodata, threads and memory.

A method has one or more inputs, which cover the same ground, each in its own number of pixels. Cells lie on the first.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from clearcube.raster import Array
from clearcube.raster.profile import Profile
from clearcube.raster.window import Window


class Input(Protocol):
    """A scene as a method sees it while fitting: floats, with NaN for nodata."""

    @property
    def name(self) -> str:
        """What messages call it."""

    @property
    def profile(self) -> Profile: ...

    @property
    def shape(self) -> tuple[int, int, int]:
        """Bands, rows and columns."""

    def read(self, window: Window) -> Array: ...

    def sample(self, side: int, samples: int) -> Array:
        """(window, band, row, column): windows about `side` pixels square, from all over the scene's data.

        They hold about `samples` values in all. A small scene comes whole, as one window.
        """

    def windows(self, side: int, samples: int) -> list[Window]:
        """Where those lie."""


class Cell(NamedTuple):
    """One input's part of a cell with its halo."""

    values: Array
    """Floats with NaN for nodata, which must be left unchanged."""
    window: Window
    """Where they lie in that input."""


class Model(Protocol):
    """A fitted method. It can be pickled, and several threads may call it at once.

    If it has an attribute `changed`, that lists the only bands that it changes, and the others keep their bits.
    """

    def map(self, cells: Sequence[Cell], core: Window) -> Sequence[Array]:
        """An image for each output, without the halo. `core` counts from the corner of the first input's cell."""


class Tiling(NamedTuple):
    """How a method divides a scene and the memory that it needs, known before it is fitted.

    Sizes are in the first input's pixels.
    """

    cell: int
    """The side of the squares that `map` gets: a multiple of 16, and the same whatever the memory budget."""
    halo: int
    """The margin of context around each cell."""
    pixel_bytes: int
    """The memory that `map` takes for each pixel of a cell."""
    fit_bytes: int = 0
    """The memory that `fit` takes."""
    scale: int = 1
    """How many of the outputs' pixels span one of the first input's."""
    fine_bytes: int = 0
    """The memory that `map` takes besides, for each pixel of its result."""
    held_bytes: int = 0
    """The memory that it holds throughout, with the libraries that it loads."""
    date_bytes: int = 0
    """In fusion, the memory that it holds for each date that is being mapped."""


class Method(Protocol):
    """A frozen dataclass, whose fields are its options."""

    @property
    def physical(self) -> bool:
        """Whether it gets and gives physical values, and marks its outputs' gaps itself, with NaN.

        Otherwise it restores its first input: in that one's stored units, and with that one's gaps.
        """

    def tiling(self, inputs: Sequence[Input]) -> Tiling: ...

    def fit(self, inputs: Sequence[Input]) -> Model:
        """Learn what holds for the whole scene."""
