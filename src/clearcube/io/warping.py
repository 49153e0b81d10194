"""Between grids that differ in their CRS, pixel size or origin."""

from dataclasses import replace
from typing import Any

import numpy as np
import rasterio
from rasterio import Affine
from rasterio._err import CPLE_BaseError
from rasterio.warp import Resampling, reproject, transform

from clearcube.io.gdal import environment
from clearcube.raster import Array
from clearcube.raster.profile import Grid

_NO_CRS = 'LOCAL_CS["none"]'


def same_crs(first: Grid, second: Grid) -> bool:
    """A grid that names none is taken to share the other's."""
    if not first.crs or not second.crs or first.crs == second.crs:
        return True
    return bool(rasterio.CRS.from_wkt(first.crs) == rasterio.CRS.from_wkt(second.crs))


def pixels_in(target: Grid, source: Grid, rows: Array, columns: Array) -> Array:
    """(2, point): the rows and columns in `target` of places in `source`. NaN where they have none."""
    points: Any = _matrix(source) @ [columns, rows, np.ones(len(rows))]
    if not same_crs(source, target):
        try:
            with environment():
                points = transform(source.crs, target.crs, *points)
        except CPLE_BaseError:
            return np.full((2, len(rows)), np.nan)
    return target.pixels_at(np.where(np.isfinite(points), points, np.nan))


def warped(cube: Array, source: Grid, target: Grid) -> Array:
    """Means over the target's pixels, weighted by area. NaN is nodata, band by band."""
    if same_crs(source, target):
        source, target = replace(source, crs=_NO_CRS), replace(target, crs=_NO_CRS)
    result = np.full((len(cube), target.rows, target.columns), np.nan, cube.dtype)
    with environment():
        reproject(
            cube,
            result,
            src_transform=Affine(*_matrix(source).flat),
            src_crs=source.crs,
            src_nodata=np.nan,
            dst_transform=Affine(*_matrix(target).flat),
            dst_crs=target.crs,
            dst_nodata=np.nan,
            resampling=Resampling.average,
            UNIFIED_SRC_NODATA="NO",
        )
    return result


def _matrix(grid: Grid) -> Array:
    assert grid.transform
    return np.reshape(grid.transform, (2, 3))
