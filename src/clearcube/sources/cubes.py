"""xarray's objects with named bands or with dates, in memory or as netCDF and Zarr."""

import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np

from clearcube.errors import InputError, OptionError, needs_extra
from clearcube.io.assembled import Assembled
from clearcube.io.dates import TAG, as_date, is_date_tag
from clearcube.io.layers import NDVI, Layer, assembled, picked, spellings
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.quality import is_measurement, known_rule
from clearcube.raster.encoding import Block
from clearcube.raster.gaps import unwrapped
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Indexed, Scene
from clearcube.raster.window import Window
from clearcube.sources import cf
from clearcube.sources.dataarrays import NODATA, OFFSETS, RANGES, Layout, described, named_plane
from clearcube.sources.types import is_dataarray, is_xarray

with needs_extra("a cube", "xarray"):
    import xarray


@dataclass(frozen=True, repr=False, eq=False)
class StoredCube(Assembled):
    """A file's Dataset, or one date of it."""

    dataset: Any

    def scene(self, request: Request) -> Scene:
        with ExitStack() as stack:
            if not self.day:  # xarray's objects live on in cycles, and would keep the file from being written
                stack.callback(self.dataset.close)
            scene = scene_of(self.dataset, str(self), request)
            weakref.finalize(scene.read, stack.pop_all().close)
        day = self.day or cf.only_day(self.dataset)
        tags = {str(key): str(value) for key, value in self.dataset.attrs.items() if key != "Conventions"}
        tags = {key: text for key, text in tags.items() if not (day and is_date_tag(key))}
        profile = replace(scene.profile, tags=tags | ({TAG: str(day)} if day else {}))
        # A store's folder does not change with its chunks.
        files = [self.within, *(self.within.children() if self.within.is_dir() else ())]
        return replace(scene, profile=profile, files=tuple(map(str, files)))


def read(file: Location) -> StoredCube:
    return StoredCube(file, file.name, None, cf.open_dataset(file))


def dates_of(cube: StoredCube) -> list[StoredCube]:
    """Nothing if it has no dimension of dates."""
    if time_of(cube.dataset) is None:
        return []
    slices = by_time(cube.dataset, str(cube))
    days = [day for day, _ in slices]
    titles = [str(day) if days.count(day) == 1 else f"{day}_{index}" for index, day in enumerate(days)]
    return [StoredCube(cube.within, title, *each) for title, each in zip(titles, slices, strict=True)]


def time_of(array: Any) -> Any:
    dated = (dim for dim in array.dims if dim in array.coords)
    return next(
        (dim for dim in dated if array[dim].dtype.kind == "M" or str(dim).lower() in ("t", "time", "date")), None
    )


def by_time(array: Any, role: str) -> list[tuple[date, Any]]:
    """Each date with its slice."""
    if (dim := time_of(array)) is None:
        raise InputError(f"{role}: has no dimension of dates among {tuple(array.dims)}; add one, named time")
    return [(as_date(time, f"{role}'s time"), array.isel({dim: index})) for index, time in enumerate(array[dim].values)]


def scene_of(given: Any, name: str, request: Request, channel_axis: int | None = 0) -> Scene:
    """A Dataset's variables are its bands."""
    if not (parts := _parts(given, name, request)):
        return Layout.of(given, name, channel_axis).scene()
    layers = _layers(parts, name)
    if (
        (time := time_of(given)) is not None
        and given.sizes[time] > 1
        and len(picked(name, layers, request.variable)) > 1
    ):
        raise InputError(
            f"{name}: has {given.sizes[time]} dates; select one date or one --variable, or give it to fuse"
        )
    return assembled(name, layers, request)


def like(given: Any, values: Any, profile: Profile, request: Request) -> Any:
    """A result of (band, row, column) as the caller's kind of object, with the variables or bands that were read."""
    if not (parts := _parts(given, "the array", request)):
        return Layout.of(given, "the array", profile.channel_axis).dressed(values, profile)
    keys = [layer.names[0] for layer in picked("the array", _layers(parts, "the array"), request.variable)]
    if len(keys) > len(values):
        red = parts[keys[0]].rename(NDVI)
        red.attrs = {key: value for key, value in red.attrs.items() if key in ("crs", "transform", "grid_mapping")}
        red.encoding = {key: value for key, value in red.encoding.items() if key == "grid_mapping"}
        keys, parts = [NDVI], {NDVI: red}
        if is_dataarray(given):
            red = red.drop_vars([key for key, coord in red.coords.items() if Layout.of(red, "").band in coord.dims])
            return Layout.of(red, "the array").dressed(values, profile)
    if is_dataarray(given):
        band = Layout.of(given, "the array").band
        return Layout.of(given.sel({band: keys}), "the array").dressed(values, profile)
    layouts = [Layout.of(parts[key], "the array") for key in keys]
    ends = np.cumsum([layout.array.sizes.get(layout.band, 1) for layout in layouts])
    arrays = {
        key: layout.dressed(values[start:end], profile)
        for key, layout, start, end in zip(keys, layouts, [0, *ends], ends, strict=False)
    }
    return xarray.Dataset(arrays, attrs=given.attrs)


