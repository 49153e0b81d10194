"""TIFF's directories of tags, in which every format keeps EXIF.

Values pass as bytes with their types. Pillow would choose types anew, and GDAL gives only text.
"""

import os
import struct
from dataclasses import dataclass
from io import BytesIO
from typing import BinaryIO

import numpy as np

from clearcube.raster.picture import LONG, Directory, Entry, Picture

EXIF, GPS, XMP = 34665, 34853, 700
EMPTY = b"II*\0\0\0\0\0"
_BYTE, _LONG8 = 1, 16
# By type: the bytes of one number, and of one value.
_WIDTHS = {1: 1, 2: 1, 3: 2, 4: 4, 5: 4, 6: 1, 7: 1, 8: 2, 9: 4, 10: 4, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}
_SIZES = _WIDTHS | {5: 8, 10: 8}
_MOST_TAGS, _MOST_BYTES = 4096, 2**24  # in one directory


@dataclass(frozen=True)
class Tiff:
    stream: BinaryIO
    order: str
    big: bool

    @classmethod
    def of(cls, stream: BinaryIO) -> "Tiff":
        stream.seek(0)
        start = stream.read(4)
        return cls(stream, ">" if start[:2] == b"MM" else "<", b"+" in start[2:])

    @property
    def word(self) -> int:
        """The bytes of an address."""
        return 8 if self.big else 4

    @property
    def forms(self) -> tuple[str, str]:
        """Of a directory's count, and of an entry: its tag, type and count, and its value or that value's address."""
        return (f"{self.order}Q", f"{self.order}HHQ8s") if self.big else (f"{self.order}H", f"{self.order}HHI4s")

    def entries(self, place: int | None = None) -> list[tuple[int, int, int, bytes]]:
        """Of the directory at that place, or else of the first. As many as are whole."""
        place = self._address(self._at(self.word, self.word)) if place is None else place
        tally, size = map(struct.calcsize, self.forms)
        count = min(self._address(self._at(place, tally)), _MOST_TAGS) if place else 0
        table = self._at(place + tally, count * size)
        return list(struct.iter_unpack(self.forms[1], table[: len(table) // size * size]))

    def places(self, most: int) -> list[int]:
        """Of its first directories."""
        tally, size = map(struct.calcsize, self.forms)
        found = [self._address(self._at(self.word, self.word))]
        while len(found) < most and found[-1]:
            link = found[-1] + tally + size * self._address(self._at(found[-1], tally))
            found.append(self._address(self._at(link, self.word)))
        return found

    def directory(self, wanted: set[int] | None = None, place: int | None = None) -> dict[int, Entry]:
        """Without the entries that are damaged, as a viewer would show the photo all the same."""
        found, room = {}, _MOST_BYTES
        for tag, kind, count, value in self.entries(place):
            if (wanted is None or tag in wanted) and 0 < (size := count * _SIZES.get(kind, 0)) <= room:
                data = value[:size] if size <= self.word else self._at(self._address(value), size)
                if len(data) == size:
                    numbers = np.frombuffer(data, f"{self.order}u{_WIDTHS[kind]}")
                    found[tag], room = Entry(kind, numbers.astype(f"<u{_WIDTHS[kind]}").tobytes()), room - size
        return found

    def _address(self, data: bytes) -> int:
        return int.from_bytes(data, "big" if self.order == ">" else "little")

    def _at(self, place: int, size: int) -> bytes:
        self.stream.seek(min(place, self.stream.seek(0, os.SEEK_END)))
        return self.stream.read(size)


def with_picture(head: bytes | bytearray, picture: Picture) -> bytearray:
    """A little-endian TIFF of at most one image, with a new first directory that also has the picture's tags."""
    file, tiff = bytearray(head), Tiff.of(BytesIO(head))

    def append(directory: Directory, held: list[tuple[int, int, int, bytes]]) -> int:
        entries = {entry[0]: entry for entry in held}
        for tag, (kind, data) in directory.items():
            file.extend(bytes(len(file) % 2))
            inline = len(data) <= tiff.word
            entries[tag] = tag, kind, len(data) // _SIZES[kind], data if inline else address(len(file))
            file.extend(b"" if inline else data)
        file.extend(bytes(len(file) % 2))
        place, (tally, form) = len(file), tiff.forms
        file.extend(struct.pack(tally, len(entries)))
        file.extend(b"".join(struct.pack(form, *entries[tag]) for tag in sorted(entries)) + address(0))
        return place

    def address(place: int) -> bytes:
        return place.to_bytes(tiff.word, "little")

    main = dict(picture.main)
    if picture.xmp:
        main[XMP] = Entry(_BYTE, picture.xmp.encode("latin-1"))
    for tag, directory in ((EXIF, picture.exif), (GPS, picture.gps)):
        if directory:
            main[tag] = Entry(_LONG8 if tiff.big else LONG, address(append(directory, [])))
    first = append(main, tiff.entries())
    file[tiff.word : 2 * tiff.word] = address(first)
    return file
