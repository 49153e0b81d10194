"""`reproduce`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from clearcube.api.score import score
from clearcube.api.shared import documented
from clearcube.api.train import train
from clearcube.api.upscale import upscale
from clearcube.engine.budget import Progress, Resources
from clearcube.errors import needs_extra
from clearcube.metrics import Scores, mean_scores
from clearcube.ops.sensor import Sensor
from clearcube.raster import Array
from clearcube.run.records import Reproduction
from clearcube.sources.types import FilePath, Source


@documented(train)
def reproduce(
    scene: Source,
    out: FilePath,
    *,
    scale: int = 4,
    epochs: int = 300,
    minutes: float | None = None,
    preset: str = "paper",
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    device: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Reproduction:
    """Run the experiment of SSADFN's paper: train from scratch on one part of a scene, and score on the other.

    Args:
        scene: Chikusei or Pavia Centre as published, in any format. Its shape tells which.
        out: The weights file to write, ending in .safetensors.
        scale: 2, 4 or 8.
        epochs: The passes over the training patches.
        minutes: A time budget that may end the run sooner.
        preset: "paper" or "compact".
        settings: Changes to the preset, as for `train`.
        seed: Chooses the random weights and the patches' order.

    Example:
        >>> psnr = clearcube.reproduce("Pavia.mat", "pavia.safetensors").ssadfn.psnr  # doctest: +SKIP

    References:
        `ssadfn`: Hyperspectral Image Super-Resolution Network Based on Spatial-Spectral Adjacent Domain and
        Multi-Stream Fusion (in Chinese).
    """
    with needs_extra("training", "train"):
        from clearcube.run.reproduction import train_as_published
    resources = Resources.parse(workers, None, progress)
    dataset, training, truths, peak = train_as_published(
        scene, Path(out), scale, epochs, minutes, preset, settings or {}, seed, device, resources, overwrite=overwrite
    )
    small = [Sensor(scale).observe(truth) for truth in truths]

    def scored(results: Iterable[Array]) -> Scores:
        # The paper's ERGAS values imply a ratio of 4 at every scale.
        return mean_scores([score(*pair, peak=peak, scale=4) for pair in zip(results, truths, strict=True)])

    ours = (upscale(each, scale=scale, mtf="bicubic", method="ssadfn", weights=out, device=device) for each in small)
    bicubic = (upscale(each, scale=scale, method="bicubic") for each in small)
    return Reproduction(dataset, training, scored(ours), scored(bicubic))
