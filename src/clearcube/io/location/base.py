"""What every kind of location can do."""

import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple

from clearcube.errors import MissingInputError

Where = str | PathLike[str]
"""A path, a URL, or a `Location`."""


class Status(NamedTuple):
    size: int = 0
    version: object = None
    """Changes when the contents do."""
    is_dir: bool = False


class Label(str):
    """A remote location's text, without credentials. `Location.of` gives back the location, which has them."""

    location: "Location"

    def __str__(self) -> str:
        return self


class Location(ABC):
    """A file or folder that is only read. It can be pickled, and its text is fit for messages and histories."""

    @staticmethod
    def of(where: Where) -> "Location":
        from clearcube.io.location.parsing import parsed  # which needs every subclass

        if isinstance(where, Label):
            return where.location
        return where if isinstance(where, Location) else parsed(where)

    @property
    @abstractmethod
    def text(self) -> str: ...

    @property
    @abstractmethod
    def identity(self) -> Hashable:
        """The same for every name of one file, and free of credentials."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> "Location":
        """Itself, at the top."""

    @abstractmethod
    def __truediv__(self, name: str) -> "Location": ...

    @abstractmethod
    def status(self) -> Status | None:
        """None if it does not exist."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """Its bytes, in any order. Only those that are read are fetched."""

    @property
    def gdal_name(self) -> str:
        """Empty unless GDAL reads it by its own means. It may hold credentials."""
        return ""

    def companions(self) -> list[str] | None:
        """The names, with its own, among which GDAL should look for its sidecars. None if it must try them all."""
        return [other.name for other in self.siblings(self.stem)]

    def children(self) -> list["Location"]:
        """What a folder holds, by name. A server does not tell."""
        return []

    @property
    def path(self) -> Path | None:
        """Absolute, if it is a plain file or folder of this machine."""
        return None

    @property
    def is_remote(self) -> bool:
        return False

    @property
    def is_archive(self) -> bool:
        """An archive counts as a folder."""
        return False

    @property
    def is_pattern(self) -> bool:
        """Whether it stands for the files that its wildcards match."""
        return False

    @cached_property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @cached_property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parents(self) -> list["Location"]:
        return [] if (parent := self.parent) == self else [parent, *parent.parents]

    @property
    def given(self) -> Path | str:
        """As callers of the library name it."""
        return Path(self.text) if self.path else str(self)

    def exists(self) -> bool:
        return self.status() is not None

    def is_dir(self) -> bool:
        return bool((status := self.status()) and status.is_dir)

    def is_file(self) -> bool:
        return bool((status := self.status()) and not status.is_dir)

    def require(self) -> Status:
        """Its status, or an error that says why it has none."""
        if not (status := self.status()):
            raise MissingInputError(f"{self}: does not exist; check the name and the folder")
        return status

    def recheck(self) -> None:
        """After a library has failed to read it: raise what keeps it from being read, if anything does."""
        self.require()

    @property
    def size(self) -> int:
        return self.require().size

    def fingerprint(self) -> str:
        """The same only for the same file with the same contents."""
        return repr((self.identity, self.status()))

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def read_text(self) -> str:
        """As UTF-8, with any line ends. Other bytes become U+FFFD."""
        return self.read_bytes().decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")

    def siblings(self, prefix: str = "") -> list["Location"]:
        """Those in its folder whose names begin so, in any letter case."""
        return [other for other in self.parent.children() if other.name.lower().startswith(prefix.lower())]

    def sibling(self, name: str) -> "Location | None":
        """The file of that name in its folder. Any letter case will do, except on a server."""
        if (exact := self.parent / name).is_file():
            return exact
        return next((each for each in self.siblings(name) if len(each.name) == len(name) and each.is_file()), None)

    def walk(self) -> Iterator["Location"]:
        """The files in a folder and in all below it."""
        for child in self.children():
            yield from child.walk() if child.is_dir() else [child]

    def entered(self) -> "Location":
        """The folder within it if it is an archive, and else itself."""
        from clearcube.io.location.archive import SUFFIXES, Member

        return Member(self) if self.name.lower().endswith(SUFFIXES) and self.is_file() else self

    @cached_property
    def on_disk(self) -> Path:
        """For a library that takes only a file's name. It is a temporary copy where it must be."""
        with self.open() as stream:
            return self._copied(stream)

    def _copied(self, stream: BinaryIO) -> Path:
        with (copy := self._scratch() / "copy").open("wb") as file:
            shutil.copyfileobj(stream, file, 2**23)
        return copy

    def _scratch(self) -> Path:
        """A folder that lasts as long as this object."""
        folder = tempfile.mkdtemp(prefix="clearcube-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "on_disk"}

    def __str__(self) -> str:
        if not self.is_remote:
            return self.text
        label = Label(self.text)
        label.location = self
        return label

    def __fspath__(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"Location({self.text!r})"

    def __lt__(self, other: "Location") -> bool:
        return PurePosixPath(self.text) < PurePosixPath(other.text)
