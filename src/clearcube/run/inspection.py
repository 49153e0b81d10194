"""What `info` finds out about a scene."""

from dataclasses import dataclass

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.engine.sampling import SceneInput
from clearcube.engine.stream import map_reduce, plain_tiling, tuned_for_cells
from clearcube.methods.denoise.auto import AutoDenoiser, fitting
from clearcube.methods.denoise.auto.diagnosis import Diagnosis, SceneNoise, diagnose, scene_noise
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.run.tables import info_text


@dataclass(frozen=True)
class BandInfo:
    index: int
    """Counted from 0."""
    name: str | None
    wavelength: float | None
    noise: float | None
    """Its standard deviation, with the band's scale applied. None where it cannot be measured."""
    snr: float | None
    """The signal's standard deviation over the noise's, in decibels."""
    valid: float
    """The share of pixels that have data."""
    flags: tuple[str, ...]
    """Any of: empty, constant, striped, dead lines, impulses, marked bad."""
    scale: float = 1.0
    offset: float = 0.0
    """A physical value is the stored one times the scale, plus the offset."""


@dataclass(frozen=True)
class SceneInfo:
    name: str
    rows: int
    columns: int
    dtype: str
    nodata: float | None
    masked: bool
    crs: str | None
    transform: tuple[float, ...] | None
    gcps: int
    rpcs: bool
    wavelength_units: str | None
    bands: tuple[BandInfo, ...]
    """From the lowest signal-to-noise ratio to the highest, and then the bands that have none."""
    band_correlation: float | None = None
    """Of the noise, between adjacent bands: the median. Resampled spectra raise it from 0."""
    pixel_correlation: float | None = None
    """Of the noise, between adjacent pixels."""
    noise_ratio: float | None = None
    """The noise in the scene's noisiest tenth over that in its quietest."""

    def __repr__(self) -> str:
        return info_text(self, 12)


def findings_in(scene: Scene) -> tuple[dict[int, Diagnosis], SceneNoise | None]:
    """Each band's noise and faults, and what kind of noise that is, in the sample that `denoise` is fitted on."""
    with tuned_for_cells():
        windows = AutoDenoiser().sample(SceneInput(scene))
        denoiser = fitting.fit(windows)
        return diagnose(denoiser), scene_noise(denoiser) if denoiser else None


def inspect(source: Scene, resources: Resources) -> SceneInfo:
    profile, grid = source.profile, source.profile.grid

    def survey(blocks: list[Block], *_: Window) -> Array:
        values = profile.encoding.decode(blocks[0]).reshape(len(profile.bands), -1)
        gaps = np.isnan(values)
        count = values.shape[1] - (gaps.sum(axis=1) if gaps.any() else np.zeros(len(values)))
        return np.array([count, np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)])

    def merge(first: Array, second: Array) -> Array:
        return np.array([first[0] + second[0], np.fmin(first[1], second[1]), np.fmax(first[2], second[2])])

    tiling = plain_tiling(len(profile.bands))._replace(fit_bytes=AutoDenoiser().tiling([SceneInput(source)]).fit_bytes)
    counts, lows, highs = map_reduce([source], survey, merge, 0, resources, tiling)
    findings, kind = findings_in(source) if counts.any() else ({}, None)

    bands = []
    for index, band in enumerate(profile.bands):
        found = findings.get(index, Diagnosis())
        states = {"empty": not counts[index], "constant": lows[index] == highs[index], "marked bad": band.good is False}
        flags = (*found.faults, *(flag for flag, present in states.items() if present))
        noise = None if found.noise is None else found.noise * abs(band.scale)
        valid = float(counts[index] / grid.window.area)
        bands.append(
            BandInfo(index, band.name, band.wavelength, noise, found.snr, valid, flags, band.scale, band.offset)
        )
    bands.sort(key=lambda band: np.inf if band.snr is None else band.snr)

    crs = grid.crs
    if crs:
        from clearcube.io.metadata import crs_name  # arrays need not wait for GDAL to load

        crs = crs_name(crs)
    return SceneInfo(
        name=source.name,
        rows=grid.rows,
        columns=grid.columns,
        dtype=profile.encoding.dtype.name,
        nodata=profile.encoding.nodata,
        masked=source.gap_bands > 0 or profile.encoding.alpha is not None,
        crs=crs,
        transform=grid.transform,
        gcps=len(grid.gcps),
        rpcs=bool(grid.rpcs),
        wavelength_units=profile.wavelength_units,
        bands=tuple(bands),
        **(kind._asdict() if kind else {}),
    )