def stacked(
    fine: Any, results: Mapping[str, Mapping[date, Any]], profiles: Mapping[str, Profile], request: Request
) -> Any:
    """Each output as one object like `fine`, along its dates, or as a DataArray. Several make a Dataset."""
    dim = time_of(fine) if is_xarray(fine) else "time"

    def stack(images: Mapping[date, Any], profile: Profile) -> Any:
        if is_xarray(fine):
            template = fine.drop_vars([key for key, coord in fine.coords.items() if dim in coord.dims]).isel({dim: 0})
            slices = [like(template, values, profile, request) for values in images.values()]
        else:
            slices = [described(values, replace(profile, tags={})) for values in images.values()]
        result = xarray.concat(slices, dim, coords="minimal", compat="override", join="override")
        result = result.assign_coords({dim: np.array(list(images), "datetime64[ns]")})
        return result.transpose(*fine.dims) if is_dataarray(fine) else result

    arrays = {name: stack(images, profiles[name]) for name, images in results.items()}
    first, *others = arrays.values()
    if not others:
        return first
    if not is_dataarray(first):  # the values keep their variables' names
        more = {f"{key}_{name}": each[key] for name, each in list(arrays.items())[1:] for key in each.data_vars}
        arrays, others = {**first.data_vars, **more}, list(more.values())
    for other in others:  # a deviation has the values' scale, but not their offset, range or mark for gaps
        other.attrs = {key: value for key, value in other.attrs.items() if key not in (*NODATA, *OFFSETS, *RANGES)}
        other.encoding = {key: value for key, value in other.encoding.items() if key not in NODATA}
    return xarray.Dataset(arrays)


def _parts(given: Any, name: str, request: Request) -> dict[str, Any]:
    """A Dataset's images. Also a DataArray's named bands, if they are to be chosen among."""
    if not is_dataarray(given):
        mappings = {each.attrs.get("grid_mapping") for each in given.data_vars.values()}
        given = given.set_coords(mappings & set(given.data_vars))  # which xarray takes for data unless it is told
        images = {
            str(key): each for key, each in given.data_vars.items() if each.ndim > 1 and each.dtype.kind in "biuf"
        }
        if not (images := {key: each for key, each in images.items() if named_plane(each)} or images):
            raise InputError(f"{name}: has no variable with rows and columns; give one that has")
        bands = [_bands(Layout.of(each, name)) for each in reversed(images.values()) if request.variable]
        return {label: band for each in bands for label, band in each.items()} | images
    layout = Layout.of(given, name)
    if request.variable and not layout.labels:
        raise OptionError(f"{name}: is one scene already; leave out `variable`")
    if request.variable or (request.clear and len(layout.labels) > 1 and any(map(known_rule, layout.labels))):
        return _bands(layout)
    return {}


def _bands(layout: Layout) -> dict[str, Any]:
    return {label: layout.array.isel({layout.band: [index]}) for index, label in enumerate(layout.labels)}


def _layers(parts: Mapping[str, Any], name: str) -> list[Layer]:
    """Beside a variable that has bands of its own, those of one band are taken to describe it."""
    usual = [key for key, array in parts.items() if is_measurement(key) and array.dtype != bool]
    deep = [key for key in usual if (band := Layout.of(parts[key], name).band) and band != time_of(parts[key])]
    if deep := [key for key in deep if parts[key].sizes[Layout.of(parts[key], name).band] > 1]:
        usual = deep if len(deep) == 1 else []
    return [
        Layer((*spellings(key), *_common_name(array)), partial(_scene, array, key, name), key in usual, known_rule(key))
        for key, array in parts.items()
    ]


def _common_name(array: Any) -> list[str]:
    names = np.ravel(array.coords.get("common_name", [])).tolist()
    return [name.replace("nir08", "nir") for name in names if isinstance(name, str) and len(names) == 1]


def _scene(array: Any, key: str, name: str) -> Scene:
    layout = Layout.of(array.astype(np.uint8) if array.dtype == bool else array, name)
    scene = layout.scene()
    unit, grid = str(array.attrs.get("units", "")).strip(), scene.profile.grid
    bands = tuple(replace(band, unit=None if unit in ("", "1") else unit) for band in scene.profile.bands)
    bands = (replace(bands[0], name=key),) if len(bands) == 1 and not layout.labels else bands
    grid = grid if grid.is_placed else cf.swath_of(array, layout.y, layout.x) or grid
    scene = replace(scene, profile=replace(scene.profile, grid=grid, bands=bands))
    source, _ = unwrapped(scene.read)
    if known_rule(key) and isinstance(source, Indexed):
        return replace(scene, read=partial(_read_now, source.array))
    return scene


def _read_now(variable: Any, window: Window) -> Block:
    """A mask is read from within Dask's tasks, which must not wait for a cluster's other tasks."""
    return Block(variable[window.slices].compute(scheduler="threads").values)
