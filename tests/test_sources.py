"""Axes, band files, time stacks and cubes."""

import pickle

import numpy as np
import products
import pytest
import rasterio
import rioxarray
import xarray
from PIL import Image
from scenes import UTM, counts, landscape, read, write_envi, write_tiff
from seasons import RATIO, arrays, files, on, utm

import clearcube
from clearcube.io.folders import rasters_in
from clearcube.io.products import Request
from clearcube.sources.dated import dated
from clearcube.sources.scenes import load

BICUBIC = {"scale": 2, "method": "bicubic"}


def values(source, **request):
    scene = load(source, request=Request(**request))
    return scene.floats(scene.profile.grid.window)


def write_bands(folder, names, cube, **options):
    folder.mkdir(exist_ok=True)
    return [write_tiff(folder / name, band[None], **UTM, **options) for name, band in zip(names, cube, strict=True)]


@pytest.mark.parametrize(
    "shape",
    [(48, 48, 3), (480, 640, 4), (28, 28, 1), (145, 145, 200), (512, 512, 31), (610, 340, 103), (1476, 256, 145)],
)
def test_a_shape_that_is_plainly_bands_last_is_refused(shape):
    array = np.broadcast_to(np.uint8(1), shape)
    with pytest.raises(clearcube.ClearcubeError, match="`channel_axis` as -1"):
        clearcube.info(array)
    assert load(array, channel_axis=0).profile.shape == shape
    assert load(array, channel_axis=-1).profile.shape == (shape[2], *shape[:2])


@pytest.mark.parametrize(
    "shape",
    [
        (200, 145, 145),
        (426, 30, 30),
        (363, 1, 384),
        (224, 128, 64),
        (580, 31, 43),
        (425, 7, 7),
        (3, 500, 3),
        (224, 900, 64),
    ],
)
def test_real_cubes_are_not(shape):
    assert load(np.broadcast_to(np.uint8(1), shape)).profile.shape == shape


@pytest.mark.parametrize("axis", [-1, 1])
def test_every_verb_takes_channel_axis(tmp_path, axis):
    def moved(cube):
        return np.moveaxis(cube, 0, axis)

    cube = counts(4, 20, 30)
    mask = cube > 150
    expected = clearcube.denoise(cube, mask=mask)
    for wrap in (np.asarray, xarray.DataArray):
        result = clearcube.denoise(wrap(moved(cube)), mask=moved(mask), channel_axis=axis)
        np.testing.assert_array_equal(result, moved(expected))
    big = clearcube.upscale(np.ma.array(moved(cube), mask=moved(mask)), channel_axis=axis, **BICUBIC)
    np.testing.assert_array_equal(big.mask, moved(mask.repeat(2, 1).repeat(2, 2)))
    assert clearcube.info(moved(cube), channel_axis=axis) == clearcube.info(cube)
    truth = write_tiff(tmp_path / "truth.tif", cube)
    assert clearcube.score(moved(expected), truth, channel_axis=axis) == clearcube.score(expected, cube)
    series = [{day: moved(image) for day, image in each.items()} for each in arrays()]
    fused = clearcube.fuse(*series, dates=on(5), channel_axis=axis)[on(5)]
    np.testing.assert_allclose(fused, moved(clearcube.fuse(*arrays(), dates=on(5))[on(5)]), atol=1e-5)


@pytest.mark.parametrize("order", "CF")
def test_an_npy_file_keeps_its_order(tmp_path, run, refused, order):
    cube, path = counts(3, 20, 30), tmp_path / "in.npy"
    np.save(path, np.asarray(cube.transpose(1, 2, 0), order=order))
    refused("denoise", path, tmp_path / "out.npy", saying=["in.npy", "(20, 30, 3)", "--channel-axis"])
    refused("info", path, "--channel-axis", 3, saying=["--channel-axis is 3"])
    assert run("denoise", path, tmp_path / "out.npy", "--channel-axis", -1)[0] == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), clearcube.denoise(cube).transpose(1, 2, 0))


