"""xarray's DataArrays, as scenes and back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
from affine import Affine
from rasterio.control import GroundControlPoint

from clearcube.errors import InputError, needs_extra
from clearcube.io.spectral import standard_units
from clearcube.raster import Array
from clearcube.raster.encoding import holds
from clearcube.raster.profile import Band, ControlPoint, Grid, Profile
from clearcube.raster.scene import Indexed, Scene, plain_profile

with needs_extra("a DataArray", "xarray"):
    import rioxarray  # noqa: F401 (it adds the accessor `rio`)
    import xarray

_ROWS = ("y", "lat", "latitude", "northing", "row", "rows", "line", "lines", "downtrack")
_COLUMNS = ("x", "lon", "longitude", "easting", "col", "cols", "column", "columns", "sample", "samples", "crosstrack")
_BANDS = ("band", "bands", "wavelength", "wavelengths", "channel")
_NODATA = ("_FillValue", "missing_value", "fill_value", "nodata")
_OFFSETS = ("offsets", "add_offset")
_STALE = ("chunks", "chunksizes", "preferred_chunks", "original_shape", "source")
_PACKING = ("dtype", "rasterio_dtype", "scale_factor", "add_offset", "_Unsigned")


@dataclass(frozen=True)
class Layout:
    array: Any
    name: str
    y: str
    x: str
    band: str | None

    @classmethod
    def of(cls, array: Any, name: str) -> "Layout":
        """Rows and columns go by their names, or else are the last two that are not named as bands."""
        others = [dim for dim in array.dims if str(dim).lower() not in _BANDS]
        y, x = ([dim for dim in others if str(dim).lower() in names] for names in (_ROWS, _COLUMNS))
        plane = [y[0], x[0]] if y and x else others[-2:]
        rest = [dim for dim in array.dims if dim not in plane and array.sizes[dim] > 1]
        if len(plane) < 2 or len(rest) > 1:
            raise InputError(f"{name}: has the dimensions {array.dims}; give y, x and at most one more for the bands")
        rest += [dim for dim in array.dims if dim not in others]
        return cls(array, name, plane[0], plane[1], rest[0] if rest else None)

    @property
    def single(self) -> list[str]:
        """The dimensions of length 1 that are not the bands'."""
        return [dim for dim in self.array.dims if dim not in (self.band, self.y, self.x)]

    @property
    def nodata(self) -> float | None:
        """Arithmetic leaves attributes behind that the type can no longer hold."""
        values = (float(value) for key in _NODATA for value in np.ravel(self.array.attrs.get(key, []))[:1])
        return next((value for value in values if not np.isnan(value) and holds(self.array.dtype, value)), None)

    def scene(self) -> Scene:
        variable = self.array.variable.squeeze(self.single)
        variable = (variable if self.band else variable.set_dims(["band", *variable.dims])).transpose(
            ..., self.y, self.x
        )
        profile = plain_profile(self.name, variable.shape, variable.dtype)
        profile = replace(profile, encoding=replace(profile.encoding, nodata=self.nodata))
        centres = self._per_band("wavelength", "wavelengths", self.band if self.band in _BANDS[2:4] else "")
        columns = (
            self._per_band("long_name"),
            centres,
            self._per_band("fwhm"),
            [None if flag is None else bool(flag) for flag in self._per_band("bbl", "good_wavelengths")],
            [1.0 if scale is None else scale for scale in self._per_band("scales", "scale_factor")],
            [offset or 0.0 for offset in self._per_band(*_OFFSETS)],
        )
        profile = replace(
            profile,
            grid=self._grid(),
            bands=tuple(Band(*facts) for facts in zip(*columns, strict=True)),
            wavelength_units=standard_units(str(self.array.attrs.get("wavelength_units", ""))),
        )
        source = self.array.encoding.get("source")
        return Scene(self.name, profile, Indexed(variable), (str(source),) if source else ())

    def dressed(self, values: Any, profile: Profile) -> Any:
        """A result of (band, row, column), with the array's dimensions, coordinates and attributes."""
        template, grid = self.array.squeeze(self.single), profile.grid
        own, scale = self._grid(), grid.rows // self.array.sizes[self.y]
        coords = {key: coord.variable.copy() for key, coord in template.coords.items()}
        nested = own.window.scaled(scale) == grid.window and (not grid.transform or grid.in_blocks(scale).matches(own))
        if not nested:
            coords = {key: coord for key, coord in coords.items() if not {self.y, self.x} & set(coord.dims)}
            coords |= _centres(grid, self.y, self.x)
        elif scale > 1:
            steps = self._cached_transform().e, self._cached_transform().a
            for dim, step in zip((self.y, self.x), steps, strict=True):
                coords = {key: _finer(coord, dim, scale, step * (key == dim)) for key, coord in coords.items()}
        dims = [self.band, self.y, self.x] if self.band else [self.y, self.x]
        result = xarray.DataArray(values if self.band else values[0], coords, dims, attrs=template.attrs).rename(
            self.array.name
        )
        result = result.expand_dims(self.single).transpose(*self.array.dims)
        # Saved in a narrower type, a value beyond its range would wrap around.
        stale = _STALE if values.dtype == template.encoding.get("dtype", template.dtype) else _STALE + _PACKING
        result.encoding = {key: value for key, value in template.encoding.items() if key not in stale}
        nodata = profile.encoding.nodata
        if nodata is not None and not np.isnan(nodata) and nodata != self.nodata:
            result.rio.write_nodata(nodata, inplace=True)
        if not nested and grid.crs:
            result.rio.write_crs(grid.crs, inplace=True)
        if (scale > 1 or not nested) and template.rio.grid_mapping in result.coords:
            result.rio.set_spatial_dims(self.x, self.y, inplace=True)
            result[template.rio.grid_mapping].attrs.pop("rpcs", None)  # they would be for the old pixels
            if grid.transform:
                result.rio.write_transform(grid.affine, inplace=True)
            if grid.gcps:
                result.rio.write_gcps([GroundControlPoint(*point) for point in grid.gcps], grid.crs, inplace=True)
        return result

    def _per_band(self, *keys: str) -> list[Any]:
        """From a coordinate or an attribute. Only a scale or an offset may be one for all bands."""
        count = self.array.sizes.get(self.band, 1)
        for key in keys:
            found = np.ravel(self.array.coords[key] if key in self.array.coords else self.array.attrs.get(key, []))
            if key in ("scale_factor", "add_offset") and len(found) == 1:
                found = found.repeat(count)
            if len(found) == count and found.dtype.kind in ("U" if key == "long_name" else "biuf"):
                return list(found.tolist())
        return [None] * count

    def _cached_transform(self) -> Any:
        mapping = self.array.coords.get(self.array.rio.grid_mapping)
        text = "" if mapping is None else mapping.attrs.get("GeoTransform", "")
        return Affine.from_gdal(*map(float, text.split())) if text else Affine.identity()

    def _grid(self) -> Grid:
        """The coordinates count for more than the stored transform, which slicing leaves behind."""
        array, transform = self.array, self._cached_transform()
        if {self.y, self.x} <= set(array.coords) and not (transform.b or transform.d):
            across, down = _spacing(array[self.x].values, transform.a), _spacing(array[self.y].values, transform.e)
            transform = Affine(across[0], 0, across[1], 0, *down) if across and down else Affine.identity()
        crs, points = array.rio.crs, array.rio.get_gcps() or []
        return Grid(
            array.sizes[self.y],
            array.sizes[self.x],
            None if transform.is_identity else tuple(transform)[:6],
            crs.to_wkt() if crs else None,
            tuple(ControlPoint(point.row, point.col, point.x, point.y, point.z or 0.0) for point in points),
        )


