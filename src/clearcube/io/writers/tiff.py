"""Where a little-endian TIFF's tiles lie, which GDAL neither lets us choose nor checks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from clearcube.raster import Array

_TILE_OFFSETS, _TILE_BYTE_COUNTS = 324, 325
_INTEGERS = {3: "<u2", 4: "<u4", 16: "<u8"}  # by TIFF's number for the type
_BIGTIFF = 43
_PAGE = 4096


def with_blocks_after(head: bytearray, block_bytes: int) -> bytes:
    """The start of a file whose tiles follow it in their order, from that of a file that has none yet."""
    head = head + bytes(-len(head) % _PAGE)
    offsets, counts = next(_tiles(np.frombuffer(head, np.uint8)))
    offsets[:], counts[:] = len(head) + block_bytes * np.arange(len(offsets)), block_bytes
    return bytes(head)


def check_whole(path: Path, images: int, trailer: int = 0) -> None:
    """Raise an OSError unless the file has that many images, masks and overviews, with every tile of each."""
    try:
        file = np.memmap(path, mode="r")
        whole = [
            counts.all() and (offsets.astype(np.int64) + counts.astype(np.int64)).max() + trailer <= len(file)
            for offsets, counts in _tiles(file)
        ]
    except (LookupError, ValueError, TypeError):  # a directory is cut
        whole = []
    if len(whole) != images or not all(whole):
        raise OSError("the file came out short")


def _tiles(file: Array) -> Iterator[tuple[Array, Array]]:
    """Each image's offsets and byte counts, as views of the file's bytes."""

    def at(place: int, kind: np.dtype | str, count: int = 1) -> Array:
        return np.ndarray(count, kind, file.data, place)

    word, tally = map(np.dtype, ("<u8", "<u8") if file[2] == _BIGTIFF else ("<u4", "<u2"))
    entry = np.dtype([("tag", "<u2"), ("type", "<u2"), ("count", word), ("value", word)])
    link = word.itemsize
    while directory := at(link, word).item():
        start = directory + tally.itemsize
        entries, lists = at(start, entry, at(directory, tally).item()), {}
        for index, (tag, code, count, place) in enumerate(entries.tolist()):
            if tag in (_TILE_OFFSETS, _TILE_BYTE_COUNTS):
                kind = np.dtype(_INTEGERS[code])
                inline = count * kind.itemsize <= word.itemsize  # then it stands in place of its own address
                lists[tag] = at(start + (index + 1) * entry.itemsize - word.itemsize if inline else place, kind, count)
        yield lists[_TILE_OFFSETS], lists[_TILE_BYTE_COUNTS]
        link = start + entries.nbytes
