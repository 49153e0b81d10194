"""`train`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from clearcube.api.shared import documented
from clearcube.engine.budget import Progress, Resources
from clearcube.errors import needs_extra
from clearcube.run.records import Training
from clearcube.sources.scenes import Reading
from clearcube.sources.types import FilePath, Source


@documented()
def train(
    method: str,
    data: Source | Sequence[Source],
    out: FilePath,
    *,
    scale: int = 4,
    minutes: float | None = None,
    steps: int | None = None,
    weights: FilePath | None = None,
    scratch: bool = False,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    vgg: FilePath | None = None,
    validation: float = 0.15,
    rate: float | None = None,
    seed: int = 0,
    nodata: float | None = None,
    variable: str | None = None,
    channel_axis: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Training:
    """Train an upscaling network to undo the reduction of your own scenes.

    It needs the extra `train`. A run that was stopped goes on from its checkpoint, `out` with .checkpoint added, when
    it is started again.

    Args:
        method: "auto", "ssadfn" or "gfsrgan"; "mtf", which estimates blur; or "polishing", the denoiser's network.
        data: One or more rasters, folders of rasters or arrays. Each is drawn from equally often.
        out: The weights file to write, ending in .safetensors.
        scale: The factor to train for: 2, 3, 4, 6 or 8.
        minutes: The time budget. It is 30 unless `steps` is given.
        steps: A budget in steps. A run that has only this one repeats exactly on the same CPU.
        weights: Weights to start from, of any scale. The default is the shipped ones.
        scratch: Whether to start from random weights.
        preset: "compact", or for the papers' methods "paper", which has no shipped weights to start from. The default
            is that of the starting weights.
        settings: Changes to the preset's sizes and settings, such as {"pixel_attention": 0} or {"stage": 1}.
        vgg: For `gfsrgan`'s second stage: "vgg16" or "vgg19", which are downloaded, or a safetensors file of either.
        validation: The share of the data that is held out. The weights that score best on it are kept.
        rate: The peak learning rate. The default is the preset's, and in fine-tuning less for little data.
        seed: Chooses the patches and the random weights.
        nodata: A value that marks gaps, besides any that the scenes declare.
        device: "cpu", "cuda", "cuda:1" or "mps". The default is CUDA if it starts.
        workers: The number of threads. The default is one for each core.
        memory: The budget, in bytes or as text such as "4GB". Data that does not fit is sampled.
        overwrite: Whether an existing `out`, and a checkpoint of another run, may be replaced.
        progress: Called with the thousandths of the budget that are spent, and 1000.

    Example:
        >>> run = clearcube.train("auto", "scene.hdr", "mine.safetensors", scale=2, steps=2)
    """
    with needs_extra("training", "train"):
        from clearcube.run.training import Trainer, scene_groups
    trainer = Trainer.of(method, scale, weights, scratch, preset, settings or {}, Path(out), overwrite)
    schedule, resources = trainer.schedule(minutes, steps, rate, seed), Resources.parse(workers, memory, progress)
    task = trainer.task(seed, device, None if vgg is None else str(vgg))
    groups = scene_groups(data, Reading(None, nodata, variable, channel_axis=channel_axis))
    return trainer.train(task, schedule, groups, validation, resources, adapt_rate=rate is None)
