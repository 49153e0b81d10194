"""One scene in a netCDF file or a Zarr store, by CF's conventions."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xarray
from scenes import UTM, counts, write_tiff

import clearcube
from clearcube.io.products import Request
from clearcube.sources.scenes import load

CUBE = counts(4)
COORDS = {
    "wavelength": ("wavelength", [0.4, 0.5, 0.6, 0.7], {"units": "um"}),
    "lat": ("lat", 40 + 0.01 * np.arange(20), {"units": "degrees_north"}),
    "lon": ("lon", 10 + 0.01 * np.arange(30), {"units": "degrees_east"}),
}


def image(values=CUBE, **attributes):
    return xarray.DataArray(values, COORDS, tuple(COORDS), attrs=attributes)


def saved(dataset, path):
    if path.suffix == ".zarr":
        dataset.to_zarr(path, zarr_format=2)
    else:
        dataset.to_netcdf(path, engine="scipy" if path.stem == "classic" else "h5netcdf")
    return path


def opened(path, variable=None):
    scene = load(path, request=Request(variable))
    return scene.profile.physical(scene.read(scene.profile.grid.window)), scene.profile


@pytest.mark.parametrize("name", ["classic.nc", "x.nc", "x.zarr"])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (0, 2, 1)])
def test_a_packed_cube_has_its_gaps_units_place_and_date(tmp_path, name, order):
    stored = CUBE.copy()
    stored[0, 0, :3] = -1, 2, 999
    marks = {"_FillValue": np.int16(-1), "missing_value": np.int16(2), "valid_range": np.int16([0, 500])}
    cube = image(stored, scale_factor=0.01, add_offset=200.0, units="K", **marks).transpose(
        *np.take(list(COORDS), order)
    )
    dataset = xarray.Dataset({"heat": cube, "quality": image()[0].drop_vars("wavelength")}, attrs={"title": "Ours"})
    path = saved(dataset.expand_dims(time=np.array(["2020-05-02"], "M8[ns]")), tmp_path / name)
    expected = np.where(np.isin(stored, [-1, 2, 999]), np.nan, stored * 0.01 + 200)[:, ::-1]
    for variable in (None, "heat"):
        np.testing.assert_allclose(opened(path, variable)[0], expected, rtol=1e-6)
    with rasterio.open(clearcube.upscale(path, tmp_path / "out.tif", scale=2, method="bicubic")) as raster:
        assert (raster.dtypes[0], raster.scales[0], raster.units[0], raster.crs) == ("int16", 0.01, "K", "EPSG:4326")
        assert tuple(raster.bounds) == pytest.approx((9.995, 39.995, 10.295, 40.195))
        assert (raster.tags()["ACQUISITION_DATE"], raster.tags()["title"]) == ("2020-05-02", "Ours")
        assert (raster.read(masked=True).mask.sum(), raster.tags(2)["wavelength"]) == (12, "0.5")


def test_a_file_is_let_go_after_a_job(tmp_path):
    for values in (CUBE, CUBE + 100):
        path = saved(xarray.Dataset({"a": image(values)}), tmp_path / "x.nc")
        assert clearcube.denoise(path, tmp_path / "out.npy", overwrite=True)
        assert np.load(tmp_path / "out.npy").mean() == pytest.approx(values.mean(), abs=1)


def test_what_gdal_wrote_is_read_as_gdal_reads_it(tmp_path):
    rasterio.shutil.copy(write_tiff(tmp_path / "x.tif", CUBE, **UTM), tmp_path / "x.nc", driver="netCDF")
    values, profile = opened(tmp_path / "x.nc")
    np.testing.assert_array_equal(values, CUBE)
    assert profile.grid.matches(load(tmp_path / "x.tif").profile.grid)
    np.testing.assert_array_equal(opened(tmp_path / "x.nc", "band3,Band1")[0], CUBE[[2, 0]])


def test_unsigned_bytes_and_floats_beyond_their_range(tmp_path):
    values = counts(4, dtype="uint8")
    dataset = xarray.Dataset(
        {"a": image(values.view("int8"), _Unsigned="true"), "b": image(values / 1, valid_max=99.0)}
    )
    path = saved(dataset, tmp_path / "classic.nc")
    np.testing.assert_array_equal(opened(path, "a")[0], values[:, ::-1])
    np.testing.assert_array_equal(opened(path, "b")[0], np.where(values > 99, np.nan, values)[:, ::-1])


def test_a_swath_in_groups(refused, tmp_path):
    row, column = np.indices((20, 30))
    plane, path = ("scan", "pixel"), tmp_path / "x.nc"
    groups = {
        "bands": {"wavelength": ("band", [400.0, 500, 600, 700])},
        "data": {"rrs": ((*plane, "band"), CUBE.transpose(1, 2, 0))},
        "navigation": {
            "latitude": (plane, 40 - row / 100, {"units": "degrees_north"}),
            "longitude": (plane, 10 + column / 100, {"units": "degrees_east"}),
        },
    }
    for group, variables in groups.items():
        xarray.Dataset(variables).to_netcdf(path, "a" if path.exists() else "w", group=group, engine="h5netcdf")
    values, profile = opened(path)
    np.testing.assert_array_equal(values, CUBE)
    assert (profile.nanometres[1], profile.grid.gcps[-1][:4]) == (500, pytest.approx((19.5, 29.5, 10.29, 39.81)))
    xarray.Dataset(groups["data"]).to_netcdf(path, "a", group="more", engine="h5netcdf")
    refused("info", path, saying=["rrs", "several groups"])


def test_a_wrong_variable_and_a_damaged_file_are_refused(refused, tmp_path):
    path = saved(xarray.Dataset({"before": image(), "after": image()}), tmp_path / "x.nc")
    refused("info", path, saying=["--variable", "before", "after"])
    refused("info", path, "--variable", "other", saying=["'other'", "before"])
    path.write_bytes(path.read_bytes()[:3000])
    refused("info", path, saying=["x.nc", "again"])


def test_a_real_cube_of_dates_gives_one_variable_as_a_scene(shared, run, tmp_path):
    path = shared / "products/openeo_field.nc"
    assert run("info", path, "--variable", "NDVI")[0] == 0
    with rasterio.open(clearcube.upscale(path, tmp_path / "out.tif", scale=2, method="bicubic", variable="B04")) as big:
        assert (big.count, big.crs, big.transform[:6]) == (33, "EPSG:32630", (5, 0, 344130, 0, -5, 4626620))
