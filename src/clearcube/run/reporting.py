"""`--report`: a part of the inputs and results at full resolution, as a web page."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, cast

import numpy as np

from clearcube.engine.sampling import SceneInput
from clearcube.io.location import Location
from clearcube.io.staging import staged
from clearcube.io.target import Target
from clearcube.metrics import Validation
from clearcube.ops.filters import filled
from clearcube.ops.sensor import Sensor
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.report.page import Lattice, Page, View
from clearcube.report.tables import validation_rows
from clearcube.run.inspection import findings_in
from clearcube.run.provenance import Provenance
from clearcube.sources.scenes import load
from clearcube.sources.series import Inputs
from clearcube.sources.types import is_path

_SIDE, _SERIES_SIDE = 320, 256  # of the pictures
_PART_SAMPLES = 2**23
_SAMPLE_BYTES = 180  # of the budget for each of those, of which the report takes a quarter
_EXACT_PIXELS, _SERIES_PICTURES = 2_000_000, 120  # in all pictures
_MARGIN = 4  # pixels that a sensor's blur reaches
_RED_GREEN_BLUE = (650, 555, 475)  # nanometres


def report_scene(
    path: Path, provenance: Provenance, method: object, scene: Scene, result: Scene, memory: int, *, overwrite: bool
) -> None:
    profile, count = scene.profile, len(scene.profile.bands)
    scale = result.profile.grid.rows // profile.grid.rows
    samples = min(_PART_SAMPLES, memory // _SAMPLE_BYTES)
    part = SceneInput(scene).find(max(min(_SIDE, math.isqrt(samples // count)) // scale, 1))
    around = part.grown(_MARGIN, profile.grid.window)
    inner = part.within(around)
    # The result has the scene's stored units, though its format may not record their scale.
    stored = replace(profile, encoding=replace(result.profile.encoding, alpha=None))
    before = profile.physical(scene.read(around))[inner.slices]
    wide = stored.physical(Block(result.floats(around.scaled(scale))[:count]))
    after = wide[inner.scaled(scale).slices]

    if scale == 1:
        difference, findings = before - after, findings_in(scene)
        levels = (findings[band].noise if band in findings else None for band in range(count))
        noise = np.array(list(levels), float) * [abs(band.scale) for band in profile.bands]
        curves, titles = (
            {"noise, estimated": noise, "removed": _rms(difference)},
            ("What was removed", "Noise per band"),
        )
        share = np.nan_to_num(_rms(difference) / (_deviation(after) + 1e-30))
        first, facts = np.argsort(-share)[:4].tolist(), {}
    else:
        seen = Sensor(scale, cast(float | None, provenance.options["mtf"])).observe(filled(wide.copy()))
        difference = seen[inner.slices] - before
        share = 100 * _rms(difference) / np.where(_deviation(before) > 0, _deviation(before), np.nan)
        curves, first = {"difference": share}, []
        titles = "The result, reduced again, less the input", "Agreement: that difference in % of each band's deviation"
        worst = np.fmax.reduce(share)
        facts = (
            {"Agreement": f"reduced again, each band is the input within {worst:.2g}% of its deviation"}
            if worst >= 0
            else {}
        )
        if caution := getattr(getattr(method, "method", method), "caution", None):
            facts["Caution"] = caution

    room = _EXACT_PIXELS // (2 * before[0].size + after[0].size)
    views = _views(profile, after, first, room)
    pictures = [
        [view.picture(before), view.picture(after), view.about_zero(difference).picture(difference)] for view in views
    ]
    lattice, labels = Lattice.of(after.shape[1:], 2 * count), ("before", "after")
    page = Page(
        title=f"{provenance.verb}: {Location.of(scene.name).name}",
        facts=_facts(provenance, result.profile, part.scaled(scale)) | facts,
        labels=labels,
        bands=_band_titles(profile),
        wavelengths=profile.nanometres,
        views=views,
        frames={"": pictures},
        shape=after.shape[1:],
        corner=(part.top * scale, part.left * scale),
        lattice=lattice,
        probes={labels[0]: {"": lattice.values(before, scale)}, labels[1]: {"": lattice.values(after)}},
        difference=titles[0],
        chart=titles[1],
        curves=curves,
    )
    _write(path, page, overwrite)


def report_series(
    path: Path,
    provenance: Provenance,
    inputs: Inputs,
    results: Mapping[date, Any],
    profile: Profile,
    validation: Sequence[Validation],
    *,
    overwrite: bool,
) -> None:
    """`results` are files, or arrays that are stored as the profile says."""
    series, scenes = inputs.series, inputs.stack.scenes
    clearest = scenes[series.survey.shares.sum(axis=(1, 2, 3)).argmax()]
    part = SceneInput(clearest).find(_SERIES_SIDE)
    blocks = part.coarsened(series.ratio)
    seasons = [scenes[index].profile.physical(scenes[index].read(part)) for index in _evenly(len(scenes), 8)]
    views = _views(profile, np.hstack([*seasons, clearest.profile.physical(clearest.read(part))]), [], 9)
    lattice = Lattice.of(part.shape, series.bands * (2 * len(results) + len(scenes)))
    pictured = _evenly(len(results), _SERIES_PICTURES // len(views))

    frames = {}
    probes: dict[str, dict[str, Array]] = {"coarse": {}, "fused": {}, "fine, observed": {}}
    for index, (day, result) in enumerate(results.items()):
        fused = profile.physical(load(result).read(part) if is_path(result) else Block(np.asarray(result[part.slices])))
        coarse = series.coarse(day.toordinal())[blocks.slices].repeat(series.ratio, 1).repeat(series.ratio, 2)
        coarse = coarse[part.within(blocks.scaled(series.ratio)).slices]
        probes["coarse"][str(day)], probes["fused"][str(day)] = lattice.values(coarse), lattice.values(fused)
        if index in pictured:
            frames[str(day)] = [[view.picture(coarse), view.picture(fused, exact=False)] for view in views]
    for ordinal, scene in zip(series.days, scenes, strict=True):
        probes["fine, observed"][str(date.fromordinal(ordinal))] = lattice.values(
            scene.profile.physical(scene.read(part))
        )

    facts = {"Dates": f"{len(results)} fused, of which {len(frames)} are pictured, from {len(scenes)} fine ones"}
    if not validation:
        facts["Validation"] = "none: no fine date can be predicted from the others"
    page = Page(
        title=f"fuse: {min(results)} to {max(results)}",
        facts=_facts(provenance, profile, part) | facts,
        labels=("coarse", "fused"),
        bands=_band_titles(profile),
        wavelengths=profile.nanometres,
        views=views,
        frames=frames,
        shape=part.shape,
        corner=(part.top, part.left),
        lattice=lattice,
        probes=probes,
        table=validation_rows(validation, str(provenance.options["method"])) if validation else (),
    )
    _write(path, page, overwrite)


def _facts(provenance: Provenance, profile: Profile, part: Window) -> dict[str, str]:
    bands, rows, columns = profile.shape
    shown = f"columns {part.left} to {part.right - 1} and rows {part.top} to {part.bottom - 1}, pixel for pixel"
    return {
        "Made by": provenance.text,
        "Result": f"{columns} columns, {rows} rows and {bands} band(s)",
        "Shown": "all of it" if part == profile.grid.window else shown,
    }


def _band_titles(profile: Profile) -> list[str]:
    centres = [""] * len(profile.bands) if profile.nanometres is None else [f"{nm:.0f} nm" for nm in profile.nanometres]
    parts = enumerate(zip(profile.bands, centres, strict=True), 1)
    return [", ".join(filter(None, [str(number), (band.name or "")[:60], centre])) for number, (band, centre) in parts]


def _views(profile: Profile, cube: Array, first: list[int], room: int) -> list[View]:
    """Those bands, then colour if there is any, then bands from all over the spectrum. `room` is for single bands."""
    titles, colour = _band_titles(profile), _colour_bands(profile)
    room = min(max(room - len(colour), 4), 40)
    live = np.flatnonzero(~np.isnan(cube).all(axis=(1, 2))).tolist() or [0]
    first = [band for band in first if band in live] if len(live) > room else []
    others = [band for band in live if band not in first]
    singles = first + [others[place] for place in _evenly(len(others), room - len(first))]
    views = [View.of(titles[band], [band], cube) for band in singles]
    if colour and set(colour) <= set(live):
        views.insert(len(first), View.of(f"colour: {', '.join(str(band + 1) for band in colour)}", colour, cube))
    return views


def _colour_bands(profile: Profile) -> list[int]:
    if (centres := profile.nanometres) is None:
        return [0, 1, 2] if len(profile.bands) in (3, 4) else []
    distances = abs(centres - np.reshape(_RED_GREEN_BLUE, (3, 1)))
    return distances.argmin(axis=1).tolist() if distances.min(axis=1).max() < 40 else []


def _evenly(count: int, most: int) -> list[int]:
    return sorted({round(place) for place in np.linspace(0, count - 1, min(count, most))})


def _rms(cube: Array) -> Array:
    return np.sqrt(_mean(cube.astype(float) ** 2))


def _deviation(cube: Array) -> Array:
    return _rms(cube - _mean(cube)[:, None, None])


def _mean(cube: Array) -> Array:
    """Of each band's valid samples, and NaN without any."""
    counts = (~np.isnan(cube)).sum(axis=(1, 2))
    means: Array = np.nansum(cube, axis=(1, 2), dtype=float) / np.where(counts, counts, np.nan)
    return means


def _write(path: Path, page: Page, overwrite: bool) -> None:
    with staged([Target(path)], overwrite=overwrite) as (draft,):
        draft.data.write_text(page.html(), "utf-8", "replace")
