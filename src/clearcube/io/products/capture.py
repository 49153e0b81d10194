"""A laboratory camera's capture: ENVI scenes of raw counts and of their white and dark references, as reflectance.

Counts and references share each detector's gain. A method would level that in one and not in the other, so the
calibration comes first.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from clearcube.errors import InputError
from clearcube.io import envi
from clearcube.io.envi.header import is_header
from clearcube.io.envi.names import data_file_of
from clearcube.io.location import Location
from clearcube.io.notes import note
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import HISTORY, Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

_KIND = r"(white_?dark|white|dark)"
_REFERENCE = re.compile(rf"{_KIND}|(?:(.+?)[-_ ])?{_KIND}[-_ ]?ref(?:erence)?(?:[-_ ](.+))?", re.IGNORECASE)
_SCALING = ("reflectance scale factor", "data reflectance gain values", "data reflectance offset values")
_STRIP_SAMPLES = 2**22
_UNEVEN = 0.01  # of a white reference's rows. A line camera's are repeats of one line


def captures_in(folder: Location) -> list[Location]:
    """The headers of its scenes, if any has a white reference. Specim keeps them in a subfolder."""
    entries = folder.children()
    if not any(entry.suffix.lower() in (".hdr", ".tif", ".tiff") for entry in entries):
        entries = next((each.children() for each in entries if each.name.lower() == "capture" and each.is_dir()), [])
    headers = [entry for entry in entries if entry.suffix.lower() == ".hdr" and not entry.name.startswith(".")]
    if not any(map(_role, headers)):
        return []
    scenes = [header for header in headers if not _role(header) and HISTORY not in header.read_text()]
    return scenes if any(map(_references, scenes)) else []


def calibrated(scene: Scene, header: Location, variable: str | None) -> Scene | None:
    """None if it is no capture. The variable `raw` asks for the counts."""
    if HISTORY in scene.profile.tags or _role(header) or not (headers := _references(header)):
        return None
    references = {kind: envi.read(data_file_of(each), each) for kind, each in headers.items()}
    white, profile = references["white"], scene.profile
    if profile.encoding.dtype.kind == "f" and white.profile.encoding.dtype.kind != "f":
        return None  # the camera's software has calibrated it
    if variable is not None:
        return scene if variable.strip().lower() == "raw" else None
    for each in references.values():
        if each.profile.shape[::2] != profile.shape[::2]:
            raise InputError(
                f"{each.name}: has other bands or samples than {header.name}, so it cannot calibrate that; "
                "record it with the same binning, or give --variable raw"
            )
    whole = white.profile.shape == profile.shape and _is_uneven(white)
    levels = {kind: _Level.of(each, whole and each.profile.shape == profile.shape) for kind, each in references.items()}
    dark = levels.get("dark", _Level(np.zeros((1, 1, profile.grid.columns), "f4")))
    exposure = _exposures(white.profile) / _exposures(profile)
    read = _Reflectance(scene, dark, levels["white"], levels.get("whitedark", dark), np.nan_to_num(exposure, nan=1))
    named = " and ".join(each.name for each in headers.values())
    note(scene.name, f"is calibrated to reflectance by {named}")
    profile = replace(
        profile,
        bands=tuple(replace(band, scale=1.0, offset=0.0) for band in profile.bands),
        encoding=Encoding(np.dtype("float32")),
        tags={key: text for key, text in profile.tags.items() if key.lower() not in _SCALING},
    )
    files = (*scene.files, *(file for each in references.values() for file in each.files))
    return Scene(scene.name, profile, read, files)


def _stem(header: Location) -> str:
    return re.sub(r"\.(raw|bil|bip|bsq|img|dat)$", "", header.stem.lower())


def _role(header: Location) -> tuple[str, str] | None:
    """Of a reference: its kind, and the name of its scene if it is for only one."""
    match = _REFERENCE.fullmatch(_stem(header))
    return match and ((match[1] or match[3]).replace("_", ""), match[2] or match[4] or "")


def _references(header: Location) -> dict[str, Location]:
    """By kind, if there is a white one. The scene's own come before those of the whole folder."""
    stem, found = _stem(header), {}
    nearby = [each for start in ("white", "dark", stem) for each in header.siblings(start)]
    if header.is_remote and not nearby and header.sibling(f"WHITEREF_{header.name}"):  # a server lists no files
        nearby = list(
            filter(None, (header.sibling(f"{kind}REF_{header.name}") for kind in ("WHITE", "DARK", "WHITEDARK")))
        )
    for owner in ("", stem):
        for each in nearby:
            if each.suffix.lower() == ".hdr" and (role := _role(each)) and role[1] == owner and is_header(each):
                found[role[0]] = each
    # A sample may be called white, too.
    return found if "white" in found and (_stem(found["white"]) != "white" or "dark" in found) else {}


def _exposures(profile: Profile) -> Array:
    """Specim's, by band, or NaN. A camera of two detectors gives each one's time and bands."""
    tags = {key.lower(): re.findall(r"\d+\.?\d*", text) for key, text in profile.tags.items()}
    times = np.full((len(profile.bands), 1, 1), np.nan, "f4")
    for detector in ("", "1", "2"):
        if (time := tags.get(f"tint{detector}")) and float(time[0]):
            span = [int(float(end)) for end in tags.get(f"vimg{detector}", [])] if detector else []
            times[slice(span[0] - 1, span[-1]) if span else slice(None)] = float(time[0])
    return times


def _strips(scene: Scene) -> list[Window]:
    bands, rows, columns = scene.profile.shape
    step = max(_STRIP_SAMPLES // (bands * columns), 1)
    return [Window(top, 0, min(top + step, rows), columns) for top in range(0, rows, step)]


def _is_uneven(white: Scene) -> bool:
    rows = np.hstack([np.nan_to_num(white.floats(strip)).mean(axis=(0, 2)) for strip in _strips(white)])
    return bool(rows.std() > _UNEVEN * rows.mean())


@dataclass(frozen=True)
class _Level:
    """A reference's counts: a frame camera's whole image, or the mean of a line camera's lines."""

    source: Scene | Array

    @classmethod
    def of(cls, scene: Scene, whole: bool) -> "_Level":
        if whole:
            return cls(scene)
        sums = counts = np.zeros(())
        for cube in map(scene.floats, _strips(scene)):
            sums, counts = sums + np.nansum(cube, axis=1, dtype=float), counts + np.isfinite(cube).sum(axis=1)
        return cls((sums / np.where(counts, counts, np.nan))[:, None].astype("f4"))

    def __call__(self, window: Window) -> Array:
        if isinstance(self.source, Scene):
            return self.source.floats(window)
        return self.source[..., window.left : window.right]


@dataclass(frozen=True)
class _Reflectance:
    counts: Scene
    dark: _Level
    white: _Level
    white_dark: _Level
    exposure: Array
    """The white reference's over the scene's."""

    def __call__(self, window: Window) -> Block:
        span = self.white(window) - self.white_dark(window)
        gain = self.exposure / np.where(span > 0, span, np.nan)  # a dead detector is a gap
        return Block(((self.counts.floats(window) - self.dark(window)) * gain).astype("f4", copy=False))
