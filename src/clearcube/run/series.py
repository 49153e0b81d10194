"""From a series and a fusion method to each date's arrays or files."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.engine.task import difference_profile
from clearcube.errors import OptionError
from clearcube.io import dates as dating
from clearcube.io.series import names_cube, series_cube
from clearcube.io.target import Target, check_targets
from clearcube.methods import find_method, make_method, takes
from clearcube.methods.fuse import Fuser
from clearcube.methods.fuse.dates import AtDates, Fits, Quality
from clearcube.methods.fuse.findings import findings
from clearcube.methods.fuse.series import Neighbours
from clearcube.metrics import Validation
from clearcube.raster import Array
from clearcube.raster.encoding import Encoding
from clearcube.raster.gaps import result_encoding
from clearcube.raster.profile import Band, Profile
from clearcube.raster.scene import Indexed, Scene
from clearcube.raster.window import Window
from clearcube.run.dependence import Dependence
from clearcube.run.job import Job
from clearcube.run.ledger import Ledger
from clearcube.run.provenance import Provenance
from clearcube.run.units import Unit, output_folders, write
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
Results = dict[str, dict[date, Any]]
"""Files or arrays, by the outputs' names."""


def make_fuser(name: str, options: Mapping[str, object], device: str | None, workers: int) -> Fuser:
    offered: dict[str, object] = {"device": device, "workers": workers}
    if takes(find_method("fuse", name), "train_networks"):
        from clearcube.training.fusion import train_networks  # only a method that trains waits for torch to load

        offered["train_networks"] = train_networks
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
        days, inputs, overwrite = self._days(dates), self.inputs, self.writing.overwrite
        if (suffix := _FORMATS.get(format.lower().lstrip("."))) is None:
            raise OptionError(f"--format is {format!r}; choose from: {', '.join(_FORMATS)}")
        if out is None and self.writing.cog:
            raise OptionError(f"{inputs.model.name}: a COG needs a folder out; give `out`")
        if out is None and not isinstance(inputs.given, Mapping):
            require_xarray(inputs.model.name)
        if (is_cube := bool(out and names_cube(out))) and suffix != "tif":
            raise OptionError(f"{out}: its name gives its format; leave out --format")
        with output_folders([] if out is None else [out.parent if is_cube else out]):
            pages = [Target.for_page(report)] if report else []
            if out is None:
                check_targets(pages, self.inputs.files, overwrite=overwrite)
                results = self._to_arrays(days, profiles := self._profiles(masks=False))
                self._review(results, profiles, report, validated)
                return series_like(inputs.given, results, profiles, inputs.reading.variable)
            if not is_cube:
                masks = Target.for_scene(out / f"{FUSED}.{suffix}").holds_masks
                results = self._to_files(days, profiles := self._profiles(masks=masks), out, suffix, pages, overwrite)
                self._review(results, profiles, report, validated)
                return results[FUSED]
            check_targets(
                [target := Target.for_scene(out, cog=self.writing.cog), *pages], self.inputs.files, overwrite=overwrite
            )
            profiles = self._profiles(masks=False)
            stamped = {name: self._history.stamped(profile) for name, profile in profiles.items()}
            with series_cube(target, stamped, overwrite=overwrite) as cube:
                cube.join(results := self._to_files(days, profiles, cube.folder, "tif", [], True))
                self._review(results, profiles, report, validated)
            return dict.fromkeys(days, out)

    def _to_arrays(self, days: list[date], profiles: Mapping[str, Profile]) -> Results:
        arrays: dict[str, Any] = {}
        for _, job, share in self._passes(days, profiles):
            arrays |= job.arrays(share)
        return {name: {day: arrays[f"{name}_{day}"] for day in days} for name in profiles}

    def _to_files(
        self,
        days: list[date],
        profiles: Mapping[str, Profile],
        folder: Path,
        suffix: str,
        pages: list[Target],
        overwrite: bool,
    ) -> Results:
        """A date that an earlier run made with the same options is kept, or redone if it has gained inputs."""
        dependence, cog = Dependence(self.inputs), self.writing.cog
        ledger = Ledger(folder, f"{self._history.text} {cog}", dependence)
        stems = {day: [f"{name}_{day}" for name in profiles] for day in days}
        targets = {stem: Target.for_scene(folder / f"{stem}.{suffix}", cog=cog) for day in days for stem in stems[day]}
        ours = set(filter(ledger.has, targets.values()))
        check_targets([*targets.values(), *pages], self.inputs.files, overwrite=overwrite, ours=ours)
        missing = [day for day in days if not all(ledger.is_current(targets[stem]) for stem in stems[day])]
        if kept := len(days) - len(missing):
            logger.warning("%s: keeping the %d result(s) of an earlier run", folder, kept)
        for group, job, share in self._passes(missing, profiles):
            lines = {day: dependence.line(day.toordinal(), self._neighbours(day.toordinal())) for day in group}
            ledger.inputs = {targets[stem].data.name: lines[day] for day in group for stem in stems[day]}
            keys = {day: ledger.options and f"{ledger.options} {lines[day]}" for day in group}
            units = [Unit({stem: targets[stem] for stem in stems[day]}, keys[day]) for day in group]
            write(job, units, share, ledger, overwrite=overwrite)
        return {name: {day: targets[f"{name}_{day}"].data for day in days} for name in profiles}

    def _passes(self, days: list[date], profiles: Mapping[str, Profile]) -> Iterator[tuple[list[date], Job, Resources]]:
        """As many dates in each pass over the fine images as the budget allows without costing a worker."""
        start = 0
        while start < len(days):
            job, count = self._job(days[start : start + 1], profiles), 1
            workers = job.schedule(self.resources).workers
            with suppress(OptionError):
                while count < min(_MOST_DATES, len(days) - start):
                    longer = self._job(days[start : start + 2 * count], profiles)
                    if longer.schedule(self.resources).workers < workers:
                        break
                    job, count = longer, min(2 * count, len(days) - start)
            yield days[start : start + count], job, self.resources.share(start, count, len(days))
            start += count

    def _job(self, days: list[date], profiles: Mapping[str, Profile]) -> Job:
        method = AtDates(self._fits, {day.toordinal(): self._neighbours(day.toordinal()).days for day in days})

        def dated(profile: Profile, day: date) -> Profile:
            fine = [date.fromordinal(each) for each in method.neighbours[day.toordinal()]]
            tags = {**profile.tags, dating.TAG: str(day)}
            return self._history.adding({"fine": fine}).stamped(replace(profile, tags=tags))

        outputs = {f"{name}_{day}": dated(profile, day) for day in days for name, profile in profiles.items()}
        return Job([self.inputs.scenes[day] for day in method.fine_days], method, outputs)

    def _review(
        self,
        results: Results,
        profiles: Mapping[str, Profile],
        report: Path | None,
        validated: Callable[[list[Validation]], object] | None,
    ) -> None:
        """Say what was found, and validate if that is wanted."""
        found = findings(self.inputs.series)
        for sentence in found.values():
            logger.warning("%s", sentence)
        if report or validated:
            validation = withhold_each(self.inputs, self.fuser, replace(self.resources, progress=None))
            if report:
                self._report(report, results[FUSED], profiles[FUSED], found, validation)
            if validated:
                validated(validation)

    def _report(
        self,
        path: Path,
        results: Mapping[date, Any],
        profile: Profile,
        found: Mapping[str, str],
        validation: list[Validation],
    ) -> None:
        from clearcube.run.reporting import series as pages
        from clearcube.run.reporting.common import write_page

        series, reading = self.inputs.series, self.inputs.reading

        def open_fused(day: date) -> Scene:
            return load(results[day]) if is_path(results[day]) else Scene(str(day), profile, Indexed(results[day]))

        def read_coarse(day: date, window: Window) -> Array:
            assert series.timeline
            image = series.timeline.load(int(series.timeline.days.searchsorted(day.toordinal())))
            places = series.blocks.indices(*(np.arange(*ends) + 0.5 for ends in (window[::2], window[1::2])))
            gains = 1 if series.timeline.gains is None else series.timeline.gains[:, None, None]
            return np.asarray(image.reshape(len(image), -1)[:, places] * gains, np.float32)

        observed = {date.fromordinal(day): scene for day, scene in self.inputs.scenes.items()}
        dates = pages.Dates(
            list(results), open_fused, observed, list(map(date.fromordinal, self.inputs.coarse)), read_coarse
        )
        part = reading.window is not None or reading.bounds is not None
        local = replace(self.resources, progress=None, cluster=None)
        page = pages.series_page(self._history, dates, profile, found, validation, local, part=part)
        write_page(path, page, overwrite=self.writing.overwrite)

    @cached_property
    def _fits(self) -> Fits:
        return Fits(self.fuser, self.inputs.series)

    @cached_property
    def _neighbours(self) -> Callable[[int], Neighbours]:
        return cache(self.inputs.series.neighbours)

    @cached_property
    def _history(self) -> Provenance:
        return self.provenance.adding(self.inputs.options | {"dtype": self.writing.type})

    def _days(self, dates: Dates | None) -> list[date]:
        inputs, method = self.inputs, self.provenance.options["method"]
        first, last = (date.fromordinal(pick([*inputs.fine, *inputs.coarse])) for pick in (min, max))
        days = list(map(date.fromordinal, inputs.coarse or inputs.fine)) if dates is None else listed_dates(dates)
        for day in days:
            if max((first - day).days, (day - last).days) > _REACH:
                raise OptionError(
                    f"--dates has {day}, but the images run from {first} to {last}; add images of that time"
                )
        beyond = [day for day in days if not self.fuser.reaches(inputs.series, day.toordinal())]
        if beyond and (dates is not None or beyond == days):
            raise OptionError(
                f"{method} needs a fine image before and after {beyond[0]}; add one, or use --method auto"
            )
        if beyond:
            logger.warning("%s leaves out %d date(s) that have no fine image on both sides", method, len(beyond))
        return sorted(set(days) - set(beyond))

    def _profiles(self, *, masks: bool) -> dict[str, Profile]:
        """Of each of a date's outputs."""
        model = self.inputs.model
        encoding = result_encoding(model, self.writing.type, self.inputs.reading.nodata, masks=masks)

        def undated(tags: Mapping[str, str]) -> dict[str, str]:
            return {key: text for key, text in tags.items() if not dating.is_date_tag(key)}

        domains = {name: undated(tags) for name, tags in model.profile.domains.items()}
        fused = replace(model.profile, encoding=encoding, tags=undated(model.profile.tags), domains=domains)
        classes = {
            "flag_values": " ".join(str(each.value) for each in Quality),
            "flag_meanings": " ".join(each.name.lower() for each in Quality),
        }
        bands = tuple(Band(band.name, band.wavelength, band.fwhm) for band in fused.bands)
        quality = replace(fused, bands=bands, encoding=Encoding(np.dtype("uint8"), 0), tags={**fused.tags, **classes})
        profiles = {FUSED: fused, "uncertainty": difference_profile(fused), "quality": quality}
        return {name: profiles[name] for name in self.fuser.outputs}
