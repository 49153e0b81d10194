"""The page of a fused series."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.metrics import Validation
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Band, Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.report.page import Frame, History, Page, Table
from clearcube.report.tables import validation_rows
from clearcube.run.provenance import Provenance
from clearcube.run.reporting import common
from clearcube.run.reporting.patches import Patches, evenly

_MOST_DATES = 120  # besides the observed ones


@dataclass(frozen=True)
class Dates:
    """All on the fine grid, with the fine bands."""

    fused: Sequence[date]
    open_fused: Callable[[date], Scene]
    observed: Mapping[date, Scene]
    coarse: Sequence[date]
    """Only those that have an image of their own."""
    read_coarse: Callable[[date, Window], Array]
    """In the fine images' physical units."""


def series_page(
    provenance: Provenance,
    dates: Dates,
    profile: Profile,
    findings: Mapping[str, str],
    validation: Sequence[Validation],
    resources: Resources,
    *,
    part: bool,
) -> Page:
    """`profile` is that of the fused images."""
    fused = sorted(
        {*(dates.fused[place] for place in evenly(len(dates.fused), _MOST_DATES)), *dates.observed} & {*dates.fused}
    )
    shown = sorted({*fused, *dates.observed})
    coarse, first = sorted({*shown} & {*dates.coarse}), next(iter(dates.observed.values()))
    plain = replace(profile, bands=(Band(),) * len(profile.bands), encoding=Encoding(np.dtype("float32")))

    def coarse_scene(day: date) -> Scene:
        return Scene(f"the coarse image of {day}", plain, lambda window: Block(dates.read_coarse(day, window)))

    layers = [common.stored_as(profile, dates.open_fused(day)) for day in fused]
    layers += [*map(coarse_scene, coarse), *dates.observed.values()]
    places = iter(range(len(layers)))
    at_fused, at_coarse, at_fine = ({day: next(places) for day in days} for days in (fused, coarse, dates.observed))

    def frame(day: date) -> Frame:
        if day not in at_fused:
            return Frame(None, at_fine[day], ("", "fine, observed"), str(day), "observed")
        if day in at_fine:
            return Frame(at_fine[day], at_fused[day], ("fine, observed", "fused"), str(day), "observed")
        if day in at_coarse:
            return Frame(at_coarse[day], at_fused[day], ("coarse", "predicted"), str(day), "predicted")
        return Frame(None, at_fused[day], ("", "predicted"), str(day), "predicted, no coarse image")

    changing = [*at_fused.values(), *(place for day, place in at_fine.items() if day not in at_fused)]
    patches = Patches.of(layers, common.true_colour(profile), changing, resources)
    colours, method = common.colours_of(profile, patches.sample), str(provenance.options["method"])
    counts = f"{len(dates.fused)} fused, from {len(dates.observed)} fine and {len(dates.coarse)} coarse image(s)."
    if len(fused) < len(dates.fused):
        counts += f" This page has {len(fused)} of them, and every observed one."
    histories = [("coarse", at_coarse, True), ("fused", at_fused, False), ("fine, observed", at_fine, True)]
    return Page(
        title=f"fuse: {dates.fused[0]} to {dates.fused[-1]}",
        findings={
            **common.description_of(first.profile),
            "Dates": counts,
            **common.sentences(findings),
            "Validation": _verdict(validation),
        },
        facts=common.facts_of(provenance, profile, first.origin, part=part),
        shape=profile.grid.window.shape,
        origin=first.origin,
        unit=common.unit_of(profile),
        bands=common.band_labels(profile, patches.sample, {}),
        colours=colours,
        first=None if colours else 0,
        frames=list(map(frame, shown)),
        patches=patches.packed,
        histories=[History(label, {str(day): at[day] for day in at}, dots) for label, at, dots in histories],
        tables=[Table("Each fine date, withheld and predicted from the others", validation_rows(validation, method))]
        if validation
        else [],
    )


def _verdict(validation: Sequence[Validation]) -> str:
    if not validation:
        return "None: no fine date can be predicted from the others."
    ours, linear = np.mean([(row.scores.rmse, row.linear.rmse) for row in validation], axis=0)
    better = sum(row.scores.rmse < row.linear.rmse for row in validation)
    return (
        f"Withheld in turn, the fine dates are predicted with a mean RMSE of {common.figure(ours)}, against "
        f"{common.figure(linear)} for interpolation in time. "
        f"The method is ahead on {better} of {len(validation)} date(s)."
    )
