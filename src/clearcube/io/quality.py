"""Quality layers, and which of their values hide a pixel."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window


@dataclass(frozen=True)
class Rule:
    """Hides the pixels that have one of the values, or with `keep` all others."""

    values: tuple[int, ...]
    keep: bool = False
    bits: int = -1
    """Those that are looked at."""
    nan_hides: bool = True

    @classmethod
    def any_of(cls, *bits: int) -> "Rule":
        return cls((0,), True, sum(1 << bit for bit in set(bits)))

    def hidden(self, values: Array) -> Array:
        unknown = ~np.isfinite(values)
        if self.bits != -1:
            values = np.where(unknown, 0, values).astype(np.int64) & self.bits
        return np.where(unknown, self.nan_hides, np.isin(values, self.values, invert=self.keep))

    def applied(self, layer: Scene) -> Scene:
        """The layer as a mask, which is 1 where it hides."""
        profile = replace(layer.profile, encoding=Encoding(np.dtype("uint8")))
        return replace(layer, profile=profile, read=partial(self._read, layer.read), gap_bands=0)

    def _read(self, read: Read, window: Window) -> Block:
        return Block(self.hidden(read(window).values).view(np.uint8))


NONZERO = Rule((0,), keep=True)
KNOWN = {
    "scl": Rule((0, 1, 3, 8, 9, 10)),  # no data, defective, shadow, two kinds of cloud, cirrus
    # HLS's cloud, its margin and shadow. Fmask 4's own classes for shadow, snow, cloud and no data have one of these.
    "fmask": Rule.any_of(1, 2, 3),
    "qa_pixel": Rule.any_of(0, 1, 2, 3, 4),  # fill, a cloud's margin, cirrus, cloud, shadow
    "state": Rule((0, 3), keep=True, bits=0b111),  # MODIS's clear and assumed clear, without shadow
    "reliability": Rule((0, 1, 2), keep=True),  # MOD13's good, marginal and snow
}
_SPELLINGS = {
    "scl": "scl",
    "fmask": "fmask",
    "qa_pixel": "qa.?pixel",
    "state": "state_(1km|500m|250m)",
    "reliability": "days_pixel_reliability",
}
_AUXILIARY = re.compile(
    r"(?<![a-z])(qa|qc|clm|clp|cld|snw|aot|wvp|[sv][az]a|[sv]zen|raz|tci)(?![a-z])|"
    r"quality|mask|cloud|reliability|angle|zenith|azimuth|day_of_|uncertainty",
    re.IGNORECASE,
)


def known_rule(name: str) -> Rule | None:
    """The one for a layer or a file of that name."""
    words = {key: rf"(?<![a-z]){form}(?![a-z])" for key, form in _SPELLINGS.items()}
    return next((KNOWN[key] for key, word in words.items() if re.search(word, name, re.IGNORECASE)), None)


def is_measurement(name: str) -> bool:
    """Whether a layer's name is not that of flags, angles or the like."""
    return not (known_rule(name) or _AUXILIARY.search(name))
