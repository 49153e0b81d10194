"""A scene on a grid of another CRS, pixel size or origin."""

import math
from dataclasses import dataclass, replace

import numpy as np
from rasterio.warp import Resampling, reproject

from clearcube.io.gdal import environment
from clearcube.raster import Array
from clearcube.raster.crs import same_crs
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Grid
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

_NO_CRS = 'LOCAL_CS["none"]'
_REACH = {"nearest": 1, "average": 1, "bilinear": 2, "cubic": 3, "lanczos": 4}  # pixels


def warped(scene: Scene, grid: Grid, resampling: str = "average") -> Scene:
    """A lazy view, in floats of the scene's stored units. Gaps are NaN, band by band. Both grids need transforms."""
    encoding = Encoding(np.result_type(scene.profile.encoding.dtype, np.float32), np.nan)
    profile = replace(scene.profile, grid=grid, encoding=encoding)
    return replace(scene, profile=profile, read=_Warp(scene, grid, resampling), gap_bands=0)


def window_under(source: Grid, target: Grid, margin: int = 1) -> Window | None:
    """The source's pixels that the target lies on, if there are any."""
    steps = np.linspace(0, 1, 9)
    places = source.pixels_of(target, np.repeat(steps, 9) * target.rows, np.tile(steps, 9) * target.columns)
    if not np.isfinite(places).all():
        return None
    low, high = places.min(axis=1) - margin, places.max(axis=1) + margin
    return Window(*map(math.floor, low), *map(math.ceil, high)).overlap(source.window)


@dataclass(frozen=True)
class _Warp:
    scene: Scene
    grid: Grid
    resampling: str

    def __call__(self, window: Window) -> Block:
        profile, target = self.scene.profile, self.grid.part(window)
        result = np.full((len(profile.bands), *window.shape), np.nan, np.result_type(profile.encoding.dtype, "f4"))
        if part := window_under(profile.grid, target, _REACH[self.resampling]):
            _reproject(self.scene.floats(part), profile.grid.part(part), result, target, self.resampling)
        return Block(result)


def _reproject(cube: Array, source: Grid, result: Array, target: Grid, resampling: str) -> None:
    if same_crs(source.crs, target.crs):
        source, target = replace(source, crs=_NO_CRS), replace(target, crs=_NO_CRS)
    with environment():
        reproject(
            cube,
            result,
            src_transform=source.affine,
            src_crs=source.crs,
            src_nodata=np.nan,
            dst_transform=target.affine,
            dst_crs=target.crs,
            dst_nodata=np.nan,
            resampling=Resampling[resampling],
            UNIFIED_SRC_NODATA="NO",
        )
