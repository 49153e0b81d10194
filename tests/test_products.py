"""Products as they are downloaded: stand-ins built to their layouts, and real files where there are any."""

import json
import pickle
import shutil
import sys
from datetime import date

import h5py
import numpy as np
import products
import pytest
import rasterio
import scipy.io
from rasterio.warp import Resampling, calculate_default_transform, reproject
from scenes import UTM, counts, landscape, read, rms
from seasons import on, truth

import clearcube
from clearcube.io.products import Request
from clearcube.io.scenes import product_of
from clearcube.raster.window import Window
from clearcube.sources.dates import date_of
from clearcube.sources.scenes import load

CENTRES = np.array([450.0, 550, 950, 940, 2200])
DAY = date(2020, 3, 17)


def physical(path, **request):
    scene = pickle.loads(pickle.dumps(load(path, request=Request(**request))))
    return scene.profile.physical(scene.read(scene.profile.grid.window))


def through_a_job(source, tmp_path, **options):
    """As GDAL reads the result."""
    return rasterio.open(clearcube.upscale(source, tmp_path / "out.tif", scale=2, method="bicubic", **options))


def wavelengths(raster):
    return [float(raster.tags(band)["wavelength"]) for band in raster.indexes]


def test_landsat_opens_by_its_folder_its_mtl_or_a_band(tmp_path):
    cube, cloudy = landscape(7, 20, 30), np.eye(20, 30, dtype=bool)
    mtl = products.landsat(tmp_path / "scène 1", DAY, cube, cloudy)
    mtl.write_bytes(mtl.read_bytes().replace(b"\n", b"\r\n"))
    for source in (mtl, mtl.parent):
        np.testing.assert_allclose(physical(source), cube, atol=2e-5)
    np.testing.assert_allclose(physical(next(mtl.parent.glob("*B4.TIF"))), cube[3:4], atol=2e-5)
    np.testing.assert_allclose(physical(mtl, variable="NIR, b4"), cube[[4, 3]], atol=2e-5)
    assert (np.isnan(physical(mtl, clear=True)) == cloudy).all()
    with through_a_job(mtl.parent, tmp_path) as result:
        assert (result.descriptions[3], result.scales[3], result.offsets[3], result.nodata) == ("red", 2.75e-5, -0.2, 0)
    level1 = load(products.landsat(tmp_path / "l1", DAY, cube, level="L1TP")).profile.bands[0]
    assert (level1.scale, level1.offset) == pytest.approx((4e-5, -0.2))


@pytest.mark.parametrize("offset", [-1000, 0])
def test_sentinel2_opens_by_its_safe_folder_or_a_band(refused, tmp_path, offset):
    stored = dict(zip([("B04", 10), ("B08", 10)], counts(2, 40, 60, "uint16") + 1000, strict=True))
    stored |= dict(zip([("B04", 20), ("B11", 20)], counts(2, 20, 30, "uint16") + 1000, strict=True))
    classes = np.arange(600, dtype="uint16").reshape(20, 30).astype("uint8") % 12
    safe = products.sentinel2(tmp_path, stored, classes, offset)
    expected = [(image.astype(int) + offset) / 10000 for image in stored.values()]
    np.testing.assert_allclose(physical(safe), expected[:2], atol=1e-6)
    for variable in ("20m", "b4,B11"):
        np.testing.assert_allclose(physical(safe, variable=variable), expected[2:], atol=1e-6)
    np.testing.assert_allclose(physical(next(safe.rglob("*B08_10m.jp2")))[0], expected[1], atol=1e-6)
    cloudy = np.isin(classes, [1, 3, 8, 9, 10]).repeat(2, 0).repeat(2, 1)
    scene, part = load(safe, request=Request(clear=True)), Window(3, 5, 18, 22)
    assert (np.isnan(scene.floats(part)) == cloudy[part.slices[1:]]).all()
    stranger = shutil.copy(next(safe.rglob("*B08_10m.jp2")), safe / "T33UUU_20190101T101010_B08_10m.jp2")
    assert (load(stranger).profile.bands[0].scale, load(stranger).profile.encoding.nodata) == (1, 0)
    assert date_of(safe / "MTD_MSIL2A.xml") == date(2022, 10, 5)
    refused("info", safe, "--variable", "B08,B11", saying=["no one pixel size"])


