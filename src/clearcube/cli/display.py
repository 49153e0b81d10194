"""What the commands show."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clearcube.metrics import Scores, Validation
    from clearcube.run.inspection import BandInfo, SceneInfo
    from clearcube.run.training import Training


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


def info_text(scene: "SceneInfo") -> str:
    gaps = [f"{scene.nodata:g}"] if scene.nodata is not None else []
    facts = {
        "scene": scene.name,
        "size": f"{scene.columns} columns, {scene.rows} rows, {len(scene.bands)} bands of {scene.dtype}",
        "nodata": ", ".join(gaps + ["a mask"] * scene.masked) or "none",
        "scale": _common([band.scale for band in scene.bands], 1),
        "offset": _common([band.offset for band in scene.bands], 0),
        "CRS": scene.crs or "none",
        "transform": scene.transform and ", ".join(f"{term:.12g}" for term in scene.transform),
        "GCPs": scene.gcps,
        "RPCs": scene.rpcs and "yes",
        "wavelength": scene.wavelength_units,
    }
    for flag in sorted({flag for band in scene.bands for flag in band.flags}):
        facts[flag] = _ranges(sorted(band.index + 1 for band in scene.bands if flag in band.flags))
    rows = [("band", "wavelength", "noise", "SNR dB", "valid", "notes"), *map(_band_row, scene.bands)]
    lines = [f"{key:<11}{value}" for key, value in facts.items() if value]
    lines += ["", *("{:>4} {:>10} {:>10} {:>7} {:>6}  {}".format(*row).rstrip() for row in rows)]
    return "\n".join(map(printable, lines))


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def scores_json(scores: "Scores | Mapping[str, Scores]") -> str:
    from clearcube.metrics import mean_scores

    if not isinstance(scores, Mapping):
        return as_json(vars(scores))
    scenes = {name: vars(each) for name, each in scores.items()}
    return as_json({"mean": vars(mean_scores(list(scores.values()))), "scenes": scenes})


def scores_table(rows: Iterable[tuple[str, "Scores"]], title: str = "") -> str:
    forms = {"psnr": ".2f", "ssim": ".4f", "sam": ".3f", "cc": ".4f", "ergas": ".4g", "rmse": ".4g", "lpips": ".4f"}
    lines = [
        [printable(name), *(format(value, forms[key]) for key, value in vars(row).items() if key in forms)]
        for name, row in rows
    ]
    lines.insert(0, [title, *map(str.upper, forms)][: len(lines[0])])
    width = max(len(line[0]) for line in lines)
    return "\n".join(name.ljust(width) + "".join(cell.rjust(10) for cell in cells) for name, *cells in lines)


def scores_text(scores: "Scores | Mapping[str, Scores]") -> str:
    from clearcube.metrics import PerceptualScores, mean_scores

    if isinstance(scores, Mapping):
        return scores_table([*scores.items(), ("mean", mean_scores(list(scores.values())))])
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
        lines.append(
            f"held-out gain over a smooth enlargement: {run.score_before:.2f} dB before, {run.score:.2f} after"
        )
        if run.score == run.score_before:
            lines.append("no step did better there, so the file holds the starting weights; give more data")
    if run.stage == 1:
        lines.append("that was stage 1; for stage 2, which adds texture, train again with these as --weights")
    return "\n".join(lines)


def validation_text(rows: Sequence["Validation"], method: str) -> str:
    from clearcube.report.tables import validation_rows

    lines = validation_rows(rows, method)
    return "\n".join("{:<10} {:>12} {:>12} {:>6} {:>7} {:>7} {:>7} {:>7}".format(*line) for line in lines)


def _common(values: list[float], usual: float) -> str:
    """Nothing if all bands have the usual value."""
    if min(values) < max(values):
        return f"{min(values):g} to {max(values):g}, by band"
    return "" if values[0] == usual else f"{values[0]:g}"


def _band_row(band: "BandInfo") -> tuple[str, ...]:
    numbers = (band.wavelength, "g"), (band.noise, ".4g"), (band.snr, ".1f"), (band.valid, ".0%")
    notes = ", ".join([*band.flags, *([f'"{band.name}"'] if band.name else [])])
    return str(band.index + 1), *("-" if value is None else format(value, form) for value, form in numbers), notes


def _ranges(numbers: list[int]) -> str:
    """Sorted numbers as 1-3,7."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ",".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
