"""A scene with the finer images that guide it, on the same ground."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.methods.sharpen import RATIOS
from clearcube.ops.observation import Placement
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Grid
from clearcube.raster.scene import Read, Scene
from clearcube.raster.views import cropped, scaled_profile
from clearcube.raster.window import Window

_ALIGNED = 0.05  # of the scene's pixels: a grid that bends or turns by less is not warped
_SLACK = 1.02  # on a ratio, whose pixel sizes may be rounded


class Guided(NamedTuple):
    """A guide, and the scene's pixels that are centred on it."""

    guide: Scene
    scene: Scene
    placement: Placement


def guided(scene: Scene, guides: Sequence[Scene], part: Window | None = None) -> Guided:
    """All of the finest guide's ground, or that of a part of the scene.

    They lie where their transforms say. If either has none, they are taken to cover the same ground.
    """
    guide = _stacked(guides)
    fine, coarse = guide.profile.grid, scene.profile.grid
    if fine.transform and coarse.transform:
        under = _under(guide, scene, part or coarse.window)
        guide = cropped(guide, under) if part else guide
        scene, placement = _aligned(scene, guide, under.within(under) if part else under)
    else:
        placement = Placement.spanning(fine.window.shape, coarse.window.shape)
        _check_ratio(guide, scene, placement.ratio)
        if coarse.transform and not fine.is_placed:
            guide = _placed_like(guide, coarse, placement)
        if part:
            under = placement.inverse().centred_in(part)
            guide, placement = cropped(guide, under), placement.between(under, coarse.window)
    inside = placement.centred_in(guide.profile.grid.window)
    if inside.overlap(scene.profile.grid.window) == inside:
        scene = cropped(scene, inside)
    else:
        scene = _resampled(scene, scene.profile.grid.part(inside), "nearest")
    # Tags such as ENVI's pixel size describe the result.
    profile = replace(scaled_profile(scene.profile, placement.scale), grid=scene.profile.grid)
    return Guided(guide, replace(scene, profile=profile), placement.between(guide.profile.grid.window, inside))


def _stacked(guides: Sequence[Scene]) -> Scene:
    """The bands of all, on the grid of the finest."""
    finest = guides[0]
    for other in guides[1:]:
        if _is_finer(other.profile.grid, finest.profile.grid):
            finest = other
    if len(guides) == 1:
        return finest
    grid, parts = finest.profile.grid, []
    for guide in guides:
        if not guide.profile.grid.matches(grid):
            if not (grid.transform and guide.profile.grid.transform):
                raise InputError(f"{guide.name}: has other pixels than {finest.name}; give guides of one size")
            from clearcube.io.warping import warped  # arrays need not wait for GDAL to load

            _under(finest, guide, guide.profile.grid.window)
            guide = warped(guide, grid, "cubic")
        parts.append(guide)
    bands = tuple(band for guide in guides for band in guide.profile.bands)
    dtype = np.result_type(np.float32, *(guide.profile.encoding.dtype for guide in guides))
    return Scene(
        f"{finest.name} with {len(guides) - 1} more",
        replace(finest.profile, bands=bands, encoding=Encoding(dtype)),
        partial(_read_stacked, parts),
        tuple(file for guide in guides for file in guide.files),
        resident_bytes=sum(guide.resident_bytes for guide in guides),
        decoding_bytes=max(guide.decoding_bytes for guide in guides),
    )


def _is_finer(grid: Grid, than: Grid) -> bool:
    return bool(grid.transform and than.transform) and math.prod(_ratio(grid, than, grid.window)) > _SLACK


def _read_stacked(scenes: Sequence[Scene], window: Window) -> Block:
    return Block(np.concatenate([scene.floats(window) for scene in scenes]))


