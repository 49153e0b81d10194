"""Everything that a scene says about itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.window import Window

HISTORY = "CLEARCUBE_HISTORY"  # the tag that says what made a scene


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

    def matches(self, other: "Grid") -> bool:
        """Whether the pixels coincide within a tenth of one, as far as both grids say where they are."""
        if self.window != other.window:
            return False
        if not (self.transform and other.transform):
            return True
        a, b, c, d, e, f = (mine - theirs for mine, theirs in zip(self.transform, other.transform, strict=True))
        drift = max(
            abs(a) * self.columns + abs(b) * self.rows + abs(c), abs(d) * self.columns + abs(e) * self.rows + abs(f)
        )
        return drift <= 0.1 * max(map(abs, self.transform[:2]))

    def part(self, window: Window) -> "Grid":
        """The pixels of a window, which may reach beyond the grid. It must have a transform, as must the next three."""
        assert self.transform
        a, b, c, d, e, f = self.transform
        corner = c + a * window.left + b * window.top, f + d * window.left + e * window.top
        return Grid(*window.shape, (a, b, corner[0], d, e, corner[1]), self.crs)

    def in_blocks(self, side: int) -> "Grid":
        assert self.transform
        a, b, c, d, e, f = self.transform
        return Grid(*self.window.coarsened(side).shape, (a * side, b * side, c, d * side, e * side, f), self.crs)

    def pixels_at(self, points: Array) -> Array:
        """(2, point): the rows and columns of the points' x and y."""
        assert self.transform
        matrix = np.reshape(self.transform, (2, 3))
        places: Array = np.linalg.pinv(matrix[:, :2]) @ (points - matrix[:, 2:])
        return places[::-1]

    def locate(self, other: "Grid") -> Window | None:
        """The window of this grid whose pixels are the other's, if there is one."""
        assert other.transform
        top, left = map(round, self.pixels_at(np.reshape(other.transform, (2, 3))[:, 2:])[:, 0])
        window = Window(top, left, top + other.rows, left + other.columns)
        return window if self.part(window).matches(other) else None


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

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.bands), self.grid.rows, self.grid.columns

    @property
    def pixel_bytes(self) -> int:
        return len(self.bands) * self.encoding.dtype.itemsize

    @property
    def nanometres(self) -> Array | None:
        """The wavelengths, if all bands have one. Light is 0.3 to 15 micrometres, whatever the file calls its unit."""
        if not all(band.wavelength for band in self.bands):
            return None
        wavelengths: Array = np.array([band.wavelength for band in self.bands])
        return wavelengths * (1000 if wavelengths.max() < 100 else 1)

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
