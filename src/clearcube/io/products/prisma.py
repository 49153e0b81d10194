"""PRISMA: the two spectrometers' cubes as one. Level 2D lies on a map grid, and 1, 2B and 2C are swaths."""

from typing import Any

import numpy as np

from clearcube.io.layers import joined
from clearcube.io.location import Location
from clearcube.io.products import Request, hdf5
from clearcube.io.products.common import RADIANCE, chosen, described
from clearcube.io.products.sensors import Channel
from clearcube.raster.profile import Band, Grid
from clearcube.raster.scene import Scene

_PIXEL, _PAN_PIXEL = 30, 5  # metres
_PAN = Channel("pan", 400, 700)


def read(path: Location, request: Request) -> Scene | None:
    with hdf5.opened(path, "PRISMA") as file:
        level = next((each for each in ("1", "2B", "2C", "2D") if f"HDFEOS/SWATHS/PRS_L{each}_HCO" in file), None)
        if level is None:
            return None
        pan = bool(request.variable and chosen(path, request.variable, {"pan": True}))
        group, facts = file[f"HDFEOS/SWATHS/PRS_L{level}_{'PCO' if pan else 'HCO'}"], file.attrs
        if pan:
            scene = hdf5.cube(path, group["Data Fields/Cube"], (0, 1))
            bands = [_PAN.band(*_scaling(facts, "Pan", level))]
        else:
            scene, bands = _spectrometers(path, group, facts, level)
        if level == "2D":  # its corners are the centres of the spectrometers' pixels
            west, north = (float(facts[f"Product_ULcorner_{axis}"]) for axis in ("easting", "northing"))
            size = _PAN_PIXEL if pan else _PIXEL
            transform = size, 0, west - _PIXEL / 2, 0, -size, north + _PIXEL / 2
            grid = Grid(*scene.profile.grid.window.shape, transform, hdf5.epsg(int(facts["Epsg_Code"])))
        else:
            ending = "_VNIR" if level == "1" and not pan else ""
            grid = hdf5.swath(*(group[f"Geolocation Fields/{axis}{ending}"] for axis in ("Latitude", "Longitude")))
        return described(hdf5.placed(scene, grid), path, bands, 0, hdf5.text(facts.get("Product_StartTime", "")))


def _spectrometers(path: Location, group: Any, facts: Any, level: str) -> tuple[Scene, list[Band]]:
    cubes, bands, unit = [], [], RADIANCE if level in ("1", "2B") else None
    for detector in ("Vnir", "Swir"):
        # Each is stored from its longest wavelength down, with 0 for the bands that were not taken.
        centres, widths = facts[f"List_Cw_{detector}"], facts[f"List_Fwhm_{detector}"]
        taken = [int(band) for band in np.argsort(centres) if centres[band] > 0]
        scale, offset = _scaling(facts, detector, level)
        bands += [Band(None, float(centres[band]), float(widths[band]), None, scale, offset, unit) for band in taken]
        cubes.append(hdf5.cube(path, group[f"Data Fields/{detector.upper()}_Cube"], (1, 0, 2), taken))
    return joined(str(path), cubes), bands


def _scaling(facts: Any, detector: str, level: str) -> tuple[float, float]:
    if level == "1":
        return 1 / float(facts[f"ScaleFactor_{detector}"]), -float(facts[f"Offset_{detector}"])
    low, high = (float(facts[f"L2Scale{detector}{end}"]) for end in ("Min", "Max"))
    return (high - low) / 65535, low
