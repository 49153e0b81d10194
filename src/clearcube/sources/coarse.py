"""A coarse scene as it comes, brought to the fine bands and to blocks of fine pixels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clearcube.errors import InputError, OptionError, band_number
from clearcube.io.warping import warped, window_under
from clearcube.ops.blocks import block_means
from clearcube.raster import Array
from clearcube.raster.profile import Grid, Profile
from clearcube.raster.scene import Scene, array_scene
from clearcube.raster.window import Window

_STRIP_SAMPLES = 2**22
_WAVELENGTH_LEEWAY = 0.08
_MEND = "give --band-map, with the coarse band for each fine one"


def matching_bands(scene: Scene, fine: Profile, band_map: Sequence[int] | None) -> list[int]:
    """The scene's band for each fine one."""
    count, wanted = len(scene.profile.bands), len(fine.bands)
    if band_map is not None:
        if len(band_map) != wanted or not all(0 <= band < count for band in band_map):
            raise OptionError(
                f"{scene.name}: --band-map must name one of its {count} bands for each of {wanted} fine ones"
            )
        return list(band_map)
    theirs, ours = scene.profile.nanometres, fine.nanometres
    if theirs is None or ours is None:
        if count != wanted:
            raise InputError(
                f"{scene.name}: has {count} bands for {wanted} fine ones, and no wavelengths to match; {_MEND}"
            )
        return list(range(count))
    distances = abs(theirs / ours[:, None] - 1)
    for band in np.flatnonzero(distances.min(axis=1) > _WAVELENGTH_LEEWAY):
        raise InputError(
            f"{scene.name}: has no band near {ours[band]:g} nm, for fine band {band_number(band)}; {_MEND}"
        )
    return [int(band) for band in distances.argmin(axis=1)]


def find_ratio(scene: Scene, fine: Grid) -> float:
    """How many fine pixels span one of the sensor's."""
    grid, fine = _placed(scene, fine)
    size = _pixel_size(scene.name, grid, fine)
    if size >= 1.5:
        return size
    # A scene that was resampled by nearest neighbour repeats each of its pixels.
    middle = Window(grid.rows // 2, grid.columns // 2, grid.rows // 2, grid.columns // 2).grown(256, grid.window)
    values = scene.floats(middle)
    runs = []
    for lines in (values, values.swapaxes(1, 2)):
        line, place = np.nonzero((abs(np.diff(lines)) > 0).any(axis=0))
        runs.append(np.diff(place)[np.diff(line) == 0])
    lengths = np.hstack(runs)
    if not len(lengths) or (lengths == 1).mean() > 0.2:
        raise OptionError(
            f"{scene.name}: has pixels as small as the fine ones; give --ratio, how many span one of the sensor's"
        )
    return size * float(np.median(lengths))


def on_blocks(scene: Scene, bands: list[int], fine: Grid, part: Window, ratio: int) -> Array:
    """Those bands in physical units, as means over blocks of a part of the fine grid. Only what is needed is read."""
    grid, fine = _placed(scene, fine)
    if grid.matches(fine):
        return _reduced(scene, bands, part, ratio)
    blocks = fine.part(part).in_blocks(ratio)
    if grid.matches(blocks):
        return _reduced(scene, bands, grid.window, 1)
    if not (window := window_under(grid, blocks)):
        raise InputError(f"{scene.name}: does not overlap the fine images; check its georeferencing")
    factor = max(int(ratio / _pixel_size(scene.name, grid, fine) / 3), 1)  # what is left keeps the warp exact enough
    means = array_scene(_reduced(scene, bands, window, factor))
    placed = replace(means, profile=replace(means.profile, grid=grid.part(window).in_blocks(factor)))
    return warped(placed, blocks).read(blocks.window).values


def _placed(scene: Scene, fine: Grid) -> tuple[Grid, Grid]:
    """Both grids with transforms. Where either has none, they are taken to cover the same ground."""
    grid = scene.profile.grid
    if grid.transform and fine.transform:
        return grid, fine
    sizes = fine.rows / grid.rows, fine.columns / grid.columns
    for whole in {round(sizes[0]), round(sizes[1]), math.ceil(max(sizes))} - {0}:
        if fine.window.coarsened(whole) == grid.window:
            sizes = whole, whole
    if abs(sizes[0] / sizes[1] - 1) > 0.05:
        raise InputError(
            f"{scene.name}: it or the fine images have no transform, and their shapes differ; georeference both"
        )
    plain = Grid(fine.rows, fine.columns, (1, 0, 0, 0, -1, 0))
    return replace(plain, rows=grid.rows, columns=grid.columns, transform=(sizes[1], 0, 0, 0, -sizes[0], 0)), plain


def _pixel_size(name: str, grid: Grid, fine: Grid) -> float:
    """The side, in fine pixels, of a square as large as one of the grid's pixels."""
    corners = grid.pixels_of(fine, fine.rows / 2 + np.array([0, 1, 0]), fine.columns / 2 + np.array([0, 0, 1]))
    (a, b), (c, d) = corners[:, 1:] - corners[:, :1]
    if not abs(a * d - b * c) > 0:
        raise InputError(f"{name}: its CRS does not reach the fine images; check the georeferencing of both")
    return float(abs(a * d - b * c) ** -0.5)


def _reduced(scene: Scene, bands: list[int], window: Window, factor: int) -> Array:
    height = max(_STRIP_SAMPLES // (len(scene.profile.bands) * window.shape[1] * factor), 1) * factor
    tops = range(window.top, window.bottom, height)
    strips = (window._replace(top=top, bottom=min(top + height, window.bottom)) for top in tops)
    cubes = (scene.profile.physical(scene.read(strip))[bands] for strip in strips)
    return np.concatenate([cube if factor == 1 else block_means(cube, factor)[0] for cube in cubes], axis=1)
