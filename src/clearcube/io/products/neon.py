"""NEON's airborne reflectance, as tiles or flight lines."""

from dataclasses import replace

from clearcube.io.envi.place import translate
from clearcube.io.location import Location
from clearcube.io.products import Request, hdf5, viirs
from clearcube.io.products.common import described, refuse_variable
from clearcube.raster.profile import Band
from clearcube.raster.scene import Scene


def read(path: Location, request: Request) -> Scene | None:
    with hdf5.opened(path, "HDF5") as file:
        site = next((name for name in file if f"{name}/Reflectance/Reflectance_Data" in file), None)
        if site is None:
            return viirs.read(path, request)  # under a name of the user's
        refuse_variable(path, request.variable)
        group = file[site]["Reflectance"]
        data, place, spectra = (
            group[name] for name in ("Reflectance_Data", "Metadata/Coordinate_System", "Metadata/Spectral_Data")
        )
        scene = hdf5.cube(path, data, (2, 0, 1))
        transform = translate({"map info": f"{{{hdf5.text(place['Map_Info'][()])}}}"}).transform
        crs = hdf5.epsg(int(hdf5.text(place["EPSG Code"][()])))
        scene = hdf5.placed(scene, replace(scene.profile.grid, transform=transform, crs=crs))

        centres = spectra["Wavelength"][:].tolist()
        widths = spectra["FWHM"][:].tolist() if "FWHM" in spectra else [None] * len(centres)
        vapour = [group.attrs[key] for key in group.attrs if key.startswith("Band_Window")]
        good = [not any(low <= centre <= high for low, high in vapour) if vapour else None for centre in centres]
        factor, nodata = (float(hdf5.text(data.attrs[key])) for key in ("Scale_Factor", "Data_Ignore_Value"))
        bands = [Band(None, *facts, 1 / factor) for facts in zip(centres, widths, good, strict=True)]
        return described(scene, path, bands, nodata, "")
