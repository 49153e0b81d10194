"""xarray's DataArrays, as scenes and back."""

from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np
from affine import Affine
from rasterio import CRS
from rasterio.control import GroundControlPoint

from clearcube.errors import InputError, needs_extra
from clearcube.io.spectral import standard_units
from clearcube.raster import Array
from clearcube.raster.encoding import holds
from clearcube.raster.gaps import with_nodata, with_valid
from clearcube.raster.profile import Band, ControlPoint, Grid, Profile
from clearcube.raster.scene import Indexed, Scene, plain_profile
from clearcube.sources.axes import band_axis

with needs_extra("a DataArray", "xarray"):
    import rioxarray  # noqa: F401 (it adds the accessor `rio`)
    import xarray

_ROWS = ("y", "lat", "latitude", "northing", "row", "rows", "line", "lines", "downtrack")
_COLUMNS = ("x", "lon", "longitude", "easting", "col", "cols", "column", "columns", "sample", "samples", "crosstrack")
_EAST = ("degrees_east", "degree_east", "degrees_e", "degree_e")
_BANDS = ("band", "bands", "wavelength", "wavelengths", "channel")
NODATA = ("_FillValue", "missing_value", "fill_value", "nodata")
OFFSETS = ("offsets", "add_offset")
RANGES = ("valid_range", "valid_min", "valid_max")
_STALE = ("chunks", "chunksizes", "preferred_chunks", "original_shape", "source")
_PACKING = ("dtype", "rasterio_dtype", "scale_factor", "add_offset", "_Unsigned")


