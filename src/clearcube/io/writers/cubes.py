"""Writing Zarr and netCDF.

Both are made at the end, from GeoTIFFs. A stopped run can go on in those, which it could not safely do in HDF5.
"""

import io
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from clearcube.errors import needs_extra
from clearcube.io.writers import geotiff
from clearcube.io.writers.cf import Cube, Variable, check_grid
from clearcube.io.writers.draft import Draft
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Sink

Store = Callable[[Path, Cube], None]
_LIBRARIES = ("h5netcdf", "pyproj", "zarr")


def check(name: str, profile: Profile) -> None:
    """Before any work is done."""
    with needs_extra(f"{name}: Zarr or netCDF", "xarray"):
        for library in _LIBRARIES:
            import_module(library)
    check_grid(name, profile.grid)


@contextmanager
def write(store: Store, draft: Draft) -> Iterator[Sink]:
    check(draft.name, draft.profile)
    plain = draft.data.with_name(".plain.tif")
    with geotiff.write(draft._replace(data=plain)) as sink:
        yield sink
    store(draft.data, Cube({"band_data": Variable(draft.profile, [plain], timed=False)}))


def store_zarr(path: Path, cube: Cube) -> None:
    """In format 2, which more readers know than 3."""
    import zarr

    shutil.rmtree(path, ignore_errors=True)
    group = zarr.create_group(path, zarr_format=2, attributes=cube.attributes)
    # Without a fill value, what an absent chunk holds is undefined.
    common: dict[str, Any] = {"compressors": {"id": "zstd", "level": 1}, "config": {"write_empty_chunks": True}}
    for name, coordinate in cube.coordinates.items():
        attributes = {**coordinate.attributes, "_ARRAY_DIMENSIONS": coordinate.dimensions}
        values = coordinate.values
        group.create_array(
            name,
            shape=values.shape,
            dtype=values.dtype,
            chunks=values.shape,
            fill_value=None,
            attributes=attributes,
            **common,
        )[...] = values
    for name, variable in cube.variables.items():
        attributes = {**variable.attributes, "_ARRAY_DIMENSIONS": variable.dimensions}
        if "grid_mapping" in attributes:  # where GDAL looks
            attributes["_CRS"] = {"wkt": variable.profile.grid.crs}
        array = group.create_array(
            name,
            shape=variable.shape,
            dtype=variable.dtype,
            chunks=variable.chunks,
            fill_value=variable.fill_value,
            attributes=attributes,
            **common,
        )
        for index, values in variable.parts():
            array[index] = values
    zarr.consolidate_metadata(path, zarr_format=2)


def store_netcdf(path: Path, cube: Cube) -> None:
    import h5netcdf  # type: ignore[import-untyped]
    import h5py

    with _Forgiving(path, "w+") as stream, h5netcdf.File(stream, "w") as file:
        file.attrs.update(_as_text(cube.attributes))
        coordinates = cube.coordinates
        file.dimensions = {name: len(each.values) for name, each in coordinates.items() if each.dimensions == (name,)}
        for name, coordinate in coordinates.items():
            values = coordinate.values
            values = values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
            file.create_variable(name, coordinate.dimensions, data=values).attrs.update(_as_text(coordinate.attributes))
        for name, variable in cube.variables.items():
            array = file.create_variable(
                name, variable.dimensions, variable.dtype, chunks=variable.chunks, fillvalue=variable.fill_value
            )
            array.attrs.update(_as_text(variable.attributes))
            for index, values in variable.parts():
                array[index] = values
                stream.check()
    stream.check()


class _Forgiving(io.FileIO):
    """HDF5 crashes once it has failed to close a file. So it is told of no failure, and `check` raises the first."""

    failure: OSError | None = None

    def write(self, buffer: Any) -> int:
        left = memoryview(buffer).cast("B")
        size = len(left)
        with self._noting():
            while left:
                left = left[super().write(left) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        with self._noting():
            super().truncate(size)
        return size or 0

    def check(self) -> None:
        if self.failure:
            raise self.failure

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error.with_traceback(None)


def _as_text(attributes: dict[str, object]) -> dict[str, object]:
    """Bytes become netCDF's classic text, which more tools read than its strings."""
    return {
        key: np.bytes_(value.encode()) if isinstance(value, str) and value and value.isascii() else value
        for key, value in attributes.items()
    }
