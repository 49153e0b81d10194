"""A training run from its options to its weights file, with the checkpoints between."""

import hashlib
import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.errors import OptionError, OutputError
from clearcube.io import weights as weights_file
from clearcube.io.folders import expanded
from clearcube.io.location import Location
from clearcube.io.pretrained import read_vgg
from clearcube.io.staging import staged
from clearcube.io.target import Target, check_targets
from clearcube.methods import find_method, takes
from clearcube.methods.networks import build, device_memory, find_device
from clearcube.methods.upscale import check_scale
from clearcube.methods.upscale.mtf import CLASSIFIER_SCALE
from clearcube.raster.scene import Scene
from clearcube.run.records import Training
from clearcube.sources.scenes import Reading, listed
from clearcube.sources.types import FilePath, Source, is_path, located
from clearcube.training import loop
from clearcube.training.export import export
from clearcube.training.upscaling import Preset, Setup, UpscalingTask, find_task
from clearcube.training.upscaling.dataset import Groups, gather, split
from clearcube.weights import Weights

logger = logging.getLogger(__name__)

_MINUTES = 30
_FIXED_SCALES = {"mtf": CLASSIFIER_SCALE, "polishing": 1}
_AMPLE_PIXELS = 1_000_000  # coarse ones


class SceneGroup(NamedTuple):
    """One of the user's sources."""

    name: str
    identity: Hashable
    openers: Sequence[Callable[[], Scene]]


def scene_groups(data: Source | Sequence[Source], reading: Reading) -> list[SceneGroup]:
    def group(source: Source) -> SceneGroup:
        openers = [partial(reading.open, each) for each in (expanded([source]) if is_path(source) else [source])]
        if is_path(source):
            return SceneGroup(Location.of(source).name, Location.of(source).identity, openers)
        return SceneGroup("an array", id(source), openers)

    return [group(source) for source in listed(located(data))]


