"""DataArrays through all three jobs."""

import dask.array
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray
from rasterio.control import GroundControlPoint
from scenes import UTM, counts, read, write_tiff
from seasons import files, on

import clearcube
from clearcube.sources.scenes import load

BICUBIC = {"scale": 2, "method": "bicubic"}


@pytest.fixture
def path(tmp_path):
    cube = counts(4, 330, 50)
    cube[:, :9, :7] = -1
    return write_tiff(tmp_path / "in.tif", cube, nodata=-1, **UTM)


def series(folder, **options):
    images = [rioxarray.open_rasterio(path, **options) for path in sorted(folder.iterdir())]
    days = [np.datetime64(path.stem[-10:]) + np.timedelta64(10, "h") for path in sorted(folder.iterdir())]
    return xarray.concat(images, "time").assign_coords(time=days, orbit=("time", range(len(days))))


@pytest.mark.parametrize("order", [("band", "y", "x"), ("x", "band", "y"), ("y", "x", "band")])
def test_denoise_keeps_everything_but_the_noise(path, tmp_path, order):
    array = rioxarray.open_rasterio(path).rename("scene").assign_attrs(site="Kranj").transpose(*order)
    expected = read(clearcube.denoise(path, tmp_path / "out.tif"))
    result = clearcube.denoise(array)
    xarray.testing.assert_identical(
        result, array.copy(data=expected.transpose([("band", "y", "x").index(d) for d in order]))
    )
    assert (result.rio.crs, result.rio.nodata) == (UTM["crs"], -1)


@pytest.mark.parametrize("part", [{}, {"x": slice(5, None, 2), "y": slice(None, None, -1)}, {"x": [3]}, {"band": 0}])
def test_upscale_covers_the_same_ground(path, tmp_path, part):
    array = rioxarray.open_rasterio(path, masked=True).isel(part).expand_dims(time=[on(0)])
    array = array.assign_coords(east=array.x + 0 * array.y, label=("y", [f"line {row}" for row in range(330)]))
    result = clearcube.upscale(array, **BICUBIC)
    assert (result.dims, result.rio.crs, result.attrs) == (array.dims, array.rio.crs, array.attrs)
    for key in ("x", "y"):
        np.testing.assert_allclose(result[key].values.reshape(-1, 2).mean(axis=1), array[key], rtol=1e-12)
    np.testing.assert_allclose(
        result.east.transpose("x", "y"), result.x + 0 * result.y, atol=7.5 * (array.sizes["x"] == 1), rtol=1e-12
    )
    assert result.label.values[:3].tolist() == ["line 0", "line 0", "line 1"]
    with rasterio.open(clearcube.upscale(array, tmp_path / "out.tif", **BICUBIC)) as written:
        assert written.transform == result.rio.transform()
        assert written.xy(0, 0) == (result.x[0], result.y[0])
        np.testing.assert_array_equal(written.read().ravel(), result.values.ravel())


def test_a_rotated_grid_and_control_points_are_rescaled(tmp_path):
    turned = UTM["transform"] * rasterio.Affine.rotation(20)
    array = rioxarray.open_rasterio(write_tiff(tmp_path / "a.tif", counts(), crs=UTM["crs"], transform=turned))
    assert clearcube.upscale(array, **BICUBIC).rio.transform().almost_equals(turned * rasterio.Affine.scale(0.5))
    points = [GroundControlPoint(row, 3, 10, 50 + row, 0) for row in (0, 5, 9)]
    array = rioxarray.open_rasterio(write_tiff(tmp_path / "b.tif", counts(), crs="EPSG:4326", gcps=points))
    assert [point.row for point in clearcube.upscale(array, **BICUBIC).rio.get_gcps()] == [0, 10, 18]


def test_an_unpacked_result_is_saved_without_wrapping_around(tmp_path):
    edge = np.where(np.indices((1, 8, 8))[2] < 4, 1, 255).astype("uint8")
    array = rioxarray.open_rasterio(write_tiff(tmp_path / "in.tif", edge, nodata=0, **UTM), mask_and_scale=True)
    result = clearcube.upscale(array, **BICUBIC)
    result.rio.to_raster(tmp_path / "out.tif")
    assert result.max() > 256
    np.testing.assert_array_equal(read(tmp_path / "out.tif"), result)