@dataclass(frozen=True)
class Layout:
    array: Any
    name: str
    y: str
    x: str
    band: str | None
    channel_axis: int = 0
    """Of an array whose dimensions' names say nothing."""

    @classmethod
    def of(cls, array: Any, name: str, channel_axis: int | None = 0) -> "Layout":
        """Rows and columns go by their names, or else are the last two that are not the bands."""
        others = [dim for dim in array.dims if str(dim).lower() not in _BANDS]
        plane, axis = named_plane(array), 0
        if not plane and len(others) == array.ndim == 3:
            others.pop(axis := band_axis(name, array.shape, channel_axis))
        plane = plane or others[-2:]
        rest = [dim for dim in array.dims if dim not in plane and array.sizes[dim] > 1]
        if len(plane) < 2 or len(rest) > 1:
            raise InputError(f"{name}: has the dimensions {array.dims}; give y, x and at most one more for the bands")
        rest += [dim for dim in array.dims if dim not in others]
        return cls(array, name, plane[0], plane[1], rest[0] if rest else None, axis)

    @property
    def labels(self) -> list[str]:
        """The bands' names, if their coordinate is text."""
        values = self.array[self.band].values.tolist() if self.band in self.array.coords else []
        return values if all(isinstance(value, str) for value in values) else []

    @property
    def single(self) -> list[str]:
        """The dimensions of length 1 that are not the bands'."""
        return [dim for dim in self.array.dims if dim not in (self.band, self.y, self.x)]

    @property
    def fills(self) -> list[float]:
        """The values that mark gaps. Arithmetic leaves attributes behind that the type can no longer hold."""
        values = [float(value) for key in NODATA for value in _numbers(self.array.attrs.get(key, []))]
        return list(dict.fromkeys(value for value in values if not np.isnan(value) and holds(self.array.dtype, value)))

    @property
    def nodata(self) -> float | None:
        return next(iter(self.fills), None)

    def scene(self) -> Scene:
        variable = self.array.variable.squeeze(self.single)
        variable = (variable if self.band else variable.set_dims(["band", *variable.dims])).transpose(
            ..., self.y, self.x
        )
        profile = plain_profile(self.name, variable.shape, variable.dtype)
        profile = replace(profile, encoding=replace(profile.encoding, nodata=next(reversed(self.fills), None)))
        units = getattr(self.array.coords.get("wavelength"), "attrs", {}).get("units", "")
        units = "um" if "center_wavelength" in self.array.coords else units  # as STAC has them
        columns = (
            self.labels or self._per_band("long_name"),
            self._per_band("wavelength", "wavelengths", "center_wavelength"),
            self._per_band("fwhm", "full_width_half_max"),
            [None if flag is None else bool(flag) for flag in self._per_band("bbl", "good_wavelengths")],
            [1.0 if scale is None else scale for scale in self._per_band("scales", "scale_factor")],
            [offset or 0.0 for offset in self._per_band(*OFFSETS)],
        )
        profile = replace(
            profile,
            grid=self._grid(),
            bands=tuple(Band(*facts) for facts in zip(*columns, strict=True)),
            wavelength_units=standard_units(str(self.array.attrs.get("wavelength_units", units))),
            channel_axis=self.channel_axis,
        )
        source = self.array.encoding.get("source")
        scene = Scene(self.name, profile, Indexed(variable), (str(source),) if source else ())
        for fill in reversed(self.fills):  # the last to be added marks the result's gaps
            scene = with_nodata(scene, fill)
        low, high = self._valid_range()
        return with_valid(scene, low, high)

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
            for dim, step, shift in zip((self.y, self.x), steps, self._to_centres(), strict=True):
                coords = {key: _finer(key, coord, dim, scale, step * (key == dim)) for key, coord in coords.items()}
                if shift:  # corners stay corners
                    finer = grid.affine.a if dim == self.x else grid.affine.e
                    coords[dim] = coords[dim].copy(data=coords[dim].values + shift - finer / 2)
                if dim in coords and "resolution" in coords[dim].attrs:  # odc-geo's
                    coords[dim].attrs = coords[dim].attrs | {"resolution": coords[dim].attrs["resolution"] / scale}
        dims = [self.band, self.y, self.x] if self.band else [self.y, self.x]
        result = xarray.DataArray(values if self.band else values[0], coords, dims, attrs=template.attrs).rename(
            self.array.name
        )
        result = result.expand_dims(self.single).transpose(*self.array.dims)
        # Saved in a narrower type, a value beyond its range would wrap around.
        stale = _STALE if values.dtype == template.encoding.get("dtype", template.dtype) else _STALE + _PACKING
        result.encoding = {key: value for key, value in template.encoding.items() if key not in stale}
        if "scale_factor" in template.encoding and "scale_factor" not in result.encoding:  # they are of packed values
            result.attrs = {key: value for key, value in result.attrs.items() if key not in RANGES}
        if (scale > 1 or not nested) and grid.transform and self._declared_transform():
            result = result.drop_vars(["proj:transform", "proj:shape", "gsd"], errors="ignore")
            result.attrs = _regridded(result.attrs, grid)
        nodata = profile.encoding.nodata
        if nodata is not None and not np.isnan(nodata) and nodata != self.nodata:
            result.rio.write_nodata(nodata, inplace=True)
        if not nested and grid.crs:
            result.rio.write_crs(grid.crs, inplace=True)
        if (scale > 1 or not nested) and template.rio.grid_mapping in result.coords:
            result.rio.set_spatial_dims(self.x, self.y, inplace=True)
            result[template.rio.grid_mapping].attrs.pop("rpcs", None)  # they would be for the old pixels
            attrs = dict(result.attrs)
            _place(result, grid)
            result.attrs |= attrs  # rioxarray takes stackstac's transform away
        return result

    def _per_band(self, *keys: str) -> list[Any]:
        """From a coordinate or an attribute. Only a scale or an offset may be one for all bands."""
        count = self.array.sizes.get(self.band, 1)
        for key in keys:
            found = np.ravel(self.array.coords[key] if key in self.array.coords else self.array.attrs.get(key, []))
            if found.dtype == object and key != "long_name":  # stackstac has None for the bands that lack it
                found = np.array([value if isinstance(value, int | float) else np.nan for value in found], float)
            if key in ("scale_factor", "add_offset") and len(found) == 1:
                found = found.repeat(count)
            if len(found) == count and found.dtype.kind in ("U" if key == "long_name" else "biuf"):
                return [value if value == value else None for value in found.tolist()]
        return [None] * count

    def _valid_range(self) -> tuple[float, float]:
        """CF gives it in packed values, and xarray leaves it so when it unpacks them."""
        attrs, packing = self.array.attrs, self.array.encoding
        both = _numbers(attrs.get("valid_range", []))
        ends = [both[:1], both[1:]] if len(both) == 2 else [_numbers(attrs.get(key, []))[:1] for key in RANGES[1:]]
        low, high = (float(end[0]) if len(end) else side * np.inf for end, side in zip(ends, (-1, 1), strict=True))
        kind, packed = next((end.dtype for end in ends if len(end)), None), packing.get("dtype")
        if kind is None or self.array.dtype.kind != "f" or (kind.kind == "f" and np.dtype(packed).kind != "f"):
            return low, high
        if packed is None and kind.kind != "f" and kind.itemsize < 8:  # arithmetic has lost how they were packed
            return -np.inf, np.inf
        leeway = 0.5 * (packed is not None and np.dtype(packed).kind != "f")  # against rounding
        scale, offset = float(packing.get("scale_factor", 1)), float(packing.get("add_offset", 0))
        low, high = sorted(end * scale + offset for end in (low - leeway, high + leeway))
        return low, high

    def _declared_transform(self) -> Any:
        """stackstac's, which is an attribute."""
        terms = _numbers(tuple(given) if isinstance(given := self.array.attrs.get("transform", ()), Affine) else given)
        return Affine(*terms[:6].tolist()) if len(terms) in (6, 9) else None

    def _to_centres(self) -> tuple[float, float]:
        """What to add to y and x. stackstac's lie on the pixels' top left corners, unless it is asked otherwise."""
        array, lattice = self.array, self._declared_transform()
        if not {self.y, self.x} <= set(array.coords):
            return 0, 0
        down, across = (_spacing(array[dim].values, 1) for dim in (self.y, self.x))
        if not (down and across):
            return 0, 0
        if not lattice and "epsg" in array.coords:  # its attributes were dropped, and its bounds are whole pixels
            lattice = Affine.scale(abs(across[0]), -abs(down[0]))
        if not lattice or lattice.b or lattice.d or lattice.is_degenerate:
            return 0, 0
        places = np.array([~lattice @ (float(array[self.x][end]), float(array[self.y][end])) for end in (0, -1)])
        return (lattice.e / 2, lattice.a / 2) if abs(places - places.round()).max() < 0.01 else (0, 0)

    def _cached_transform(self) -> Any:
        mapping = self.array.coords.get(self.array.rio.grid_mapping)
        text = "" if mapping is None else mapping.attrs.get("GeoTransform", "")
        return Affine.from_gdal(*map(float, text.split())) if text else self._declared_transform() or Affine.identity()

    def _grid(self) -> Grid:
        """The coordinates count for more than the stored transform, which slicing leaves behind."""
        array, transform = self.array, self._cached_transform()
        if {self.y, self.x} <= set(array.coords) and not (transform.b or transform.d):
            east = array[self.x].values
            if east.dtype.kind == "f" and _is_longitude(self.x, array[self.x]):
                east = np.unwrap(east, period=360)
            across, down = _spacing(east, transform.a), _spacing(array[self.y].values, transform.e)
            transform = Affine(across[0], 0, across[1], 0, *down) if across and down else Affine.identity()
            transform = Affine.translation(*self._to_centres()[::-1]) @ transform
        crs, points = array.rio.crs, array.rio.get_gcps() or []
        if not crs and "epsg" in array.coords and not array["epsg"].ndim:
            crs = CRS.from_epsg(int(array["epsg"]))
        if not crs and self.x in array.coords and str(array[self.x].attrs.get("units")).lower() in _EAST:
            crs = CRS.from_epsg(4326)
        return Grid(
            array.sizes[self.y],
            array.sizes[self.x],
            None if transform.is_identity else tuple(transform)[:6],
            crs.to_wkt() if crs else None,
            tuple(ControlPoint(point.row, point.col, point.x, point.y, point.z or 0.0) for point in points),
        )


