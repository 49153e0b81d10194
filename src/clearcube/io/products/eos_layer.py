"""One field of MODIS or VIIRS as a GeoTIFF, from AppEEARS, a catalogue or gdal_translate."""

import re
from contextlib import suppress
from dataclasses import replace

from clearcube.io import gdal
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.products.common import described, is_rescaled, note_alone, refuse_variable
from clearcube.io.products.eos import meaning_of, scaled
from clearcube.io.validity import with_tagged_gaps
from clearcube.raster.scene import Scene


def read(path: Location, request: Request) -> Scene | None:
    scene = gdal.read(path).scene
    (own, *others), profile = scene.profile.bands, scene.profile
    tags = {**profile.tags, **own.tags}
    names = re.sub(r"_(doy\d+|\d{8}T\d+)_aid.*", "", path.stem), tags.get("long_name", ""), own.name or ""
    if others or not (meaning := next(filter(None, (meaning_of(name, path.name) for name in names)), None)):
        return None
    refuse_variable(path, request.variable)
    band = replace(meaning.band, scale=own.scale, offset=own.offset)
    if profile.encoding.dtype.kind != "f" and not own.offset:  # floats have been unpacked
        factor = own.scale
        with suppress(KeyError, ValueError):
            factor = own.scale if is_rescaled(scene) else float(tags["scale_factor"])
        if factor in (0, 1):
            note_alone(path, "scale factor")
        else:
            band = scaled(band, {"scale_factor": factor})  # GDAL would multiply by one that divides
    return with_tagged_gaps(described(scene, path, [band], profile.encoding.nodata, ""))
