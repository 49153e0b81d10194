"""Any one source as a scene, with only the gaps that it declares itself."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.raster.scene import Scene, array_scene
from clearcube.sources.axes import band_axis
from clearcube.sources.types import is_path, is_xarray, located

logger = logging.getLogger(__name__)


def opened(source: Any, name: str, request: Request, channel_axis: int | None, *, classes: bool = False) -> Scene:
    """`name` is for one that has none of its own. `classes` allows class maps, as masks often are."""
    source = located(source)
    if is_path(source) or are_paths(source):
        return _stored(source, request, channel_axis, classes)
    if is_xarray(source):
        from clearcube.sources.cubes import scene_of

        return scene_of(source, name, request, channel_axis)
    if not isinstance(source, np.ndarray):
        raise InputError(
            f"{name}: is a {type(source).__name__}; give a path, a STAC item, or an array of NumPy or xarray"
        )
    if request.variable is not None:
        raise OptionError(f"{name}: is one scene already; leave out `variable`")
    return array_scene(source, name, band_axis(name, source.shape, channel_axis))


def are_paths(source: object) -> bool:
    return isinstance(source, list | tuple) and bool(source) and all(map(is_path, source))


def is_folder_of_scenes(source: object) -> bool:
    """A folder that is not one product's."""
    if not is_path(source) or not Location.of(source).is_dir():
        return False
    from clearcube.io.folders import holds_scenes  # arrays need not wait for GDAL to load

    return holds_scenes(source)


def may_be_several(source: object) -> bool:
    """Whether it is a list of paths, a pattern, a folder or a STAC file."""
    if not is_path(source):
        return are_paths(source)
    from clearcube.io.folders import is_stac

    return is_folder_of_scenes(source) or Location.of(source).is_pattern or is_stac(Location.of(source))


def as_one(source: Any) -> Location | None:
    """What may be several scenes as one, if it can be."""
    from clearcube.io.band_files import BandFiles
    from clearcube.io.folders import one_scene

    found = one_scene([source] if is_path(source) else source)
    if isinstance(found, BandFiles):
        first, *_, last = (name for name, _ in found.files)
        logger.warning(
            "%s: taking %d files as the bands of one scene, from %s to %s", found, len(found.files), first, last
        )
    return found


def _stored(source: Any, request: Request, channel_axis: int | None, classes: bool) -> Scene:
    from clearcube.io import npy
    from clearcube.io.folders import expanded, is_zarr
    from clearcube.io.layers import NDVI, ndvi
    from clearcube.io.scenes import is_netcdf, open_scene

    if not may_be_several(source):
        file = Location.of(source)
    elif one := as_one(source):
        file = one
    elif len(files := expanded(given := [source] if is_path(source) else source)) == 1:
        file = files[0]
    else:
        raise InputError(
            f"{Location.of(given[0])}: stands for {len(files)} scenes; name one, or the files of its bands"
        )
    if is_zarr(file) or is_netcdf(file):
        from clearcube.sources.cubes import read

        file = read(file)
    if file.suffix.lower() == ".npy" and request.variable is None and file.require():
        shape = () if channel_axis is not None else npy.read(file).profile.shape
        return npy.read(file, band_axis(str(file), shape or (1, 1, 1), channel_axis))
    try:
        return open_scene(file, request, classes=classes, axis=partial(band_axis, str(file), channel_axis=channel_axis))
    except OptionError:
        if (request.variable or "").strip().lower() != NDVI:
            raise
        with suppress(OptionError):  # a product that has no such band
            return ndvi(open_scene(file, replace(request, variable="red,nir")))
        raise
