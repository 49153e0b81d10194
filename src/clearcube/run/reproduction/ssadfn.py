"""SSADFN's experiment: train on one part of Chikusei or Pavia Centre, and score on the other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.metrics import Scores, mean_scores
from clearcube.ops.sensor import Sensor
from clearcube.raster import Array
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.run.records import Training
from clearcube.run.reproduction.tables import Reproduction, Row
from clearcube.run.reproduction.trainings import TrainedPaper, described
from clearcube.sources.scenes import load
from clearcube.sources.types import Source
from clearcube.training.upscaling.dataset import in_contrasts
from clearcube.training.upscaling.protocol import PROTOCOLS, ProtocolTask

_COLUMNS = ("PSNR", "SAM", "CC", "ERGAS", "SSIM", "RMSE")
# The paper's table 1: SSADFN, and bicubic.
_PUBLISHED = {
    ("chikusei", 2): ((46.4236, 0.8722, 0.9906, 2.3102), (43.0807, 1.5356, 0.9795, 3.4058)),
    ("chikusei", 4): ((39.2011, 2.2930, 0.9468, 5.3925, 0.9359, 0.0118), (37.3114, 3.2857, 0.9201, 6.6677)),
    ("chikusei", 8): ((35.1478, 3.9535, 0.8604, 8.6126), (34.1351, 5.1718, 0.8261, 9.6783)),
    ("pavia", 2): ((39.7280, 1.9225, 0.9901, 2.6028), (36.7611, 2.0456, 0.9806, 3.6696)),
    ("pavia", 4): ((33.1239, 2.4853, 0.9541, 5.5956), (31.8138, 2.5812, 0.9387, 6.5340)),
    ("pavia", 8): ((29.0695, 3.0818, 0.8832, 8.9685), (28.3289, 3.1192, 0.8596, 9.8225)),
}
# Its tables 3 to 5, which are for Chikusei at x4.
_ABLATED = {
    "m3-n0": (38.4218, 2.2901, 0.9401, 5.4092, 0.9199, 0.0129),
    "m3-n3": (39.0713, 2.2923, 0.9418, 5.4015, 0.9247, 0.0121),
    "m3-n8": (39.1971, 2.2955, 0.9441, 5.3941, 0.9321, 0.0120),
    "spa2-spec1": (37.5321, 3.6831, 0.9171, 5.4520, 0.8812, 0.0198),
    "spa2-spec2": (38.8256, 2.3255, 0.9316, 5.4241, 0.9166, 0.0144),
    "spa3-spec1": (39.1192, 2.3670, 0.9424, 5.4069, 0.9287, 0.0126),
    "spa3-spec3": (38.1913, 2.2921, 0.9460, 5.3918, 0.9361, 0.0119),
    "no-pa": (39.1194, 2.4107, 0.9410, 5.4103, 0.9273, 0.0135),
    "no-ca": (39.1318, 2.4219, 0.9424, 5.4173, 0.9290, 0.0132),
}


def variants(sizes: Mapping[str, int]) -> dict[str, dict[str, int]]:
    """The paper's ablations, as the same steps away from any full model."""
    bands, spatial, spectral = max(sizes["adjacent_bands"] - 1, 1), sizes["spatial_blocks"], sizes["spectral_blocks"]
    blocks = (spatial - 1, spectral - 1), (spatial - 1, spectral), (spatial, spectral - 1), (spatial, spectral + 1)
    return {
        **{f"m{bands}-n{count}": {"adjacent_bands": bands, "adjacent_patches": count} for count in (0, 3, 8)},
        **{f"spa{m}-spec{n}": {"spatial_blocks": m, "spectral_blocks": n} for m, n in blocks if min(m, n) >= 0},
        "no-pa": {"pixel_attention": 0},
        "no-ca": {"channel_attention": 0},
    }


@dataclass(frozen=True, repr=False)
class SsadfnReproduction(Reproduction):
    training: Training
    ssadfn: Scores
    bicubic: Scores
    """The full model's training, and the means over the four test images."""


