"""What a photo says about itself, and what becomes of that when its pixels change."""

import re
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import count
from typing import NamedTuple

ASCII, SHORT, LONG, RATIONAL = 2, 3, 4, 5  # TIFF's numbers for types
_FORMS = {SHORT: "<H", LONG: "<I", RATIONAL: "<II", 10: "<ii", 11: "<f", 12: "<d"}
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
_WIDTH, _HEIGHT, _FOCAL_LENGTH_AT_35_MM = 40962, 40963, 41989
_PER_AXIS = ((X_RESOLUTION, Y_RESOLUTION), (41486, 41487))  # and the focal plane's resolution
_IN_PIXELS = (37396, 41492, 50719, 50720, 51022)  # the subject's area and place; DNG's crop and its lens corrections
_NUMBER = re.compile(r"(?<![\w.-])[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?(?![\w.:-])", re.IGNORECASE)
# XMP's properties that count pixels, with the power of the scale that multiplies their nth number.
_SIZES: Mapping[str, Callable[[int], int]] = {
    r"tiff:[XY]Resolution|exif:FocalPlane[XY]Resolution": lambda n: n == 0,  # a fraction
    r"tiff:Image(?:Width|Length)|exif:Pixel[XY]Dimension": lambda n: 1,
}
_CALIBRATION: Mapping[str, Callable[[int], int]] = {
    r"GPano:\w+Pixels|Camera:VignettingCenter": lambda n: 1,
    r"drone-dji:(?:CalibratedFocalLength|(?:Calibrated|Relative)OpticalCenter[XY])": lambda n: 1,
    r"drone-dji:DewarpData": lambda n: n < 4,  # two focal lengths, the centre, and then the distortion
    r"Camera:VignettingPolynomial|drone-dji:VignettingData": lambda n: -n - 1,  # of the radius, from its first power
    r"drone-dji:(?:Calibrated|Dewarp)HMatrix": lambda n: (n in (2, 5)) - (n in (6, 7)),
    r"Camera:PrincipalPoint": lambda n: 0,  # in millimetres from the corner
}


class Entry(NamedTuple):
    """A TIFF tag's value, as it is stored in a little-endian file."""

    type: int
    data: bytes

    @classmethod
    def of(cls, value: str | int | Fraction) -> "Entry":
        if isinstance(value, str):
            return cls(ASCII, value.encode(errors="replace") + b"\0")
        if isinstance(value, int):
            return cls(SHORT, struct.pack("<H", value)) if value < 2**16 else cls(LONG, struct.pack("<I", value))
        value = min(value, Fraction(2**31))
        value = value.limit_denominator(int(2**31 / max(float(value), 1)))
        return cls(RATIONAL, struct.pack("<II", value.numerator, value.denominator))

    @property
    def number(self) -> Fraction:
        """Its first, or 0 if it has none."""
        try:
            return abs(Fraction(*struct.unpack_from(_FORMS[self.type], self.data)))
        except (KeyError, struct.error, ArithmeticError, ValueError):
            return Fraction()


Directory = Mapping[int, Entry]


@dataclass(frozen=True)
class Picture:
    shape: tuple[int, int]
    """The rows and columns that it speaks of."""
    main: Directory = field(default_factory=dict)
    exif: Directory = field(default_factory=dict)
    gps: Directory = field(default_factory=dict)
    xmp: str = ""
    """Each byte is one character."""
    chunks: tuple[tuple[bytes, bytes], ...] = ()
    """PNG's chunks of colour, tone and text, or JPEG's comments and IPTC, each after its type or marker."""

    @property
    def is_calibrated(self) -> bool:
        return any(_properties(names).search(self.xmp) for names in _CALIBRATION)

    def resized(self, shape: tuple[int, int]) -> "Picture":
        """For the same view in so many pixels."""
        scale, xmp = Fraction(shape[1], self.shape[1]), self.xmp
        for names, power in {**_SIZES, **_CALIBRATION}.items() if scale != 1 else ():
            xmp = _rescaled(xmp, names, float(scale), power)
        sizes = {_WIDTH: Entry.of(shape[1]), _HEIGHT: Entry.of(shape[0])}

        def changed(directory: Directory) -> Directory:
            finer = {tag: Entry.of(directory[tag].number * scale) for p in _PER_AXIS for tag in p if tag in directory}
            kept = _without(directory, *_IN_PIXELS) | finer if scale != 1 else directory
            return {tag: sizes.get(tag, entry) for tag, entry in kept.items()}

        return replace(self, shape=shape, main=changed(self.main), exif=changed(self.exif), xmp=xmp)

    def reframed(self, shape: tuple[int, int], *, transposed: bool = False) -> "Picture":
        """For a part of the view, or the view turned, in pixels of the same size. The lens's calibration is void."""
        xmp = self.xmp
        for names in (*_CALIBRATION, *_SIZES, "tiff:Orientation"):
            xmp = _properties(names).sub("", xmp)
        swaps = {tag: other for pair in _PER_AXIS for tag, other in (pair, pair[::-1])} if transposed else {}
        void = (*_IN_PIXELS, *[_FOCAL_LENGTH_AT_35_MM] * (sorted(shape) != sorted(self.shape)))
        main, exif = (
            {swaps.get(tag, tag): entry for tag, entry in _without(each, *void).items()}
            for each in (self.main, self.exif)
        )
        return replace(self, shape=shape, main=main, exif=exif, xmp=xmp)


def _without(directory: Directory, *tags: int) -> dict[int, Entry]:
    return {tag: entry for tag, entry in directory.items() if tag not in tags}


def _properties(names: str) -> re.Pattern[str]:
    """As attributes, or as elements that hold text or a list."""
    return re.compile(rf"""\s(?:{names})\s*=\s*(?:"[^"<]*"|'[^'<]*')|<({names})>(?:[^<]|<(?=/?rdf:))*</\1>""")


def _rescaled(xmp: str, names: str, scale: float, power: Callable[[int], int]) -> str:
    def rewrite(match: re.Match[str]) -> str:
        factors = (scale ** power(place) for place in count())
        return _NUMBER.sub(lambda number: f"{float(number[0]) * next(factors):.15g}", match[0])

    return _properties(names).sub(rewrite, xmp)