def _under(guide: Scene, scene: Scene, part: Window) -> Window:
    """The guide's pixels on that part of the scene."""
    from clearcube.io.warping import window_under

    fine, coarse = guide.profile.grid, scene.profile.grid
    # A scene that spans half the globe has no place in a local CRS, so it is the guide that is looked for in it.
    near = window_under(coarse, fine)
    common = near and near.overlap(part)
    if not common or not (under := window_under(fine, coarse.part(common), 0)):
        raise InputError(f"{guide.name}: does not overlap {scene.name}; give a guide of its ground, or check both CRSs")
    return under


def _ratio(fine: Grid, coarse: Grid, where: Window) -> tuple[float, float]:
    """How many fine pixels span a coarse one, down and across, in the middle of a window of the fine ones."""
    row, column = (where.top + where.bottom) / 2, (where.left + where.right) / 2
    places = coarse.pixels_of(fine, np.array([row, row + 1, row]), np.array([column, column, column + 1]))
    down, across = np.hypot(*(places[:, 1:] - places[:, :1])).tolist()
    return 1 / down, 1 / across


def _aligned(scene: Scene, guide: Scene, common: Window) -> tuple[Scene, Placement]:
    """The scene with its rows and columns along the guide's. It is warped only if it must be."""
    fine, coarse = guide.profile.grid, scene.profile.grid
    ratio = _ratio(fine, coarse, common)
    _check_ratio(guide, scene, ratio)
    steps = np.linspace(0, 1, 3)
    points = np.array([np.repeat(steps, 3) * fine.rows, np.tile(steps, 3) * fine.columns])
    places = coarse.pixels_of(fine, *points)
    slopes = (places[:, -1:] - places[:, :1]) / points[:, -1:]
    if (slopes > 0).all() and (abs(places[:, :1] + slopes * points - places) < _ALIGNED).all():
        (top, left), (down, across) = np.round([-places[:, 0] / slopes[:, 0], 1 / slopes[:, 0]], 6).tolist()
        return scene, Placement((top, left), (down, across))
    placement = Placement((0, 0), ratio)
    transform = fine.affine @ fine.affine.scale(ratio[1], ratio[0])
    grid = Grid(*placement.centred_in(fine.window).shape, transform[:6], fine.crs)
    return _resampled(scene, grid, "lanczos"), placement


def _check_ratio(guide: Scene, scene: Scene, ratio: tuple[float, float]) -> None:
    if not min(ratio) * _SLACK >= RATIOS[0]:
        raise InputError(
            f"{guide.name}: is no finer than {scene.name}, or too little: {min(ratio):.3g} of its pixels span one of "
            f"the scene's; give a guide with {RATIOS[0]} to {RATIOS[1]}, and the scene in its own, larger pixels"
        )
    if max(ratio) > RATIOS[1] * _SLACK:
        raise OptionError(
            f"{guide.name}: is {max(ratio):.3g} times as fine as {scene.name}, over the limit of {RATIOS[1]}; "
            "reduce it first"
        )


def _placed_like(guide: Scene, coarse: Grid, placement: Placement) -> Scene:
    transform = coarse.affine @ coarse.affine.scale(*placement.inverse().ratio[::-1])
    grid = replace(guide.profile.grid, transform=transform[:6], crs=coarse.crs)
    return replace(guide, profile=replace(guide.profile, grid=grid))


def _resampled(scene: Scene, grid: Grid, resampling: str) -> Scene:
    """On a grid that may reach beyond it, and still in its own encoding, which the result takes."""
    from clearcube.io.warping import warped

    gap_bands, profile = max(scene.gap_bands, 1), replace(scene.profile, grid=grid)
    read = partial(_read_encoded, warped(scene, grid, resampling).read, profile.encoding, gap_bands)
    return replace(scene, profile=profile, read=read, gap_bands=gap_bands)


def _read_encoded(read: Read, encoding: Encoding, gap_bands: int, window: Window) -> Block:
    floats = read(window).values
    gaps = np.isnan(floats)
    return encoding.encode(floats, gaps, floats).hiding(gaps if gap_bands > 1 else gaps.min(axis=0, keepdims=True))