@dataclass(frozen=True)
class Experiment(TrainedPaper):
    method: ClassVar = "ssadfn"
    epochs: int = 300
    ablations: bool = False

    def run(self, data: Source) -> SsadfnReproduction:
        if self.epochs < 1:
            raise OptionError(f"--epochs is {self.epochs}; give 1 or more")
        for key in sorted(self.settings.keys() & {"augment", "bands"}):
            raise OptionError(f"--set has {key}, which the experiment fixes; leave it out, or use train")
        sizes = self.trainer("", {}).preset.sizes
        runs = {"": {}, **(variants(sizes) if self.ablations else {})}
        scene = load(data)
        protocol = PROTOCOLS[dataset := _dataset(scene)]

        def read(window: Window) -> Array:
            strips = (row[0]._replace(right=window.right) for row in window.split(256))
            return np.hstack([scene.floats(strip)[protocol.bands].astype(np.float32) for strip in strips])

        part, truths = read(protocol.training), list(map(read, protocol.test_windows(self.scale)))
        peak = float(max(map(np.nanmax, [part, *truths])))
        if not (crops := in_contrasts(part[None], self.scale, centred=False)):
            raise InputError(f"{scene.name}: its training part is flat or empty; check the file")
        facts, trainings, scores = described([dataset], crops), {}, {}
        for place, (name, changes) in enumerate(runs.items()):
            trainer = replace(self.trainer(name, changes), kind=ProtocolTask)
            task = trainer.task(self.seed, self.device)
            assert isinstance(task, ProtocolTask)
            task.follow(protocol)
            schedule = trainer.schedule(self.minutes, self.epochs * task.epoch, None, self.seed)
            share = self.resources.share(place, 1, len(runs))
            trainings[name] = self.trained(trainer, task, schedule, facts, crops, share)
            options = {"method": "ssadfn", "mtf": "bicubic", "weights": trainer.out, "device": self.device}
            scores[name] = self._scored(truths, peak, options)
        bicubic, (full, plain) = self._scored(truths, peak, {"method": "bicubic"}), _PUBLISHED[dataset, self.scale]
        ablated = _ABLATED if (dataset, self.scale, self.preset) == ("chikusei", 4, "paper") else {}
        rows = {name or "ssadfn": _row(each, ablated.get(name, ()) if name else full) for name, each in scores.items()}
        notes = ["The published row of ssadfn is for the full model at the paper's size, after 300 epochs."]
        notes += ["The paper's ablations are for its own size on Chikusei at x4."] * (self.ablations and not ablated)
        tables = {dataset: rows | {"bicubic": _row(bicubic, plain)}}
        return SsadfnReproduction(dataset, tables, notes, trainings[""], scores[""], bicubic)

    def _scored(self, truths: list[Array], peak: float, options: Mapping[str, Any]) -> Scores:
        def scores(truth: Array) -> Any:
            result = self.jobs.upscale(Sensor(self.scale).observe(truth), scale=self.scale, **options, **self.budget)
            # The paper's ERGAS values imply a ratio of 4 at every scale.
            return self.jobs.score(result, truth, peak=peak, scale=4, **self.budget)

        return mean_scores(list(map(scores, truths)))


def _dataset(scene: Scene) -> str:
    for name, protocol in PROTOCOLS.items():
        if protocol.shape == scene.profile.shape:
            return name
    shapes = " or ".join(f"{name} {protocol.shape}" for name, protocol in PROTOCOLS.items())
    raise InputError(f"{scene.name}: has the shape {scene.profile.shape}; give the whole of {shapes}")


def _row(scores: Scores, published: tuple[float, ...]) -> Row:
    """The paper's RMSE is a share of the peak."""
    ours = {column: getattr(scores, column.lower()) for column in _COLUMNS} | {"RMSE": scores.rmse / scores.peak}
    return Row(ours, dict(zip(_COLUMNS, published, strict=False)))
