"""Harmonized Landsat and Sentinel-2, version 2: a band file. Those of one granule together are one scene."""

import re
from dataclasses import replace

from clearcube.io import dates, gdal
from clearcube.io.location import Location
from clearcube.io.products import Request, sensors
from clearcube.io.products.common import described, is_rescaled, refuse_variable
from clearcube.raster.scene import Scene

_SENSORS = {
    "L30": {f"B{key[1:]:0>2}": band for key, band in sensors.OLI.items()},
    # It is the narrow band that is matched to Landsat's.
    "S30": sensors.MSI
    | {"B08": sensors.MSI["B08"]._replace(name="broadnir"), "B8A": sensors.MSI["B8A"]._replace(name="nir")},
}
_NODATA = -9999


def read(path: Location, request: Request) -> Scene | None:
    ((product, name),) = re.findall(r"([LS]30).*[._](B\d\d|B8A)[._]", path.name.upper())
    scene = gdal.read(path).scene
    if len(scene.profile.bands) > 1 or not (channel := _SENSORS[product].get(name)):
        return None
    refuse_variable(path, request.variable)
    own, thermal = scene.profile.bands[0], channel.name.startswith("thermal")
    as_given = is_rescaled(scene) or scene.profile.encoding.dtype.kind == "f"
    scale, offset = (own.scale, own.offset) if as_given else (0.01 if thermal else 1e-4, 0)
    band = replace(channel.band(scale, offset, "degC" if thermal else None), name=name)
    return described(scene, path, [band], _NODATA, str(dates.date_in(path.name, str(path)) or ""))
