"""Where the fine pixels lie in a coarse scene, whatever places that: a transform, control points, or nothing."""

import math

import numpy as np

from clearcube.errors import InputError
from clearcube.ops.blocks import node_places
from clearcube.raster import Array
from clearcube.raster.crs import same_crs, transformed
from clearcube.raster.profile import Grid
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

_CONTROL_POINTS = 200  # the nearest, through which a spline is laid
_GRIDS = 16  # whose nodes are kept


class Placing:
    """For a part of the fine grid."""

    def __init__(self, fine: Grid, part: Window) -> None:
        self.fine, self.part = fine, part
        self._nodes = node_places(part) + np.reshape(part[:2], (2, 1, 1))
        self._known: list[tuple[Grid, list[Array]]] = []

    def nodes(self, scene: Scene) -> list[Array]:
        """The nodes' rows and columns in the scene, NaN where they have none, each time that it covers any of the part.

        That is twice for a map of the world that is cut there.
        """
        grid = scene.profile.grid
        for known, found in self._known:
            if known == grid:
                return found
        found = [each.reshape(self._nodes.shape) for each in self._places(scene.name, grid)]
        found = [_untorn(nodes) for nodes in found if _overlaps(nodes, grid)]
        self._known = [(grid, found), *self._known[:_GRIDS]]
        return found

    def _places(self, name: str, grid: Grid) -> list[Array]:
        fine, nodes = self.fine, self._nodes.reshape(2, -1)
        if not fine.transform or not (grid.transform or len(grid.gcps) >= 3):
            return [nodes / _same_ground(name, grid, fine)[:, None]]
        if not grid.transform:
            return [_by_control_points(name, grid, fine, nodes)]
        points = np.array(fine.affine @ nodes[::-1])
        if not same_crs(fine.crs, grid.crs):
            points = transformed(points, fine.crs, grid.crs)
        if not _in_degrees(grid) or np.isnan(points).all():
            return [grid.pixels_at(points)]
        middle = points[0, np.isfinite(points[0])][0]
        points[0] = (points[0] - middle + 180) % 360 + middle - 180
        return [grid.pixels_at(np.add(points, [[turn], [0]])) for turn in (0, -360, 360)]


def _in_degrees(grid: Grid) -> bool:
    return bool(grid.crs and grid.crs.lstrip().upper().startswith(("GEOG", "GEOD")))


def _same_ground(name: str, grid: Grid, fine: Grid) -> Array:
    """The size of the grid's pixels, in fine ones down and across, if it covers the same ground."""
    sizes = fine.rows / grid.rows, fine.columns / grid.columns
    for whole in {round(sizes[0]), round(sizes[1]), math.ceil(max(sizes))} - {0}:
        if fine.window.coarsened(whole) == grid.window:
            sizes = whole, whole
    if abs(sizes[0] / sizes[1] - 1) > 0.05:
        raise InputError(f"{name}: it or the fine images have no transform, and their shapes differ; georeference both")
    return np.array(sizes)


def _by_control_points(name: str, grid: Grid, fine: Grid, nodes: Array) -> Array:
    """A thin-plate spline from the fine pixels to the scene's."""
    from scipy.interpolate import RBFInterpolator

    own, points = np.split(np.array([point[:4] for point in grid.gcps]).T, 2)
    places = fine.pixels_at(points if same_crs(grid.crs, fine.crs) else transformed(points, grid.crs, fine.crs))
    distances = np.hypot(*(places - nodes.mean(axis=1, keepdims=True)))
    near = np.argsort(distances)[: min(_CONTROL_POINTS, np.isfinite(distances).sum())]
    near = near[np.unique(places[:, near], axis=1, return_index=True)[1]]
    if len(near) < 3:
        return nodes * np.nan
    try:
        found: Array = RBFInterpolator(places[:, near].T, own[:, near].T)(nodes.T).T
    except np.linalg.LinAlgError:
        raise InputError(f"{name}: its control points lie on one line; warp it to a map grid") from None
    return found


def _overlaps(nodes: Array, grid: Grid) -> bool:
    low, high = (pick.reduce(nodes, axis=(1, 2)) for pick in (np.fmin, np.fmax))
    return bool((high > 0).all() and (low < grid.window.shape).all())


def _untorn(nodes: Array) -> Array:
    """With NaN on one side of a leap between the edges of the map, so that nothing is interpolated across it."""
    steps = np.nan_to_num(np.hypot(*np.diff(nodes, axis=2)))
    nodes[:, :, 1:][:, steps > 100 * np.median(steps)] = np.nan
    return nodes
