"""StfMLP's experiment: every inner date of CIA or LGC from its two neighbours, with three sizes of patch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import fmean
from typing import ClassVar

from clearcube.errors import InputError
from clearcube.io.dates import as_date
from clearcube.io.folders import SUFFIXES, expanded
from clearcube.io.location import Location
from clearcube.metrics import Scores
from clearcube.run.reproduction import Paper, centre, folder_of
from clearcube.run.reproduction.tables import Reproduction, Row
from clearcube.sources.dated import date_of, dated
from clearcube.sources.scenes import load
from clearcube.sources.types import Source

PATCHES = (40, 50, 60)
_COLUMNS = ("RMSE", "SAM", "ERGAS", "CC", "SSIM")
_CROP = 1280, 1800  # columns and rows
_CIA_NAME = re.compile(r"L7\d{7}_\d{3}(\d{8})_", re.IGNORECASE)  # the date follows the row without a break
_NOTES = (
    "The paper's tables are lost, so none of its scores survives. Its text has patches of 40 best and 60 worst.",
    "On LGC it has StfNet ahead by 0.0006 RMSE, 0.0022 SAM, 0.0091 ERGAS, 0.0046 CC and 0.0047 SSIM.",
    "Our RMSE is in the images' own units, and SAM is in degrees.",
)


@dataclass(frozen=True)
class Experiment(Paper):
    method: ClassVar = "stfmlp"
    steps: int | None = None
    ratio: float | None = None

    def run(self, data: Source) -> Reproduction:
        settings = self.typed_settings(patch=int, consistency=float)
        patches = [settings.pop("patch")] if "patch" in settings else PATCHES
        folder = folder_of(data, "the fine and the coarse images")
        coarse = dict(dated(_images(folder, "coarse", "MODIS"), "the coarse images"))
        fine = {_paired_date(file, list(coarse)): file for file in _images(folder, "fine", "Landsat")}
        if len(fine) < 3:
            raise InputError(f"{folder}: has {len(fine)} fine dates; give 3 or more, as each is predicted from two")
        options = {"method": "stfmlp", "preset": self.preset, "steps": self.steps, "seed": self.seed, **settings}
        options |= {"window": centre(load(fine[min(fine)]), *_CROP), "ratio": self.ratio, "device": self.device}
        rows = {}
        # The largest patch needs the most memory, so a budget that is too small is refused at once.
        for place, patch in enumerate(reversed(patches)):
            progress = self.resources.share(place, 1, len(patches)).progress
            found = self.jobs.validate(fine, coarse, patch=patch, progress=progress, **options, **self.budget)
            rows[f"patch {patch}"] = _row([each.scores for each in found])
        rows = {**dict(reversed(rows.items())), "linear in time": _row([each.linear for each in found])}
        return Reproduction(folder.name, {f"{folder.name}, dates: {len(found)}": rows}, _NOTES)


def _images(folder: Location, *names: str) -> list[Location]:
    """Those whose own name, or that of a folder above them, begins with one of the names."""
    starts = tuple(name.lower() for name in names)
    entries = [entry for entry in folder.children() if entry.name.lower().startswith(starts)]
    files = [file for entry in entries for file in (entry.walk() if entry.is_dir() else [entry])]
    if not (files := [file for file in files if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")]):
        raise InputError(
            f"{folder}: has no {names[0]} images; put them in a folder named {' or '.join(names)}, "
            "and give raw files an ENVI header"
        )
    return expanded(files)


def _paired_date(file: Location, coarse: Sequence[date]) -> date:
    """CIA's Landsat files go by UTC, which is the day before that of their MODIS partners."""
    name = _CIA_NAME.match(file.name)
    if not (day := as_date(name[1], str(file)) if name else date_of(file)):
        raise InputError(f"{file}: has no date in its name or metadata; put YYYY-MM-DD in its name")
    nearest = min(coarse, key=lambda other: abs(other - day))
    return nearest if name and abs(nearest - day).days <= 1 else day


def _row(several: Sequence[Scores]) -> Row:
    return Row({column: fmean(getattr(scores, column.lower()) for scores in several) for column in _COLUMNS})
