"""What the verbs that train return. It needs no torch."""

from dataclasses import dataclass
from pathlib import Path

from clearcube.metrics import Scores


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
class Reproduction:
    dataset: str
    training: Training
    ssadfn: Scores
    bicubic: Scores
    """Both are means over the four test images."""