def named_plane(array: Any) -> list[Any]:
    """The dimensions of the rows and the columns, if their names say so."""
    y, x = ([dim for dim in array.dims if str(dim).lower() in names] for names in (_ROWS, _COLUMNS))
    return [y[0], x[0]] if y and x else []


def described(values: Any, profile: Profile) -> Any:
    """A result of (band, row, column), as rioxarray would open its file."""
    grid, bands = profile.grid, profile.bands
    coords = {"band": np.arange(1, len(bands) + 1), **_centres(grid, "y", "x")}
    for key in ("wavelength", "fwhm"):
        if all(facts := [getattr(band, key) for band in bands]):
            coords[key] = ("band", facts, {"units": profile.wavelength_units} if profile.wavelength_units else {})
    attrs: dict[str, Any] = {key: text for key, text in profile.tags.items() if key.isupper()}  # CF's would act
    if all(band.name for band in bands):
        attrs["long_name"] = tuple(band.name for band in bands)
    if len({(band.scale, band.offset) for band in bands}) > 1:
        attrs |= {"scales": tuple(band.scale for band in bands), "offsets": tuple(band.offset for band in bands)}
    elif (bands[0].scale, bands[0].offset) != (1, 0):
        attrs |= {"scale_factor": bands[0].scale, "add_offset": bands[0].offset}
    result = xarray.DataArray(values, coords, ("band", "y", "x"), attrs=attrs)
    if profile.encoding.nodata is not None:
        result.rio.write_nodata(profile.encoding.nodata, inplace=True)
    if grid.crs:
        result.rio.write_crs(grid.crs, inplace=True)
    _place(result, grid)
    return result


