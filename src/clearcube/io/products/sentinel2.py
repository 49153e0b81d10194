"""Sentinel-2, level 2A: a SAFE folder, or one of its band files."""

import logging
import re
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from clearcube.errors import MissingInputError, OptionError
from clearcube.io import gdal
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.products.common import chosen, described, joined, parsing, refuse_variable, without_clouds
from clearcube.raster.gaps import with_nodata
from clearcube.raster.profile import Band
from clearcube.raster.scene import Scene

logger = logging.getLogger(__name__)

_BANDS = "B01 B02 B03 B04 B05 B06 B07 B08 B8A B09 B10 B11 B12".split()  # noqa: SIM905 (in the order of their ids)
_FILE = re.compile(r"(.*)_(B\d\d|B8A|SCL)_([126]0m)\.jp2", re.IGNORECASE)
_CLOUDY = (1, 3, 8, 9, 10)  # SCL's defective pixels, shadow, two kinds of cloud, and cirrus
_DEPTH = 5  # folders, from a band file up to the SAFE folder


def read(path: Location, request: Request) -> Scene:
    if own := _FILE.fullmatch(path.name):
        refuse_variable(path, request.variable)
        metadata = _metadata_of(path)
        if metadata is None:
            logger.warning("%s: has no MTD_MSIL2A.xml with it, so its scale and offset are unknown", path)
            return with_nodata(gdal.read(path).scene, 0)
    else:
        metadata = path
    files: dict[str, dict[str, Location]] = {}
    with parsing(metadata, "Sentinel-2 metadata file"):
        root = ElementTree.fromstring(metadata.read_bytes())
        listed = {Path(entry.text or "").name.lower() for entry in root.iter("IMAGE_FILE")}
        for file in metadata.parent.walk():
            if (match := _FILE.fullmatch(file.name)) and file.stem.lower() in listed:
                files.setdefault(match[3].lower(), {})[match[2].upper()] = file
        size, names = (own[3].lower(), [own[2].upper()]) if own else _choose(path, files, request.variable)
        scenes = [gdal.read(path if own else files[size][name]).scene for name in names]
        bands = [_band(root, name) for name in names]
        scene = described(joined(str(path), scenes), metadata, bands, 0, root.findtext(".//PRODUCT_START_TIME", ""))
    if not request.clear:
        return scene
    classes = files.get(max(size, "20m"), {}).get("SCL")
    return without_clouds(scene, gdal.read(classes).scene if classes else None, partial(np.isin, test_elements=_CLOUDY))


def _metadata_of(band: Location) -> Location | None:
    """The nearest one above it that lists it. Another product's might have another offset."""
    found = filter(None, (each.sibling("MTD_MSIL2A.xml") for each in [band, *band.parents][:_DEPTH]))
    name = band.stem.lower().encode(errors="replace")
    return next((each for each in found if name in each.read_bytes().lower()), None)


def _choose(path: Location, files: dict[str, dict[str, Location]], variable: str | None) -> tuple[str, list[str]]:
    """The finest pixel size that has the bands, and those. The variable names bands, or a pixel size."""
    held = {size: [name for name in _BANDS if name in files[size]] for size in sorted(files)}
    if not (held := {size: names for size, names in held.items() if names}):
        raise MissingInputError(f"{path}: has no band file with it; unpack the whole SAFE folder")
    if (size := (variable or min(held)).strip().lower()) in held:
        return size, held[size]
    aliases = {alias: name for names in held.values() for name in names for alias in (name, name.replace("B0", "B"))}
    wanted = chosen(path, size, aliases)
    for size, names in held.items():
        if set(wanted) <= set(names):
            return size, wanted
    raise OptionError(f"{path}: has {variable} at no one pixel size; give --variable B8A in place of B08")


def _band(root: ElementTree.Element, name: str) -> Band:
    index = _BANDS.index(name)
    unit = float(root.findtext(".//BOA_QUANTIFICATION_VALUE", ""))
    offset = float(root.findtext(f".//BOA_ADD_OFFSET[@band_id='{index}']", "0"))  # before 2022 there was none
    centre = root.findtext(f".//Spectral_Information[@bandId='{index}']/Wavelength/CENTRAL")
    return Band(name, float(centre) if centre else None, scale=1 / unit, offset=offset / unit)
