"""`reproduce`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, overload

from clearcube.api.denoise import denoise
from clearcube.api.score import score
from clearcube.api.shared import documented
from clearcube.api.train import train
from clearcube.api.upscale import upscale
from clearcube.api.validate import validate
from clearcube.engine.budget import Progress, Resources
from clearcube.run.reproduction import Jobs, make_experiment
from clearcube.run.reproduction.tables import Reproduction
from clearcube.sources.types import FilePath, Source

if TYPE_CHECKING:
    from clearcube.run.reproduction.ssadfn import SsadfnReproduction


class Options(TypedDict, total=False):
    scale: int | None
    epochs: int | None
    steps: int | None
    minutes: float | None
    ablations: bool
    preset: str
    settings: Mapping[str, object] | None
    vgg: FilePath | None
    ratio: float | None
    seed: int
    device: str | None
    workers: int | None
    memory: int | str | None
    overwrite: bool
    progress: Progress | None


@overload
def reproduce(
    scene: Source, out: FilePath, *, method: Literal["ssadfn"] = "ssadfn", **options: Unpack[Options]
) -> "SsadfnReproduction": ...
@overload
def reproduce(
    scene: Source, out: FilePath | None = None, *, method: str, **options: Unpack[Options]
) -> Reproduction: ...
@documented(train)
def reproduce(
    scene: Source,
    out: FilePath | None = None,
    *,
    method: str = "ssadfn",
    scale: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    ablations: bool = False,
    preset: str = "paper",
    settings: Mapping[str, object] | None = None,
    vgg: FilePath | None = None,
    ratio: float | None = None,
    seed: int = 0,
    device: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Reproduction:
    """Run a paper's experiment and its ablations, and give our figures beside the published ones.

    Args:
        scene: The paper's data. For `ssadfn`, Chikusei or Pavia Centre as published. For `rtf`, Purdue Campus or any
            cube. For `gfsrgan`, a folder with DIV2K, Flickr2K, Set5, Set14, BSD100 and Urban100. For `stfmlp`, the
            folder of CIA or LGC, with Landsat and MODIS in it.
        out: For `ssadfn` and `gfsrgan`, the weights to write, ending in .safetensors; the ablations' go beside them.
            For `rtf`, a raster for the experiment on real noise, if that is wanted.
        method: "ssadfn", "rtf", "gfsrgan" or "stfmlp".
        scale: For `ssadfn`: 2, 4 (the default) or 8.
        epochs: For `ssadfn`: the passes over the training patches. The default is 300.
        steps: In place of the paper's schedule: for `gfsrgan` those of each stage, and for `stfmlp` of each date.
        minutes: For `ssadfn` and `gfsrgan`: a time budget that may end each training sooner.
        ablations: For `ssadfn`: whether to train its nine ablations too. The other papers' always run.
        preset: "paper", or the method's other preset.
        settings: Changes to the preset: those of `train`, or for `rtf` "depth", "connectivity" and "loss", or for
            `stfmlp` "patch" and "consistency".
        ratio: For `stfmlp`: how many fine pixels span a coarse one, in place of the estimate.
        seed: Chooses the random weights, the patches' order and the noise.
        overwrite: Whether to replace outputs. Without it, weights that the same experiment finished are kept.
        progress: Called with the work that is done, and its total.

    Returns:
        Its `tables` hold rows by name, each with `ours` and `published` by column, and `notes` say what is lost. For
        `ssadfn` it also has the full model's `training`, and the scores `ssadfn` and `bicubic`.

    Example:
        >>> psnr = clearcube.reproduce("Pavia.mat", "pavia.safetensors").ssadfn.psnr  # doctest: +SKIP

    References:
        `ssadfn`: Hyperspectral Image Super-Resolution Network Based on Spatial-Spectral Adjacent Domain and
        Multi-Stream Fusion (in Chinese). `denoise`, `upscale` and `fuse` name the others.
    """
    options = {"out": None if out is None else Path(out), "scale": scale, "epochs": epochs, "steps": steps}
    return make_experiment(
        method,
        {**options, "minutes": minutes, "ablations": ablations or None, "vgg": vgg, "ratio": ratio},
        jobs=Jobs(denoise, upscale, validate, score),
        resources=Resources.parse(workers, memory, progress),
        preset=preset,
        settings=settings or {},
        seed=seed,
        device=device,
        overwrite=overwrite,
    ).run(scene)
