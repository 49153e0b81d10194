"""A scene that no one file is: band files, a STAC item, or one date of a stack or a cube."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, BinaryIO

from clearcube.io.location import Location
from clearcube.io.location.base import Status
from clearcube.raster.scene import Scene

if TYPE_CHECKING:
    from clearcube.io.products import Request


@dataclass(frozen=True, repr=False, eq=False)
class Assembled(Location):
    """It goes wherever a path does, so it can be one of a batch or a series, and a run on it can be resumed."""

    within: Location
    """The file or folder that it was found in."""
    title: str
    day: date | None

    @abstractmethod
    def scene(self, request: "Request") -> Scene: ...

    @property
    def text(self) -> str:
        return str(self.within) if self.title == self.within.name else f"{self.within} ({self.title})"

    @property
    def identity(self) -> Hashable:
        return self.within.identity, self.title

    @property
    def name(self) -> str:
        return self.title

    @property
    def stem(self) -> str:
        return self.title

    @property
    def suffix(self) -> str:
        return ""

    @property
    def parent(self) -> Location:
        return self.within

    @property
    def gdal_name(self) -> str:
        return self.within.gdal_name

    def __truediv__(self, name: str) -> Location:
        return self.within / name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Assembled) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash((self.within, self.title))

    def status(self) -> Status:
        return Status()

    def open(self) -> BinaryIO:
        return self.within.open()
