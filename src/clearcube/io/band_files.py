"""Scenes that are stored as one file for each band, and series that are stored as the bands of one file."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np

from clearcube.errors import ClearcubeError, InputError
from clearcube.io import gdal, products
from clearcube.io.assembled import Assembled
from clearcube.io.dates import date_in
from clearcube.io.envi.names import TIFF, data_file_of
from clearcube.io.layers import Layer, assembled, bands_apart, spellings
from clearcube.io.location import Location
from clearcube.io.notes import quietly
from clearcube.io.quality import is_measurement, known_rule
from clearcube.raster.profile import COMMON_NAME, Grid
from clearcube.raster.scene import Scene

_COLOURS = ("coastal", "blue", "green", "red", "rededge", "nir", "swir")  # by wavelength
_BAND = (
    r"(?:s[rt]_|sur_refl_)?b(?:and)?_?\d{1,3}a?|ms_\d\d|\d{3,4}(?:\.\d+)?_?nm|ndvi|evi|scl|fmask|qa_?[a-z\d]+|"
    rf"(?:{'|'.join(_COLOURS)})_?\d?\d?"
)
_FORMS = (
    r"(?P<head>\w+\.\d{3})_+(?P<band>.+?)(?P<tail>_(?:doy\d{7,}|\d{8}T\d{6})_aid\d+.*)",  # AppEEARS
    rf"(?P<head>.+)\.(?P<band>{_BAND}|aot|wvp|[sv][az]a|msk_\w+|s[rt]_\w+|tci_[rgb])(?P<tail>)",  # Earth Engine, HLS
    rf"(?P<head>(?:.*?[-_. ])??)(?P<band>(?:{_BAND})(?:[-_]\d+m)?)(?P<tail>(?![-_. ](?:{_BAND})(?![a-z\d]))[-_. ].*|)",
)


@dataclass(frozen=True, repr=False, eq=False)
class BandFiles(Assembled):
    files: tuple[tuple[str, Location], ...]
    """Each with its band's name."""

    @property
    def identity(self) -> Hashable:
        return tuple(file.identity for _, file in self.files)

    def scene(self, request: products.Request) -> Scene:
        """The files are opened for their common names and wavelengths only if their own names will not do."""
        layers = [
            Layer(_names(name), partial(_band, name, file), is_measurement(name), known_rule(name))
            for name, file in self.files
        ]
        known = {name.lower() for layer in layers for name in layer.names}
        if not {name.strip() for name in (request.variable or "").lower().split(",")} <= known:
            layers = [_looked_into(layer) if layer.usual else layer for layer in layers]
        return assembled(str(self), layers, request)

    def holds_bands(self) -> bool:
        """Whether the files bear out their names: each has one band, and all show the same ground."""
        try:
            with quietly():
                first, *others = (_band(name, file).profile.grid for name, file in self.files if is_measurement(name))
        except (ClearcubeError, ValueError):
            return False
        return all(_same_ground(first, grid) for grid in others)


@dataclass(frozen=True, repr=False, eq=False)
class StackDate(Assembled):
    """The bands of one date, in a file that has several."""

    bands: Mapping[str, Scene]
    """By their names without the date."""

    def scene(self, request: products.Request) -> Scene:
        layers = [
            Layer(spellings(name), partial(_renamed, band, name), is_measurement(name), known_rule(name))
            for name, band in self.bands.items()
        ]
        return assembled(str(self), layers, request)


def grouped(files: Iterable[Location], *, checked: bool = True) -> list[Location]:
    """With files whose names differ only by a band's as one scene, unless they are `checked` and prove not to be."""
    groups: dict[Hashable, list[tuple[str, Location]]] = {}
    for file in files:
        parts = _parts(file)
        key = (file.parent, parts[0].lower()) if parts else file
        groups.setdefault(key, []).append((parts[1] if parts else "", file))
    found: list[Location] = []
    for members in groups.values():
        names, first = [name.lower() for name, _ in members], members[0][1]
        if len(set(names)) == len(names) > 1 and any(map(is_measurement, names)) and (parts := _parts(first)):
            ordered = tuple(sorted(members, key=lambda member: _order(member[0])))
            scene = BandFiles(first.parent, parts[0] or first.parent.name, _day(first.name), ordered)
            if not checked or scene.holds_bands():
                found.append(scene)
                continue
        found += [file for _, file in members]
    return found


