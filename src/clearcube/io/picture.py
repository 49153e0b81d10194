"""What a PNG, JPEG, WebP or TIFF file says about its picture."""

import logging
import os
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from io import BytesIO
from typing import Any, BinaryIO, NamedTuple

from PIL import JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from clearcube.errors import ClearcubeError, InputError
from clearcube.io.exif import EXIF, GPS, XMP, Tiff
from clearcube.io.gdal import environment
from clearcube.io.location import Location
from clearcube.raster.picture import RESOLUTION_UNIT, X_RESOLUTION, Y_RESOLUTION, Entry, Picture
from clearcube.raster.profile import HISTORY, Profile

logger = logging.getLogger(__name__)

DRIVERS = ("PNG", "JPEG", "WEBP", "GTiff")
EXIF_MARK, XMP_MARK, XMP_KEY = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"XML:com.adobe.xmp\0"
INCH, CENTIMETRE = 2, 3
TONE_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI")
TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
SEGMENTS = {"COM": b"\xff\xfe", "APP13": b"\xff\xed"}
LAYOUT = re.compile(r'\{\s*"shape"|ImageJ=.*^images=|<\?xml.*<OME', re.DOTALL | re.MULTILINE)
"""Descriptions in which a program keeps the shape of its array."""
_DESCRIPTION, _PHOTOMETRIC, _ORIENTATION, _ICC, _INTEROPERABILITY = 270, 262, 274, 34675, 40965
_SUBFILE_TYPE, _SUBDIRECTORIES = 254, 330
_SEPARATED, _TONE_TAGS = 5, (301, 318, 319)
# Of the first directory, the tags that tell of the picture and not of how it is stored.
_KEPT = {
    *(269, 270, 271, 272, 305, 306, 315, 316, 18246, 33432, 33723),  # its name, camera, maker, time and rights
    *(X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT, *_TONE_TAGS),
    *(33434, 33437, *range(34850, 34870), *range(36864, 37522), *range(41483, 42038)),  # EXIF's, where TIFF/EP has them
    *(*range(40091, 40096), *range(48020, 48023)),  # Windows's and MicaSense's
    *(*range(50708, 50740), 51022),  # DNG's, such as the black level
}
_LONGEST_CHUNK = 2**24


class Header(NamedTuple):
    picture: Picture
    orientation: int = 1
    icc: bytes | None = None


def read_header(path: Location, driver: str, shape: tuple[int, int]) -> Header:
    """It refuses a file of several frames, of which GDAL would give only the first."""
    try:
        with environment(), path.open() as stream:
            if driver == "GTiff":
                layout = Tiff.of(stream).directory({_SUBFILE_TYPE, _SUBDIRECTORIES})
                if len(layout) == 2 and layout[_SUBFILE_TYPE].number % 2:  # as in DNG
                    raise InputError(f"{path}: GDAL would read only its preview; develop or export it as a plain TIFF")
                return _from_tags(stream, shape)
            # Image.open would refuse a large photo, of which only the header is wanted.
            kinds: Any = {"PNG": PngImagePlugin.PngImageFile, "WEBP": WebPImagePlugin.WebPImageFile}
            with kinds.get(driver, JpegImagePlugin.jpeg_factory)(stream) as image:
                info, segments = dict(image.info), getattr(image, "applist", [])
                icc = None if image.mode == "CMYK" else info.get("icc_profile")  # it becomes RGB
                if (frames := _frames(image)) > 1:
                    raise InputError(f"{path}: holds {frames} frames; save each as a file, or all as a TIFF's pages")
                chunks = list(_chunks(stream)) if driver == "PNG" else []
    except (SyntaxError, OSError, ValueError, EOFError, struct.error) as error:
        if isinstance(error, ClearcubeError):
            raise
        return Header(Picture(shape))  # if the pixels are damaged too, GDAL will say so
    exif, xmp, kept = info.get("exif", b""), info.get("xmp", b""), []
    density = info.get("jfif_density") if info.get("jfif_unit") in (1, 2) else None
    unit = info.get("jfif_unit", 0) + 1
    for name, data in segments:
        if data.startswith(XMP_MARK):
            xmp = data.removeprefix(XMP_MARK)
        elif name in SEGMENTS:
            kept.append((SEGMENTS[name], data))
    for kind, data in chunks:
        if kind == b"eXIf":
            exif = data
        elif kind == b"pHYs" and data[8:] == b"\1":  # by the metre
            density, unit = [Fraction(each, 100) for each in struct.unpack(">IIx", data)], CENTIMETRE
        elif kind == b"iTXt" and data.startswith(XMP_KEY):
            xmp = _text_of(data)
        elif kind in TONE_CHUNKS + TEXT_CHUNKS and not data.startswith((HISTORY.encode(), b"Raw profile")):
            kept.append((kind, data))
    picture, orientation, _ = _from_tags(BytesIO(exif.removeprefix(EXIF_MARK)), shape)
    main = dict(picture.main)
    if density and all(density):
        main |= {X_RESOLUTION: Entry.of(Fraction(density[0])), Y_RESOLUTION: Entry.of(Fraction(density[1]))}
        main[RESOLUTION_UNIT] = Entry.of(unit)
    picture = replace(picture, main=main, xmp=xmp.decode("latin-1") or picture.xmp, chunks=tuple(kept))
    return Header(picture, orientation, icc)


