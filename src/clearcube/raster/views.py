"""The same ground in smaller pixels, or a part of it, with everything that places it rewritten."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from clearcube.errors import OptionError
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Grid, Profile
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window

logger = logging.getLogger(__name__)

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_Rules = Mapping[str, Callable[[float], float]]


def scaled_profile(profile: Profile, scale: float) -> Profile:
    def times(value: float) -> float:
        return value * scale

    rules: _Rules = {
        "pixel size": lambda size: size / scale,
        **dict.fromkeys(["x start", "y start"], lambda start: (start - 1) * scale + 1),
        **dict.fromkeys(["tifftag_xresolution", "tifftag_yresolution"], times),
        **dict.fromkeys(["exif_pixelxdimension", "exif_pixelydimension"], times),
        **dict.fromkeys(["pixel_offset", "line_offset", "pixel_step", "line_step"], times),  # geolocation arrays
    }
    return _moved(profile, _scaled_grid(profile.grid, scale), rules)


def cropped(scene: Scene, window: Window) -> Scene:
    grid = scene.profile.grid
    if window == grid.window:
        return scene
    if window.overlap(grid.window) != window:
        raise OptionError(
            f"{scene.name}: has {grid.columns} columns and {grid.rows} rows, and the part that was asked for "
            "is empty or reaches beyond them; choose another"
        )
    rules: _Rules = {
        "x start": lambda start: start + window.left,
        "y start": lambda start: start + window.top,
        **dict.fromkeys(["samp_off", "pixel_offset"], lambda offset: offset - window.left),
        **dict.fromkeys(["line_off", "line_offset"], lambda offset: offset - window.top),
    }
    part = Grid(
        *window.shape,
        grid.transform and grid.part(window).transform,
        grid.crs,
        tuple(point._replace(row=point.row - window.top, column=point.column - window.left) for point in grid.gcps),
        _rewritten(grid.rpcs, rules),
    )
    picture = scene.profile.picture
    if picture and picture.is_calibrated:
        logger.warning("%s: its lens's calibration is for the whole frame, so a part leaves it out", scene.name)
    profile = replace(_moved(scene.profile, part, rules), picture=picture and picture.reframed(window.shape))
    origin = scene.origin[0] + window.top, scene.origin[1] + window.left
    return replace(scene, profile=profile, read=partial(_read_part, scene.read, window), origin=origin)


def _read_part(read: Read, part: Window, window: Window) -> Block:
    return read(window.within(Window(-part.top, -part.left, 0, 0)))


def _moved(profile: Profile, grid: Grid, rules: _Rules) -> Profile:
    domains = {name: _rewritten(tags, rules) for name, tags in profile.domains.items()}
    return replace(profile, grid=grid, tags=_rewritten(profile.tags, rules), domains=domains)


def _scaled_grid(grid: Grid, scale: float) -> Grid:
    # Transforms and control points count from the first pixel's corner, and RPCs from its centre.
    rpc_rules: _Rules = {
        **dict.fromkeys(["line_off", "samp_off"], lambda offset: (offset + 0.5) * scale - 0.5),
        **dict.fromkeys(["line_scale", "samp_scale"], lambda span: span * scale),
    }
    divisors = (scale, scale, 1) * 2
    return Grid(
        round(grid.rows * scale),
        round(grid.columns * scale),
        grid.transform and tuple(term / divisor for term, divisor in zip(grid.transform, divisors, strict=True)),
        grid.crs,
        tuple(point._replace(row=point.row * scale, column=point.column * scale) for point in grid.gcps),
        _rewritten(grid.rpcs, rpc_rules),
    )


def _rewritten(tags: Mapping[str, str], rules: _Rules) -> dict[str, str]:
    """The tags with their rules applied to each number in them. Units and brackets stay."""

    def rewrite(text: str, rule: Callable[[float], float]) -> str:
        return _NUMBER.sub(lambda number: f"{rule(float(number[0])):.15g}", text)

    return {key: rewrite(text, rules[key.lower()]) if key.lower() in rules else text for key, text in tags.items()}
