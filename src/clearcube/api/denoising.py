"""The job `denoise`."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import DTypeLike

from clearcube.api.bands import Bands, named_bands, spelt_bands
from clearcube.api.batch import run_job
from clearcube.api.inputs import Box, FilePath, Masks, Source, listed
from clearcube.api.recipe import Recipe
from clearcube.api.running import Job, Outputs
from clearcube.engine.budget import Progress, Resources
from clearcube.errors import OptionError
from clearcube.methods import find_method
from clearcube.methods.contract import Method
from clearcube.methods.denoise import Denoising
from clearcube.raster.scene import Scene

logger = logging.getLogger(__name__)


def denoise(
    scene: "Source | Sequence[FilePath]",
    out: FilePath | None = None,
    *,
    bands: Bands | None = None,
    guides: Bands | None = None,
    method: str = "auto",
    depth: int | None = None,
    connectivity: int | None = None,
    loss: str | None = None,
    residual: FilePath | None = None,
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
    """Remove noise, stripes, dead lines and impulses from a scene, in any units and with no parameters.

    Args:
        scene: A raster's or a product's path, a DataArray, or an array of (band, row, column) or (row, column) in which
            NaN is nodata. A list of paths, a pattern or a folder is a batch.
        out: The file to write: .tif, .npy, or .hdr, .img, .bsq, .bil or .bip for ENVI. An array needs none. For a batch
            it is a folder, and so are `residual` and `report`.
        bands: The only bands to restore; all others come back bit for bit. Either numbers from 0, or "auto", or text
            as on the command line, which counts from 1: "104-108,150" or "1350-1450nm".
        guides: The bands to restore them from, named in the same way. The default is by signal-to-noise ratio.
        method: "auto", or "rtf", for which `bands` is "auto" unless it is given.
        depth: For `rtf`: of its trees, from 1 for a fixed field to 10. The default is 4.
        connectivity: For `rtf`: the neighbours that each pixel is linked to: 0, 4, 8 (the default) or 24.
        loss: For `rtf`: what it is trained for: "psnr" (the default), "mse" or "mae".
        residual: A file for what was removed: the scene minus the result, as float32.
        mask: One or more rasters or arrays on the scene's grid. Where one is not 0, the scene has no data.
        nodata: A value that marks gaps in the scene, besides any that it declares, and in the result.
        dtype: The result's type, if not the scene's. Values are rounded and clipped, never rescaled.
        variable: The array of a MATLAB file, or a product's bands such as "red,nir" or "B04,B08".
        window: The only part to work on: its first column and row, from 0, and its width and height.
        bounds: The same by west, south, east and north, in the scene's CRS.
        cog: Whether to write Cloud-Optimized GeoTIFF.
        report: A web page to write, which shows the scene before and after.
        device: Denoising runs on the CPU; any other choice gets a note.
        workers: The number of threads. The default is one for each core, as far as the memory allows.
        memory: The budget, in bytes or as text such as "4GB". The default is 1.5 GiB. Your arrays come on top.
        scheduler: The address of a Dask scheduler to run on. The default is the active client, if there is one.
        overwrite: Whether existing outputs may be replaced.
        progress: Called with the pixels done and their total.

    Returns:
        The path of the data file if `out` is given, a list of them for a batch, and otherwise an array like the scene.

    Raises:
        ClearcubeError: For a scene, an option or an output that cannot be used. Nothing is written then. In a
            batch it is a `BatchError`, raised after all the other scenes are written.
    """
    make = find_method("denoise", method)
    bands, guides = (
        list(each) if isinstance(each, Iterable) and not isinstance(each, str) else each for each in (bands, guides)
    )
    if device is not None and device.lower() != "cpu":
        logger.warning("denoising runs on the CPU, whatever --device is")

    def prepare(source: Scene) -> tuple[Scene, Method]:
        junk, clean = named_bands(bands, source, "--bands"), named_bands(guides, source, "--guides")
        if both := set(junk or ()) & set(clean or ()):
            raise OptionError(
                f"{source.name}: --bands and --guides both name band {min(both) + 1}; leave it out of one"
            )
        marked = tuple(index for index, band in enumerate(source.profile.bands) if band.good is False)
        return source, make(Denoising(source.name, bands is not None, junk, clean, marked, depth, connectivity, loss))

    options = {
        "method": method,
        "bands": spelt_bands(bands),
        "guides": spelt_bands(guides),
        "depth": depth,
        "connectivity": connectivity,
        "loss": loss,
    }
    job = Job(
        recipe=Recipe("denoise", options),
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
    return run_job(job, scene, Outputs(out, residual, report), Resources.parse(workers, memory, progress), scheduler)