@pytest.mark.parametrize(
    ("attrs", "hidden"),
    [
        ({"_FillValue": -1, "missing_value": [-2, -3]}, [0, 1, 2]),
        ({"valid_range": np.int16([-2, 16000])}, [2, 4]),
        ({"valid_min": np.int16(-1), "_FillValue": 16001}, [1, 2, 4]),
        ({"valid_max": np.int16(16000)}, [4]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*multiple fill values")
def test_cfs_gaps_are_found_packed_or_not(attrs, hidden):
    packed = xarray.DataArray(np.int16([[-1, -2, -3, 16000, 16001, 5]]), dims=("y", "x"), attrs=attrs)
    packed.attrs |= {"scale_factor": np.float32(1e-4), "add_offset": np.float32(3)}
    for array in (packed, xarray.decode_cf(packed.to_dataset(name="a")).a):
        scene = load(array)
        assert np.flatnonzero(np.isnan(scene.floats(scene.profile.grid.window))).tolist() == hidden


def test_a_packed_range_is_not_held_against_values_that_were_computed():
    kelvin = xarray.DataArray(np.full((2, 2), 300.0), attrs={"valid_range": np.uint16([7500, 65535])})
    assert clearcube.info(kelvin).bands[0].valid == 1


@pytest.mark.parametrize("west", [-180, 0])
def test_longitudes_take_the_short_way_round(west):
    def wrapped(steps):
        return steps % 360 + west

    swath = wrapped(np.arange(-2, 2) + 0.5 + np.zeros((3, 1)))
    array = xarray.DataArray(counts(1, 3, 4)[0], {"longitude": (("y", "x"), swath)}, ("y", "x"))
    expected = wrapped(np.arange(-2, 2, 0.5) + 0.25)
    np.testing.assert_allclose(clearcube.upscale(array, **BICUBIC).longitude, [expected] * 6)
    array = xarray.DataArray(array.values, {"lat": [2.0, 1.0, 0.0], "lon": swath[0]})
    np.testing.assert_allclose(clearcube.upscale(array, **BICUBIC).lon, expected)
    assert load(array).profile.grid.transform == (1, 0, west + 358, 0, -1, 2.5)


def test_wavelengths_are_read_from_a_coordinate():
    array = xarray.DataArray(counts(8), {"wavelength": np.arange(400, 1200, 100)}, ["wavelength", "line", "sample"])
    changed = (clearcube.denoise(array, bands="600nm") != array).any(["line", "sample"])
    assert changed.values.nonzero()[0].tolist() == [2]


@pytest.mark.parametrize(
    "job", [clearcube.denoise, lambda *scene, **options: clearcube.upscale(*scene, scale=2, **options)]
)
def test_dask_input_stays_lazy_and_gives_the_same_result(path, job):
    eager, reads = rioxarray.open_rasterio(path).load(), []

    def counted(block):
        reads.append(block.shape)
        return block

    chunks = dask.array.from_array(eager.values, (2, 60, 30))
    lazy, mask = eager.copy(data=chunks.map_blocks(counted, meta=chunks._meta)), eager[0] > 150
    result = job(lazy, mask=mask, nodata=-2)
    assert result.chunks
    reads.clear()
    result[:, :5].compute()
    assert 0 < len(reads) <= chunks.npartitions
    xarray.testing.assert_identical(result.compute(), job(eager, mask=mask, nodata=-2))


def test_a_lazy_chunk_needs_only_the_input_around_it():
    def made(block_id=None):
        reads.append(block_id)
        return counts(2, 256, 16, "float32")

    reads = []
    chunks = dask.array.map_blocks(made, chunks=((2,), (256,) * 9, (16,)), meta=np.empty((0, 0, 0), "float32"))
    result = clearcube.upscale(xarray.DataArray(chunks), **BICUBIC)
    reads.clear()
    result[:, :5].compute()
    assert sorted(reads) == [(0, 0, 0), (0, 1, 0)]


@pytest.mark.parametrize("chunks", [None, 40])
def test_fuse_takes_and_gives_a_time_dimension(tmp_path, chunks):
    folders = files(tmp_path)
    fine, coarse = (series(folder, chunks=chunks).transpose("y", "time", "x", "band") for folder in folders)
    result, paths = clearcube.fuse(fine, coarse), clearcube.fuse(*folders, tmp_path / "out")
    assert (result.dims, bool(result.chunks), result.attrs) == (fine.dims, bool(chunks), fine.attrs)
    assert (result.rio.crs, result.rio.transform()) == (UTM["crs"], UTM["transform"])
    assert result.time.dt.date.values.tolist() == list(paths)
    np.testing.assert_array_equal(result.transpose("time", "band", "y", "x"), [read(path) for path in paths.values()])
    assert clearcube.fuse(fine.isel(band=0), coarse.isel(band=0), dates=[on(5)]).sizes == {"y": 96, "time": 1, "x": 96}


def test_what_is_no_scene_is_refused(path):
    array = rioxarray.open_rasterio(path)
    for call, words in {
        lambda: clearcube.denoise(array.expand_dims(time=2)): "at most one more",
        lambda: clearcube.denoise(xarray.Dataset({"line": array.x})): "no variable with rows and columns",
        lambda: clearcube.denoise(array, window=(0, 0, 5, 5)): "isel",
        lambda: clearcube.denoise(array, path, overwrite=True): "is an input",
        lambda: clearcube.fuse(array, array): "named time",
    }.items():
        with pytest.raises(clearcube.ClearcubeError, match=words):
            call()
