"""A stream over anything that can give a range of its bytes."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

_BUFFER = 2**16


def ranged(fetch: Callable[[int, int], bytes], size: int) -> BinaryIO:
    """`fetch` gets the first byte's place, and a count of bytes that are all there."""
    return io.BufferedReader(_Ranges(fetch, size), _BUFFER)


class _Ranges(io.RawIOBase):
    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self.fetch, self.size, self.place = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (place := offset + (0, self.place, self.size)[whence]) < 0:
            raise OSError("seek before the start")
        self.place = place
        return place

    def readall(self) -> bytes:
        return self._take(self.size)

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        found = self._take(len(view))
        view[: len(found)] = found
        return len(found)

    def _take(self, most: int) -> bytes:
        count = min(most, self.size - self.place)
        found = self.fetch(self.place, count) if count > 0 else b""
        self.place += len(found)
        return found