@pytest.mark.parametrize("suffix", [".jp2", ".tif"])
@pytest.mark.parametrize("level", ["1C", "2A"])
def test_sentinel2_gives_each_band_at_its_own_size_and_saturation_as_a_gap(tmp_path, caplog, level, suffix):
    sizes = {"B02": 10, "B08": 10, "B8A": 20, "B11": 20, "B01": 60, "B09": 60}
    stored = {(band, size): counts(1, 360 // size, 480 // size, "uint16")[0] + 1000 for band, size in sizes.items()}
    stored["B11", 20][2, 3] = 65535
    safe = products.sentinel2(tmp_path, stored, np.zeros((18, 24), "uint8") if level == "2A" else None, suffix=suffix)
    expected = [np.where(image == 65535, np.nan, (image - 1000.0) / 10000) for image in stored.values()]
    for first, variable in ((0, None), (0, "blue,nir"), (2, "B8A,B11"), (2, "nir,swir1"), (4, "B01,B09")):
        np.testing.assert_allclose(physical(safe, variable=variable), expected[first : first + 2], atol=1e-6)
    band = load(file := next(safe.rglob(f"*B11*{suffix}"))).profile.bands[0]
    assert (band.name, band.tags["common_name"], band.wavelength, band.offset) == ("B11", "swir1", 1614, -0.1)
    assert (product_of(safe), product_of(file), caplog.text) == ("sentinel2", None, "")
    assert np.isnan(physical(shutil.copy(file, tmp_path))).sum() == 1
    assert "has no MTD_MSIL" in caplog.text


@pytest.mark.parametrize(("level", "scale"), [("2D", 1e-4), ("2C", 1e-4), ("1", 0.1)])
def test_prisma_has_a_panchromatic_band(tmp_path, level, scale):
    path = products.prisma(tmp_path, stored := counts(dtype="uint16"), CENTRES, level)
    np.testing.assert_allclose(physical(path, variable="pan")[:, ::6, ::6], stored[:1] * scale, rtol=1e-6)
    if level == "2D":
        assert load(path, request=Request("pan")).profile.grid.transform == (5, 0, 500_000, 0, -5, 5_800_000)


def test_enmap_emit_prisma_and_neon_keep_their_units_wavelengths_and_place(tmp_path):
    stored = counts()
    unsigned = stored.astype("uint16")
    cases = {
        products.enmap(tmp_path, stored, CENTRES): (stored / 1e4, -32768),
        products.neon(tmp_path, stored, CENTRES): (stored / 1e4, -9999),
        products.prisma(tmp_path, unsigned, CENTRES, "2D"): (0.1 + stored / 1e5, 0),
        products.prisma(tmp_path, unsigned, CENTRES, "2C"): (0.1 + stored / 1e5, 0),
        products.prisma(tmp_path, unsigned, CENTRES, "1"): (stored / 100 - 2, 0),
        products.emit(tmp_path, stored.astype("float32"), CENTRES): (stored, -9999),
    }
    for index, (path, (expected, nodata)) in enumerate(cases.items()):
        np.testing.assert_allclose(physical(path), expected, atol=1e-6)
        with through_a_job(path, tmp_path, overwrite=True) as result:
            assert (wavelengths(result), result.nodata) == (list(CENTRES), nodata)
            if index < 3:
                assert (result.crs, result.transform) == (UTM["crs"], UTM["transform"] * rasterio.Affine.scale(0.5))
            else:
                place = rasterio.transform.from_gcps(result.gcps[0]) * (2 * 7.5, 2 * 3.5)
                assert place == pytest.approx([axis[3, 7] for axis in products.lat_lon(20, 30)[::-1]], abs=1e-6)
            if index in (1, 5):
                assert [result.tags(band)["bbl"] for band in (1, 2)] == ["0", "1"]
    assert date_of(next(next(iter(cases)).glob("*.XML"))) == date(2022, 7, 24)


@pytest.mark.parametrize("version", [5, 7.3])
def test_matlab_cubes_and_matrices(refused, tmp_path, version):
    def saved(**variables):
        if version == 5:
            scipy.io.savemat(tmp_path / "x.mat", variables)
        else:
            with h5py.File(tmp_path / "x.mat", "w", userblock_size=512) as file:
                for name, array in variables.items():
                    file[name] = np.atleast_2d(array).T
                    kind = {"float64": "double", "float32": "single"}.get(array.dtype.name, array.dtype.name)
                    file[name].attrs["MATLAB_class"] = np.bytes_(kind)
        return tmp_path / "x.mat"

    cube = counts()
    image, sizes = cube.transpose(1, 2, 0), {"nRow": np.uint8([20]), "nCol": np.uint8([30])}
    np.testing.assert_array_equal(physical(saved(scene=image, labels=cube[0], wavelength=CENTRES)), cube)
    assert load(tmp_path / "x.mat").profile.nanometres.tolist() == list(CENTRES)
    np.testing.assert_array_equal(physical(tmp_path / "x.mat", variable="labels"), cube[:1])
    matrix = cube.reshape(5, -1, order="F")
    np.testing.assert_array_equal(physical(saved(Y=matrix, A=matrix[:2] / 9, **sizes)), cube)
    np.testing.assert_array_equal(physical(saved(X=matrix.T, **sizes)), cube)
    refused("info", saved(noisy=image + 1, clean=image), saying=["several", "--variable", "noisy (20x30x5)"])
    np.testing.assert_array_equal(physical(tmp_path / "x.mat", variable="clean"), cube)
    refused("info", tmp_path / "x.mat", "--variable", "other", saying=["'other'", "clean"])
    refused("info", saved(labels=cube[0]), saying=["no image cube", "labels"])


@pytest.mark.parametrize("daily", [True, False], ids=["MOD09GA", "MCD43A4"])
def test_a_landsat_folder_and_a_modis_folder_fuse_with_no_further_option(run, tmp_path, daily):
    def ground(step):
        return truth(step, 7, 320)

    cloudy = np.zeros((320, 320), bool)
    cloudy[40:90, 100:200] = True
    products.landsat(tmp_path / "landsat" / "first", on(0), np.where(cloudy, 1.2, ground(0)), cloudy)
    products.landsat(tmp_path / "landsat", on(40), ground(40))
    products.landsat(tmp_path / "landsat", on(10), ground(10))
    bounds = rasterio.transform.array_bounds(320, 320, UTM["transform"])
    grid, *sizes = calculate_default_transform(UTM["crs"], products.SINUSOIDAL, 320, 320, *bounds, resolution=463.3127)
    (tmp_path / "modis é").mkdir()
    for step in (0, 10, 30, 40):
        coarse = np.full((7, *(size + size % 2 for size in sizes[::-1])), np.nan, "float32")
        target = {"dst_crs": products.SINUSOIDAL, "dst_transform": grid, "dst_nodata": np.nan}
        reproject(
            ground(step)[[3, 4, 1, 2, 4, 5, 6]],
            coarse,
            UTM["transform"],
            None,
            None,
            UTM["crs"],
            **target,
            resampling=Resampling.average,
        )
        state = np.zeros(coarse[0, ::2, ::2].shape) if daily else None
        if daily and step == 30:
            state[4:6, 5:7], coarse[:, 8:12, 10:14] = 1, 1.5
        products.modis(tmp_path / "modis é", on(step), coarse, grid, state)
    status, _, error = run("fuse", "--fine", tmp_path / "landsat", "--coarse", tmp_path / "modis é", "--out", tmp_path)
    assert status == 0, error
    for step, limit in ((0, 0.005), (30, 0.4 * rms(ground(30) - ground(10)))):
        assert rms(physical(tmp_path / f"fused_{on(step)}.tif") - ground(step)) < limit


def test_a_folder_of_products_is_a_batch(tmp_path):
    (folder := tmp_path / "in").mkdir()
    products.landsat(folder / "one", DAY, landscape(3, 20, 30))
    products.enmap(folder, counts(), CENTRES)
    products.neon(folder, counts(), CENTRES)
    names = [path.name for path in clearcube.upscale(folder, tmp_path / "out", scale=2, method="bicubic")]
    assert [name[:4] + name[-7:] for name in names] == ["ENMA14Z.tif", "NEONnce.tif", "LC08_T1.tif"]


def test_damaged_products_are_refused(refused, tmp_path, monkeypatch):
    mtl = products.landsat(tmp_path / "landsat", DAY, landscape(2, 20, 30))
    refused("info", mtl, "--variable", "swir1", saying=["'swir1'", "B1, coastal"])
    hdf = products.modis(tmp_path, DAY, landscape(7, 20, 30), UTM["transform"])
    scipy.io.savemat(tmp_path / "x.mat", {"cube": counts()}, do_compression=True)
    files = [mtl, hdf, tmp_path / "x.mat", products.neon(tmp_path, counts(), CENTRES)]
    files += [
        next(products.enmap(tmp_path, counts(), CENTRES).glob("*.XML")),
        products.emit(tmp_path, counts(), CENTRES),
    ]
    for path in files:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        refused("info", path, saying=[path.name, "again"])
    shutil.make_archive(tmp_path / "bundle", "tar", mtl.parent)
    refused("info", tmp_path / "bundle.tar", saying=["bundle.tar", "MTL", "again"])
    refused("info", next(mtl.parent.glob("*QA*")), "--variable", "x", saying=["leave out --variable"])
    monkeypatch.setitem(sys.modules, "pyhdf.SD", None)
    refused("info", hdf, saying=["pip install 'clearcube[modis]'"])


REAL = {
    "landsat_c2": ((4, 512, 512), 0, "EPSG:32618", 2.75e-5, -0.2, 482, 0.693),
    "sentinel2": ((1, 1830, 1830), 0, "EPSG:32629", 1e-4, -0.1, 664.6, 0.6),
    "sentinel2/*.jp2": ((1, 1830, 1830), 0, "EPSG:32629", 1e-4, -0.1, 664.6, 0.6),
    "modis/*.hdf": ((7, 2400, 2400), -28672, "Sinusoidal", 1e-4, 0, 645, 0.003),
    "hdf/*.nc": ((3, 32, 32), -9999, "", 1, 0, 0, 1),
    "hdf/*.h5": ((426, 30, 30), -9999, "EPSG:32611", 1e-4, 0, 383.53, 1),
}


@pytest.mark.parametrize(("pattern", "answer"), REAL.items())
def test_real_products_give_the_right_answers(shared, run, pattern, answer):
    shape, nodata, crs, scale, offset, centre, valid = answer
    found = json.loads(run("info", next((shared / "formats").glob(pattern)), "--json")[1])
    first = next(band for band in found["bands"] if band["band"] == 1)
    assert ((len(found["bands"]), found["rows"], found["columns"]), found["nodata"]) == (shape, nodata)
    assert crs in (found["crs"] or "")
    assert (first["scale"], first["offset"], first["wavelength"] or 0) == pytest.approx(
        (scale, offset, centre), rel=1e-4
    )
    assert first["valid"] == pytest.approx(valid, abs=0.01)


def test_real_products_lie_the_right_way_up_and_in_the_right_place(shared):
    folder = shared / "formats"
    with h5py.File(emit := next(folder.glob("hdf/*.nc"))) as file:
        np.testing.assert_array_equal(physical(emit), np.moveaxis(file["reflectance"], 2, 0))
    np.testing.assert_allclose(
        physical(folder / "hdf/neon_sjer.h5") * 1e4, read(shared / "cubes/neon_sjer.tif"), atol=0.01
    )
    assert load(folder / "hdf/neon_sjer.h5").profile.grid.transform == (1, 0, 257000, 0, -1, 4112000)
    modis = load(next(folder.glob("modis/*.hdf"))).profile
    assert modis.grid.transform == pytest.approx((463.3127, 0, -4447802.079, 0, -463.3127, -8895604.157))
    assert modis.tags["ACQUISITION_DATE"] == "2008-10-22"
    expected = np.load(folder / "derived/truth_bands_rows_cols.npy")
    np.testing.assert_array_equal(np.nan_to_num(physical(folder / "derived/cube_v73.mat"), nan=-9999), expected)
    np.testing.assert_array_equal(
        physical(folder / "derived/bands_by_pixels.mat"), read(shared / "cubes/jasper.tif")[::9]
    )


REFUSED = {"cint16": "complex", "cog_cmap": "palette", "not_an_image": "no image", "all-nodata": "no valid pixel"}
REFUSED |= dict.fromkeys(["inverted_lat", "MCD43A4"], "no valid pixel")


def test_every_real_file_passes_a_job_or_is_refused_for_its_cause(shared, run, tmp_path):
    for path in sorted((shared / "formats").glob("*/*")):
        status, _, error = run(
            "upscale", path, tmp_path / "out.tif", "--scale", 2, "--method", "bicubic", "--overwrite"
        )
        cause = next((cause for name, cause in REFUSED.items() if path.name.startswith(name)), None)
        assert (status, cause is None or cause in error) == (int(bool(cause)), True), (path, error)
