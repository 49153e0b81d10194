"""The job `denoise`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clearcube.api.inputs import FilePath, Masks, Source, load
from clearcube.engine.budget import Progress, Resources
from clearcube.engine.restore import residual_profile, restore
from clearcube.errors import OptionError
from clearcube.methods import find_method
from clearcube.raster.gaps import result_encoding
from clearcube.raster.scene import ArraySink

_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64")


def denoise(
    scene: Source,
    out: FilePath | None = None,
    *,
    method: str = "auto",
    residual: FilePath | None = None,
    mask: Masks = None,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Any:
    """Remove noise, stripes, dead lines and impulses from a scene, in any units and with no parameters.

    Args:
        scene: A raster's path, or an array of (band, row, column) or (row, column) in which NaN is nodata.
        out: The file to write: .tif, .npy, or .hdr, .img, .bsq, .bil or .bip for ENVI. An array needs none.
        method: The method's name.
        residual: A file for what was removed: the scene minus the result, as float32.
        mask: One or more rasters or arrays on the scene's grid. Where one is not 0, the scene has no data.
        nodata: A value that marks gaps in the scene, besides any that it declares, and in the result.
        dtype: The result's type, if not the scene's. Values are rounded and clipped, never rescaled.
        workers: The number of threads. The default is one for each core, as far as the memory allows.
        memory: The budget, in bytes or as text such as "4GB". The default is 1.5 GiB. Your arrays come on top.
        overwrite: Whether existing outputs may be replaced.
        progress: Called with the pixels done and their total.

    Returns:
        The path of the data file if `out` is given, and otherwise an array of the scene's shape.

    Raises:
        ClearcubeError: For a scene, an option or an output that cannot be used. Nothing is written then.
    """
    denoiser, resources = find_method("denoise", method), Resources.parse(workers, memory, progress)
    source, stored = load(scene, mask, nodata), _parse_dtype(dtype)
    if out is None:
        if not isinstance(scene, np.ndarray) or residual is not None:
            raise OptionError(f"{source.name}: a file in, or a residual, needs a file out; give `out`")
        # An integer array cannot mark what a mask hides, so those samples come back as they were.
        encoding = result_encoding(replace(source, gap_bands=0), stored, nodata, masks=False)
        sink = ArraySink(replace(source.profile, encoding=encoding))
        restore(source, denoiser, [sink], resources)
        values = sink.values.reshape(scene.shape)
        return np.ma.array(values, mask=scene.mask.copy()) if isinstance(scene, np.ma.MaskedArray) else values

    from clearcube.io.target import Target, check_targets, create  # arrays need not wait for GDAL to load

    targets = [Target.for_scene(Path(path)) for path in (out, residual) if path is not None]
    check_targets(targets, source.files, overwrite=overwrite)
    encoding = result_encoding(source, stored, nodata, masks=targets[0].is_geotiff)
    profiles = [replace(source.profile, encoding=encoding), residual_profile(source.profile)]
    with create(targets, profiles[: len(targets)]) as sinks:
        restore(source, denoiser, sinks, resources)
    return targets[0].data


def _parse_dtype(dtype: DTypeLike | None) -> np.dtype[Any] | None:
    try:
        parsed = None if dtype is None else np.dtype(dtype.lower() if isinstance(dtype, str) else dtype)
        if parsed is None or parsed.name in _TYPES:
            return parsed if parsed is None else np.dtype(parsed.name)
    except (TypeError, SyntaxError):
        pass
    raise OptionError(f"--dtype is {dtype!r}; choose from: {', '.join(_TYPES)}")
