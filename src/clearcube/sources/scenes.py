"""What callers pass, turned into scenes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from clearcube.errors import OptionError
from clearcube.io.products import Request
from clearcube.raster.gaps import unwrapped, with_nodata, with_undeclared_nodata
from clearcube.raster.scene import Scene
from clearcube.raster.views import cropped
from clearcube.raster.window import Window
from clearcube.sources.masks import CLOUDS, Spelling, is_clouds
from clearcube.sources.opening import is_folder_of_scenes, opened
from clearcube.sources.types import Box, Masks, Scenes, is_xarray

__all__ = ["Reading", "is_folder_of_scenes", "listed", "load", "part_of", "refuse_part"]

_FARTHEST = 1e15  # no coordinate or pixel lies beyond


@dataclass(frozen=True)
class Reading:
    """The user's options for reading a scene."""

    mask: Masks = None
    nodata: float | None = None
    variable: str | None = None
    window: Box = None
    bounds: Box = None
    channel_axis: int | None = None

    @cached_property
    def masks(self) -> list[Any]:
        """Their files or arrays."""
        return [Spelling.of(mask).source for mask in listed(self.mask)]

    @property
    def request(self) -> Request:
        return Request(self.variable, clear=any(map(is_clouds, listed(self.mask))))

    @property
    def options(self) -> dict[str, object]:
        """For the outputs' history."""
        masks = [Spelling.of(mask).text for mask in listed(self.mask)]
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"mask": masks}

    def open(self, source: Scenes) -> Scene:
        refuse_part(source, self.window, self.bounds)
        scene = load(source, self.mask, self.nodata, request=self.request, channel_axis=self.channel_axis)
        return cropped(scene, part_of(scene, self.window, self.bounds))


def listed(sources: Any) -> list[Any]:
    """One source, several or none."""
    if sources is None:
        return []
    single = isinstance(sources, str | np.ndarray | Mapping) or is_xarray(sources) or not isinstance(sources, Iterable)
    return [sources] if single or hasattr(type(sources), "__geo_interface__") else list(sources)


def load(
    source: Scenes,
    mask: Masks = None,
    nodata: float | None = None,
    name: str = "the array",
    request: Request = Request(),
    channel_axis: int | None = None,
) -> Scene:
    """The scene with all its gaps: its own, and those that the caller declares."""
    scene, masks = opened(source, name, request, channel_axis), listed(mask)
    if any(map(is_clouds, masks)) and not (scene.gap_bands and unwrapped(scene.read)[1]):
        raise OptionError(f"{scene.name}: has no quality layer that is known; give --mask a file in place of {CLOUDS}")
    if nodata is not None:
        scene = with_nodata(scene, nodata)
    elif not isinstance(source, np.ndarray):
        scene = with_undeclared_nodata(scene)
    for each in (each for each in masks if not is_clouds(each)):
        scene = Spelling.of(each).open(channel_axis).applied(scene)
    return scene


def refuse_part(source: object, window: Box, bounds: Box) -> None:
    """The result would no longer have the array's coordinates."""
    if is_xarray(source) and (window is not None or bounds is not None):
        raise OptionError(
            "a DataArray or a Dataset selects its own part; use its isel or rio.clip_box in place of the option"
        )


def part_of(scene: Scene, window: Box, bounds: Box) -> Window:
    """The pixels that the user asks for: all, those of a window, or those that bounds touch."""
    grid, option = scene.profile.grid, "--window" if bounds is None else "--bounds"
    if window is None and bounds is None:
        return grid.window
    if window is not None and bounds is not None:
        raise OptionError("--window and --bounds both choose a part; leave out one of them")
    given: Any = window if bounds is None else bounds
    numbers = list(given.flatten() if hasattr(given, "flatten") else given)  # rasterio's Window has that
    if len(numbers) != 4 or not all(isinstance(number, Real) and abs(float(number)) < _FARTHEST for number in numbers):
        form = "COLUMN ROW WIDTH HEIGHT" if bounds is None else "WEST SOUTH EAST NORTH"
        raise OptionError(f"{option} is {given!r}; give four numbers: {form}")
    if bounds is None:
        left, top, width, height = map(round, numbers)
        return Window(top, left, top + height, left + width)
    if not grid.transform:
        raise OptionError(f"{scene.name}: has no map grid for --bounds; give --window")
    places = grid.pixels_at(np.array([numbers[::2] * 2, np.repeat(numbers[1::2], 2)])).round(6)
    places = np.nan_to_num(places, nan=-1)
    part = Window(*map(math.floor, places.min(axis=1)), *map(math.ceil, places.max(axis=1))).overlap(grid.window)
    if not part:
        raise OptionError(f"{scene.name}: lies outside --bounds; give them in its own CRS, which `info` shows")
    return part