def picture_for(profile: Profile, name: str, driver: str | None) -> Picture | None:
    """What an output of that format is to say. A note tells what it cannot: without a driver, all of it."""
    if not (picture := profile.picture):
        return None
    if driver is None and (picture.exif or picture.gps or picture.xmp):
        logger.warning("%s: has no place for the camera's EXIF, GPS and XMP tags; a plain .tif would", name)
    chunks = dict(picture.chunks)
    gamma = int.from_bytes(chunks.get(b"gAMA", b""), "big") / 1e5
    if driver != "PNG" and (b"cICP" in chunks or (gamma and abs(gamma - 1 / 2.2) > 0.01)):
        logger.warning("%s: has no place for the PNG's tone curve, so it may look different; a .png would", name)
    return picture.resized(profile.grid.window.shape)


def _from_tags(stream: BinaryIO, shape: tuple[int, int]) -> Header:
    tiff = Tiff.of(stream)
    tags = tiff.directory(_KEPT | {_PHOTOMETRIC, _ORIENTATION, _ICC, EXIF, GPS, XMP})
    exif, gps = (
        tiff.directory(place=int.from_bytes(tags[tag].data, "little")) if tag in tags else {} for tag in (EXIF, GPS)
    )
    exif.pop(_INTEROPERABILITY, None)  # an address
    photometric, orientation, icc, xmp, description = (
        tags.get(tag, Entry(0, b"")) for tag in (_PHOTOMETRIC, _ORIENTATION, _ICC, XMP, _DESCRIPTION)
    )
    kept = _KEPT - {_DESCRIPTION} if LAYOUT.match(description.data.decode("latin-1")) else _KEPT
    main = {tag: entry for tag, entry in tags.items() if tag in kept}
    picture = Picture(shape, main, exif, gps, xmp.data.decode("latin-1"))
    turn = int(orientation.number) if orientation.number in range(1, 9) else 1
    return Header(picture, turn, icc.data if photometric.number not in (_SEPARATED, 8, 9, 10) else None)  # or Lab


def _frames(image: Any) -> int:
    """Cameras add previews and gain maps to a JPEG, which are smaller than the photo or have other bands."""
    if image.format != "MPO":
        return int(getattr(image, "n_frames", 1))
    kinds = []
    for frame, entry in enumerate(image.mpinfo[0xB002]):
        if "Thumbnail" not in entry["Attribute"]["MPType"]:
            image.seek(frame)
            kinds.append((image.size, image.mode))
    return kinds.count(kinds[0]) if kinds else 1


def _chunks(stream: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """A PNG's optional ones, also those after its pixels."""
    stream.seek(8)
    while len(start := stream.read(8)) == 8 and start[4:] != b"IEND":
        size, kind = struct.unpack(">I4s", start)
        wanted = kind[:1].islower() and size <= _LONGEST_CHUNK
        if wanted:
            yield kind, stream.read(size)
        stream.seek(4 if wanted else size + 4, os.SEEK_CUR)


def _text_of(chunk: bytes) -> bytes:
    """After iTXt's key come a flag and a method of compression, a language and a translated key."""
    rest = chunk.partition(b"\0")[2]
    text = rest[2:].split(b"\0", 2)[-1]
    try:
        return zlib.decompressobj().decompress(text, _LONGEST_CHUNK) if rest[:1] == b"\1" else text
    except zlib.error:
        return b""
