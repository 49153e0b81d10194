"""Coordinate reference systems, as WKT. PROJ is loaded only for two that are spelt differently."""

from functools import lru_cache

import numpy as np

from clearcube.raster import Array


@lru_cache(maxsize=64)
def same_crs(first: str | None, second: str | None) -> bool:
    """A grid that names none is taken to share the other's."""
    if not first or not second or first == second:
        return True
    from rasterio import CRS

    return bool(CRS.from_wkt(first) == CRS.from_wkt(second))


def transformed(points: Array, source: str | None, target: str | None) -> Array:
    """(2, point): x and y in another CRS, or NaN where there are none."""
    from rasterio import Env, warp

    try:
        with Env():
            moved = np.array(warp.transform(source, target, *points))
    except Exception:  # rasterio has no public class for PROJ's errors
        return np.full(points.shape, np.nan)
    return np.where(np.isfinite(moved), moved, np.nan)
