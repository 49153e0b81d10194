"""The page of a job that restores one scene."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import maximum_filter

from clearcube.engine.budget import Resources
from clearcube.engine.stream import map_reduce
from clearcube.io.location import Location
from clearcube.methods.sharpen.auto.findings import Measures
from clearcube.ops.filters import filled
from clearcube.ops.sensor import Sensor
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.report.page import Curve, Frame, Page, Table
from clearcube.run.inspection import inspect
from clearcube.run.job import Job
from clearcube.run.provenance import Provenance
from clearcube.run.reporting import common
from clearcube.run.reporting.patches import Patches, light_tiling

_REACH = 6  # pixels, of a sensor's blur
_LISTED, _NAMED = 12, 3  # of the noisiest bands


@dataclass(frozen=True)
class _Verdict:
    """What a job's page says beyond the pictures."""

    findings: Mapping[str, str] = field(default_factory=dict)
    difference: str = "before less after"
    chart: tuple[str, str] = ("", "")
    curves: Sequence[Curve] = ()
    tables: Sequence[Table] = ()
    remarks: Mapping[int, str] = field(default_factory=dict)
    notable: Sequence[int] = ()
    """The bands to look at first."""


def scene_page(
    provenance: Provenance, scene: Scene, job: Job, result: Scene, resources: Resources, *, part: bool
) -> Page:
    model, scale, profile = job.fit().model, job.tiling.scale, scene.profile
    stored = replace(profile, grid=result.profile.grid)
    count, after = len(profile.bands), common.stored_as(stored, result)
    if provenance.verb == "sharpen":  # Sentinel-2 comes as one input
        verdict = _explained(getattr(model, "measures", None), count)
    elif scale > 1:
        verdict = _agreement(scene, after, getattr(model, "sensor", Sensor(scale)), resources)
    else:
        verdict = _removal(scene, after, resources)
    source = job.inputs[-1] if len(job.inputs) > 1 else scene
    layers = [common.on_grid(source, stored.grid), after]
    patches = Patches.of(layers, [*common.true_colour(profile), *verdict.notable], [0, 1], resources)
    colours, caution = common.colours_of(profile, patches.sample), getattr(job.method, "caution", None)
    top, left = (corner * scale for corner in job.inputs[0].origin)
    live = np.flatnonzero(np.isfinite(patches.sample).any(axis=1)).tolist()
    return Page(
        title=f"{provenance.verb}: {Location.of(scene.name).name}",
        findings={
            **common.sentences({"Caution": caution} if caution else {}),
            **common.description_of(profile),
            **common.sentences(getattr(model, "findings", {})),
            **verdict.findings,
        },
        facts=common.facts_of(provenance, stored, (top, left), part=part),
        shape=stored.grid.window.shape,
        origin=(top, left),
        unit=common.unit_of(profile),
        bands=common.band_labels(profile, patches.sample, verdict.remarks),
        colours=colours,
        first=verdict.notable[0] if verdict.notable and count > 4 else None if colours else [*live, 0][0],
        frames=[Frame(0, 1, ("before", "after"))],
        patches=patches.packed,
        difference=verdict.difference,
        chart=verdict.chart,
        curves=verdict.curves,
        tables=verdict.tables,
    )