@pytest.mark.parametrize(
    "names",
    [
        ["download.B2.tif", "download.B8.tif", "download.B8A.tif", "download.B11.tif"],
        [f"MOD09GA.061_sur_refl_b0{band}_1_doy2020061_aid0001.tif" for band in (1, 2, 3, 7)],
        [f"Site A_{band}_2020-03-01.TIF" for band in ("Blue", "green", "red", "NIR")],
        [f"plot_b2_band_{band}.tif" for band in (1, 2, 9, 10)],
        [f"{band}nm.tif" for band in (450, 550, 900, 1000)],
        [f"2020-03-01-00_00_Sentinel-2_L2A_B0{band}_(Raw).tiff" for band in (2, 3, 4, 8)],
    ],
)
def test_files_named_by_band_are_one_scene(tmp_path, names):
    cube = counts(4)
    write_bands(tmp_path / "in", names, cube)
    np.testing.assert_array_equal(values(tmp_path / "in"), cube)
    (result,) = clearcube.denoise(tmp_path / "in", tmp_path / "out")
    np.testing.assert_array_equal(read(result), clearcube.denoise(cube))


def test_band_files_keep_their_own_gaps_types_and_quality(tmp_path):
    cube = counts(2)
    cube[0, 0, 0], cube[1, 0, 1] = -1, 0
    write_bands(tmp_path, ["a.B4.tif"], cube[:1], nodata=-1)
    write_bands(tmp_path, ["a.B8.tif"], cube[1:].astype("uint8"), nodata=0)
    write_bands(
        tmp_path, ["a.SCL.tif", "a.QA60.tif"], [np.where(np.indices((20, 30))[0] == 5, 9, 4).astype("uint8")] * 2
    )
    assert np.argwhere(np.isnan(values(tmp_path))).tolist() == [[0, 0, 0], [1, 0, 1]]
    assert np.isnan(values(tmp_path, variable="B08", clear=True)).sum(axis=2).tolist() == [
        [1, 0, 0, 0, 0, 30] + [0] * 14
    ]


def test_an_hls_granule_is_its_reflectance_under_its_fmask(tmp_path):
    layers = ["B04", "B05", "B09", "B10", "SZA", "VAA", "Fmask"]
    cube = counts(7)
    cube[6], cube[6, 3] = 64, 66
    write_bands(tmp_path, [f"HLS.L30.T10SEG.2020077T184512.v2.0.{layer}.tif" for layer in layers], cube)
    ((day, source),) = dated(f"{tmp_path}/HLS*", "--fine")
    assert (day, [(band.name, band.scale) for band in load(source).profile.bands]) == (
        on(16),
        [("B04", 1e-4), ("B05", 1e-4)],
    )
    expected = (cube[1] - cube[0]) / (cube[1] + cube[0])
    expected[3] = np.nan
    np.testing.assert_allclose(values(tmp_path, variable="NDVI", clear=True)[0], expected, atol=1e-6)


def test_a_product_gives_ndvi(tmp_path):
    product = products.landsat(tmp_path, on(0), landscape(7, 20, 30))
    scene = load(product, request=Request("red,nir"))
    red, nir = scene.profile.physical(scene.read(scene.profile.grid.window))
    np.testing.assert_allclose(values(product, variable="ndvi")[0], (nir - red) / (nir + red), atol=1e-6)


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf", "zarr"])
def test_a_packed_cube_stays_packed(tmp_path, engine):
    cube = as_cube(arrays()[0])[["B01"]]
    cube.B01[0, 0, 0] = np.nan
    packing = {"B01": {"dtype": "int16", "scale_factor": 1e-4, "_FillValue": -1, "grid_mapping": "spatial_ref"}}
    cube.B01.encoding = packing["B01"]
    path = tmp_path / ("cube.zarr" if engine == "zarr" else "cube.nc")
    cube.to_zarr(path, consolidated=False) if engine == "zarr" else cube.to_netcdf(path, engine=engine)
    scene = pickle.loads(pickle.dumps(load(dated(path, "--fine")[0][1])))
    assert scene.profile.encoding.dtype == "int16"
    np.testing.assert_allclose(scene.profile.physical(scene.read(scene.profile.grid.window)), cube.B01[:1], atol=6e-5)
    assert load(
        xarray.open_dataset(path, **{"consolidated": False} if engine == "zarr" else {}).isel(t=0)
    ).profile.grid.crs


