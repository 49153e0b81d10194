"""Files and folders of this machine."""

import errno
import os
import re
import stat
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import BinaryIO

from clearcube.errors import InputError
from clearcube.io.location.base import Location, Status

_MENDS = {errno.ENAMETOOLONG: "give a shorter name", errno.ELOOP: "mend the link"}
_SETTLED_SECONDS = 0.1  # a folder's time is not exact, so one that has just changed may change again unseen


def unreadable(name: object, error: OSError) -> InputError:
    mend = _MENDS.get(error.errno or 0, "check its permissions")
    return InputError(f"{name}: cannot be read ({error.strerror or error}); {mend}")


@dataclass(frozen=True, repr=False)
class Local(Location):
    spelt: Path
    start: Path = field(default_factory=Path.cwd)
    """Where a relative path starts. A worker, or the caller later on, may be elsewhere."""

    @cached_property
    def text(self) -> str:
        return str(self.spelt)

    @cached_property
    def path(self) -> Path:
        return self.start / self.spelt

    @cached_property
    def identity(self) -> str:
        return os.path.realpath(self.path)

    @cached_property
    def name(self) -> str:
        return self._named.name

    @cached_property
    def parent(self) -> "Local":
        return Local(self._named.parent, self.start)

    @cached_property
    def _named(self) -> Path:
        return Path(self.identity) if self.spelt.name in ("", "..") else self.spelt

    def __truediv__(self, name: str) -> "Local":
        return Local(self.spelt / name, self.start)

    @property
    def is_pattern(self) -> bool:
        return any(sign in self.text for sign in "*?") and not self.exists()

    def status(self) -> Status | None:
        try:
            found = self.path.stat()
        except (OSError, ValueError):
            return None
        return Status(found.st_size, (found.st_mtime_ns, found.st_ctime_ns), stat.S_ISDIR(found.st_mode))

    def require(self) -> Status:
        try:
            with suppress(FileNotFoundError, NotADirectoryError, ValueError):
                self.path.stat()
        except OSError as error:
            raise unreadable(self, error) from error
        return super().require()

    def recheck(self) -> None:
        try:
            if self.require().is_dir:
                self.children()
            else:
                self.open().close()
        except PermissionError as error:
            raise unreadable(self, error) from error

    def open(self) -> BinaryIO:
        return self.path.open("rb")

    def children(self) -> list[Location]:
        return [self / name for name in sorted(os.listdir(self.path))]  # noqa: PTH208

    def walk(self) -> Iterator[Location]:
        for folder, _, names in sorted(os.walk(self.path)):  # which follows no link, and so no loop
            yield from (self / str(Path(folder, name).relative_to(self.path)) for name in sorted(names))

    def siblings(self, prefix: str = "") -> list[Location]:
        """From a listing that is kept while the folder stays the same, so that a batch takes linear time."""
        folder, prefix = self.parent, prefix.lower()
        try:
            changed = folder.path.stat().st_mtime_ns
            settled = abs(time.time() - changed / 1e9) > _SETTLED_SECONDS
            names = (_listing if settled else _listing.__wrapped__)(folder.path, changed)
        except OSError:  # a folder may give its files and not their names
            return []
        first, last = (bisect_left(names, end, key=str.lower) for end in (prefix, prefix + "\U0010ffff"))
        return [folder / name for name in names[first:last]]

    @property
    def gdal_name(self) -> str:
        return str(self.on_disk)

    @cached_property
    def on_disk(self) -> Path:
        """C libraries take only UTF-8 names. A file with another gets a link, and so do its sidecars."""
        if _legible(str(self.path)) == str(self.path):
            return self.path
        links = self._scratch()
        if _legible(self.name) == self.name:
            (links / "folder").symlink_to(self.path.parent)
            return links / "folder" / self.name
        for name in {self.name, *(other.name for other in self.siblings(self.stem))}:
            with suppress(FileExistsError):
                (links / _legible(name)).symlink_to(self.path.with_name(name))
        return links / _legible(self.name)


def _legible(text: str) -> str:
    """Python holds each byte that is no UTF-8 as a surrogate."""
    return re.sub("[\udc80-\udcff]", "_", text)


@lru_cache(64)
def _listing(folder: Path, _changed: int) -> list[str]:
    return sorted(sorted(os.listdir(folder)), key=str.lower)  # noqa: PTH208
