"""Zarr and netCDF out, as xarray and GDAL open them."""

import sys
from functools import partial

import numpy as np
import pytest
import rasterio
import rioxarray  # noqa: F401 (it adds `rio`)
import xarray
from scenes import UTM, counts, read, write_envi, write_tiff

import clearcube
from clearcube.errors import OutputError
from clearcube.io import staging
from clearcube.io.writers import cf

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
enlarge = partial(clearcube.upscale, scale=2, method="bicubic")
formats = pytest.mark.parametrize("suffix", [".zarr", ".nc"])
DEGREES = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.25, 0, 10, 0, -0.25, 50)}


@formats
@pytest.mark.parametrize(("dtype", "place"), [("uint16", {**UTM, "nodata": 100}), ("float32", DEGREES), ("uint8", {})])
def test_xarray_and_gdal_find_the_geotiffs_values_and_place(tmp_path, monkeypatch, suffix, dtype, place):
    monkeypatch.setattr(cf, "_CHUNK", 16)
    monkeypatch.setattr(cf, "_CHUNKS_AT_ONCE", 2)
    cube = counts(3, dtype=dtype)
    cube[:, :12, :12] = 0  # a whole chunk that is not nodata
    with rasterio.open(scene := write_tiff(tmp_path / "in.tif", cube, **place), "r+") as raster:
        raster.scales, raster.offsets, raster.descriptions = [0.5] * 3, [-1] * 3, ("red", "grün", "blue")
        raster.update_tags(**{"sensor/name": "é", "_NCProperties": "x", "coordinates": "none", "empty": " "})
    plain, out = enlarge(scene, tmp_path / "out.tif"), enlarge(scene, tmp_path / f"out{suffix}")
    assert set(tmp_path.iterdir()) == {scene, plain, out}
    with rasterio.open(plain) as expected, rasterio.open(out) as found, xarray.open_dataset(out) as dataset:
        np.testing.assert_array_equal(found.read(), expected.read())
        np.testing.assert_array_equal(found.read_masks(), expected.read_masks())
        assert (found.scales, found.offsets, found.crs) == (expected.scales, expected.offsets, expected.crs)
        (array,) = dataset.data_vars.values()
        np.testing.assert_array_equal(array, (expected.read(masked=True) * 0.5 - 1).filled(np.nan))
        assert (array.band.values.tolist(), array.rio.crs) == (["red", "grün", "blue"], expected.crs)
        if place:
            assert found.transform == array.rio.transform(recalc=True) == expected.transform
        assert (dataset.attrs["sensor_name"], "method=bicubic" in dataset.attrs["history"]) == ("é", True)


@formats
def test_bands_of_different_gains_and_a_mask_become_physical_floats(tmp_path, suffix):
    extra = "data gain values = {1, 2}\nwavelength = {450, 550}\nwavelength units = nm\nfwhm = {9, 8}\nbbl = {1, 0}"
    scene, mask = write_envi(tmp_path / "in.img", counts(2), extra), np.eye(20, 30, dtype=bool)
    expected = read(enlarge(scene, tmp_path / "out.tif", mask=mask), masked=True) * [[[1.0]], [[2.0]]]
    with xarray.open_dataset(enlarge(scene, tmp_path / f"out{suffix}", mask=mask)) as dataset:
        np.testing.assert_array_equal(dataset.band_data, expected.filled(np.nan))
        assert [dataset[key].values.tolist() for key in ("wavelength", "fwhm", "bbl")] == [[450, 550], [9, 8], [1, 0]]
        assert dataset.wavelength.units == "nm"


def test_only_a_store_that_holds_no_input_is_replaced(tmp_path, refused, run):
    scene, out = write_tiff(tmp_path / "in.tif", counts()), tmp_path / "out.zarr"
    out.mkdir()
    inner = write_tiff(out / "theirs.tif", counts())
    refused("denoise", scene, out, "--overwrite", saying=["out.zarr", "other files"])
    inner.unlink()
    enlarge(scene, out, overwrite=True)
    refused("denoise", scene, out, saying=["out.zarr", "--overwrite"])
    refused("denoise", write_tiff(inner, counts()), out, "--overwrite", saying=["out.zarr", "holds an input"])
    refused("denoise", scene, out, "--overwrite", "--residual", out / "r.tif", saying=["r.tif", "within"])
    assert run("denoise", scene, out, "--overwrite")[0] == 0
    assert (read(out).shape, inner.exists(), set(tmp_path.iterdir())) == (counts().shape, False, {scene, out})


@formats
def test_a_failure_while_storing_keeps_the_old_cube_and_the_work(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(staging, "_CHECKPOINT_SECONDS", 0)
    scene, steps = write_tiff(tmp_path / "in.tif", counts(), **UTM), []
    old = read(out := enlarge(scene, tmp_path / f"out{suffix}", scale=3))

    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(cf.Variable, "_stored", full)
        with pytest.raises(OutputError, match="No space"):
            enlarge(scene, out, overwrite=True)
    np.testing.assert_array_equal(read(out), old)
    enlarge(scene, out, overwrite=True, progress=lambda *step: steps.append(step))
    assert not steps
    np.testing.assert_array_equal(read(out), enlarge(counts()))


def test_what_cannot_be_stored_is_refused_first(tmp_path, refused, monkeypatch):
    turned = write_tiff(tmp_path / "in.tif", counts(), transform=UTM["transform"] @ rasterio.Affine.rotation(9))
    refused("denoise", turned, tmp_path / "out.nc", saying=["out.nc", "rotated", ".tif"])
    refused("denoise", turned, tmp_path / "out.zarr", "--cog", saying=["--cog"])
    monkeypatch.setitem(sys.modules, "zarr", None)
    refused("denoise", turned, tmp_path / "out.zarr", saying=["clearcube[xarray]"])