def _place(array: Any, grid: Grid) -> None:
    if grid.transform:
        array.rio.write_transform(grid.affine, inplace=True)
    if grid.gcps:
        array.rio.write_gcps([GroundControlPoint(*point) for point in grid.gcps], grid.crs, inplace=True)


def _regridded(attrs: dict[str, Any], grid: Grid) -> dict[str, Any]:
    """stackstac's attributes, for another grid."""
    a, _, west, _, e, north = grid.affine[:6]
    new = {"transform": grid.affine, "resolution": abs(a), "resolution_xy": (abs(a), abs(e)), "res": (abs(a), abs(e))}
    if is_dataclass(spec := attrs.get("spec")) and not isinstance(spec, type):
        (left, right), (bottom, top) = sorted([west, west + a * grid.columns]), sorted([north, north + e * grid.rows])
        new["spec"] = replace(spec, bounds=(left, bottom, right, top), resolutions_xy=new["resolution_xy"])
    return {key: new.get(key, value) for key, value in attrs.items()}


def _numbers(attribute: Any) -> Array:
    found = np.ravel(attribute)
    return found if found.dtype.kind in "iuf" else np.empty(0)


def _is_longitude(key: Any, coord: Any) -> bool:
    named = str(key).lower() in ("lon", "lons", "long", "longitude") or coord.attrs.get("standard_name") == "longitude"
    return named or str(coord.attrs.get("units")).lower() in _EAST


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


def _finer(key: Any, coord: Any, dim: str, scale: int, lone_step: float) -> Any:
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
    crosses = size > 1 and _is_longitude(key, coord) and bool(np.any(abs(np.asarray(step)) > 180))
    if crosses:  # the short way round
        step = (step + 180) % 360 - 180
    finer = (start + step * xarray.Variable(dim, places - before)).transpose(*coord.dims)
    if crosses:
        west = 0 if coord.max() > 180 else -180
        finer = (finer - west) % 360 + west
    finer.attrs = coord.attrs
    return finer
