"""What a picture says about itself, put at the start of a file that GDAL has made."""

import logging
import struct
import zlib
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

from clearcube.io.exif import EMPTY, with_picture
from clearcube.io.picture import (
    CENTIMETRE,
    EXIF_MARK,
    INCH,
    SEGMENTS,
    TEXT_CHUNKS,
    TONE_CHUNKS,
    XMP_KEY,
    XMP_MARK,
    picture_for,
)
from clearcube.raster.picture import RESOLUTION_UNIT, X_RESOLUTION, Y_RESOLUTION, Picture
from clearcube.raster.profile import Profile

logger = logging.getLogger(__name__)

_RESOLUTION = {X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT}
_CENTIMETRES = {INCH: Fraction("2.54"), CENTIMETRE: Fraction(1)}
_LONGEST_SEGMENT = 2**16 - 3
_APP0, _APP1, _MAKER_NOTE = b"\xff\xe0", b"\xff\xe1", 37500


def exif_of(picture: Picture) -> bytes:
    return bytes(with_picture(EMPTY, replace(picture, xmp="")))


def tiff_start(head: bytearray, profile: Profile, name: str) -> bytearray:
    """`head` is the file without its blocks."""
    picture = picture_for(profile, name, "GTiff")
    return with_picture(head, picture) if picture else head


def png_start(stream: BinaryIO, picture: Picture) -> bytes:
    """In place of the chunks before the pixels, which it reads."""
    signature, held = stream.read(8), []
    while (start := stream.read(8))[4:] != b"IDAT":
        held.append((start[4:], stream.read(int.from_bytes(start[:4], "big") + 4)[:-4]))
    chunks = [chunk for chunk in picture.chunks if chunk[0] in TONE_CHUNKS + TEXT_CHUNKS]
    if b"sRGB" in dict(chunks):  # GDAL would state it twice
        held = [chunk for chunk in held if chunk[0] != b"iCCP"]
    if any(kind in TONE_CHUNKS for kind, _ in chunks):
        held = [chunk for chunk in held if chunk[0] not in TONE_CHUNKS]
    if density := _density(picture, 100, 2**31):
        chunks.append((b"pHYs", struct.pack(">IIB", *density, 1)))
    if picture.exif or picture.gps or picture.main.keys() - _RESOLUTION:
        chunks.append((b"eXIf", exif_of(picture)))
    if picture.xmp:
        chunks.append((b"iTXt", XMP_KEY + bytes(4) + picture.xmp.encode("latin-1")))
    framed = (
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in [held[0], *chunks, *held[1:]]
    )
    return signature + b"".join(framed) + start


def jpeg_start(stream: BinaryIO, picture: Picture, name: str, *, exif: bool) -> bytes:
    """In place of its first marker and its JFIF segment, which it reads."""
    start = stream.read(6)
    jfif = bytearray(stream.read(int.from_bytes(start[4:], "big") - 2))
    if density := _density(picture, _CENTIMETRES[INCH], 2**16):
        jfif[7:12] = struct.pack(">BHH", 1, *density)
    if len(EXIF_MARK + exif_of(picture)) > _LONGEST_SEGMENT:
        picture = replace(picture, exif={tag: entry for tag, entry in picture.exif.items() if tag != _MAKER_NOTE})
    segments = [(_APP0, bytes(jfif)), *[(_APP1, EXIF_MARK + exif_of(picture))] * exif]
    segments += [(_APP1, XMP_MARK + picture.xmp.encode("latin-1"))] * bool(picture.xmp)
    segments += [chunk for chunk in picture.chunks if chunk[0] in SEGMENTS.values()]
    if len(fitting := [each for each in segments if len(each[1]) <= _LONGEST_SEGMENT]) < len(segments):
        logger.warning("%s: JPEG has no room for EXIF or XMP of over 64 KiB; a .tif would keep them", name)
    return start[:2] + b"".join(marker + struct.pack(">H", len(data) + 2) + data for marker, data in fitting)


def _density(picture: Picture, centimetres: Fraction | int, limit: int) -> list[int] | None:
    """The pixels across and down in that length, if the picture has a size and the format can tell it."""
    unit = int(picture.main[RESOLUTION_UNIT].number) if RESOLUTION_UNIT in picture.main else INCH
    if unit not in _CENTIMETRES or not {X_RESOLUTION, Y_RESOLUTION} <= picture.main.keys():
        return None
    counts = [
        round(picture.main[tag].number * centimetres / _CENTIMETRES[unit]) for tag in (X_RESOLUTION, Y_RESOLUTION)
    ]
    return counts if all(0 < count < limit for count in counts) else None
