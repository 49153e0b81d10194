"""A stream over anything that can give a range of its bytes."""

import io
from collections.abc import Callable
from typing import BinaryIO, cast

_AHEAD = 2**16  # bytes that a short read fetches


def ranged(fetch: Callable[[int, int], bytes], size: int, head: bytes = b"") -> BinaryIO:
    """`fetch` gets the first byte's place, and a count of bytes that are all there. `head` is known already."""
    return cast(BinaryIO, _Ranges(fetch, size, head))


class _Ranges(io.BufferedIOBase):
    """Each read takes one fetch at most, where `BufferedReader` would take two."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int, head: bytes) -> None:
        self.fetch, self.size, self.place = fetch, size, 0
        self.held, self.held_from = head, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (place := offset + (0, self.place, self.size)[whence]) < 0:
            raise OSError("seek before the start")
        self.place = place
        return place

    def read(self, size: int | None = -1) -> bytes:
        left, start = self.size - self.place, self.place - self.held_from
        if (count := left if size is None or size < 0 else min(size, left)) <= 0:
            return b""
        if start >= 0 and start + count <= len(self.held):
            found = self.held[start : start + count]
        elif count >= _AHEAD:
            found = self.fetch(self.place, count)
        else:
            self.held, self.held_from = self.fetch(self.place, min(_AHEAD, left)), self.place
            found = self.held[:count]
        self.place += len(found)
        return found