@pytest.mark.parametrize("contents", [b"", b"CDF\x01\0\0", b"\x89HDF\r\n"])
def test_a_damaged_cube_is_refused(tmp_path, refused, contents):
    (tmp_path / "cube.nc").write_bytes(contents)
    arguments = "--fine", tmp_path / "cube.nc", "--coarse", tmp_path / "cube.nc", "--out", tmp_path / "out"
    refused("fuse", *arguments, saying=["cube.nc", "no whole netCDF"])


def test_numbered_pictures_are_bands_for_a_file_and_a_batch_for_a_folder(tmp_path, run, caplog):
    cube = counts(11, dtype="uint16")
    (tmp_path / "in").mkdir()
    for number, band in enumerate(cube, 1):
        Image.fromarray(band).save(tmp_path / "in" / f"object_{number}.png")
    for source in (tmp_path / "in", f"{tmp_path}/in/*.png"):
        result = clearcube.denoise(source, tmp_path / "cube.tif", overwrite=True)
        np.testing.assert_array_equal(read(result), clearcube.denoise(cube))
    assert "11 files as the bands" in caplog.text
    assert len(clearcube.upscale(tmp_path / "in", tmp_path / "out", **BICUBIC)) == 11
    assert run("denoise", *(tmp_path / "in" / f"object_{n}.png" for n in (3, 1)), tmp_path / "two.tif")[0] == 0
    np.testing.assert_array_equal(read(tmp_path / "two.tif"), clearcube.denoise(cube[[2, 0]]))


@pytest.mark.parametrize(
    ("names", "bands", "shift"),
    [
        (["plot_B1.tif", "plot_B2.tif"], 3, 0),
        (["plot_B1.tif", "plot_B2.tif"], 1, 30),
        (["ndvi_2020-03-01.tif", "ndvi_2020-03-02.tif"], 1, 0),
        (["north.tif", "south.tif"], 1, 0),
    ],
)
def test_a_folder_of_scenes_stays_a_batch(tmp_path, refused, names, bands, shift):
    for index, name in enumerate(names):
        write_tiff(tmp_path / name, counts(bands), **utm(index * shift))
    assert [scene.name for scene in rasters_in(tmp_path)] == names
    refused("denoise", tmp_path, tmp_path / "out.tif", saying=["several scenes"])


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return folder / "coarse", clearcube.fuse(*files(folder), dates=on(20))


def as_cube(images):
    centres = 15 + 30 * np.arange(96)
    coords = {"t": np.array(list(images), "datetime64[ns]"), "y": 5_800_000 - centres, "x": 500_000 + centres}
    bands = {f"B0{band + 1}": (("t", "y", "x"), [cube[band] for cube in images.values()]) for band in range(4)}
    return xarray.Dataset(bands, coords).rio.write_crs(UTM["crs"])


def band_files(images, folder):
    for day, cube in images.items():
        write_bands(folder / "in", [f"X.001_b{band}_doy{day:%Y%j}_aid0001.tif" for band in range(1, 5)], cube)
    return folder / "in"


def tiff_stack(images, folder):
    path = write_tiff(folder / "stack_2020-03-01_2020-04-10.tif", np.concatenate(list(images.values())), **UTM)
    with rasterio.open(path, "r+") as stack:
        stack.descriptions = [f"{day:%Y%m%d}T101021_T33UUU_B{band}" for day in images for band in range(1, 5)]
    return path


def envi_stack(images, folder):
    names = ", ".join(f"{colour} {day}" for colour in ("blue", "green", "red", "nir") for day in images)
    place = "map info = {UTM, 1, 1, 500000, 5800000, 30, 30, 33, North, WGS-84}"
    cube = np.stack(list(images.values()), axis=1).reshape(-1, 96, 96)
    return write_envi(folder / "stack.img", cube, f"band names = {{{names}}}\n{place}")


def netcdf(images, folder):
    as_cube(images).to_netcdf(folder / "cube.nc")
    return folder / "cube.nc"


def zarr(images, folder):
    as_cube(images).to_dataarray("band").drop_vars("band").to_dataset(name="image").to_zarr(
        folder / "cube.zarr", consolidated=False
    )
    return folder / "cube.zarr"


