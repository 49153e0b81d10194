"""`reproduce`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clearcube.api.score import score
from clearcube.api.shared import documented
from clearcube.api.train import train
from clearcube.api.upscale import upscale
from clearcube.engine.budget import Progress, Resources
from clearcube.errors import InputError
from clearcube.methods.upscale import check_scale
from clearcube.methods.upscale.ssadfn import Ssadfn
from clearcube.metrics import Scores, mean_scores
from clearcube.raster import Array
from clearcube.raster.window import Window
from clearcube.run.training import Course, Training
from clearcube.sources.scenes import load
from clearcube.sources.types import FilePath, Source
from clearcube.training import loop
from clearcube.training.upscaling.protocol import EPOCHS, PROTOCOLS, ProtocolLesson


@dataclass(frozen=True)
class Reproduction:
    dataset: str
    training: Training
    ssadfn: Scores
    bicubic: Scores
    """Both are means over the four test images."""


@documented(train)
def reproduce(
    scene: Source,
    out: FilePath,
    *,
    scale: int = 4,
    epochs: int = EPOCHS,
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
    check_scale(scale, Ssadfn.scales)
    course = Course("ssadfn", ProtocolLesson, scale, preset, settings or {}, None, Path(out), overwrite)
    source = load(scene)
    dataset = next((name for name, each in PROTOCOLS.items() if each.shape == source.profile.shape), None)
    if dataset is None:
        shapes = " or ".join(f"{name} {each.shape}" for name, each in PROTOCOLS.items())
        raise InputError(f"{source.name}: has the shape {source.profile.shape}; give the whole of {shapes}")
    protocol = PROTOCOLS[dataset]

    def read(window: Window) -> Array:
        strips = (row[0]._replace(right=window.right) for row in window.split(256))
        return np.hstack([source.floats(strip)[protocol.bands].astype(np.float32) for strip in strips])

    lesson, part = course.lesson(seed, device), read(protocol.training)
    truths = [read(window) for window in protocol.test_windows(scale)]
    peak = float(max(map(np.nanmax, [part, *truths])))
    if not (pieces := lesson.prepare(part[None])):
        raise InputError(f"{source.name}: its training part is flat or empty; check the file")
    lesson.follow(protocol, seed)
    lesson.study([pieces], [])
    plan = loop.Plan(minutes, epochs * lesson.epoch, course.preset.rate, seed)
    training = course.run(lesson, plan, pieces, {"data": [dataset]}, Resources.parse(workers, None, progress))

    def scored(method: str, weights: Path | None) -> Scores:
        small = map(lesson.sensor.observe, truths)
        results = (upscale(each, scale=scale, method=method, weights=weights, device=device) for each in small)
        # The paper's ERGAS values imply a ratio of 4 at every scale.
        return mean_scores([score(*pair, peak=peak, scale=4) for pair in zip(results, truths, strict=True)])

    return Reproduction(dataset, training, scored("ssadfn", training.path), scored("bicubic", None))
