"""What training returns. It needs no torch."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Training:
    """What a run did. The scores are decibels gained on held-out data, and None without validation."""

    path: Path
    steps: int
    minutes: float
    score_before: float | None
    score: float | None
    stage: int | None = None
    """Of GFSRGAN's two."""