def by_time(array: Any, role: str) -> list[tuple[Any, Any]]:
    """Each time with its slice."""
    dim = _time(array, role)
    return [(time, array.isel({dim: index})) for index, time in enumerate(array[dim].values)]


def stacked(fine: Any, results: Mapping[str, Mapping[date, Any]], profiles: Mapping[str, Profile]) -> Any:
    """Each output as one array like `fine`, along its time dimension. Several make a Dataset."""
    dim = _time(fine, "fine")
    dated = [key for key, coord in fine.coords.items() if dim in coord.dims]
    template = Layout.of(fine.drop_vars(dated).isel({dim: 0}), "fine")

    def stack(images: Mapping[date, Any], profile: Profile) -> Any:
        slices = [template.dressed(values, profile) for values in images.values()]
        result = xarray.concat(slices, dim, coords="minimal", compat="override", join="override")
        return result.assign_coords({dim: np.array(list(images), "datetime64[ns]")}).transpose(*fine.dims)

    arrays = {name: stack(images, profiles[name]) for name, images in results.items()}
    first, *others = arrays.values()
    for other in others:  # a deviation has the values' scale, but not their offset or their mark for gaps
        other.attrs = {key: value for key, value in other.attrs.items() if key not in (*_NODATA, *_OFFSETS)}
        other.encoding = {key: value for key, value in other.encoding.items() if key not in _NODATA}
    return xarray.Dataset(arrays) if others else first


def _time(array: Any, role: str) -> Any:
    for dim in array.dims:
        if dim in array.coords and (array[dim].dtype.kind == "M" or str(dim).lower() in ("time", "date")):
            return dim
    raise InputError(f"{role}: has no dimension of dates among {array.dims}; add one, named time")


def _spacing(centres: Array, stored: float) -> tuple[float, float] | None:
    """The step and the first edge, if the centres are evenly spaced numbers."""
    if centres.dtype.kind not in "iuf":
        return None
    centres = centres.astype(float)
    step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else stored
    even = step and abs(centres - centres[0] - step * np.arange(len(centres))).max() <= 0.1 * abs(step)
    return (float(step), float(centres[0] - step / 2)) if even else None


def _centres(grid: Grid, y: str, x: str) -> dict[str, Any]:
    """The coordinates of a grid whose rows run along x."""
    if not grid.transform or grid.affine.b or grid.affine.d:
        return {}
    a, _, c, _, e, f = grid.transform
    return {y: f + e * (np.arange(grid.rows) + 0.5), x: c + a * (np.arange(grid.columns) + 0.5)}


def _finer(coord: Any, dim: str, scale: int, lone_step: float) -> Any:
    """A coordinate at the centres of smaller pixels. What is no number is repeated."""
    if dim not in coord.dims:
        return coord
    coord, size = coord.to_base_variable(), coord.sizes[dim]
    if coord.dtype.kind not in "iuf":
        return coord.isel({dim: np.arange(size * scale) // scale})
    places = (np.arange(size * scale) + 0.5) / scale - 0.5
    before = np.floor(places).clip(0, max(size - 2, 0)).astype(int)
    start = coord.isel({dim: before}).astype(float)
    step = coord.isel({dim: before + 1}) - start if size > 1 else lone_step
    finer = (start + step * xarray.Variable(dim, places - before)).transpose(*coord.dims)
    finer.attrs = coord.attrs
    return finer
