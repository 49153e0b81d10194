"""Everything that a scene says about itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from affine import Affine
from numpy.typing import DTypeLike

from clearcube.raster import Array
from clearcube.raster.crs import same_crs, transformed
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.picture import Picture
from clearcube.raster.window import Window

HISTORY = "CLEARCUBE_HISTORY"  # the tag that says what made a scene
COMMON_NAME = "common_name"  # the band tag that says what a band is, such as red or nir
# ENVI's units, in nanometres.
_OTHER_LENGTHS = {
    "angstroms": 0.1,
    "millimeters": 1e6,
    "mm": 1e6,
    "centimeters": 1e7,
    "cm": 1e7,
    "meters": 1e9,
    "m": 1e9,
}
_RECIPROCAL_UNITS = {"wavenumber": 1e7, "ghz": 299_792_458.0, "mhz": 299_792_458e3}


class ControlPoint(NamedTuple):
    row: float
    column: float
    x: float
    y: float
    z: float = 0.0


@dataclass(frozen=True)
class Grid:
    """The pixels and where they lie: by a transform, by control points, by RPCs, or nowhere."""

    rows: int
    columns: int
    transform: tuple[float, ...] | None = None
    """The six coefficients in rasterio's order."""
    crs: str | None = None
    """WKT, for the transform or else for the control points."""
    gcps: tuple[ControlPoint, ...] = ()
    rpcs: Mapping[str, str] = field(default_factory=dict)
    """By GDAL's names."""

    @property
    def window(self) -> Window:
        return Window(0, 0, self.rows, self.columns)

    @property
    def is_placed(self) -> bool:
        return bool(self.transform or self.gcps or self.rpcs)

    @property
    def affine(self) -> Affine:
        """From column and row to x and y. This and the methods that use it need a transform."""
        assert self.transform
        return Affine(*self.transform)

    def matches(self, other: "Grid") -> bool:
        """Whether the pixels coincide within a tenth of one, as far as both grids say where they are."""
        if self.window != other.window:
            return False
        if not (self.transform and other.transform):
            return True
        corners = np.array([[0, 0, self.rows, self.rows], [0, self.columns, 0, self.columns]])
        return (self.transform, self.crs) == (other.transform, other.crs) or bool(
            (abs(self.pixels_of(other, *corners) - corners) <= 0.1).all()
        )

    def part(self, window: Window) -> "Grid":
        """The pixels of a window, which may reach beyond the grid."""
        return Grid(*window.shape, (self.affine @ Affine.translation(window.left, window.top))[:6], self.crs)

    def in_blocks(self, side: int) -> "Grid":
        return Grid(*self.window.coarsened(side).shape, (self.affine @ Affine.scale(side))[:6], self.crs)

    def pixels_at(self, points: Array) -> Array:
        """(2, point): the rows and columns of the points' x and y. NaN if the transform has no inverse."""
        return np.full(points.shape, np.nan) if self.affine.is_degenerate else _mapped(~self.affine, *points)[::-1]

    def pixels_of(self, other: "Grid", rows: Array, columns: Array) -> Array:
        """(2, point): the rows and columns here of places in the other grid. NaN where they have none."""
        points = _mapped(other.affine, columns, rows)
        return self.pixels_at(points if same_crs(self.crs, other.crs) else transformed(points, other.crs, self.crs))

    def locate(self, other: "Grid") -> Window | None:
        """The window of this grid whose pixels are the other's, if there is one."""
        if np.isnan(corner := self.pixels_of(other, np.zeros(1), np.zeros(1))[:, 0]).any():
            return None
        top, left = map(round, corner)
        window = Window(top, left, top + other.rows, left + other.columns)
        return window if self.part(window).matches(other) else None


def _mapped(transform: Affine, first: Array, second: Array) -> Array:
    points: Array = np.reshape(transform[:6], (2, 3)) @ [first, second, np.ones(len(first))]
    return points


@dataclass(frozen=True)
class Band:
    name: str | None = None
    wavelength: float | None = None
    fwhm: float | None = None
    good: bool | None = None
    """Its entry in the bad-band list."""
    scale: float = 1.0
    offset: float = 0.0
    """A physical value is the stored one times the scale, plus the offset."""
    unit: str | None = None
    colour: str = "undefined"
    """GDAL's colour interpretation."""
    tags: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Profile:
    grid: Grid
    bands: tuple[Band, ...]
    encoding: Encoding
    wavelength_units: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    """GDAL's default metadata, or the ENVI keys that nothing else here stands for."""
    domains: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """GDAL's other metadata."""
    interleave: str = "bsq"
    big_endian: bool = False
    picture: Picture | None = None
    channel_axis: int = 0
    """Where the bands lie in the bare array or .npy file that it came from, and in such a result."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.bands), self.grid.rows, self.grid.columns

    @property
    def pixel_bytes(self) -> int:
        return len(self.bands) * self.encoding.dtype.itemsize

    @property
    def nanometres(self) -> Array | None:
        """The wavelengths, if all bands have one. Files confuse nanometres and micrometres, so the values tell."""
        units = (self.wavelength_units or "").lower()
        if units == "index" or not all(band.wavelength for band in self.bands):
            return None
        values: Array = np.array([band.wavelength for band in self.bands])
        if units in _RECIPROCAL_UNITS:
            return _RECIPROCAL_UNITS[units] / values
        return values * _OTHER_LENGTHS.get(units, 1000 if values.max() < 100 else 1)

    def floats(self, block: Block, *, physical: bool) -> Array:
        return self.physical(block) if physical else self.encoding.decode(block)

    def physical(self, block: Block, least: DTypeLike = np.float32) -> Array:
        """Floats with each band's scale and offset applied, and NaN in the gaps."""
        floats = self.encoding.decode(block)
        floats = floats.astype(np.result_type(floats, least), copy=False)
        for image, band in zip(floats, self.bands, strict=True):
            if (band.scale, band.offset) != (1, 0):
                image *= band.scale
                image += band.offset
        return floats

    def stored(self, physical: Array, gaps: Array) -> Block:
        """The way back. Gaps that only a mask marks hold 0."""
        if any((band.scale, band.offset) != (1, 0) for band in self.bands):
            physical = np.stack([(image - b.offset) / b.scale for image, b in zip(physical, self.bands, strict=True)])
        return self.encoding.encode(physical, gaps, np.broadcast_to(0, physical.shape))
