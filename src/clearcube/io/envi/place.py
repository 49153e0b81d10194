"""An ENVI header's georeferencing. GDAL knows ENVI's projections, so it translates them, on a one-pixel stand-in."""

import math
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import rasterio
from affine import Affine

from clearcube.errors import InputError, OptionError
from clearcube.io.envi.header import Header, braced, compose
from clearcube.io.gdal import environment
from clearcube.io.location import Location
from clearcube.io.metadata import read_grid
from clearcube.raster.profile import ControlPoint, Grid

_MAP_KEYS = ("map info", "projection info", "coordinate system string")
KEYS = (*_MAP_KEYS, "geo points", "rpc info")
_RPC_SCALARS = [f"{name}_{part}" for part in ("OFF", "SCALE") for name in ("LINE", "SAMP", "LAT", "LONG", "HEIGHT")]
_RPC_POLYNOMIALS = [f"{name}_{part}_COEFF" for name in ("LINE", "SAMP") for part in ("NUM", "DEN")]


def take_grid(header: Header, rows: int, columns: int) -> Grid:
    entries = _take_map(header)
    grid = replace(translate(entries), rows=rows, columns=columns) if entries else Grid(rows, columns)
    if "map info" in entries and not grid.transform and entries["map info"].count(",") < 6:
        raise InputError(f"{header.path}: 'map info' is incomplete; correct or remove it")
    points, rpcs = header.items("geo points", float) or [], header.items("rpc info", float) or []
    if len(points) % 4 or 0 < len(rpcs) < 90:
        raise InputError(f"{header.path}: 'geo points' or 'rpc info' is incomplete; correct or remove it")
    if points and not grid.transform:
        quads = (points[start : start + 4] for start in range(0, len(points), 4))
        gcps = tuple(ControlPoint(row - 1, column - 1, east, north) for column, row, north, east in quads)
        grid = replace(grid, gcps=gcps, crs=rasterio.CRS.from_epsg(4326).to_wkt())
    if rpcs:
        for axis, start in enumerate(rpcs[90:92]):  # a subset keeps the whole image's RPCs, and where it starts
            rpcs[axis] -= start
        terms = [" ".join(map(str, rpcs[start : start + 20])) for start in range(10, 90, 20)]
        texts = [*map(str, rpcs[:10]), *terms]
        grid = replace(grid, rpcs=dict(zip(_RPC_SCALARS + _RPC_POLYNOMIALS, texts, strict=True)))
    return grid


def grid_entries(name: str, grid: Grid) -> dict[str, str]:
    """The entries that place the grid, or an error if ENVI cannot hold it exactly."""
    entries = {}
    if grid.transform:
        with tempfile.TemporaryDirectory() as folder, environment():
            place = {"crs": grid.crs, "transform": rasterio.Affine(*grid.transform)}
            rasterio.open(Path(folder, "pixel"), "w", "ENVI", 1, 1, 1, dtype="uint8", **place).close()
            entries = _take_map(Header(Location.of(Path(folder, "pixel.hdr"))))
        if grid.transform[1] and "rotation" not in entries.get("map info", "rotation"):  # GDAL omits it in some CRSs
            angle = math.degrees(math.atan2(grid.transform[1], grid.transform[0]))
            entries["map info"] = f"{entries['map info'][:-1]}, rotation={angle:.15g}}}"
        written = replace(translate(entries), rows=grid.rows, columns=grid.columns)
        if not (written.transform and replace(written, crs=None).matches(grid)):
            raise OptionError(f"{name}: ENVI cannot hold a sheared, or rotated and non-square, grid; write a .tif")
    elif grid.gcps:
        if not grid.crs or rasterio.CRS.from_wkt(grid.crs).to_epsg() != 4326 or any(point.z for point in grid.gcps):
            raise OptionError(
                f"{name}: ENVI holds control points only as latitude and longitude, without heights; write a .tif"
            )
        entries["geo points"] = braced(n for p in grid.gcps for n in (p.column + 1, p.row + 1, p.y, p.x))
    if grid.rpcs:
        numbers = [grid.rpcs[key].split()[0] for key in _RPC_SCALARS]  # some vendors append a unit
        numbers += [term for key in _RPC_POLYNOMIALS for term in grid.rpcs[key].split()]
        entries["rpc info"] = braced([*numbers, 0, 0, 0])
    return entries


def _take_map(header: Header) -> dict[str, str]:
    return {key: f"{{{' '.join(text.split())}}}" for key in _MAP_KEYS if (text := header.take(key))}


def translate(entries: dict[str, str]) -> Grid:
    """The place, for a grid of one pixel, that a header's entries give."""
    fields, reference = entries.get("map info", "").split(","), (1.0, 1.0)
    with suppress(ValueError, IndexError):  # GDAL steps back from the reference pixel as if no grid were rotated
        reference = float(fields[1]), float(fields[2])
        entries = entries | {"map info": ",".join([fields[0], "1", "1", *fields[3:]])}
    text = compose({"samples": 1, "lines": 1, "bands": 1, "data type": 1, "interleave": "bsq", **entries})
    with tempfile.TemporaryDirectory() as folder, environment():
        Path(folder, "pixel.hdr").write_text(text, "utf-8")
        Path(folder, "pixel").write_bytes(bytes(16))
        with rasterio.open(Path(folder, "pixel")) as dataset:
            grid = read_grid(dataset)
    if grid.transform:
        grid = replace(grid, transform=(grid.affine @ Affine.translation(1 - reference[0], 1 - reference[1]))[:6])
    # ENVI's "Arbitrary" stands for no CRS, and GDAL makes a local one of it.
    return replace(grid, crs=None) if grid.crs and grid.crs.startswith('ENGCRS["Arbitrary"') else grid
