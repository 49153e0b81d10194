"""`train`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from clearcube.api.shared import documented
from clearcube.engine.budget import Progress, Resources
from clearcube.errors import OptionError
from clearcube.io.folders import expanded
from clearcube.io.location import Location
from clearcube.methods import find_method, takes
from clearcube.methods.upscale import check_scale
from clearcube.raster.scene import Scene
from clearcube.run.training import Course, Training
from clearcube.sources.scenes import Reading, listed, load_weights
from clearcube.sources.types import FilePath, Source, is_path, located
from clearcube.training import loop
from clearcube.training.upscaling import find_lesson
from clearcube.training.upscaling.pieces import gather, split

_MINUTES = 30
_AMPLE_PIXELS = 1_000_000  # coarse ones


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

    A run that was stopped goes on from its checkpoint, `out` with .checkpoint added, when it is started again.

    Args:
        method: "auto", "ssadfn" or "gfsrgan".
        data: One or more rasters, folders of rasters or arrays. Each is drawn from equally often.
        out: The weights file to write, ending in .safetensors.
        scale: The factor to train for: 2, 3, 4 or 8.
        minutes: The time budget. It is 30 unless `steps` is given.
        steps: A budget in steps. A run that has only this one repeats exactly on the same hardware.
        weights: Weights to start from, of any scale. The default is the shipped ones.
        scratch: Whether to start from random weights.
        preset: "compact", or for the papers' methods "paper", which has no shipped weights to start from. The default
            is that of the starting weights.
        settings: Changes to the preset's sizes and recipe, such as {"pixel_attention": 0} or {"stage": 1}.
        vgg: For `gfsrgan`'s second stage: "vgg16" or "vgg19", which are downloaded, or a safetensors file of either.
        validation: The share of the data that is held out. The weights that score best on it are kept.
        rate: The peak learning rate. The default is the preset's, and in fine-tuning less for little data.
        seed: Chooses the patches and the random weights.
        nodata: A value that marks gaps, besides any that the scenes declare.
        device: "cpu", "cuda" or "cuda:1". The default is CUDA if there is one.
        workers: The number of threads. The default is one for each core.
        memory: The budget, in bytes or as text such as "4GB". Data that does not fit is sampled.
        overwrite: Whether an existing `out`, and a checkpoint of another run, may be replaced.
        progress: Called with the thousandths of the budget that are spent, and 1000.

    Example:
        >>> run = clearcube.train("auto", "scene.hdr", "mine.safetensors", scale=2, steps=2)
    """
    check_scale(scale, (kind := find_method("upscale", method)).scales)
    if not takes(kind, "weights"):
        raise OptionError(f"{method} has no network to train; choose auto, ssadfn or gfsrgan")
    if vgg is not None and method != "gfsrgan":
        raise OptionError(f"{method} has no use for --vgg; leave it out")
    if scratch and weights is not None:
        raise OptionError(f"{weights}: is not used with --scratch; leave out one of them")
    if not 0 <= validation <= 0.5:
        raise OptionError(f"--validation is {validation:g}; give a share from 0 to 0.5")
    scale, resources = int(scale), Resources.parse(workers, memory, progress)
    start = None if scratch or (preset == "paper" and weights is None) else load_weights(method, scale, weights)
    preset = preset or (start.record.get("preset", "compact") if start else "compact")
    if method == "gfsrgan" and not start:
        settings = {"stage": 1, **(settings or {})}
    course = Course(method, find_lesson(method), scale, preset, settings or {}, start, Path(out), overwrite)
    minutes = _MINUTES if minutes is None and steps is None else minutes
    plan = loop.Plan(minutes, steps, course.preset.rate if rate is None else rate, seed)

    sources = listed(located(data))
    groups = [_openers(source, Reading(None, nodata, variable, channel_axis=channel_axis)) for source in sources]
    lesson = course.lesson(seed, device, None if vgg is None else str(vgg))
    gathered = gather(groups, scale, resources.memory, lesson.prepare)
    pieces = [piece for group in gathered for piece in group]
    if rate is None and start and start.config.get("scale") == scale:
        # A network soon learns a small scene by heart, and forgets what it knew.
        pixels = sum(piece[0].size for piece in pieces) / scale**2
        plan = replace(plan, rate=course.preset.fine_tuning_rate * min(pixels / _AMPLE_PIXELS, 1) ** 0.5)
    lesson.study(*split(gathered, validation, scale))
    names = [Location.of(source).name if is_path(source) else "an array" for source in sources]
    return course.run(lesson, plan, pieces, {"data": names, "validation": validation}, resources)


def _openers(source: Source, reading: Reading) -> list[Callable[[], Scene]]:
    return [partial(reading.open, each) for each in (expanded([source]) if is_path(source) else [source])]
