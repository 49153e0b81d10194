"""Files beside a scene that say what the scene itself does not. Where both speak, the scene wins."""

import tempfile
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import rasterio

from clearcube.io import envi
from clearcube.io.envi.header import Header
from clearcube.io.gdal import environment
from clearcube.io.location import Location
from clearcube.io.metadata import read_profile
from clearcube.io.spectral import with_spectral_tags
from clearcube.io.validity import stored_nodata
from clearcube.raster.profile import HISTORY, Band, Profile
from clearcube.raster.scene import Scene


def with_aux_xml(scene: Scene, data: Location) -> Scene:
    """QGIS and GDAL keep there what is set on an ENVI scene. GDAL reads it, for a stand-in of one pixel."""
    if not (sidecar := data.sibling(f"{data.name}.aux.xml")):
        return scene
    with tempfile.TemporaryDirectory() as folder, environment():
        count, dtype = len(scene.profile.bands), scene.profile.encoding.dtype
        rasterio.open(
            path := Path(folder, "pixel.tif"), "w", "GTiff", 1, 1, count, dtype=dtype, photometric="minisblack"
        ).close()
        Path(f"{path}.aux.xml").write_text(sidecar.read_text(), "utf-8")
        with rasterio.open(path) as dataset:
            said = with_spectral_tags(read_profile(str(sidecar), dataset))
    bands = tuple(replace(band, colour=Band.colour, tags={}) for band in said.bands)
    encoding = said.encoding
    with suppress(KeyError, ValueError):
        if encoding.nodata is None:
            encoding = replace(encoding, nodata=stored_nodata(dtype, float(said.domains["ENVI"]["data_ignore_value"])))
    return _completed(scene, replace(said, bands=bands, encoding=encoding, tags={}), sidecar)


def with_envi_header(scene: Scene, header: Location | None) -> Scene:
    """ENVI describes a TIFF in one. A header that is of another size, or lies beside a result of ours, is stale."""
    if not header or HISTORY in scene.profile.tags:
        return scene
    said = envi.describe(Header(header), scene.profile.encoding.dtype)
    return _completed(scene, said, header) if said.shape == scene.profile.shape else scene


def _completed(scene: Scene, said: Profile, sidecar: Location) -> Scene:
    own = with_spectral_tags(scene.profile)
    grid, has_wavelengths = own.grid, any(band.wavelength for band in own.bands)
    if not grid.is_placed:
        grid = replace(said.grid, rows=grid.rows, columns=grid.columns)
    elif not grid.crs and bool(grid.transform) == bool(said.grid.transform):
        grid = replace(grid, crs=said.grid.crs)

    def band(ours: Band, theirs: Band) -> Band:
        if has_wavelengths and theirs.wavelength != ours.wavelength:  # its widths may be in other units
            theirs = replace(theirs, fwhm=None)
        if (ours.scale, ours.offset) != (1, 0):
            theirs = replace(theirs, scale=ours.scale, offset=ours.offset)
        silent = (each.name for each in fields(Band) if getattr(ours, each.name) == getattr(Band(), each.name))
        return replace(ours, **{name: getattr(theirs, name) for name in silent})

    profile = replace(
        own,
        grid=grid,
        bands=tuple(map(band, own.bands, said.bands)),
        encoding=own.encoding
        if own.encoding.nodata is not None
        else replace(own.encoding, nodata=said.encoding.nodata),
        wavelength_units=own.wavelength_units if has_wavelengths else said.wavelength_units or own.wavelength_units,
        tags={**said.tags, **own.tags},
    )
    return replace(scene, profile=profile, files=(*scene.files, str(sidecar)))
