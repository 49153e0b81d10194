"""VIIRS's land products, as HDF5."""

from clearcube.io.location import Location
from clearcube.io.products import Request, hdf5
from clearcube.io.products.eos import Granule
from clearcube.raster.scene import Scene


def read(path: Location, request: Request) -> Scene | None:
    with hdf5.opened(path, "HDF5") as file:
        if "HDFEOS/GRIDS" not in file:
            return None
        grids = [grid["Data Fields"] for grid in file["HDFEOS/GRIDS"].values()]
        images = {name: field for grid in grids for name, field in grid.items() if field.ndim == 2}
        return Granule(
            path,
            {name: field.shape for name, field in images.items()},
            {name: field.attrs for name, field in images.items()},
            lambda name: hdf5.cube(path, images[name], (0, 1)),
            hdf5.text(file["HDFEOS INFORMATION/StructMetadata.0"][()]),
            hdf5.text(file.attrs.get("LocalGranuleID", path.name)),
        ).scene(request)
