"""What callers pass, turned into scenes."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from clearcube.errors import InputError
from clearcube.io import weights
from clearcube.raster import Array
from clearcube.raster.gaps import with_masks, with_nodata, with_undeclared_nodata
from clearcube.raster.scene import Scene, array_scene
from clearcube.weights import Weights

FilePath = str | PathLike[str]
Source = FilePath | Array
Masks = Source | Sequence[Source] | None


def load(
    source: Source,
    mask: Masks = None,
    nodata: float | None = None,
    name: str = "the array",
    variable: str | None = None,
) -> Scene:
    """The scene with all its gaps: its own, and those that the caller declares."""
    scene = _open(source, name)
    if nodata is not None:
        scene = with_nodata(scene, nodata)
    elif scene.files:
        scene = with_undeclared_nodata(scene)
    masks = [] if mask is None else [mask] if isinstance(mask, str | PathLike | np.ndarray) else mask
    return with_masks(scene, [open_mask(each) for each in masks])


def is_folder_of_scenes(source: object) -> bool:
    return isinstance(source, str | PathLike) and Path(source).is_dir()


def open_mask(source: Source) -> Scene:
    return _open(source, "the mask", classes=True)


def load_weights(method: str, scale: int, path: FilePath | None) -> Weights:
    """The user's weights for the method, or else the shipped ones."""
    found = weights.read_shipped(method, scale) if path is None else weights.read(Path(path))
    if found.method != method:
        raise InputError(f"{path}: holds weights for {found.method!r}, not {method!r}; pass that --method")
    return found


def _open(source: Source, name: str, *, classes: bool = False) -> Scene:
    if isinstance(source, np.ndarray):
        return array_scene(source.view(np.uint8) if classes and source.dtype == bool else source, name)
    if not isinstance(source, str | PathLike):
        raise InputError(f"{name}: is a {type(source).__name__}; give a path or a NumPy array")
    from clearcube.io.scenes import open_scene  # arrays need not wait for GDAL to load

    return open_scene(Path(source), classes=classes)
