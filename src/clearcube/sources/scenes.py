"""What callers pass, turned into scenes."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.io import weights
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.raster.gaps import with_masks, with_nodata, with_undeclared_nodata
from clearcube.raster.scene import Scene, array_scene
from clearcube.raster.views import cropped
from clearcube.raster.window import Window
from clearcube.sources.types import Box, FilePath, Masks, Source, is_dataarray, is_path
from clearcube.weights import Weights

_FARTHEST = 1e15  # no coordinate or pixel lies beyond


@dataclass(frozen=True)
class Reading:
    """The user's options for reading a scene."""

    mask: Masks = None
    nodata: float | None = None
    variable: str | None = None
    window: Box = None
    bounds: Box = None

    @cached_property
    def masks(self) -> list[Source]:
        return listed(self.mask)

    @property
    def options(self) -> dict[str, object]:
        """For the outputs' history."""
        masks = [Location.of(mask) if is_path(mask) else mask for mask in self.masks]
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"mask": masks}

    def open(self, source: Source) -> Scene:
        refuse_part(source, self.window, self.bounds)
        scene = load(source, self.masks, self.nodata, request=Request(self.variable))
        return cropped(scene, part_of(scene, self.window, self.bounds))


def listed(sources: Any) -> list[Any]:
    """One source, several or none."""
    if sources is None:
        return []
    return [sources] if is_path(sources) or is_dataarray(sources) or isinstance(sources, np.ndarray) else list(sources)


def is_folder_of_scenes(source: object) -> bool:
    """A folder that is not one product's."""
    if not is_path(source) or not Location.of(source).is_dir():
        return False
    from clearcube.io.folders import holds_scenes  # arrays need not wait for GDAL to load

    return holds_scenes(source)


def is_batch(scene: object) -> bool:
    if is_path(scene):
        return is_folder_of_scenes(scene) or Location.of(scene).is_pattern
    return isinstance(scene, list | tuple) and bool(scene) and all(map(is_path, scene))


def load(
    source: Source,
    mask: Masks = None,
    nodata: float | None = None,
    name: str = "the array",
    request: Request = Request(),
) -> Scene:
    """The scene with all its gaps: its own, and those that the caller declares."""
    scene = _open(source, name, request)
    if nodata is not None:
        scene = with_nodata(scene, nodata)
    elif not isinstance(source, np.ndarray):
        scene = with_undeclared_nodata(scene)
    return with_masks(scene, [open_mask(each) for each in listed(mask)])


def open_mask(source: Any) -> Scene:
    if is_dataarray(source):
        source = source.compute().astype(np.uint8) if source.dtype == bool else source.compute()
    elif isinstance(source, np.ndarray) and source.dtype == bool:
        source = source.view(np.uint8)
    return _open(source, "the mask", Request(), classes=True)


def refuse_part(source: object, window: Box, bounds: Box) -> None:
    """The result would no longer have the array's coordinates."""
    if is_dataarray(source) and (window is not None or bounds is not None):
        raise OptionError("a DataArray selects its own part; use its isel or rio.clip_box in place of the option")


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


def load_weights(method: str, scale: int, path: FilePath | None) -> Weights:
    """The user's weights for the method, or else the shipped ones."""
    found = weights.read_shipped(method, scale) if path is None else weights.read(Path(path))
    if found.method != method:
        raise InputError(f"{path}: holds weights for {found.method!r}, not {method!r}; pass that --method")
    return found


def _open(source: Source, name: str, request: Request, *, classes: bool = False) -> Scene:
    if is_path(source):
        from clearcube.io.scenes import open_scene  # arrays need not wait for GDAL to load

        return open_scene(source, request, classes=classes)
    if request.variable is not None:
        raise OptionError(f"{name}: is one scene already; leave out `variable`")
    if isinstance(source, np.ndarray):
        return array_scene(source, name)
    if not is_dataarray(source):
        raise InputError(f"{name}: is a {type(source).__name__}; give a path, a NumPy array or a DataArray")
    from clearcube.sources.dataarrays import Layout

    return Layout.of(source, name).scene()
