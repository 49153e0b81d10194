"""EMIT: reflectance of level 2A and radiance of level 1B, in the sensor's own rows and columns."""

from clearcube.io.location import Location
from clearcube.io.products import Request, hdf5
from clearcube.io.products.common import described, refuse_variable
from clearcube.raster.profile import Band
from clearcube.raster.scene import Scene


def read(path: Location, request: Request) -> Scene | None:
    if not hdf5.is_hdf5(path):
        return None
    with hdf5.opened(path, "netCDF") as file:
        name = next((name for name in ("reflectance", "radiance") if name in file), None)
        if name is None or "downtrack" not in file:
            return None
        refuse_variable(path, request.variable)
        scene, facts = hdf5.cube(path, file[name], (2, 0, 1)), file.get("sensor_band_parameters", {})
        if "location" in file:  # the file's geotransform is that of its orthorectified copy, not of this cube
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
        return described(scene, path, bands, nodata, hdf5.text(file.attrs.get("time_coverage_start", "")))
