"""What the experiments of SSADFN and GFSRGAN share: several long trainings, of which none is done twice."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.errors import OptionError
from clearcube.io import weights
from clearcube.raster import Array
from clearcube.run.records import Training
from clearcube.run.reproduction import Paper
from clearcube.run.training import Trainer
from clearcube.training.loop import Schedule, Status
from clearcube.training.upscaling import UpscalingTask

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainedPaper(Paper):
    out: Path | None = None
    scale: int = 4
    minutes: float | None = None
    """For each training."""

    def trainer(self, variant: str, settings: Mapping[str, object], start: Path | None = None) -> Trainer:
        """Its weights are `out`, or a variant's beside it. Whether they may be replaced is left to `trained`."""
        if self.out is None:
            raise OptionError(f"the experiment of {self.method} trains weights; give --out NAME.safetensors")
        path = self.out.with_name(f"{self.out.stem}-{variant}{self.out.suffix}") if variant else self.out
        settings = {**self.settings, **settings}
        trainer = Trainer.of(self.method, self.scale, None, True, self.preset, settings, path, overwrite=True)
        if start is None:
            return trainer
        settings = {key: value for key, value in settings.items() if key not in trainer.preset.sizes}
        return replace(trainer, start=weights.read(start), settings=settings)

    def trained(
        self,
        trainer: Trainer,
        task: UpscalingTask,
        schedule: Schedule,
        data: Mapping[str, Any],
        crops: list[Array],
        resources: Resources,
    ) -> Training:
        """Weights that the same training has already written are kept."""
        start = trainer.start and trainer.start.record["standing"]
        facts = {**data, "experiment": {**task.config, **task.settings, "seed": schedule.seed, "start": start}}
        if trainer.out.is_file() and not self.overwrite:
            record = weights.read(trainer.out).record
            if facts.items() <= record.items() and schedule.spent(status := Status(**record["standing"])) >= 1:
                logger.warning("%s: is finished, and is only scored", trainer.out)
                return Training(trainer.out, status.steps, status.seconds / 60, None, None, record.get("stage"))
        return replace(trainer, overwrite=self.overwrite).run(task, schedule, [crops], 0, facts, resources)


def described(names: Sequence[str], crops: Sequence[Array]) -> dict[str, Any]:
    """The training data, for the weights' record."""
    digest = hashlib.sha256()
    for crop in crops:
        digest.update(np.ascontiguousarray(crop).data)
    return {"data": list(names), "data_digest": digest.hexdigest()}
