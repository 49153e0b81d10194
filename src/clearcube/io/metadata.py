"""What an open rasterio dataset says about itself."""

from contextlib import suppress
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags

from clearcube.errors import InputError
from clearcube.io.spectral import standard_units
from clearcube.io.validity import stored_nodata
from clearcube.raster import Array
from clearcube.raster.encoding import Encoding
from clearcube.raster.profile import Band, ControlPoint, Grid, Profile
from clearcube.raster.scene import check_contents

_STRUCTURAL_DOMAINS = ("IMAGE_STRUCTURE", "DERIVED_SUBDATASETS", "SUBDATASETS", "RPC", "xml:")
# A band's tags, as EnMAP-Box and GDAL's drivers name them.
_WAVELENGTH = ("wavelength", "central_wavelength", "center_wavelength", "netcdf_dim_wavelength")
_FWHM = ("fwhm", "full_width_half_max", "bandwidth")
_UNITS = ("wavelength_units", "wavelength_unit", "wavelength units")


def read_grid(dataset: Any) -> Grid:
    points, gcp_crs = dataset.gcps
    on_map = not dataset.transform.is_identity
    crs = dataset.crs if on_map or not points else gcp_crs or dataset.crs
    points = [] if on_map and gcp_crs != crs else points  # a grid has one CRS
    return Grid(
        dataset.height,
        dataset.width,
        tuple(dataset.transform)[:6] if on_map else None,
        crs.to_wkt(version="WKT2_2019") if crs else None,
        tuple(ControlPoint(point.row, point.col, point.x, point.y, point.z or 0.0) for point in points),
        dataset.tags(ns="RPC"),
    )


def crs_name(wkt: str) -> str:
    """Its authority code, or else its WKT."""
    return str(rasterio.CRS.from_wkt(wkt).to_string())


def read_profile(name: str, dataset: Any) -> Profile:
    if not dataset.count or (dataset.driver != "GTiff" and len(dataset.subdatasets) > 1):
        raise InputError(f"{name}: holds {len(dataset.subdatasets)} data sets, not one raster; export one to GeoTIFF")
    if dataset.driver in ("HDF5", "HDF5Image", "netCDF") and dataset.transform.is_identity:
        # GDAL guesses, and turns EMIT upside down and takes NEON's rows for bands.
        raise InputError(f"{name}: does not say which axes are rows and bands; export it to ENVI, GeoTIFF or .npy")
    dtype = np.result_type(*("complex64" if "complex" in kind else kind for kind in set(dataset.dtypes)))
    check_contents(name, (dataset.count, *dataset.shape), dtype)
    flags, colours = dataset.mask_flag_enums[0], dataset.colorinterp
    mask_band = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
    nodata = stored_nodata(dtype, dataset.nodata)
    colour_key = mask_band and MaskFlags.nodata in flags
    if colour_key or len(set(map(str, dataset.nodatavals))) > 1:
        nodata = None
    alpha = dataset.count - 1 if colours[-1] == ColorInterp.alpha and dataset.count > 1 else None

    bands, units = read_bands(dataset)
    tags = dataset.tags()
    tags.pop("NODATA_VALUES", None)  # a colour key, which the mask stands for
    domains = {
        domain: dataset.tags(ns=domain)
        for domain in dataset.tag_namespaces()
        if domain and not domain.startswith(_STRUCTURAL_DOMAINS)
    }
    units = standard_units(units or tags.get("wavelength_units") or tags.get("wavelength#units"))
    return Profile(read_grid(dataset), bands, Encoding(dtype, nodata, mask_band, alpha), units, tags, domains)


def read_bands(dataset: Any) -> tuple[tuple[Band, ...], str | None]:
    """With the unit of their wavelengths."""
    bands, units = [], None
    columns = dataset.descriptions, dataset.scales, dataset.offsets, dataset.units, dataset.colorinterp
    for index, (title, scale, offset, unit, colour) in enumerate(zip(*columns, strict=True), 1):
        tags = {key: text for key, text in dataset.tags(index).items() if not key.startswith("STATISTICS_")}
        units = next((tags.pop(key) for key in list(tags) if key.lower() in _UNITS), units)
        wavelength, fwhm, bbl = (_take_number(tags, *keys) for keys in (_WAVELENGTH, _FWHM, ["bbl"]))
        imagery = dataset.tags(index, ns="IMAGERY")
        if wavelength is None and "CENTRAL_WAVELENGTH_UM" in imagery:
            wavelength, fwhm, units = (
                _take_number(imagery, "central_wavelength_um"),
                _take_number(imagery, "fwhm_um"),
                "um",
            )
        good = None if bbl is None else bool(bbl)
        bands.append(Band(title or None, wavelength, fwhm, good, scale, offset, unit or None, colour.name, tags))
    return tuple(bands), units


def read_palette(dataset: Any) -> Array | None:
    if ColorInterp.palette in dataset.colorinterp:
        colours = np.array(list(dataset.colormap(dataset.colorinterp.index(ColorInterp.palette) + 1).values()), "uint8")
        return colours.T[: 3 if (colours[:, 3] == 255).all() else 4]
    if dataset.driver == "PNG" and (bits := int(dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))) < 8:
        return np.linspace(0, 255, 2**bits).astype("uint8")[None]
    return None


def _take_number(tags: dict[str, str], *names: str) -> float | None:
    """Move out a tag of one of these names, in any letter case, if it is a number. Anything else stays."""
    for key in [key for name in names for key in tags if key.lower() == name]:
        with suppress(ValueError):
            number = float(tags[key])
            del tags[key]
            return number
    return None