def _removal(scene: Scene, after: Scene, resources: Resources) -> _Verdict:
    removed, _, _ = _differences(scene, after, None, resources)
    ranked, titles = inspect(scene, resources).bands, common.band_titles(scene.profile)
    bands = sorted(ranked, key=lambda band: band.index)
    changed = removed > 0
    faulty = [band.index for band in ranked if {"striped", "dead lines", "impulses"} & set(band.flags)]
    worst = [band.index for band in ranked if band.snr is not None]
    selective = changed.sum() < len(worst)
    listed = [band for band in worst if band in {*worst[:_LISTED], *faulty} or (selective and changed[band])]

    def remark(index: int) -> str:
        return ", ".join([*bands[index].flags, *["restored"] * bool(selective and changed[index])])

    def row(index: int) -> list[str]:
        noise, snr = bands[index].noise, bands[index].snr
        return [titles[index], f"{snr:.1f}", common.figure(noise or 0), common.figure(removed[index]), remark(index)]

    curves = [
        Curve("noise", common.finite([band.noise for band in bands])),
        Curve("removed, RMS", common.finite(removed)),
    ]
    findings = {"Changed": f"{changed.sum()} of {len(bands)} band(s)."}
    if faulty:
        marked = np.where(np.isin(range(len(bands)), faulty), removed, np.nan)
        curves.append(Curve("stripes, dead lines or impulses", common.finite(marked), dots=True))
        findings["Changed"] += (
            f" {len(faulty)} had stripes, dead lines or impulses, which count in what was removed but not in the noise."
        )
    if len(worst) > _NAMED:
        findings["Noisiest"] = "; ".join(
            f"band {titles[band]} (SNR {bands[band].snr:.0f} dB)" for band in worst[:_NAMED]
        )
    heading = ["band", "SNR dB", "noise", "removed", "notes"]
    return _Verdict(
        findings,
        "what was removed",
        ("Each band's noise, and what was removed from it", common.unit_of(scene.profile)),
        curves,
        [Table("The noisiest and the faulty bands, worst first", [heading, *map(row, listed)], listed)] * bool(listed),
        {index: remark(index) for index in range(len(bands))},
        [band for band in listed if changed[band]],
    )


def _explained(measures: Measures | None, bands: int) -> _Verdict:
    if not measures or len(measures.explained) != bands:
        return _Verdict()
    curve = Curve("explained", common.finite(100 * np.round(measures.explained, 2)))
    return _Verdict(chart=("How much of each band's finest detail the guide explains", "%"), curves=[curve])


def _agreement(scene: Scene, after: Scene, sensor: Sensor, resources: Resources) -> _Verdict:
    error, largest, deviation = _differences(scene, after, sensor, resources)
    share = 100 * error / np.where(deviation > 0, deviation, np.nan)
    if np.isnan(share).all():
        return _Verdict()
    band = int(np.nanargmax(share))
    sentence = (
        f"Reduced again, the result differs from the input by an RMS of at most {share[band]:.2g}% of a band's "
        f"standard deviation (band {band + 1}), away from gaps. "
        f"The largest difference in one sample is {common.figure(np.nanmax(largest))}."
    )
    chart = "The result, reduced again, against the input", "% of the deviation"
    return _Verdict({"Agreement": sentence}, chart=chart, curves=[Curve("RMS difference", common.finite(share))])


def _differences(scene: Scene, after: Scene, sensor: Sensor | None, resources: Resources) -> tuple[Array, Array, Array]:
    """Over the whole scene, each band's RMS and largest difference from the result, and its own standard deviation."""
    bands, scale = len(scene.profile.bands), sensor.scale if sensor else 1
    colours = bands - (scene.profile.encoding.alpha is not None)

    def sums(blocks: list[Block], _: Window, core: Window) -> list[Array]:
        before, result = (each.profile.physical(block) for each, block in zip((scene, after), blocks, strict=True))
        if sensor:
            gaps = np.isnan(before)
            result = np.vstack([sensor.observe(filled(result[:colours])), before[colours:]])
            result[maximum_filter(gaps, (1, 5, 5)) if gaps.any() else gaps] = np.nan
        before = before[core.slices].astype(float)
        error = abs(before - result[core.slices])
        before[np.isnan(error)] = np.nan
        count = (error == error).sum(axis=(1, 2))
        mean = np.nansum(before, (1, 2)) / np.maximum(count, 1)
        squares = (np.nansum(each**2, (1, 2)) for each in (error, before - mean[:, None, None]))
        return [np.array([count, mean, *squares, np.nan_to_num(error).max(axis=(1, 2))])]

    tiling = light_tiling(bands * scale**2)
    cells = map_reduce([scene, after], sums, operator.add, _REACH * bool(sensor), resources, tiling)
    count, mean, errors, within, largest = np.moveaxis(cells, 1, 0)
    total = np.where(count.any(axis=0), count.sum(axis=0), np.nan)
    between = count * (mean - (count * mean).sum(axis=0) / total) ** 2
    return np.sqrt(errors.sum(axis=0) / total), largest.max(axis=0), np.sqrt((within + between).sum(axis=0) / total)
