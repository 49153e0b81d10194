"""The training of SSADFN's paper, on one part of its scene."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.errors import InputError
from clearcube.raster import Array
from clearcube.raster.window import Window
from clearcube.run.records import Training
from clearcube.run.training import Trainer
from clearcube.sources.scenes import load
from clearcube.sources.types import Source
from clearcube.training.upscaling.protocol import PROTOCOLS, ProtocolTask


def train_as_published(
    scene: Source,
    out: Path,
    scale: int,
    epochs: int,
    minutes: float | None,
    preset: str,
    settings: Mapping[str, object],
    seed: int,
    device: str | None,
    resources: Resources,
    *,
    overwrite: bool,
) -> tuple[str, Training, list[Array], float]:
    """The data set's name, the run, the test images, and the peak for scoring them."""
    trainer = replace(Trainer.of("ssadfn", scale, None, True, preset, settings, out, overwrite), kind=ProtocolTask)
    source = load(scene)
    dataset = next((name for name, each in PROTOCOLS.items() if each.shape == source.profile.shape), None)
    if dataset is None:
        shapes = " or ".join(f"{name} {each.shape}" for name, each in PROTOCOLS.items())
        raise InputError(f"{source.name}: has the shape {source.profile.shape}; give the whole of {shapes}")
    protocol = PROTOCOLS[dataset]

    def read(window: Window) -> Array:
        strips = (row[0]._replace(right=window.right) for row in window.split(256))
        return np.hstack([source.floats(strip)[protocol.bands].astype(np.float32) for strip in strips])

    task, part = trainer.task(seed, device), read(protocol.training)
    assert isinstance(task, ProtocolTask)
    truths = [read(window) for window in protocol.test_windows(scale)]
    peak = float(max(map(np.nanmax, [part, *truths])))
    if not (crops := task.prepare(part[None])):
        raise InputError(f"{source.name}: its training part is flat or empty; check the file")
    task.follow(protocol)
    schedule = trainer.schedule(minutes, epochs * task.epoch, None, seed)
    return dataset, trainer.run(task, schedule, [crops], 0, {"data": [dataset]}, resources), truths, peak
