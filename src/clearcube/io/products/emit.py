"""EMIT: reflectance of level 2A and radiance of level 1B, in the sensor's own rows and columns or on the map."""

from typing import Any

from affine import Affine

from clearcube.errors import OptionError
from clearcube.io.layers import joined
from clearcube.io.location import Location
from clearcube.io.products import Request, hdf5
from clearcube.io.products.common import described
from clearcube.io.products.lookup import projected
from clearcube.raster.profile import Band, Grid
from clearcube.raster.scene import Scene


def is_emit(path: Location) -> bool:
    if not hdf5.is_hdf5(path):
        return False
    with hdf5.opened(path, "netCDF") as file:
        return "downtrack" in file and ("reflectance" in file or "radiance" in file)


def read(path: Location, request: Request) -> Scene | None:
    if not is_emit(path):
        return None
    with hdf5.opened(path, "netCDF") as file:
        name, view = "reflectance" if "reflectance" in file else "radiance", (request.variable or "").strip().lower()
        if view not in ("", name, "map") or (view == "map" and "location/glt_x" not in file):
            mend = "give --variable map for the map grid, or " * ("location/glt_x" in file)
            raise OptionError(f"{path}: has no {request.variable!r}; {mend}leave out --variable")
        scene, facts = hdf5.cube(path, file[name], (2, 0, 1)), file.get("sensor_band_parameters", {})
        if "location/lat" in file:  # the file's geotransform is that of the map grid, not of this cube
            scene = hdf5.placed(scene, hdf5.swath(file["location/lat"], file["location/lon"]))
        centres, widths, good = (
            facts[key][:].tolist() if key in facts else [None] * len(scene.profile.bands)
            for key in ("wavelengths", "fwhm", "good_wavelengths")
        )
        unit = hdf5.text(file[name].attrs.get("units", "unitless"))
        bands = [
            Band(None, centre, width, None if flag is None else bool(flag), unit=None if unit == "unitless" else unit)
            for centre, width, flag in zip(centres, widths, good, strict=True)
        ]
        nodata = float(hdf5.text(file[name].attrs.get("_FillValue", -9999)))
        scene = described(scene, path, bands, nodata, hdf5.text(file.attrs.get("time_coverage_start", "")))
        return _on_the_map(scene, path, file) if view == "map" else scene


def _on_the_map(swath: Scene, path: Location, file: Any) -> Scene:
    table = joined(str(path), [hdf5.cube(path, file[f"location/glt_{axis}"], (0, 1)) for axis in "yx"])
    transform = Affine.from_gdal(*file.attrs["geotransform"].tolist())
    return projected(swath, table, Grid(*table.profile.grid.window.shape, transform[:6], hdf5.epsg(4326)))
