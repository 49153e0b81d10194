"""Sentinel-2, levels 1C and 2A: a SAFE folder, or one of its band files."""

import re
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import numpy as np

from clearcube.errors import MissingInputError
from clearcube.io import gdal
from clearcube.io.layers import joined
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.products.common import (
    described,
    finest,
    is_rescaled,
    note_alone,
    parsing,
    refuse_variable,
    without_clouds,
)
from clearcube.io.products.sensors import MSI, aliases
from clearcube.raster.gaps import with_valid
from clearcube.raster.profile import Band
from clearcube.raster.scene import Scene

_FILE = re.compile(r".*_(B\d\d|B8A|SCL)(?:_([126]0m))?", re.IGNORECASE)
_SIZES = dict.fromkeys(["B02", "B03", "B04", "B08"], "10m") | dict.fromkeys(["B01", "B09", "B10"], "60m")  # or 20m
_SATURATED = 65535
_CLOUDY = (1, 3, 8, 9, 10)  # SCL's defective pixels, shadow, two kinds of cloud, and cirrus
_DEPTH = 5  # folders, from a band file up to the SAFE folder
_Files = dict[str, dict[str, Location]]  # by pixel size and band


def read(path: Location, request: Request) -> Scene | None:
    if own := _band_of(path.stem):
        refuse_variable(path, request.variable)
        if own[1] not in MSI:
            return None
    if not (metadata := _metadata_of(path) if own else path):
        return _alone(path, own[1]) if own else None
    with parsing(metadata, "Sentinel-2 metadata file"):
        root = ElementTree.fromstring(metadata.read_bytes())
        files = _files(metadata, root)
        size, names = (own[0], [own[1]]) if own else _choose(path, files, request.variable)
        scene = joined(str(path), [gdal.read(path if own else files[size][name]).scene for name in names])
        bands = [_band(root, name) for name in names]
        scene = described(scene, metadata, bands, 0, root.findtext(".//PRODUCT_START_TIME", ""))
    scene = with_valid(scene, missing=[_SATURATED])
    if not request.clear:
        return scene
    classes = files.get(max(size, "20m"), {}).get("SCL")
    return without_clouds(scene, gdal.read(classes).scene if classes else None, partial(np.isin, test_elements=_CLOUDY))


def _band_of(stem: str) -> tuple[str, str] | None:
    """The pixel size and the band that a file's name gives. Level 1C has each band only at its own size."""
    match = _FILE.fullmatch(stem)
    return match and ((match[2] or _SIZES.get(match[1].upper(), "20m")).lower(), match[1].upper())


def _alone(path: Location, name: str) -> Scene:
    if is_rescaled(scene := gdal.read(path).scene):
        return scene
    note_alone(path, "MTD_MSIL1C.xml or MTD_MSIL2A.xml")
    return with_valid(described(scene, path, [replace(MSI[name].band(), name=name)], 0, ""), missing=[_SATURATED])


def _metadata_of(band: Location) -> Location | None:
    """The nearest one above it that lists it. Another product's might have another offset."""
    places = [band, *band.parents][:_DEPTH]
    found = filter(None, (each.sibling(f"MTD_MSIL{level}.xml") for each in places for level in ("2A", "1C")))
    name = band.stem.lower().encode(errors="replace")
    return next((each for each in found if name + b"<" in each.read_bytes().lower()), None)


def _files(metadata: Location, root: ElementTree.Element) -> _Files:
    """Wherever they lie below the metadata. A server tells nothing of that, so there they must lie as it says."""
    entries = [(entry.text or "").strip() for entry in root.iter() if entry.tag in ("IMAGE_FILE", "IMAGE_FILE_2A")]
    listed = {entry.rpartition("/")[2].lower() for entry in entries}
    suffix = ".tif" if root.find(".//*[@imageFormat='GeoTIFF']") is not None else ".jp2"
    held = [file for file in metadata.parent.walk() if file.suffix.lower() in (".jp2", ".tif", ".tiff")]
    if metadata.is_remote and not held:
        held = [metadata.parent / (entry + suffix) for entry in entries]
    files: _Files = {}
    for file in sorted(held, key=lambda file: file.suffix.lower() == suffix):
        if file.stem.lower() in listed and (band := _band_of(file.stem)):
            files.setdefault(band[0], {})[band[1]] = file
    return files


def _choose(path: Location, files: _Files, variable: str | None) -> tuple[str, list[str]]:
    held = {size: aliases({name: band for name, band in MSI.items() if name in files[size]}) for size in sorted(files)}
    if not any(held.values()):
        raise MissingInputError(f"{path}: has no band file with it; unpack the whole SAFE folder")
    return finest(path, {size: names for size, names in held.items() if names}, variable)


def _band(root: ElementTree.Element, name: str) -> Band:
    index = list(MSI).index(name)

    def first(*paths: str) -> str:
        return next(filter(None, (root.findtext(f".//{path}") for path in paths)), "")

    unit = float(first("BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE"))
    offset = float(first(*(f"{key}_ADD_OFFSET[@band_id='{index}']" for key in ("BOA", "RADIO"))) or 0)  # from 2022
    band = replace(MSI[name].band(1 / unit, offset / unit), name=name)
    centre = first(f"Spectral_Information[@bandId='{index}']/Wavelength/CENTRAL")
    return replace(band, wavelength=float(centre)) if centre else band
