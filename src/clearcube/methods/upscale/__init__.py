"""Methods that make pixels smaller."""

from dataclasses import dataclass
from numbers import Integral

from clearcube.errors import InputError, OptionError
from clearcube.methods.contract import Footprint
from clearcube.weights import Weights

SCALES = (2, 3, 4, 8)
_MTF_RANGE = (0.05, 0.9)
_CELL_SAMPLES = 2**24  # of one cell's result


@dataclass(frozen=True)
class Upscaling:
    """What the user asks of a method."""

    scale: int
    mtf: float | None = None
    weights: Weights | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.scale, Integral) or self.scale not in SCALES:
            raise OptionError(f"--scale is {self.scale!r}; choose from: {', '.join(map(str, SCALES))}")
        object.__setattr__(self, "scale", int(self.scale))  # a NumPy integer would overflow, or not go into JSON
        if self.mtf is not None and not _MTF_RANGE[0] <= self.mtf <= _MTF_RANGE[1]:
            raise OptionError(
                f"--mtf is {self.mtf:g}; give the transfer at the Nyquist frequency, "
                f"from {_MTF_RANGE[0]} to {_MTF_RANGE[1]}"
            )
        if self.weights and (trained := self.weights.config.get("scale")) != self.scale:
            raise InputError(
                f"{self.weights.name}: was trained for --scale {trained}, not {self.scale}; "
                "pass that scale, or train weights for this one"
            )

    def footprint(self, bands: int, halo: int, pixel_bytes: int, largest: int = 256) -> Footprint:
        """Cells as large as their results allow. Their sides are powers of 2, as GeoTIFF's blocks are."""
        cell = largest
        while cell > 16 and bands * (cell * self.scale) ** 2 > _CELL_SAMPLES:
            cell //= 2
        return Footprint(cell, halo, pixel_bytes, scale=self.scale, fine_bytes=6 * bands)
