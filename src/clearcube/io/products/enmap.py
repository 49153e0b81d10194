"""EnMAP, levels 1C and 2A: the spectral image, described by METADATA.XML."""

from pathlib import Path
from xml.etree import ElementTree

from clearcube.errors import MissingInputError
from clearcube.io import gdal
from clearcube.io.products import Request
from clearcube.io.products.common import described, files_beside, parsing, refuse_variable
from clearcube.raster.profile import Band
from clearcube.raster.scene import Scene

_IMAGES = [f"spectral_image{form}" for form in (".tif", "_cog.tif", ".bsq", ".bil", ".bip", ".jp2")]
_FIELDS = ("wavelengthCenterOfBand", "FWHMOfBand", "GainOfBand", "OffsetOfBand")


def read(path: Path, request: Request) -> Scene | None:
    beside, (prefix, _, part) = files_beside(path), path.name.lower().rpartition("-")
    metadata = beside.get(f"{prefix}-metadata.xml")
    if metadata is None or part not in ("metadata.xml", *_IMAGES):
        return None
    refuse_variable(path, request.variable)
    images = [beside[name] for form in _IMAGES if (name := f"{prefix}-{form}") in beside]
    if not images:
        raise MissingInputError(f"{path}: has no SPECTRAL_IMAGE beside it; unpack a whole product of level 1C or 2A")
    scene = gdal.read(images[0] if path == metadata else path).scene
    with parsing(metadata, "EnMAP metadata file"):
        root = ElementTree.parse(metadata).getroot()
        rows = [
            [float(band.findtext(field, "")) for field in _FIELDS]
            for band in root.iterfind(".//bandCharacterisation/bandID")
        ]
    bands = [Band(None, centre, width, None, gain, offset) for centre, width, gain, offset in rows]
    background = -32768 if scene.profile.encoding.dtype.kind == "i" else 0
    return described(scene, metadata, bands, background, root.findtext(".//startTime", ""))