@pytest.mark.parametrize("stored", [band_files, tiff_stack, envi_stack, netcdf, zarr])
def test_a_series_gives_the_same_however_it_is_stored(tmp_path, expected, stored):
    result = clearcube.fuse(stored(arrays()[0], tmp_path), expected[0], tmp_path / "out", dates=on(20))[on(20)]
    np.testing.assert_allclose(read(result), expected[1][0], atol=1e-6)
    with rasterio.open(result) as written:
        assert (written.transform, written.crs) == (UTM["transform"], UTM["crs"])


def test_a_dataset_is_a_series_and_a_scene(expected):
    cube = as_cube(arrays()[0]).assign_attrs(site="Kranj")
    result = clearcube.fuse(cube, expected[0], dates=on(20))
    np.testing.assert_allclose(result.to_dataarray().transpose("t", ...), expected[1], atol=1e-6)
    scene = clearcube.denoise(cube.isel(t=0), variable="b4,B02")
    assert (list(scene.data_vars), scene.attrs, scene.rio.crs) == (["B04", "B02"], {"site": "Kranj"}, UTM["crs"])
    np.testing.assert_array_equal(scene.to_dataarray(), clearcube.denoise(arrays()[0][on(0)][[3, 1]]))
    with pytest.raises(clearcube.ClearcubeError, match="has 2 dates"):
        clearcube.denoise(cube)


def test_the_variable_also_chooses_among_the_coarse_layers(tmp_path):
    fine, coarse = arrays()
    for day, cube in coarse.items():
        for band, image in enumerate(cube, 1):
            write_tiff(tmp_path / f"{day}.B{band}.tif", image[None], **utm(size=RATIO))
    result = clearcube.fuse(as_cube(fine), tmp_path, variable="B03", dates=on(20))
    alone = clearcube.fuse(as_cube(fine), tmp_path, variable="B03", band_map=[2], dates=on(20))
    xarray.testing.assert_identical(result, alone)


def test_a_quality_layer_is_no_image_of_a_series(tmp_path):
    write_tiff(tmp_path / "2020-03-01_SCL.tif", counts(1))
    with pytest.raises(clearcube.ClearcubeError, match="give it with `mask`"):
        dated(tmp_path, "--fine")


def test_openeos_cube_is_a_series_under_its_scl(shared):
    path = shared / "products" / "openeo_field.nc"
    cube, pairs = xarray.open_dataset(path), dated(path, "--fine")
    assert [day for day, _ in pairs] == cube.t.dt.date.values.tolist()
    clear = cube.NDVI.where(cube.SCL.isin([2, 4, 5, 6, 7, 11]))
    np.testing.assert_array_equal([values(source, variable="NDVI", clear=True)[0] for _, source in pairs], clear)
    grid = load(pairs[0][1]).profile.grid
    assert (grid.affine @ (0.5, 0.5), rasterio.CRS.from_wkt(grid.crs)) == ((cube.x[0], cube.y[0]), cube.crs.crs_wkt)


def test_a_path_without_out_gives_a_dataarray(tmp_path):
    cube = counts(3)
    cube[:, 0, 0] = -1
    path = write_tiff(tmp_path / "in.tif", cube, nodata=-1, **UTM)
    with rasterio.open(path, "r+") as file:
        file.scales, file.descriptions = [1e-4] * 3, ["a", "b", "c"]
    result = clearcube.upscale(path, **BICUBIC)
    saved = rioxarray.open_rasterio(clearcube.upscale(path, tmp_path / "out.tif", **BICUBIC))
    xarray.testing.assert_equal(result, saved)
    assert (result.rio.crs, result.rio.nodata, result.rio.transform()) == (UTM["crs"], -1, saved.rio.transform())
    assert (result.scale_factor, result.long_name) == (1e-4, ("a", "b", "c"))


def test_info_and_score_print_as_short_tables(tmp_path):
    cube = counts(40)
    lines = repr(found := clearcube.info(cube)).splitlines()
    assert len(lines) < 24
    assert lines[-1] == "and 28 more, in `bands`"
    assert lines[-13].split()[0] == str(found.bands[0].index)
    scores = clearcube.score(cube + 1, cube, peak=100)
    assert [line.split()[0] for line in repr(scores).splitlines()] == ["PSNR", "40.00"]
    write_tiff(tmp_path / "a.tif", cube)
    assert [line.split()[0] for line in repr(clearcube.score(tmp_path, tmp_path)).splitlines()] == ["PSNR", "a", "mean"]
