"""The job `upscale`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import DTypeLike

from clearcube.api.batch import run_job
from clearcube.api.inputs import Box, FilePath, Masks, Source, listed, load_weights
from clearcube.api.recipe import Recipe
from clearcube.api.running import Job, Outputs
from clearcube.engine.budget import Progress, Resources
from clearcube.errors import OptionError
from clearcube.methods import find_method
from clearcube.methods.contract import Method
from clearcube.methods.upscale import Upscaling
from clearcube.methods.upscale.opacity import WithOpacity
from clearcube.raster.scene import Scene


def upscale(
    scene: "Source | Sequence[FilePath]",
    out: FilePath | None = None,
    *,
    scale: int,
    mtf: float | None = None,
    method: str = "auto",
    weights: FilePath | None = None,
    mask: Masks = None,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    variable: str | None = None,
    window: Box = None,
    bounds: Box = None,
    cog: bool = False,
    report: FilePath | None = None,
    device: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Any:
    """Give a scene or a photo smaller pixels, on the same ground and in the same units.

    The arguments that are not listed, the result and the errors are as for `denoise`.

    Args:
        out: As for `denoise`, or a .png, .jpg or .webp.
        scale: 2, 3, 4 or 8.
        mtf: The sensor's modulation transfer at its Nyquist frequency, for a Gaussian blur that is then undone. Left
            out, the scene is taken to be as sharp as a bicubic reduction.
        method: "auto", "ssadfn", "gfsrgan" or "bicubic". `gfsrgan` invents texture: it is for looking, not measuring.
        weights: A file that `train` wrote, to use in place of the shipped weights.
        device: Where the network runs: "cpu", "cuda" or "cuda:1". The default is CUDA if there is one.
    """
    kind = upscaler_for(method, scale)
    options = Upscaling(scale, mtf, device=device)
    if kind.trained:
        options = replace(options, weights=load_weights(method, options.scale, weights))
    elif weights is not None:
        raise OptionError(f"{weights}: {method} has no use for weights; leave them out, or use --method auto")
    upscaler = kind(options)

    def prepare(source: Scene) -> tuple[Scene, Method]:
        if source.profile.encoding.alpha is None or source.profile.grid.is_placed:
            return source, upscaler
        return _alpha_as_a_band(source), WithOpacity(upscaler)

    job = Job(
        recipe=Recipe("upscale", {"method": method, "scale": scale, "mtf": mtf, "device": device}, options.weights),
        prepare=prepare,
        masks=listed(mask),
        nodata=nodata,
        variable=variable,
        window=window,
        bounds=bounds,
        dtype=dtype,
        cog=cog,
        overwrite=overwrite,
    )
    return run_job(job, scene, Outputs(out, None, report), Resources.parse(workers, memory, progress), scheduler)


def upscaler_for(method: str, scale: int) -> Any:
    """The method's class, if it takes the scale."""
    kind = find_method("upscale", method)
    if Upscaling(scale).scale not in kind.scales:
        scales = ", ".join(map(str, kind.scales))
        raise OptionError(f"--scale is {scale}, and {method} takes {scales}; use --method auto, which takes it")
    return kind


def _alpha_as_a_band(scene: Scene) -> Scene:
    return replace(scene, profile=replace(scene.profile, encoding=replace(scene.profile.encoding, alpha=None)))
