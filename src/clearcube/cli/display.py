"""What the commands show."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clearcube.metrics import Scores, Validation
    from clearcube.run.inspection import SceneInfo
    from clearcube.run.records import Training


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None] | None]:
    """A bar with the time left, on a terminal only."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def as_json(record: Mapping[str, object]) -> str:
    """JSON has no infinity or NaN, so they become the strings that Python's `float` reads back."""

    def finite(value: object) -> object:
        if isinstance(value, Mapping):
            return {key: finite(each) for key, each in value.items()}
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(record), indent=2)


def info_json(scene: "SceneInfo") -> str:
    bands = [
        {"band": band.index + 1} | {key: value for key, value in vars(band).items() if key != "index"}
        for band in scene.bands
    ]
    return as_json(vars(scene) | {"bands": bands})


def scores_json(scores: "Scores | Mapping[str, Scores]") -> str:
    from clearcube.metrics import mean_scores

    if not isinstance(scores, Mapping):
        return as_json(vars(scores))
    scenes = {name: vars(each) for name, each in scores.items()}
    return as_json({"mean": vars(mean_scores(list(scores.values()))), "scenes": scenes})


def scores_table(rows: Iterable[tuple[str, "Scores"]], title: str = "") -> str:
    from clearcube import metrics

    return metrics.scores_table(rows, title)


def scores_text(scores: "Scores | Mapping[str, Scores]") -> str:
    from clearcube.metrics import PerceptualScores

    if isinstance(scores, Mapping):
        return str(scores)
    return (
        f"PSNR   {scores.psnr:.2f} dB (mean over bands, peak {scores.peak:g})\n"
        f"SSIM   {scores.ssim:.4f}\n"
        f"SAM    {scores.sam:.3f} degrees\n"
        f"CC     {scores.cc:.4f}\n"
        f"ERGAS  {scores.ergas:.4g}\n"
        f"RMSE   {scores.rmse:.4g}"
    ) + (f"\nLPIPS  {scores.lpips:.4f}" if isinstance(scores, PerceptualScores) else "")


def training_text(run: "Training") -> str:
    lines = [f"wrote {run.path} after {run.steps:,} steps in {run.minutes:.1f} minutes"]
    if run.score is not None:
        lines.append(f"held-out gain: {run.score_before:.2f} dB before, {run.score:.2f} after")
        if run.score == run.score_before:
            lines.append("no step did better there, so the file holds the starting weights; give more data")
    if run.stage == 1:
        lines.append("that was stage 1; for stage 2, which adds texture, train again with these as --weights")
    return "\n".join(lines)


def validation_text(rows: Sequence["Validation"], method: str) -> str:
    from clearcube.report.tables import validation_rows

    lines = validation_rows(rows, method)
    return "\n".join("{:<10} {:>12} {:>12} {:>6} {:>7} {:>7} {:>7} {:>7}".format(*line) for line in lines)
