"""The job `upscale`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from clearcube.api.inputs import FilePath, Masks, Source, load, load_weights
from clearcube.api.running import Run
from clearcube.engine.budget import Progress, Resources
from clearcube.errors import OptionError
from clearcube.methods import find_method
from clearcube.methods.upscale import Upscaling
from clearcube.methods.upscale.opacity import WithOpacity
from clearcube.raster.scene import Scene


def upscale(
    scene: Source,
    out: FilePath | None = None,
    *,
    scale: int,
    mtf: float | None = None,
    method: str = "auto",
    weights: FilePath | None = None,
    mask: Masks = None,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Any:
    """Give a scene or a photo smaller pixels, on the same ground and in the same units.

    Args:
        scene: A raster's path, a folder of rasters, or an array of (band, row, column) or (row, column) in which NaN
            is nodata.
        out: The file to write: .tif, .npy, .png, .jpg, .webp, or .hdr, .img, .bsq, .bil or .bip for ENVI. For a folder
            it is a folder, in which each result has its scene's name. An array needs none.
        scale: 2, 3, 4 or 8.
        mtf: The sensor's modulation transfer at its Nyquist frequency, for a Gaussian blur that is then undone. Left
            out, the scene is taken to be as sharp as a bicubic reduction.
        method: "auto", "ssadfn", "gfsrgan" or "bicubic". `gfsrgan` invents texture: it is for looking, not measuring.
        weights: A file that `train` wrote, to use in place of the shipped weights.
        mask: One or more rasters or arrays on the scene's grid. Where one is not 0, the scene has no data.
        nodata: A value that marks gaps in the scene, besides any that it declares, and in the result.
        dtype: The result's type, if not the scene's. Values are rounded and clipped, never rescaled.
        device: Where the network runs: "cpu", "cuda" or "cuda:1". The default is CUDA if there is one.
        workers: The number of threads. The default is one for each core, as far as the memory allows.
        memory: The budget, in bytes or as text such as "4GB". The default is 1.5 GiB. Your arrays come on top.
        overwrite: Whether existing outputs may be replaced.
        progress: Called with the scene's pixels that are done and their total.

    Returns:
        The path of the data file if `out` is given, a list of them for a folder, and otherwise an array.

    Raises:
        ClearcubeError: For a scene, an option or an output that cannot be used. That output is not written then.
    """
    kind = upscaler_for(method, scale)
    options, resources = Upscaling(scale, mtf, device=device), Resources.parse(workers, memory, progress)
    if kind.trained:
        options = replace(options, weights=load_weights(method, options.scale, weights))
    elif weights is not None:
        raise OptionError(f"{weights}: {method} has no use for weights; leave them out, or use --method auto")
    upscaler = kind(options)

    def run(source: Source) -> Run:
        loaded = load(source, mask, nodata)
        if loaded.profile.encoding.alpha is None or loaded.profile.grid.is_placed:
            return Run(loaded, upscaler, resources, dtype, nodata)
        return Run(_alpha_as_a_band(loaded), WithOpacity(upscaler), resources, dtype, nodata)

    if not isinstance(scene, str | PathLike) or not Path(scene).is_dir():
        return run(scene).to_array(scene) if out is None else run(scene).to_files(out, overwrite=overwrite)
    if out is None:
        raise OptionError(f"{scene}: a folder in needs a folder out; give `out`")

    from clearcube.io.folders import plan_folder  # arrays need not wait for GDAL to load

    pairs = plan_folder(Path(scene), Path(out), overwrite=overwrite)
    return [run(source).to_files(target, overwrite=overwrite) for source, target in pairs]


def upscaler_for(method: str, scale: int) -> Any:
    """The method's class, if it takes the scale."""
    kind = find_method("upscale", method)
    if Upscaling(scale).scale not in kind.scales:
        scales = ", ".join(map(str, kind.scales))
        raise OptionError(f"--scale is {scale}, and {method} takes {scales}; use --method auto, which takes it")
    return kind


def _alpha_as_a_band(scene: Scene) -> Scene:
    return replace(scene, profile=replace(scene.profile, encoding=replace(scene.profile.encoding, alpha=None)))