@dataclass(frozen=True)
class Trainer:
    method: str
    kind: type[UpscalingTask]
    scale: int
    preset_name: str
    settings: Mapping[str, object]
    """The user's changes to the preset."""
    start: Weights | None
    out: Path
    overwrite: bool

    @classmethod
    def of(
        cls,
        method: str,
        scale: int,
        weights: FilePath | None,
        scratch: bool,
        preset: str | None,
        settings: Mapping[str, object],
        out: Path,
        overwrite: bool,
    ) -> "Trainer":
        if method in _FIXED_SCALES:
            scale = _FIXED_SCALES[method]
        else:
            check_scale(scale, (upscaler := find_method("upscale", method)).scales)
            if not takes(upscaler, "weights"):
                raise OptionError(f"{method} has no network to train; choose auto, ssadfn or gfsrgan")
        if scratch and weights is not None:
            raise OptionError(f"{weights}: is not used with --scratch; leave out one of them")
        fresh = scratch or (preset == "paper" and weights is None)
        start = None if fresh else weights_file.read_for(method, int(scale), weights)
        preset = preset or (start.record.get("preset", "compact") if start else "compact")
        if method == "gfsrgan" and not start:
            settings = {"stage": 1, **settings}
        return cls(method, find_task(method), int(scale), preset, settings, start, out, overwrite)

    def __post_init__(self) -> None:
        if self.out.suffix.lower() != ".safetensors":
            raise OptionError(f"{self.out}: would hold safetensors; end the name with .safetensors")
        if self.preset_name not in self.kind.presets:
            raise OptionError(f"--preset is {self.preset_name!r}; choose from: {', '.join(self.kind.presets)}")
        for key in self.settings.keys() & self.preset.sizes.keys() if self.start else ():
            raise OptionError(f"--set has {key}, which the starting weights fix; add --scratch, and no --weights")
        inputs = [self.start.name] if self.start else []  # no raster has the output's suffix
        check_targets([Target.for_file(self.out)], inputs, overwrite=self.overwrite)

    @property
    def preset(self) -> Preset:
        return self.kind.presets[self.preset_name].changed(self.settings)

    def schedule(self, minutes: float | None, steps: int | None, rate: float | None, seed: int) -> loop.Schedule:
        minutes = _MINUTES if minutes is None and steps is None else minutes
        return loop.Schedule(minutes, steps, self.preset.rate if rate is None else rate, seed)

    def task(self, seed: int, device: str | None, vgg: str | None = None) -> UpscalingTask:
        if vgg is not None and self.method != "gfsrgan":
            raise OptionError(f"{self.method} has no use for --vgg; leave it out")
        perceptual = partial(read_vgg, vgg or ("vgg19" if self.preset_name == "paper" else "vgg16"))
        config = {**(self.start.config if self.start else self.preset.sizes), "scale": self.scale}
        with device_memory():
            return self.kind(config, self.preset.settings, Setup(self.start, seed, find_device(device), perceptual))

    def train(
        self,
        task: UpscalingTask,
        schedule: loop.Schedule,
        groups: Sequence[SceneGroup],
        validation: float,
        resources: Resources,
        *,
        adapt_rate: bool,
    ) -> Training:
        if not 0 <= validation <= 0.5:
            raise OptionError(f"--validation is {validation:g}; give a share from 0 to 0.5")
        distinct = {group.identity: group.openers for group in groups}
        gathered = gather(list(distinct.values()), self.scale, resources.memory, task.prepare, task.growth)
        held = dict(zip(distinct, gathered, strict=True))
        crops = [held[group.identity] for group in groups]
        if adapt_rate and self.start and self.start.config.get("scale") == self.scale:
            # A network soon learns a small scene by heart, and forgets what it knew. A paper's rate is as published.
            pixels = sum(crop[0].size for group in crops for crop in group) / self.scale**2
            share = 1 if self.preset_name == "paper" else min(pixels / _AMPLE_PIXELS, 1)
            schedule = replace(schedule, rate=self.preset.fine_tuning_rate * share**0.5)
        facts = {"data": [group.name for group in groups], "validation": validation}
        return self.run(task, schedule, crops, validation, facts, resources)

    def run(
        self,
        task: UpscalingTask,
        schedule: loop.Schedule,
        crops: Groups,
        validation: float,
        facts: Mapping[str, Any],
        resources: Resources,
    ) -> Training:
        """`facts` go into the record. A checkpoint is used only if they, the data and the options are the same."""
        checkpoint, resume = Path(f"{self.out}.checkpoint"), None
        record = {**facts, **task.settings, **self._origin(crops), "rate": schedule.rate, "seed": schedule.seed}
        if saved := self._resumable(checkpoint, record):
            resume = loop.Checkpoint(loop.Status(**saved.record["standing"]), saved.tensors, saved.state)
            logger.warning("%s: going on from step %d", checkpoint, resume.status.steps)
            record |= saved.record
            if saved.config != task.config:
                task.build(saved.config)

        def weights(path: Path, point: loop.Checkpoint) -> Weights:
            made = {"version": metadata.version("clearcube"), "standing": asdict(point.status)}
            return Weights(str(path), self.method, task.config, point.kept, record | made, point.state)

        def save(point: loop.Checkpoint) -> None:
            _write(weights(checkpoint, point), overwrite=True)

        def report(spent: float) -> None:
            if resources.progress:
                resources.progress(round(1000 * spent), 1000)

        with device_memory("pass a smaller --memory"):
            task.load(*split(crops, validation, self.scale))
        final = loop.train(task, schedule, resources.workers, resume, save, report)
        trained, status = weights(self.out, final), final.status
        graphs = export(build(type(task).kind, trained), *task.calibration())
        _write(replace(trained, graphs=graphs), overwrite=self.overwrite)
        checkpoint.unlink(missing_ok=True)
        scores = status.first_score, status.score
        return Training(self.out, status.steps, status.seconds / 60, *scores, task.settings.get("stage"))

    def _origin(self, crops: Groups) -> dict[str, Any]:
        """What the run starts from. `digest` covers the data and then the starting weights."""
        digest, start = hashlib.sha256(), self.start
        for crop in (crop for group in crops for crop in group):
            digest.update(np.ascontiguousarray(crop).data)
        data_digest = digest.hexdigest()
        for tensor in start.tensors.values() if start else ():
            digest.update(tensor.tobytes())
        return {
            "preset": self.preset_name,
            "changed_sizes": {key: size for key, size in self.preset.sizes.items() if key in self.settings},
            "start": start and {"name": Path(start.name).name, "record": start.record},
            "data_digest": data_digest,
            "digest": digest.hexdigest(),
        }

    def _resumable(self, checkpoint: Path, record: Mapping[str, Any]) -> Weights | None:
        """The checkpoint, if there is one of this run.

        Its release may have had fewer options, other default sizes, and other shipped weights to start from.
        """
        if not checkpoint.exists():
            return None
        saved, expected = weights_file.read(checkpoint), dict(record)
        began, begins = saved.record.get("start") or {}, record["start"] or {}
        shipped = self.start and Path(self.start.name) == weights_file.shipped(self.method, self.scale)
        if shipped and began.get("name") == begins["name"] and began != begins:
            del expected["start"], expected["digest"]
        sizes = {**record["changed_sizes"], "scale": self.scale}
        if (
            (saved.method, bool(saved.state)) == (self.method, True)
            and sizes.items() <= saved.config.items()
            and all(saved.record.get(key, value) == value for key, value in expected.items())
        ):
            return saved
        if not self.overwrite:
            raise OutputError(f"{checkpoint}: is from a run with other data or options; pass --overwrite to start anew")
        return None


def _write(weights: Weights, *, overwrite: bool) -> None:
    with staged([Target(Path(weights.name))], overwrite=overwrite) as (draft,):
        weights_file.write(draft.data, weights)
