"""From a series and a fusion method to each date's arrays or files."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.engine.task import difference_profile
from clearcube.errors import OptionError
from clearcube.io import dates as dating
from clearcube.io.series import names_cube, series_cube
from clearcube.io.staging import Journal
from clearcube.io.target import Target, check_targets
from clearcube.methods import find_method, make_method, takes
from clearcube.methods.fuse import Fuser, Predictor
from clearcube.methods.fuse.dates import AtDates
from clearcube.metrics import Validation
from clearcube.raster import Array
from clearcube.raster.gaps import result_encoding
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Indexed, Scene
from clearcube.raster.window import Window
from clearcube.run.job import Job
from clearcube.run.provenance import Provenance
from clearcube.run.units import Unit, output_folders, unfinished, write
from clearcube.run.validation import withhold_each
from clearcube.run.writing import Writing
from clearcube.sources.arrays import require_xarray, series_like
from clearcube.sources.dates import listed_dates
from clearcube.sources.scenes import load
from clearcube.sources.series import Inputs
from clearcube.sources.types import Dates, FilePath, is_path

logger = logging.getLogger(__name__)

FUSED = "fused"
_REACH = 16  # days beyond the first and last image
_MOST_DATES = 16  # in one pass: beyond that, what they share no longer counts
_FORMATS = {"tif": "tif", "geotiff": "tif", "envi": "hdr", "bsq": "bsq", "bil": "bil", "bip": "bip", "npy": "npy"}


def make_fuser(name: str, options: Mapping[str, object], device: str | None, workers: int) -> Fuser:
    offered: dict[str, object] = {"device": device, "workers": workers}
    if takes(find_method("fuse", name), "teach"):
        from clearcube.training.fusion import teach  # only a method that trains waits for torch to load

        offered["teach"] = teach
    fuser: Fuser = make_method("fuse", name, options, **offered)
    return fuser


@dataclass(frozen=True)
class Fusion:
    provenance: Provenance
    """With the method's options."""
    fuser: Fuser
    inputs: Inputs
    writing: Writing
    resources: Resources

    def run(
        self,
        dates: Dates | None,
        folder: FilePath | None,
        format: str,
        page: FilePath | None,
        validated: Callable[[list[Validation]], object] | None,
    ) -> object:
        """What `fuse` returns."""
        out, report = (None if path is None else Path(path) for path in (folder, page))
        days, name = self._days(dates), self.inputs.stack.scenes[0].name
        if (suffix := _FORMATS.get(format.lower().lstrip("."))) is None:
            raise OptionError(f"--format is {format!r}; choose from: {', '.join(_FORMATS)}")
        if out is None and self.writing.cog:
            raise OptionError(f"{name}: a COG needs a folder out; give `out`")
        if out is None and not isinstance(self.inputs.given, Mapping):
            require_xarray(name)
        if out and names_cube(out):
            if suffix != "tif":
                raise OptionError(f"{out}: its name gives its format; leave out --format")
            return self._to_cube(days, out, report, validated)
        with output_folders([out] if out else []):
            pages = [Target.for_page(report)] if report else []
            profiles, results = self._to_files(days, out, suffix, pages) if out else self._to_arrays(days, pages)
        validation = self._reviewed(report, validated, results, profiles)
        if out:
            Journal(out).close()
        if validated:
            validated(validation)
        return (
            results[FUSED] if out else series_like(self.inputs.given, results, profiles, self.inputs.reading.variable)
        )

    def _to_cube(
        self, days: list[date], out: Path, report: Path | None, validated: Callable[[list[Validation]], object] | None
    ) -> dict[date, Path]:
        with output_folders([out.parent]):
            target, pages = Target.for_scene(out, cog=self.writing.cog), [Target.for_page(report)] if report else []
            check_targets([target, *pages], self.inputs.files, overwrite=self.writing.overwrite)
            with series_cube(target, self._profiles(masks=False), overwrite=self.writing.overwrite) as cube:
                profiles, results = self._to_files(days, cube.folder, "tif", [], for_cube=True)
                cube.join(results)
                validation = self._reviewed(report, validated, results, profiles)
        if validated:
            validated(validation)
        return dict.fromkeys(days, out)

    def _reviewed(
        self, report: Path | None, validated: object, results: Mapping[str, Any], profiles: Mapping[str, Profile]
    ) -> list[Validation]:
        """The validation if it is wanted, with the report written."""
        if not (report or validated):
            return []
        validation = withhold_each(self.inputs, self.fuser, replace(self.resources, progress=None))
        if report:
            self._report(report, results[FUSED], profiles[FUSED], validation)
        return validation

    def _report(self, path: Path, results: Mapping[date, Any], profile: Profile, validation: list[Validation]) -> None:
        from clearcube.run.reporting import series as pages
        from clearcube.run.reporting.common import write_page

        series, reading = self.inputs.series, self.inputs.reading

        def open_fused(day: date) -> Scene:
            found = results[day]
            return load(found) if is_path(found) else Scene(str(day), profile, Indexed(found))

        def read_coarse(day: date, window: Window) -> Array:
            rows, columns = (np.arange(window[axis], window[axis + 2]) // series.ratio for axis in (0, 1))
            return series.coarse(day.toordinal())[:, rows][..., columns]

        observed = dict(zip(map(date.fromordinal, series.days), self.inputs.stack.scenes, strict=True))
        dates = pages.Dates(
            list(results), open_fused, observed, list(map(date.fromordinal, series.timeline.days)), read_coarse
        )
        findings, part = (
            getattr(self._predictor(), "findings", {}),
            reading.window is not None or reading.bounds is not None,
        )
        local = replace(self.resources, progress=None, cluster=None)
        page = pages.series_page(self._history, dates, profile, findings, validation, local, part=part)
        write_page(path, page, overwrite=self.writing.overwrite)

    def _to_arrays(self, days: list[date], pages: list[Target]) -> tuple[dict[str, Profile], dict[str, Any]]:
        check_targets(pages, self.inputs.files, overwrite=self.writing.overwrite)
        profiles = self._profiles(masks=False)
        arrays: dict[str, Any] = {}
        for _, job, share in self._passes(days, profiles):
            arrays |= job.arrays(share)
        return profiles, {name: {day: arrays[f"{name}_{day}"] for day in days} for name in profiles}

    def _to_files(
        self, days: list[date], folder: Path, suffix: str, pages: list[Target], *, for_cube: bool = False
    ) -> tuple[dict[str, Profile], dict[str, Any]]:
        inputs, journal, cog = self.inputs, Journal(folder), self.writing.cog
        key = self._history.key(inputs.sources, inputs.files)
        key = key and f"{key} {inputs.dates} {days} {cog}"

        def unit(day: date) -> Unit:
            stems = (f"{name}_{day}" for name in self.fuser.outputs)
            return Unit({stem: Target.for_scene(folder / f"{stem}.{suffix}", cog=cog) for stem in stems}, key)

        units, overwrite = {day: unit(day) for day in days}, self.writing.overwrite or for_cube
        missing = unfinished(units, journal, inputs.files, pages=pages, overwrite=overwrite)
        profiles = self._profiles(masks=not for_cube and units[days[0]].targets[f"{FUSED}_{days[0]}"].holds_masks)
        for group, job, share in self._passes(missing, profiles):
            write(job, [units[day] for day in group], share, journal, overwrite=overwrite)
        return profiles, {name: {day: units[day].targets[f"{name}_{day}"].data for day in days} for name in profiles}

    def _passes(self, days: list[date], profiles: Mapping[str, Profile]) -> Iterator[tuple[list[date], Job, Resources]]:
        """As many dates in each pass over the fine images as the budget allows without costing a worker."""

        def workers(count: int) -> int:
            return self._job(days[:count], profiles).schedule(self.resources).workers

        most, count = workers(1), 1
        with suppress(OptionError):
            while count < min(_MOST_DATES, len(days)) and workers(2 * count) == most:
                count *= 2
        for start in range(0, len(days), count):
            group = days[start : start + count]
            yield group, self._job(group, profiles), self.resources.share(start, len(group), len(days))

    def _job(self, days: Sequence[date], profiles: Mapping[str, Profile]) -> Job:
        ordinals = [day.toordinal() for day in days]
        method = AtDates(self._predictor, self.inputs.tiling(self.fuser), self.inputs.series.days, ordinals)
        outputs = {
            f"{name}_{day}": replace(profile, tags={**profile.tags, dating.TAG: str(day)})
            for day in days
            for name, profile in profiles.items()
        }
        return Job(self.inputs.stack.scenes, method, outputs)

    @cached_property
    def _predictor(self) -> Callable[[], Predictor]:
        return cache(partial(self.fuser.fit, self.inputs.series))

    @cached_property
    def _history(self) -> Provenance:
        return self.provenance.adding(self.inputs.options | {"dtype": self.writing.type})

    def _days(self, dates: Dates | None) -> list[date]:
        series, method = self.inputs.series, self.provenance.options["method"]
        known = np.hstack([series.days, series.timeline.days])
        first, last = (date.fromordinal(day) for day in (known.min(), known.max()))
        days = [date.fromordinal(day) for day in series.timeline.days] if dates is None else listed_dates(dates)
        for day in days:
            if not known.min() - _REACH <= day.toordinal() <= known.max() + _REACH:
                raise OptionError(
                    f"--dates has {day}, but the images run from {first} to {last}; add coarse images of that time"
                )
        beyond = [day for day in days if not self.fuser.reaches(series.days, day.toordinal())]
        if beyond and (dates is not None or beyond == days):
            raise OptionError(
                f"{method} needs a fine image before and after {beyond[0]}; add one, or use --method auto"
            )
        if beyond:
            logger.warning("%s leaves out %d date(s) that have no fine image on both sides", method, len(beyond))
        return sorted(set(days) - set(beyond))

    def _profiles(self, *, masks: bool) -> dict[str, Profile]:
        """Of each of a date's outputs. They follow the first fine image that can mark gaps, or else the first."""
        scenes = self.inputs.stack.scenes
        model = next((scene for scene in scenes if scene.profile.encoding.nodata is not None), scenes[0])
        encoding = result_encoding(model, self.writing.type, self.inputs.reading.nodata, masks=masks)

        def undated(tags: Mapping[str, str]) -> dict[str, str]:
            return {key: text for key, text in tags.items() if not dating.is_date_tag(key)}

        domains = {name: undated(tags) for name, tags in model.profile.domains.items()}
        fused = replace(model.profile, encoding=encoding, tags=undated(model.profile.tags), domains=domains)
        profiles = {FUSED: fused, "uncertainty": difference_profile(fused)}
        return {name: self._history.stamped(profiles[name]) for name in self.fuser.outputs}
