"""The job `denoise`."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Unpack, overload

from numpy.typing import DTypeLike

from clearcube.api.shared import SceneOptions, documented
from clearcube.engine.budget import Progress, Resources
from clearcube.methods import make_method
from clearcube.raster import Array
from clearcube.raster.bands import Bands, spelt_bands
from clearcube.run.denoising import Noise, frame_of, prepare, shipped_polisher, spelt_noise
from clearcube.run.provenance import Provenance
from clearcube.run.scenes import Paths, Restoration, Result
from clearcube.run.writing import Writing
from clearcube.sources.scenes import Reading, listed
from clearcube.sources.types import AnyArray, Box, DataArray, Dataset, FilePath, Masks, Scenes, Stored

logger = logging.getLogger(__name__)


class Options(SceneOptions, total=False):
    bands: Bands | None
    guides: Bands | None
    whole: bool
    strength: float | None
    noise: Noise | None
    preset: str | None
    depth: int | None
    connectivity: int | None
    loss: str | None
    residual: FilePath | None


@overload
def denoise(scene: AnyArray, out: None = None, **options: Unpack[Options]) -> AnyArray: ...
@overload
def denoise(scene: Array | DataArray | Dataset, out: FilePath, **options: Unpack[Options]) -> Path: ...
@overload
def denoise(scene: Stored | Iterable[Stored], out: FilePath, **options: Unpack[Options]) -> Path | list[Path]: ...
@overload
def denoise(scene: Stored | Iterable[Stored], out: None = None, **options: Unpack[Options]) -> DataArray: ...
@documented()
def denoise(
    scene: Scenes,
    out: FilePath | None = None,
    *,
    bands: Bands | None = None,
    guides: Bands | None = None,
    whole: bool = False,
    strength: float | None = None,
    noise: Noise | None = None,
    method: str = "auto",
    preset: str | None = None,
    depth: int | None = None,
    connectivity: int | None = None,
    loss: str | None = None,
    residual: FilePath | None = None,
    mask: Masks = None,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    variable: str | None = None,
    channel_axis: int | None = None,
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
) -> Result:
    """Remove noise, stripes, dead lines and impulses from a scene, in any units and with no parameters.

    Args:
        bands: The only bands to restore; all others come back bit for bit. Either numbers from 0, or "auto", or text
            as on the command line, which counts from 1: "104-108,150" or "1350-1450nm".
        guides: The bands to restore them from, named in the same way. The default is all the sound ones.
        whole: With `bands`, whether all the other bands are denoised too.
        strength: From 0 to 10. Under 1, the default, only that share of the noise is removed. Over 1, the noise is
            taken to be that many times as strong as it was found.
        noise: Where to measure the noise, if the scene misleads: a dark frame with the same bands and stored units, or
            a uniform region of the scene, as its first column and row, from 0, and its width and height.
        method: "auto", or "rtf", for which `bands` is "auto" unless it is given.
        preset: For `rtf`: "robust", the default, or "paper", which has no repair and no regression before the field.
        depth: For `rtf`: of its trees, from 1 for a fixed field to 10. The default is 4.
        connectivity: For `rtf`: the neighbours that each pixel is linked to: 0, 4, 8 (the default) or 24.
        loss: For `rtf`: what it is trained for: "psnr" (the default), "mse" or "mae".
        residual: A file for what was removed: the scene minus the result, as float32.
        device: Denoising runs on the CPU; any other choice gets a note.

    Returns:
        The path of the data file if `out` is given, a list of them for a batch, and otherwise an array like the scene,
        which for a file is a DataArray.

    Raises:
        ClearcubeError: For a scene, an option or an output that cannot be used. Nothing is written then. In a
            batch it is a `BatchError`, raised after all the other scenes are written.

    Example:
        >>> clean = clearcube.denoise(array)
        >>> path = clearcube.denoise("scene.hdr", "clean.tif", bands="2")

    References:
        `rtf`: Yang Xiongyao and others, Hyperspectral denoising with regression tree fields (in Chinese), after
        Jancsary and others, 2012.
    """
    bands, guides = (list(each) if isinstance(each, Iterator) else each for each in (bands, guides))
    options = {"bands": bands, "guides": guides, "whole": whole or None, "strength": strength, "preset": preset}
    options |= {"depth": depth, "connectivity": connectivity, "loss": loss}
    denoiser = make_method("denoise", method, options, polisher=shipped_polisher)
    if device is not None and device.lower() != "cpu":
        logger.warning("denoising runs on the CPU, whatever the device")
    spelt = {"bands": spelt_bands(bands), "guides": spelt_bands(guides), "noise": spelt_noise(noise)}
    reading = Reading(mask, nodata, variable, window, bounds, channel_axis)
    return Restoration(
        Provenance("denoise", {"method": method, **options, **spelt}),
        partial(prepare, denoiser, noise, reading),
        reading,
        Writing.parse(dtype, cog, overwrite),
        others=listed(frame_of(noise)),
    ).run(scene, Paths(out, residual, report), Resources.parse(workers, memory, progress), scheduler)
