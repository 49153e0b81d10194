"""Lends a location's bytes to GDAL, through rasterio's Python opener.

GDAL could fetch a URL itself. But it takes a tag, mask or sidecar that a failing server withholds for one that is not
there, remembers failures, repeats credentials in its messages, and waits for the server with all Python threads held.
"""

import atexit
import io
import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import Context
from functools import cache
from typing import Any, BinaryIO, TypeVar
from weakref import WeakValueDictionary

import rasterio
from rasterio.abc import MultiByteRangeResourceContainer

from clearcube.errors import InputError
from clearcube.io.location import Location

T = TypeVar("T")

_ANCHOR = "anchor.vrt"
_VRT = b"""<VRTDataset rasterXSize="1" rasterYSize="1">
<GeoTransform>0, 2, 0, 0, 0, -2</GeoTransform><VRTRasterBand/></VRTDataset>"""
_mounts: WeakValueDictionary[str, "Mount"] = WeakValueDictionary()
_numbers, _lock = itertools.count(), threading.Lock()


class Mount:
    """A file and its folder, under a name of GDAL's. The first failure to read them ends its use."""

    def __init__(self, file: Location) -> None:
        with _lock:
            prefix, self.context = _plugin()
            _mounts[number := str(next(_numbers))] = self
        self.file, self.own = file, file.name or "file"
        self.name, self.files = f"{prefix}{number}/{self.own}", {self.own: file}
        self.failure: BaseException | None = None

    def run(self, action: Callable[[], T]) -> T:
        """On a thread of its own, because a Ctrl-C within a call from GDAL would be lost."""
        outcome: Future[T] = Future()

        def work() -> None:
            try:
                outcome.set_result(action())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=self.context.copy().run, args=[work], daemon=True).start()
        try:
            outcome.exception()
        except BaseException as error:
            self.failure = error
        self.check()
        return outcome.result()

    def check(self) -> None:
        if self.failure:
            raise self.failure

    def adopt(self) -> None:
        """Lets the calling thread use it too."""
        for variable, value in self.context.items():
            variable.set(value)

    def guarded(self, action: Callable[[], T], otherwise: T) -> T:
        """No exception can pass through GDAL, so it waits for `check`."""
        try:
            return otherwise if self.failure else action()
        except BaseException as error:
            self.failure = error
            return otherwise

    def among(self, names: Sequence[str]) -> list[Location]:
        """The files that GDAL's names stand for, as far as they are this mount's."""
        folder = self.name.removesuffix(self.own)
        return [self.locate(name.removeprefix(folder)) for name in names if name.startswith(folder)]

    def locate(self, name: str) -> Location:
        if name not in self.files:
            place = self.file.parent
            for part in name.split("/"):
                place = place.parent if part == ".." else place if part in ("", ".") else place / part
            self.files[name] = place
        return self.files[name]


@cache
def _plugin() -> tuple[str, Context]:
    """GDAL's list of file systems is not safe for threads, so ours is added once, by a dataset that stays open.

    rasterio keeps its openers in context variables, which every thread that reads must have.
    """
    context = Context()
    anchor = context.run(rasterio.open, _ANCHOR, opener=_Files())
    atexit.register(context.run, anchor.close)
    return anchor.name.removesuffix(_ANCHOR), context


def _asked(path: str, question: Callable[[Mount, Location], T | None]) -> T:
    number, _, name = path.partition("/")
    mount = _mounts.get(number)
    if not mount or (answer := mount.guarded(lambda: question(mount, mount.locate(name)), None)) is None:
        raise FileNotFoundError(path)
    return answer


class _Files(MultiByteRangeResourceContainer):  # type: ignore[misc]
    def open(self, path: str, mode: str = "r", **_: Any) -> Any:
        if path == _ANCHOR:
            return io.BytesIO(_VRT)
        return _asked(path, lambda mount, file: _Stream(mount, file.open()) if file.is_file() else None)

    def size(self, path: str) -> int:
        return len(_VRT) if path == _ANCHOR else _asked(path, lambda _, file: file.size if file.is_file() else None)

    def isfile(self, path: str) -> bool:
        return path == _ANCHOR or _asked(path, lambda _, file: file.is_file())

    def isdir(self, path: str) -> bool:
        return False

    def ls(self, path: str) -> list[str]:
        """Without a list, GDAL asks for dozens of sidecars."""
        return _asked(path, lambda mount, folder: mount.file.companions() if folder == mount.file.parent else None)

    def mtime(self, path: str) -> int:
        return 0

    def rm(self, path: str) -> None:
        raise PermissionError(path)


class _Stream(io.RawIOBase):
    def __init__(self, mount: Mount, stream: BinaryIO) -> None:
        self.mount, self.stream = mount, stream

    def read(self, size: int = -1) -> bytes:
        return self.mount.guarded(lambda: self.stream.read(size), b"")

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.mount.guarded(lambda: self.stream.seek(offset, whence), 0)

    def tell(self) -> int:
        return self.stream.tell()

    def get_byte_ranges(self, offsets: Sequence[int], sizes: Sequence[int]) -> list[bytes]:
        """With this, GDAL asks for neighbouring tiles together."""

        def part(offset: int, size: int) -> bytes:
            self.seek(offset)
            if len(found := self.read(size)) < size and not self.mount.failure:  # rasterio would not notice
                self.mount.failure = InputError(f"{self.mount.file}: is truncated; copy the file again")
            return found.ljust(size, b"\0")

        return list(map(part, offsets, sizes))

    def close(self) -> None:
        self.stream.close()
