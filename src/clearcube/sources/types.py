"""What callers may pass. Nothing here needs xarray to be installed."""

import sys
from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, Protocol, TypeGuard, TypeVar

from clearcube.raster import Array


class DataArray(Protocol):
    """xarray's."""

    @property
    def dims(self) -> Any: ...

    @property
    def variable(self) -> Any: ...


FilePath = str | PathLike[str]
Source = FilePath | Array | DataArray
Masks = Source | Sequence[Source] | None
Box = Sequence[float] | None
SeriesSource = FilePath | Sequence[FilePath] | Mapping[Any, Source] | DataArray
Dates = str | date | Sequence[Any]
AnyArray = TypeVar("AnyArray", bound=Array | DataArray)


def is_path(source: object) -> TypeGuard[FilePath]:
    return isinstance(source, str | PathLike)


def is_dataarray(source: object) -> bool:
    """Whoever has one has imported xarray."""
    return "xarray" in sys.modules and isinstance(source, sys.modules["xarray"].DataArray)
