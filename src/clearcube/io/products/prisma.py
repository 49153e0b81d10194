"""PRISMA: the two spectrometers' cubes as one. Level 2D lies on a map grid, and 1, 2B and 2C are swaths."""

from typing import Any

import numpy as np

from clearcube.io.location import Location
from clearcube.io.products import Request, hdf5
from clearcube.io.products.common import described, joined, refuse_variable
from clearcube.raster.profile import Band, Grid
from clearcube.raster.scene import Scene

_PIXEL = 30  # metres


def read(path: Location, request: Request) -> Scene | None:
    with hdf5.opened(path, "PRISMA") as file:
        level = next((each for each in ("1", "2B", "2C", "2D") if f"HDFEOS/SWATHS/PRS_L{each}_HCO" in file), None)
        if level is None:
            return None
        refuse_variable(path, request.variable)
        group, facts, cubes, bands = file[f"HDFEOS/SWATHS/PRS_L{level}_HCO"], file.attrs, [], []
        for detector in ("Vnir", "Swir"):
            # Each is stored from its longest wavelength down, with 0 for the bands that were not taken.
            centres, widths = facts[f"List_Cw_{detector}"], facts[f"List_Fwhm_{detector}"]
            taken = [int(band) for band in np.argsort(centres) if centres[band] > 0]
            scale, offset = _scaling(facts, detector, level)
            bands += [Band(None, float(centres[band]), float(widths[band]), None, scale, offset) for band in taken]
            cubes.append(hdf5.cube(path, group[f"Data Fields/{detector.upper()}_Cube"], (1, 0, 2), taken))
        scene = joined(str(path), cubes)
        if level == "2D":  # its corners are the centres of pixels
            west, north = (float(facts[f"Product_ULcorner_{axis}"]) for axis in ("easting", "northing"))
            transform = _PIXEL, 0, west - _PIXEL / 2, 0, -_PIXEL, north + _PIXEL / 2
            grid = Grid(*scene.profile.grid.window.shape, transform, hdf5.epsg(int(facts["Epsg_Code"])))
        else:
            names = (f"Geolocation Fields/{axis}{'_VNIR' * (level == '1')}" for axis in ("Latitude", "Longitude"))
            grid = hdf5.swath(*(group[name] for name in names))
        return described(hdf5.placed(scene, grid), path, bands, 0, hdf5.text(facts.get("Product_StartTime", "")))


def _scaling(facts: Any, detector: str, level: str) -> tuple[float, float]:
    if level == "1":
        return 1 / float(facts[f"ScaleFactor_{detector}"]), -float(facts[f"Offset_{detector}"])
    low, high = (float(facts[f"L2Scale{detector}{end}"]) for end in ("Min", "Max"))
    return (high - low) / 65535, low
