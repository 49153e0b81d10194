"""What every job's page says of its bands and its run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from clearcube.io.staging import staged
from clearcube.io.target import Target
from clearcube.raster import Array
from clearcube.raster.encoding import Block, value_range
from clearcube.raster.profile import Grid, Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.report.page import BandLabel, Colours, Page
from clearcube.run.provenance import Provenance

_RED_GREEN_BLUE = {"red": 650, "green": 555, "blue": 475}  # nanometres


def write_page(path: Path, page: Page, *, overwrite: bool) -> None:
    with staged([Target(path)], overwrite=overwrite) as (draft,):
        draft.data.write_text(page.html(), "utf-8", "replace")


def facts_of(provenance: Provenance, result: Profile, origin: tuple[int, int], *, part: bool) -> dict[str, str]:
    (bands, rows, columns), (top, left) = result.shape, origin
    size = f"{columns} columns, {rows} rows and {bands} band(s). Pixels count from 0, and bands from 1."
    if part:
        size += f" It is a part of the scene: columns {left} to {left + columns - 1}, rows {top} to {top + rows - 1}."
    return {"Result": size, "Made by": provenance.text}


def description_of(profile: Profile) -> dict[str, str]:
    """What an input says about itself, such as that it is simulated."""
    tags = {key.lower(): text for key, text in profile.tags.items()}
    text = tags.get("tifftag_imagedescription", "").strip()
    return {"The input says": text[:300] + "…" * (len(text) > 300)} if text else {}


def unit_of(profile: Profile) -> str:
    units = {band.unit for band in profile.bands}
    scaled = any((band.scale, band.offset) != (1, 0) for band in profile.bands)
    return (units.pop() if len(units) == 1 else None) or ("value, scale applied" if scaled else "stored value")


def band_titles(profile: Profile) -> list[str]:
    centres = [""] * len(profile.bands) if profile.nanometres is None else [f"{nm:.0f} nm" for nm in profile.nanometres]
    parts = enumerate(zip(profile.bands, centres, strict=True), 1)
    return [", ".join(filter(None, [str(number), (band.name or "")[:60], centre])) for number, (band, centre) in parts]


def band_labels(profile: Profile, sample: Array, remarks: Mapping[int, str]) -> list[BandLabel]:
    centres = [None] * len(profile.bands) if profile.nanometres is None else profile.nanometres.tolist()
    return [
        BandLabel(title, centre, *(_own_range(profile) or _stretch(values)), remarks.get(band, ""))
        for band, (title, centre, values) in enumerate(zip(band_titles(profile), centres, sample, strict=True))
    ]


def true_colour(profile: Profile) -> list[int]:
    """The red, green and blue bands, by their colour interpretation, their names or their wavelengths."""
    if (centres := profile.nanometres) is not None:
        distances = abs(centres - np.array([*_RED_GREEN_BLUE.values()])[:, None])
        if distances.min(axis=1).max() < 40:
            return [int(band) for band in distances.argmin(axis=1)]
    for labels in ([(band.name or "").lower() for band in profile.bands], [band.colour for band in profile.bands]):
        if _RED_GREEN_BLUE.keys() <= set(labels):
            return [labels.index(colour) for colour in _RED_GREEN_BLUE]
    return [0, 1, 2] if len(profile.bands) in (3, 4) and profile.encoding.dtype == "uint8" else []


def colours_of(profile: Profile, sample: Array) -> Colours | None:
    if not (bands := true_colour(profile)) or np.isnan(sample[bands]).all(axis=1).any():
        return None
    title = f"Red, green, blue: {', '.join(str(band + 1) for band in bands)}"
    if own := _own_range(profile):
        return Colours(title, bands, [own[0]] * 3, [own[1]] * 3)
    # Each band's darkest value is haze, as in dark-object subtraction. One span for all three keeps the hues.
    lows, highs = np.transpose([_stretch(values) for values in sample[bands]])
    return Colours(title, bands, lows.tolist(), (lows + (highs - lows).max()).tolist(), 1.4)


def stored_as(profile: Profile, result: Scene) -> Scene:
    """A result with the bands and units that it was given. Its format may not record them, or may add alpha."""
    encoding, count = result.profile.encoding, len(profile.bands)

    def read(window: Window) -> Block:
        block = result.read(window)
        if encoding.alpha is not None and encoding.alpha >= count:
            block = block.hiding(block.values[encoding.alpha :] == 0)
        return Block(block.values[:count], block.hidden)

    return replace(
        result, profile=replace(profile, encoding=replace(encoding, alpha=profile.encoding.alpha)), read=read
    )


def on_grid(scene: Scene, grid: Grid) -> Scene:
    """With its pixels repeated, on a finer grid whose rows and columns run along its own."""
    own = scene.profile.grid
    if own.window == grid.window and own.matches(grid):
        return scene
    ends = np.array([[0, grid.rows], [0, grid.columns]])
    spans = own.pixels_of(grid, *ends) if own.transform and grid.transform else [[0, own.rows], [0, own.columns]]
    rows, columns = (
        np.interp(np.arange(end[1]) + 0.5, end, span).astype(int).clip(0, size - 1)
        for end, span, size in zip(ends, spans, own.window.shape, strict=True)
    )
    return replace(scene, profile=replace(scene.profile, grid=grid), read=partial(_read_repeated, scene, rows, columns))


def _read_repeated(scene: Scene, rows: Array, columns: Array, window: Window) -> Block:
    rows, columns = rows[window.slices[1]], columns[window.slices[2]]
    top, left = int(rows.min()), int(columns.min())
    values, hidden = scene.read(Window(top, left, int(rows.max()) + 1, int(columns.max()) + 1))

    def repeated(cube: Array) -> Array:
        return cube.take(rows - top, 1).take(columns - left, 2)

    return Block(repeated(values), None if hidden is None else repeated(hidden))


def _own_range(profile: Profile) -> tuple[float, float] | None:
    """A picture is shown as any viewer shows it."""
    dtype, plain = profile.encoding.dtype, all((band.scale, band.offset) == (1, 0) for band in profile.bands)
    coloured = [band.colour for band in profile.bands[:3]] == list(_RED_GREEN_BLUE)
    picture = dtype == "uint8" or (dtype == "uint16" and coloured and not profile.grid.is_placed)
    return value_range(dtype) if picture and plain and len(profile.bands) <= 4 and profile.nanometres is None else None


def _stretch(values: Array) -> tuple[float, float]:
    known = values[np.isfinite(values)].astype(float)
    low, high = np.percentile(known, [1, 99]).tolist() if len(known) else (0.0, 1.0)
    return (low, high) if high > low else (low - max(abs(low), 1), high + max(abs(high), 1))


def finite(values: Sequence[float | None] | Array) -> list[float | None]:
    """JSON has no NaN."""
    return [float(value) if np.isfinite(value) else None for value in np.array(values, float)]


def figure(value: float) -> str:
    """Three significant digits, and no exponent below a million."""
    return f"{float(f'{value:.3g}'):g}"


def sentences(findings: Mapping[str, str]) -> dict[str, str]:
    """A note's phrases, to stand alone."""
    return {title: text[:1].upper() + text[1:].removesuffix(".") + "." for title, text in findings.items()}
