"""EnMAP, levels 1C and 2A: the spectral image, described by METADATA.XML."""

from xml.etree import ElementTree

from clearcube.errors import MissingInputError
from clearcube.io import gdal
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.products.common import described, parsing, refuse_variable
from clearcube.raster.profile import Band
from clearcube.raster.scene import Scene

_IMAGES = [f"SPECTRAL_IMAGE{form}" for form in (".TIF", "_COG.TIF", ".BSQ", ".BIL", ".BIP", ".JP2")]
_FIELDS = ("wavelengthCenterOfBand", "FWHMOfBand", "GainOfBand", "OffsetOfBand")


def read(path: Location, request: Request) -> Scene | None:
    prefix, _, part = path.name.rpartition("-")
    metadata = path.sibling(f"{prefix}-METADATA.XML")
    if metadata is None or part.upper() not in ("METADATA.XML", *_IMAGES):
        return None
    refuse_variable(path, request.variable)
    images = [image for form in _IMAGES if (image := path.sibling(f"{prefix}-{form}"))]
    if not images:
        raise MissingInputError(f"{path}: has no SPECTRAL_IMAGE beside it; unpack a whole product of level 1C or 2A")
    scene = gdal.read(images[0] if part.upper() == "METADATA.XML" else path).scene
    with parsing(metadata, "EnMAP metadata file"):
        root = ElementTree.fromstring(metadata.read_bytes())
        rows = [
            [float(band.findtext(field, "")) for field in _FIELDS]
            for band in root.iterfind(".//bandCharacterisation/bandID")
        ]
    bands = [Band(None, centre, width, None, gain, offset) for centre, width, gain, offset in rows]
    background = -32768 if scene.profile.encoding.dtype.kind == "i" else 0
    return described(scene, metadata, bands, background, root.findtext(".//startTime", ""))
