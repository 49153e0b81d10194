"""EnMAP, levels 1B, 1C and 2A: the spectral images, described by METADATA.XML."""

import re
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import numpy as np

from clearcube.errors import MissingInputError
from clearcube.io import envi, gdal
from clearcube.io.envi.names import data_file_of, headers_of
from clearcube.io.layers import joined
from clearcube.io.location import Location
from clearcube.io.notes import note
from clearcube.io.products import Request
from clearcube.io.products.common import (
    chosen,
    described,
    is_rescaled,
    note_alone,
    parsing,
    refuse_variable,
    without_clouds,
)
from clearcube.raster.gaps import with_valid
from clearcube.raster.profile import Band, Grid
from clearcube.raster.scene import Scene

_FORMS = [
    kind + suffix for suffix in (".TIF", ".TIFF", ".GEOTIFF", ".BSQ", ".BIL", ".BIP", ".JP2") for kind in ("", "_COG")
]
_FIELDS = ("wavelengthCenterOfBand", "FWHMOfBand", "GainOfBand", "OffsetOfBand")
_DETECTORS = ("VNIR", "SWIR")


def read(path: Location, request: Request) -> Scene | None:
    prefix, _, part = path.name.rpartition("-")
    if not (metadata := path.sibling(f"{prefix}-METADATA.XML")):
        if not is_rescaled(_image(path)):
            note_alone(path, "METADATA.XML")
        return None
    images = _images(path, prefix, part.upper(), request.variable)
    scenes = list(map(_image, images.values()))
    with parsing(metadata, "EnMAP metadata file"):
        root = ElementTree.fromstring(metadata.read_bytes())
        rows = root.findall(".//bandCharacterisation/bandID")
        split = int(root.findtext(".//numberOfVNIRBands") or root.findtext(".//vnir/channels") or 0)
        spans = {"": range(len(rows)), "VNIR": range(split), "SWIR": range(split, len(rows))}
        numbers = [number for detector in images for number in spans[detector]]
        unit = None if "L2A" in prefix.upper() else "W/(m2 sr nm)"
        facts = ([float(rows[number].findtext(field, "")) for field in _FIELDS] for number in numbers)
        bands = [Band(None, centre, width, None, gain, offset, unit) for centre, width, gain, offset in facts]
        grid = scenes[0].profile.grid
        grid = grid if grid.is_placed else replace(grid, rpcs=_rpcs(root, numbers[0], grid))
        background = float(root.findtext(".//backgroundValue") or "nan")
    if len(scenes) > 1:
        note(path, "its SWIR bands lie about 20 rows off its VNIR bands; --variable vnir or swir gives one detector's")
    scenes = [_placed_like(grid, each) for each in scenes]
    nodata = -32768 if scenes[0].profile.encoding.dtype.kind == "i" else 0
    scene = described(joined(str(path), scenes), metadata, bands, nodata, root.findtext(".//startTime", ""))
    scene = with_valid(scene, missing=[background])
    for name in ("CLOUD", "CLOUDSHADOW") if request.clear else ():
        if flags := _beside(path, f"{prefix}-QL_QUALITY_{name}"):
            scene = without_clouds(scene, _image(flags), partial(np.equal, 1))
    return scene


def _beside(path: Location, stem: str) -> Location | None:
    return next(filter(None, (path.sibling(stem + form) for form in _FORMS)), None)


def _images(path: Location, prefix: str, part: str, variable: str | None) -> dict[str, Location]:
    """By detector, of which only level 1B keeps the two apart."""
    if part != "METADATA.XML":
        refuse_variable(path, variable)
        return {"".join(re.findall("|".join(_DETECTORS), part)): path}
    if whole := _beside(path, f"{prefix}-SPECTRAL_IMAGE"):
        refuse_variable(path, variable)
        return {"": whole}
    held = {each: image for each in _DETECTORS if (image := _beside(path, f"{prefix}-SPECTRAL_IMAGE_{each}"))}
    if not held:
        raise MissingInputError(f"{path}: has no SPECTRAL_IMAGE beside it; unpack the whole product")
    return {each: held[each] for each in chosen(path, variable, {key: key for key in held})} if variable else held


def _image(file: Location) -> Scene:
    data = data_file_of(file) if file.suffix.lower() == ".hdr" else file
    headers = headers_of(data) if data.suffix.lower() in (".bsq", ".bil", ".bip") else []
    return envi.read(data, headers[0], classes=True) if headers else gdal.read(data).scene


def _placed_like(grid: Grid, scene: Scene) -> Scene:
    own = scene.profile.grid
    return replace(scene, profile=replace(scene.profile, grid=replace(grid, rows=own.rows, columns=own.columns)))


def _rpcs(root: ElementTree.Element, band: int, grid: Grid) -> dict[str, str]:
    """That band's, by GDAL's names, if the image is the whole of level 1B's."""
    size = root.findtext(".//heightOfScene"), root.findtext(".//widthOfScene")
    found: dict[str, list[str]] = {}
    for term in (
        root.iterfind(f".//RPC/bandID[@number='{band + 1}']/*") if size == tuple(map(str, grid.window.shape)) else ()
    ):
        key = re.sub(r"\d+$", "COEFF", term.tag.replace("ROW", "LINE").replace("COL", "SAMP"))
        found.setdefault(key, []).append(term.text or "")
    return {key: " ".join(terms) for key, terms in found.items()}
