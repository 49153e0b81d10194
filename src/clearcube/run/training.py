"""A training run from its options to its weights file, with the checkpoints between."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, Generic, TypeVar

from clearcube.engine.budget import Resources
from clearcube.errors import OptionError, OutputError
from clearcube.io import weights as weights_file
from clearcube.io.pretrained import read_vgg
from clearcube.io.staging import staged
from clearcube.io.target import Target, check_targets
from clearcube.methods.networks import find_device
from clearcube.raster import Array
from clearcube.training import loop
from clearcube.training.upscaling import Preset, Start, UpscalingLesson
from clearcube.weights import Weights

logger = logging.getLogger(__name__)

Lesson = TypeVar("Lesson", bound=UpscalingLesson)


@dataclass(frozen=True)
class Training:
    """What a run did. The scores are decibels gained over a smooth enlargement, and None without validation."""

    path: Path
    steps: int
    minutes: float
    score_before: float | None
    score: float | None
    stage: int | None = None
    """Of GFSRGAN's two."""


@dataclass(frozen=True)
class Course(Generic[Lesson]):
    method: str
    kind: type[Lesson]
    scale: int
    preset_name: str
    settings: Mapping[str, object]
    start: Weights | None
    out: Path
    overwrite: bool

    def __post_init__(self) -> None:
        if self.out.suffix.lower() != ".safetensors":
            raise OptionError(f"{self.out}: would hold safetensors; end the name with .safetensors")
        if self.preset_name not in self.kind.presets:
            raise OptionError(f"--preset is {self.preset_name!r}; choose from: {', '.join(self.kind.presets)}")
        for key in self.settings.keys() & self.start.config.keys() if self.start else ():
            raise OptionError(f"--set has {key}, which the starting weights fix; add --scratch, and no --weights")
        inputs = [self.start.name] if self.start else []  # no raster has the output's suffix
        check_targets([Target.for_file(self.out)], inputs, overwrite=self.overwrite)

    @property
    def preset(self) -> Preset:
        return self.kind.presets[self.preset_name].changed(self.settings)

    @property
    def config(self) -> dict[str, int]:
        return {**(self.start.config if self.start else self.preset.sizes), "scale": self.scale}

    def lesson(self, seed: int, device: str | None, vgg: str | None = None) -> Lesson:
        perceptual = partial(read_vgg, vgg or ("vgg19" if self.preset_name == "paper" else "vgg16"))
        return self.kind(self.config, self.preset.recipe, Start(self.start, seed, find_device(device), perceptual))

    def run(
        self, lesson: Lesson, plan: loop.Plan, data: Iterable[Array], facts: Mapping[str, Any], resources: Resources
    ) -> Training:
        """`facts` go into the record. A checkpoint is used only if they, the data and the options are the same."""
        start, checkpoint, digest = self.start, Path(f"{self.out}.checkpoint"), hashlib.sha256()
        for array in (*data, *(start.tensors.values() if start else ())):
            digest.update(array.tobytes())
        recipe = {
            **facts,
            **lesson.recipe,
            "start": start and {"name": Path(start.name).name, "record": start.record},
            "rate": plan.rate,
            "seed": plan.seed,
            "digest": digest.hexdigest(),
        }

        def write(path: Path, point: loop.Checkpoint) -> None:
            made = {"preset": self.preset_name, "version": metadata.version("clearcube")}
            record = {**recipe, **made, "standing": asdict(point.standing)}
            with staged([Target(path)], overwrite=self.overwrite or path != self.out) as (draft,):
                weights = Weights(str(path), self.method, self.config, point.kept, record, point.state)
                weights_file.write(draft.data, weights)

        def report(spent: float) -> None:
            if resources.progress:
                resources.progress(round(1000 * spent), 1000)

        resume = self._resumed(checkpoint, recipe) if checkpoint.exists() else None
        final = loop.train(lesson, plan, resources.workers, resume, partial(write, checkpoint), report)
        write(self.out, final)
        checkpoint.unlink(missing_ok=True)
        standing = final.standing
        scores = standing.first_score, standing.score
        return Training(self.out, standing.steps, standing.seconds / 60, *scores, lesson.recipe.get("stage"))

    def _resumed(self, checkpoint: Path, recipe: Mapping[str, Any]) -> loop.Checkpoint | None:
        saved = weights_file.read(checkpoint)
        if saved.config == self.config and all(saved.record.get(key) == value for key, value in recipe.items()):
            standing = loop.Standing(**saved.record["standing"])
            logger.warning("%s: going on from step %d", checkpoint, standing.steps)
            return loop.Checkpoint(standing, saved.tensors, saved.state)
        if not self.overwrite:
            raise OutputError(f"{checkpoint}: is from a run with other data or options; pass --overwrite to start anew")
        return None
