"""GDAL's other virtual files, such as /vsigs/ and /vsigzip/. Only GDAL can read them."""

import uuid
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import BinaryIO

from clearcube.io.location.base import Location, Status
from clearcube.io.location.credentials import without_credentials


@dataclass(frozen=True, repr=False)
class Virtual(Location):
    spelt: str

    @property
    def text(self) -> str:
        return without_credentials(self.spelt)

    @property
    def identity(self) -> str:
        return self.text

    @property
    def name(self) -> str:
        return PurePosixPath(self.text).name

    @property
    def parent(self) -> "Virtual":
        return Virtual(self.spelt.rpartition("/")[0] or self.spelt)

    def __truediv__(self, name: str) -> "Virtual":
        return Virtual(f"{self.spelt}/{name}")

    @property
    def is_remote(self) -> bool:
        return True

    def status(self) -> Status:
        """Opening it will tell. Nothing shows that it is unchanged, so a stopped run starts afresh."""
        return Status(version=uuid.uuid4())

    def sibling(self, name: str) -> None:
        return None

    def entered(self) -> Location:
        return self

    def open(self) -> BinaryIO:
        raise OSError("only a single raster can be read from there")

    @property
    def gdal_name(self) -> str:
        return self.spelt