def stacked(files: Sequence[Location], *, ordered: bool) -> BandFiles | None:
    """The files as one scene, if they can be. Unless the user `ordered` them, only a number may tell them apart."""
    if len(files) < 2 or any(isinstance(file, Assembled) for file in files) or len({_day(f.name) for f in files}) > 1:
        return None
    if not ordered:
        if len({re.sub(r"\d+", "0", file.name.lower()) for file in files}) > 1:
            return None
        files = sorted(files, key=lambda file: _order(file.stem))
    named = [(parts[1] if (parts := _parts(file)) else file.stem, file) for file in files]
    scene = BandFiles(files[0].parent, files[0].parent.name, _day(files[0].name), tuple(named))
    return scene if scene.holds_bands() else None


def dates_of_stack(file: Location) -> list[StackDate]:
    """Nothing unless every band has a date in its name, and they differ."""
    from clearcube.io.scenes import open_scene

    if file.suffix.lower() in TIFF:  # most are no stack, which is quickly seen
        with gdal.opened(file) as dataset:
            if not _day(dataset.descriptions[-1] or ""):
                return []
    with quietly():
        whole = open_scene(file, classes=True)
    names = [band.name or "" for band in whole.profile.bands]
    if None in (days := list(map(_day, names))) or len(set(days)) < 2:
        return []
    scenes: dict[date | None, list[dict[str, Scene]]] = {}
    bands = bands_apart(data_file_of(file) if file.suffix.lower() == ".hdr" else file, whole)
    for day, name, band in zip(days, names, bands, strict=True):
        label = _band_in(name) or re.split(r"\d{2}", name)[-1].strip("-_. ") or "value"
        if label in (own := scenes.setdefault(day, [{}]))[-1]:  # a date may have several scenes
            own.append({})
        own[-1][label] = band
    return [
        StackDate(file, f"{day}_{index + 1}" if index else str(day), day, each)
        for day, own in scenes.items()
        for index, each in enumerate(own)
    ]


def _names(name: str) -> tuple[str, ...]:
    """AppEEARS's 250m_16_days_NDVI is also NDVI."""
    return *spellings(name), *(spellings(short) if (short := _band_in(name)) else ())


def _looked_into(layer: Layer) -> Layer:
    scene = layer.scene
    common = scene.profile.bands[0].tags.get(COMMON_NAME, "")
    names = *layer.names, *filter(None, [common])
    return Layer(names, lambda: scene, not common.startswith(("thermal", "cirrus")))


def _renamed(band: Scene, name: str) -> Scene:
    return replace(band, profile=replace(band.profile, bands=(replace(band.profile.bands[0], name=name),)))


def _band_in(name: str) -> str:
    """The last word that names one, if there is any."""
    return str(["", *re.findall(rf"(?<![a-z\d])(?:{_BAND})(?![a-z\d])", name, re.IGNORECASE)][-1])


def _parts(file: Location) -> tuple[str, str] | None:
    """The scene's name and the band's."""
    if isinstance(file, Assembled) or file.is_dir():
        return None
    match = next(filter(None, (re.fullmatch(form, file.stem, re.IGNORECASE) for form in _FORMS)), None)
    return ((match["head"].rstrip("-_. ") + match["tail"]).strip("-_. "), match["band"]) if match else None


def _same_ground(first: Grid, second: Grid) -> bool:
    """Within a pixel of the coarser."""
    if first.window == second.window or not (first.transform and second.transform):
        return first.matches(second)
    coarse, fine = sorted((first, second), key=lambda grid: grid.window.area)
    corners = coarse.pixels_of(fine, np.array([0, fine.rows]), np.array([0, fine.columns]))
    return bool((abs(corners - [[0, coarse.rows], [0, coarse.columns]]) < 1).all())


def _order(name: str) -> tuple[int, list[str]]:
    """Colours by wavelength, and numbers by value."""
    colour = re.match("[a-z]*", name.lower())
    rank = _COLOURS.index(colour[0]) if colour and colour[0] in _COLOURS else len(_COLOURS)
    return rank, [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]


def _day(name: str) -> date | None:
    with suppress(InputError):
        return date_in(name, name)
    return None


def _band(name: str, file: Location) -> Scene:
    from clearcube.io.scenes import open_scene  # which finds the scenes of a folder with this module

    scene = open_scene(file, classes=not is_measurement(name))
    if len(bands := scene.profile.bands) > 1:
        raise InputError(f"{file}: is named as one band of a scene, but has {len(bands)}; rename it")
    if bands[0].wavelength is None and (match := re.fullmatch(r"([\d.]+)_?nm", name, re.IGNORECASE)):
        bands = (replace(bands[0], wavelength=float(match[1])),)
        return replace(scene, profile=replace(scene.profile, bands=bands, wavelength_units="Nanometers"))
    return scene
