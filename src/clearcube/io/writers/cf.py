"""Scenes as the variables of the CF conventions, which Zarr and netCDF both store."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from clearcube.errors import OptionError
from clearcube.io.dates import is_date_tag
from clearcube.io.gdal import failing_as, gdal_window
from clearcube.io.writers.draft import named
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.profile import HISTORY, Grid, Profile
from clearcube.raster.window import Window

logger = logging.getLogger(__name__)

_CHUNK = 512  # rows and columns, of one band and date
_CHUNKS_AT_ONCE = 16
_EPOCH = date(1970, 1, 1)
_GRID_MAPPING = "spatial_ref"
Attributes = dict[str, Any]


@dataclass(frozen=True)
class Coordinate:
    dimensions: tuple[str, ...]
    values: Array
    attributes: Attributes = field(default_factory=dict)


@dataclass(frozen=True)
class Variable:
    """Of (band, y, x), or of (time, band, y, x). Its pixels wait in GeoTIFFs."""

    profile: Profile
    files: Sequence[Path]
    timed: bool

    @property
    def dimensions(self) -> tuple[str, ...]:
        return ("time",) * self.timed + ("band", "y", "x")

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.files),) * self.timed + self.profile.shape

    @property
    def chunks(self) -> tuple[int, ...]:
        return (1,) * (1 + self.timed) + tuple(min(_CHUNK, size) for size in self.shape[-2:])

    @property
    def is_packed(self) -> bool:
        """CF has one scale and offset for a variable. Bands that differ in them are stored in physical units."""
        return len({(band.scale, band.offset) for band in self.profile.bands}) == 1

    @property
    def dtype(self) -> np.dtype[Any]:
        stored = self.profile.encoding.dtype
        return stored if self.is_packed else np.result_type(stored, np.float32)

    @property
    def fill_value(self) -> np.generic | None:
        nodata = self.profile.encoding.nodata if self.is_packed else None
        if nodata is None and self.dtype.kind != "f":
            return None
        fill: np.generic = self.dtype.type(np.nan if nodata is None else nodata)
        return fill

    @property
    def attributes(self) -> Attributes:
        bands = self.profile.bands
        attributes: Attributes = {}
        if self.is_packed and (bands[0].scale, bands[0].offset) != (1, 0):
            attributes |= {"scale_factor": float(bands[0].scale), "add_offset": float(bands[0].offset)}
        if len({band.unit for band in bands}) == 1 and bands[0].unit:
            attributes["units"] = bands[0].unit
        if others := [name for name in _band_coordinates(self.profile) if name != "band"]:
            attributes["coordinates"] = " ".join(others)
        if self.profile.grid.transform and self.profile.grid.crs:  # so that xarray does not take it for data
            attributes["grid_mapping"] = _GRID_MAPPING
            attributes["coordinates"] = " ".join([*others, _GRID_MAPPING])
        return attributes

    def parts(self) -> Iterator[tuple[tuple[int | slice, ...], Array]]:
        """Whole chunks, each run of them with its index."""
        whole, width = self.profile.grid.window, _CHUNK * _CHUNKS_AT_ONCE
        windows = [
            Window(top, left, top + _CHUNK, left + width).grown(0, whole)
            for top in range(0, whole.bottom, _CHUNK)
            for left in range(0, whole.right, width)
        ]
        step = max(_CHUNK * width // windows[0].area, 1)
        for time, path in enumerate(self.files):
            for bands in (slice(first, first + step) for first in range(0, len(self.profile.bands), step)):
                for window in windows:
                    with failing_as(OSError), named(path) as name, rasterio.open(name) as dataset:
                        values = dataset.read(dataset.indexes[bands], window=gdal_window(window))
                    yield (*[time] * self.timed, bands, *window.slices[1:]), self._stored(values, bands)

    def _stored(self, values: Array, bands: slice) -> Array:
        if self.is_packed:
            return values
        return Profile(self.profile.grid, self.profile.bands[bands], self.profile.encoding).physical(Block(values))


@dataclass(frozen=True)
class Cube:
    """Its variables share the first one's grid, bands and tags."""

    variables: Mapping[str, Variable]
    days: Sequence[date] = ()

    @property
    def profile(self) -> Profile:
        return next(iter(self.variables.values())).profile

    @property
    def coordinates(self) -> dict[str, Coordinate]:
        coordinates = _band_coordinates(self.profile) | _grid_coordinates(self.profile.grid)
        if not self.days:
            return coordinates
        facts = {"standard_name": "time", "axis": "T", "units": f"days since {_EPOCH}", "calendar": "standard"}
        elapsed = np.array([(day - _EPOCH).days for day in self.days], np.int32)
        return {"time": Coordinate(("time",), elapsed, facts), **coordinates}

    @property
    def attributes(self) -> Attributes:
        """The tags, under names that CF allows."""
        tags = {
            name: text.encode(errors="replace").decode().replace("\0", "")
            for key, text in self.profile.tags.items()
            if (name := re.sub(r"\W", "_", key, flags=re.ASCII).lstrip("_0123456789")[:200])
            and name not in ("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "coordinates", "AREA_OR_POINT")
            and not (self.days and is_date_tag(key))
        }
        return tags | {"Conventions": "CF-1.9", "history": tags.get(HISTORY, "")}


def check_grid(name: str, grid: Grid) -> None:
    if grid.transform and (grid.transform[1] or grid.transform[3]):
        raise OptionError(f"{name}: CF's x and y cannot hold a rotated or sheared grid; write a .tif")
    if grid.rpcs or (grid.gcps and not grid.transform):
        logger.warning("%s: keeps no control points or RPCs; a .tif would", name)


def _band_coordinates(profile: Profile) -> dict[str, Coordinate]:
    bands = profile.bands
    names = [band.name for band in bands]
    labels = (
        np.array(names) if all(names) and len(set(names)) == len(bands) else np.arange(1, len(bands) + 1, dtype="i4")
    )
    coordinates = {"band": Coordinate(("band",), labels)}
    unit = {"Nanometers": "nm", "Micrometers": "um"}.get(profile.wavelength_units or "", profile.wavelength_units)
    for key in ("wavelength", "fwhm"):
        if any(values := [getattr(band, key) for band in bands]):
            coordinates[key] = Coordinate(("band",), np.array(values, float), {"units": unit} if unit else {})
    if any(band.good is not None for band in bands):
        good = np.array([band.good is not False for band in bands], np.uint8)
        coordinates["bbl"] = Coordinate(("band",), good, {"long_name": "1 for a good band, 0 for a bad one"})
    return coordinates


def _grid_coordinates(grid: Grid) -> dict[str, Coordinate]:
    """Of the pixels' centres. Without a map grid y falls from 0, or GDAL would turn the image upside down."""
    width, _, west, _, height, north = grid.transform or (1, 0, 0, 0, -1, 0)
    axes: dict[str, Attributes] = {"X": {"axis": "X"}, "Y": {"axis": "Y"}}
    coordinates = {}
    if grid.transform and grid.crs:
        from pyproj import CRS

        crs = CRS.from_wkt(grid.crs)
        axes |= {facts["axis"]: facts for facts in crs.cs_to_cf() if facts.get("axis") in axes}
        place = " ".join(map(str, (west, width, 0, north, 0, height)))
        mapping = {**crs.to_cf(), "spatial_ref": grid.crs, "GeoTransform": place}
        coordinates[_GRID_MAPPING] = Coordinate((), np.zeros((), np.int32), mapping)
    return {
        "y": Coordinate(("y",), north + height * (np.arange(grid.rows) + 0.5), axes["Y"]),
        "x": Coordinate(("x",), west + width * (np.arange(grid.columns) + 0.5), axes["X"]),
        **coordinates,
    }
