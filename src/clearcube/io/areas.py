"""A GeoJSON area of interest, as a mask of what lies outside it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from affine import Affine
from rasterio import CRS
from rasterio.features import geometry_mask

from clearcube.errors import InputError
from clearcube.io.gdal import environment
from clearcube.io.location import Location
from clearcube.raster import Array
from clearcube.raster.crs import transformed
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Band, Grid, Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

_STEP = 0.01  # degrees. An edge is straight in longitude and latitude, and so curved on a map.
_MOST_POINTS = 5_000_000
Polygon = Sequence[Array]
"""Its rings, each (2, point)."""


@dataclass(frozen=True)
class Area:
    name: str
    polygons: Sequence[Polygon]
    crs: str
    files: tuple[str, ...]

    @classmethod
    def of(cls, source: Any) -> "Area":
        """From a file, GeoJSON's dictionary, or whatever has `__geo_interface__`, as Shapely and GeoPandas do."""
        name, files = (str(source), (str(source),)) if isinstance(source, Location) else ("the area", ())
        text = source.read_bytes() if files and source.require() else None
        try:
            document = getattr(source, "__geo_interface__", source) if text is None else json.loads(text)
            polygons = [[_ring(ring) for ring in rings] for rings in _polygons(document) if len(rings)]
            named = str(
                getattr(source, "crs", None) or (document.get("crs") or {}).get("properties", {}).get("name", "")
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{name}: is no whole GeoJSON ({error}); export it again") from error
        if not polygons:
            raise InputError(f"{name}: holds no polygon; give an area, or a buffer around its points and lines")
        crs = _crs(name, named)
        if crs.is_geographic:
            rings = [ring for polygon in polygons for ring in polygon]
            if any(abs(x).max() > 360 or abs(y).max() > 90 for x, y in rings):
                raise InputError(
                    f"{name}: is not in longitude and latitude, as GeoJSON must be; export it in EPSG:4326"
                )
            step = max(_STEP, sum(np.hypot(*np.diff(ring)).sum() for ring in rings) / _MOST_POINTS)
            polygons = [[_densified(ring, step) for ring in polygon] for polygon in polygons]
        return cls(name, polygons, crs.to_wkt(), files)

    def outside(self, scene: Scene, *, must_touch: bool) -> Scene:
        """A mask on the scene's grid."""
        grid = scene.profile.grid
        if not (grid.transform and grid.crs):
            raise InputError(f"{scene.name}: has no map grid and CRS to place {self.name} on; give a raster as mask")
        polygons = [rings for polygon in self.polygons if (rings := self._in_pixels(polygon, grid))]
        if must_touch and not polygons:
            raise InputError(f"{self.name}: lies outside {scene.name}; check that it has longitude before latitude")
        profile = Profile(grid, (Band(),), Encoding(np.dtype("uint8")))
        return Scene(self.name, profile, partial(_read_outside, polygons), self.files)

    def _in_pixels(self, polygon: Polygon, grid: Grid) -> Polygon:
        rings = [grid.pixels_at(transformed(ring, self.crs, grid.crs)) for ring in polygon]
        return rings if all(np.isfinite(ring).all() for ring in rings) and _near(rings, grid.window) else []


def _polygons(shape: Mapping[str, Any]) -> Iterator[Any]:
    if shape["type"] in ("Polygon", "MultiPolygon"):
        yield from [shape["coordinates"]] if shape["type"] == "Polygon" else shape["coordinates"]
    for part in (*shape.get("features", ()), *shape.get("geometries", ()), shape.get("geometry")):
        yield from _polygons(part) if part else ()


def _ring(points: Any) -> Array:
    ring = np.array([point[:2] for point in (*points, points[0])], float).T
    if ring.shape[0] != 2 or ring.shape[1] < 4 or not np.isfinite(ring).all():
        raise ValueError("a ring has fewer than three points")
    return ring


def _crs(name: str, named: str) -> Any:
    """Older GeoJSON names one by its code. GDAL would take other text for a file or an address."""
    if not named or named.upper().endswith("CRS84"):
        return CRS.from_epsg(4326)
    try:
        with environment():
            code = re.fullmatch(r"(?:.*\W)?EPSG\W(?:.*\W)?(\d+)", named, re.IGNORECASE)
            return CRS.from_epsg(int(code[1])) if code else CRS.from_wkt(named)
    except ValueError as error:
        raise InputError(f"{name}: names an unknown CRS; export it in EPSG:4326") from error


def _densified(ring: Array, step: float) -> Array:
    counts = np.r_[0, np.ceil(np.hypot(*np.diff(ring)) / step).clip(1).cumsum()]
    return np.array([np.interp(np.arange(counts[-1] + 1), counts, axis) for axis in ring])


def _near(polygon: Polygon, window: Window) -> bool:
    return bool((polygon[0].min(axis=1) < window[2:]).all() and (polygon[0].max(axis=1) > window[:2]).all())


def _read_outside(polygons: Sequence[Polygon], window: Window) -> Block:
    """A pixel is inside if its centre is."""
    near = [[ring[::-1].T.tolist() for ring in polygon] for polygon in polygons if _near(polygon, window)]
    if not near:
        return Block(np.ones((1, *window.shape), np.uint8))
    shapes = [{"type": "Polygon", "coordinates": rings} for rings in near]
    with environment():
        return Block(geometry_mask(shapes, window.shape, Affine.translation(window.left, window.top))[None])
