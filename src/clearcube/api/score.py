"""`score`."""

from typing import Unpack, overload

from clearcube.api.shared import ReadingOptions, documented
from clearcube.engine.budget import Resources
from clearcube.metrics import Scores
from clearcube.raster import Array
from clearcube.run.scoring import score_scenes
from clearcube.run.tables import ScoresByName
from clearcube.sources.scenes import Reading
from clearcube.sources.types import DataArray, Dataset, FilePath, Masks, Source, StacItem


class Options(ReadingOptions, total=False):
    peak: float | None
    scale: float
    luma: bool
    lpips: bool
    vgg: FilePath | None
    mask: Masks


@overload
def score(result: Array | DataArray | Dataset | StacItem, truth: Source, **options: Unpack[Options]) -> Scores: ...
@overload
def score(result: FilePath, truth: Source, **options: Unpack[Options]) -> Scores | dict[str, Scores]: ...
@documented()
def score(
    result: Source,
    truth: Source,
    *,
    peak: float | None = None,
    scale: float = 1,
    luma: bool = False,
    lpips: bool = False,
    vgg: FilePath | None = None,
    mask: Masks = None,
    nodata: float | None = None,
    variable: str | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
) -> Scores | dict[str, Scores]:
    """PSNR, SSIM, SAM, CC, ERGAS and RMSE over the samples that are valid in both scenes.

    Args:
        result: A path, an array, a DataArray or a folder of scenes. A file's scale and offset are applied.
        truth: The same, on the same grid. In folders, scenes are paired by their names without the suffix.
        peak: The peak for PSNR and SSIM. The default is the truth's largest magnitude.
        scale: The factor by which the result was upscaled, which ERGAS is divided by. The truth may have fewer than
            this many rows and columns to spare, as a reduction leaves them.
        luma: Whether to score as the tables for Set5, Set14, BSD100 and Urban100 do: the luma of 8-bit images, with a
            peak of 255, less a border of `scale` pixels.
        lpips: Whether to add LPIPS, for grey or colour images. It needs the extra `perceptual`, and downloads VGG16.
        vgg: A safetensors file of VGG16, to use in place of the download.
        mask: Rasters or arrays on the truth's grid. Pixels where one is not 0 are left out.
        nodata: A value that marks gaps in either scene.
        variable: The truth's array or bands, in a file or product that has several.

    Returns:
        `Scores`, or for folders a dictionary of them by name.

    Example:
        >>> psnr = clearcube.score(clearcube.denoise(array), array).psnr
    """
    reading, resources = Reading(mask, nodata, variable, channel_axis=channel_axis), Resources.parse(workers, memory)
    found = score_scenes(result, truth, reading, resources, peak=peak, scale=scale, luma=luma, lpips=lpips, vgg=vgg)
    return ScoresByName(found) if isinstance(found, dict) else found
