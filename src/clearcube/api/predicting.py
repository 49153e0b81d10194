"""From a series and a method to each date's array or file."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from clearcube.api.series import Inputs
from clearcube.engine.budget import Progress, Resources
from clearcube.engine.fusion import Date, dates_at_once, predict, predict_lazily
from clearcube.engine.stream import tuned_for_cells
from clearcube.io import dates as dating
from clearcube.io.staging import Journal, Resumption, create
from clearcube.io.target import Target, check_targets, make_folder
from clearcube.methods.fuse import Fuser, Predictor
from clearcube.methods.fuse.series import Series
from clearcube.raster.profile import Profile
from clearcube.raster.scene import ArraySink, Destination

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SeriesRun:
    inputs: Inputs
    fuser: Fuser
    profiles: list[Profile]
    resources: Resources

    def to_arrays(self, days: list[date], *, lazy: bool) -> dict[date, Any]:
        results: dict[date, Any] = {}

        def write(group: list[date], predictor: Predictor, resources: Resources) -> None:
            common = (
                self.inputs.stack,
                predictor.prepare,
                self._plans(predictor, group),
                self.inputs.footprint(self.fuser),
            )
            if lazy:
                results.update(zip(group, predict_lazily(*common), strict=True))
            else:
                predict(*common, resources, Destination(sinks := [ArraySink(self.profiles[0]) for _ in group]))
                results.update(zip(group, (sink.values for sink in sinks), strict=True))

        self._in_groups(days, write)
        return results

    def to_files(
        self, days: list[date], folder: Path, key: str | None, pages: list[Target], *, cog: bool, overwrite: bool
    ) -> dict[date, Path]:
        """Dates that a stopped run with the same key had finished are kept. `pages` are only checked."""
        names, journal = ("fused", "uncertainty")[: len(self.profiles)], Journal(folder)
        targets = {day: [Target(folder / f"{name}_{day}.tif", cog=cog) for name in names] for day in days}
        every = [target for pair in targets.values() for target in pair]
        resumption = Resumption(key and f"{key} {self.inputs.dates} {days} {cog}", journal)
        ours = {target for target in every if journal.has(target, resumption.key)}
        check_targets([*every, *pages], self.inputs.files, overwrite=overwrite, ours=ours)
        if ours:
            logger.warning("%s: keeping the %d result(s) of an earlier run", folder, len(ours))

        def write(group: list[date], predictor: Predictor, resources: Resources) -> None:
            plans, footprint = self._plans(predictor, group), self.inputs.footprint(self.fuser)
            dated = [replace(each, tags={**each.tags, dating.TAG: str(day)}) for day in group for each in self.profiles]
            make_folder(folder)
            with create(
                [target for day in group for target in targets[day]], dated, resumption, overwrite=overwrite
            ) as destination:
                predict(self.inputs.stack, predictor.prepare, plans, footprint, resources, destination)

        if missing := [day for day in days if not ours.issuperset(targets[day])]:
            self._in_groups(missing, write)
        return {day: pair[0].data for day, pair in targets.items()}

    def _in_groups(self, days: list[date], write: Callable[[list[date], Predictor, Resources], None]) -> None:
        """As many dates in each pass over the fine images as the memory allows."""
        result_bytes = sum(profile.pixel_bytes for profile in self.profiles)
        count = dates_at_once(self.inputs.stack, self.inputs.footprint(self.fuser), result_bytes, self.resources)
        with tuned_for_cells():
            predictor = self.fuser.fit(self.inputs.series)
            for start in range(0, len(days), count):
                group = days[start : start + count]
                share = _share_of(self.resources.progress, start, len(group), len(days))
                write(group, predictor, replace(self.resources, progress=share))

    def _plans(self, predictor: Predictor, days: list[date]) -> list[Date]:
        return [Date(predictor.plan(day.toordinal()), _own(self.inputs.series, day), self.profiles) for day in days]


def _own(series: Series, day: date) -> int | None:
    return int(series.days.searchsorted(day.toordinal())) if day.toordinal() in series.days else None


def _share_of(progress: Progress | None, before: int, count: int, dates: int) -> Progress | None:
    """The progress of a pass for `count` dates, as a part of that for all."""
    return progress and (lambda done, total: progress(before * total + count * done, dates * total))
