"""Products as they are downloaded: stand-ins built to their layouts, and real files where there are any."""

import json
import math
import pickle
import shutil
import sys
import zipfile
from datetime import date
from xml.etree import ElementTree

import h5py
import numpy as np
import products
import pytest
import rasterio
import scipy.io
from rasterio.warp import Resampling, calculate_default_transform, reproject
from scenes import UTM, counts, landscape, read, rms, write_tiff
from seasons import on, truth

import clearcube
from clearcube.io.products import Request
from clearcube.io.scenes import product_of
from clearcube.raster.window import Window
from clearcube.sources.dated import date_of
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


REFLECTANCE = {"_FillValue": -28672, "valid_range": [-100, 16000], "scale_factor": 1e-4}
STATE = np.uint16([0, 1, 2, 3, 4, 8, 1 << 10, 1 << 13, 1 << 8, 3 << 8] * 60).reshape(20, 30)
CLOUDY = np.isin(STATE, [1, 2, 4, 1 << 10, 1 << 13, 3 << 8])


def granule(tmp_path, product, fields, metres=463.3127):
    suffix = ".h5" if product.startswith("V") else ".hdf"
    text = products.structure(rasterio.Affine(metres, 0, 0, 0, -metres, 6e6), (20, 30))
    return products.eos(tmp_path / f"{product}.A2020077.h18v03.061.2020335090000{suffix}", fields, text)


@pytest.mark.parametrize(
    ("product", "names", "state"),
    [
        ("MOD09A1", [f"sur_refl_b0{band}" for band in range(1, 8)], "sur_refl_state_500m"),
        ("MYD09Q1", ["sur_refl_b01", "sur_refl_b02"], "sur_refl_state_250m"),
        ("VNP09H1", [f"SurfReflect_I{band}" for band in (1, 2, 3)], "SurfReflect_State_500m"),
        ("VJ109A1", [f"SurfReflect_M{band}" for band in (5, 7, 10, 11)], "SurfReflect_State"),
    ],
)
def test_composites_of_reflectance(tmp_path, product, names, state):
    stored = counts(len(names))
    stored[0, 0, 0], stored[1, 0, 3] = -28672, 16001
    fields = {name: (image, REFLECTANCE) for name, image in zip(names, stored, strict=True)}
    path, expected = granule(tmp_path, product, fields | {state: (STATE, {})}), stored / 1e4
    expected[0, 0, 0] = expected[1, 0, 3] = np.nan
    np.testing.assert_allclose(physical(path), expected, rtol=1e-6)
    np.testing.assert_allclose(
        physical(path, variable="nir,red", clear=True), np.where(CLOUDY, np.nan, expected[1::-1])
    )
    with through_a_job(path, tmp_path) as result:
        assert (result.tags()["ACQUISITION_DATE"], result.bounds.top, result.nodata) == (str(DAY), 6e6, -28672)
        assert 640 <= wavelengths(result)[0] <= 672


def test_modis_at_250_m_takes_its_clouds_from_the_days_other_product(tmp_path, caplog):
    stored, dividing = counts(2), REFLECTANCE | {"scale_factor": 1e4}
    path = granule(tmp_path, "MOD09GQ", {f"sur_refl_b0{n}_1": (stored[n - 1], dividing) for n in (1, 2)})
    np.testing.assert_allclose(physical(path, clear=True), stored / 1e4, rtol=1e-6)
    assert "clouds are not masked" in caplog.text
    granule(tmp_path, "MOD09GA", {"state_1km_1": (STATE[:10, :15].copy(), {})})
    assert (np.isnan(physical(path, clear=True)) == CLOUDY[:10, :15].repeat(2, 0).repeat(2, 1)).all()


def test_daily_viirs_has_two_pixel_sizes(refused, tmp_path):
    fine, coarse, flags = counts(2), counts(3, 10, 15), np.zeros((2, 10, 15), "uint8")
    flags[0, 0, :4], flags[1, 1, :4] = (0b0011, 0b0111, 0b1011, 0b1111), (0b0101, 0b1000, 0b100000, 0b1000000)
    names = ["I1", "I2", "M3", "M5", "M7"]
    old = {"_FillValue": -28672, "Scale": 1e-4, "valid_range": np.bytes_("-100 - 16000")}
    fields = {f"SurfReflect_{name}_1": (image, old) for name, image in zip(names, [*fine, *coarse], strict=True)}
    path = granule(tmp_path, "VNP09GA", fields | {f"SurfReflect_QF{n}_1": (flags[n - 1], {}) for n in (1, 2)})
    for variable, expected in ((None, fine), ("red,nir", fine), ("1km", coarse), ("blue,red,nir", coarse)):
        np.testing.assert_allclose(physical(path, variable=variable), expected / 1e4, rtol=1e-6)
    assert np.argwhere(np.isnan(physical(path, clear=True)[0, ::2, ::2])).tolist() == [[0, 2], [0, 3], [1, 1], [1, 3]]
    refused("info", path, "--variable", "I1,M3", saying=["no one pixel size", "500m, 1km"])


def test_vegetation_indices_and_temperatures(tmp_path):
    stored, reliability = counts(3), (np.arange(600) % 4).astype("int8").reshape(20, 30)
    stored[0, 0, 0], stored[2, 0, 1] = -3000, -1000
    fields = {
        f"250m 16 days {name}": (image, {"_FillValue": fill, "scale_factor": 1e4, "add_offset": 0})
        for name, image, fill in zip(("NDVI", "EVI", "NIR reflectance"), stored, (-3000, -3000, -1000), strict=True)
    }
    path = granule(tmp_path, "MOD13Q1", fields | {"250m 16 days pixel reliability": (reliability, {})})
    expected = np.where(stored < 0, np.nan, stored / 1e4)
    np.testing.assert_allclose(physical(path), expected[:1], rtol=1e-6)
    np.testing.assert_allclose(physical(path, variable="NDVI,evi,nir"), expected, rtol=1e-6)
    assert (np.isnan(physical(path, variable="evi", clear=True)) == (reliability == 3)).all()
    heat, facts = (
        counts(2, dtype="uint16") + 14000,
        {"_FillValue": 0, "scale_factor": 0.02, "valid_range": [7500, 65535]},
    )
    path = granule(tmp_path, "MOD11A1", {"LST_Day_1km": (heat[0], facts), "LST_Night_1km": (heat[1], facts)})
    np.testing.assert_allclose([physical(path)[0], physical(path, variable="night")[0]], heat * 0.02, rtol=1e-6)
    assert load(path).profile.bands[0].unit == "K"


def test_the_global_grid_has_its_corners_in_degrees_minutes_and_seconds(tmp_path):
    text = "UpperLeftPointMtrs=(-180000000.0,90000000.0)\nLowerRightMtrs=(180000000.0,-60030000.0)\nProjection=GCTP_GEO"
    path = products.eos(tmp_path / "MOD13C1.hdf", {"CMG 0.05 Deg 16 days NDVI": (counts(1)[0], REFLECTANCE)}, text)
    with through_a_job(path, tmp_path) as result:
        assert (result.crs, tuple(result.bounds)) == ("EPSG:4326", pytest.approx((-180, -60.5, 180, 90)))


@pytest.mark.parametrize(
    ("name", "scale", "tags", "common", "right"),
    [
        ("MOD09GA.061_sur_refl_b02_1_doy2020077_aid0001.tif", 1, {"scale_factor": "0.0001"}, "nir", 1e-4),
        ("MOD09GA.A2020077.h18v03.061.band.tif", 1e4, {"long_name": "500m Surface Reflectance Band 1"}, "red", 1e-4),
        ("MOD13Q1.A2020077.h18v03.061.2020335090000_250m_16_days_NDVI.tif", 1e-4, {}, "ndvi", 1e-4),
        ("HLS.S30.T10SEG.2020077T184512.v2.0.B8A.tif", 1, {}, "nir", 1e-4),
        ("HLS.L30.T10SEG.2020077T184512.v2.0.B05.tif", 1e-4, {}, "nir", 1e-4),
        ("HLSL30.020_B10_doy2020077_aid0001_10N.tif", 1, {}, "thermal", 0.01),
        ("LT05_CU_003008_20200317_20210504_C01_V01_SRB4.tif", 1, {}, "nir", 1e-4),
    ],
)
def test_a_band_as_a_geotiff_is_known_by_its_name(tmp_path, caplog, name, scale, tags, common, right):
    with rasterio.open(write_tiff(tmp_path / name, counts(1), **UTM), "r+") as raster:
        raster.scales = [scale]
        raster.update_tags(**tags)
    with through_a_job(tmp_path / name, tmp_path) as result:
        assert (result.scales, result.tags(1)["common_name"], caplog.text) == ((right,), common, "")


def test_landsat_opens_with_any_one_form_of_its_metadata_or_says_that_it_has_none(tmp_path, caplog):
    cube = landscape(7, 20, 30)
    mtl = products.landsat(tmp_path / "in", DAY, cube)
    groups = {}
    for key, value in (line.strip().split(" = ") for line in mtl.read_text().splitlines()[1:-2]):
        entries = groups.setdefault(value, {}) if key == "GROUP" else groups[list(groups)[-1]]
        entries[key] = value.strip('"')
    mtl.with_suffix(".json").write_text(json.dumps({"LANDSAT_METADATA_FILE": groups}, sort_keys=True))
    parts = [f"<{g}>{''.join(f'<{k}>{v}</{k}>' for k, v in each.items())}</{g}>" for g, each in groups.items()]
    mtl.with_suffix(".xml").write_text(f"<LANDSAT_METADATA_FILE>{''.join(parts)}</LANDSAT_METADATA_FILE>")
    for suffix in (".txt", ".xml", ".json"):
        np.testing.assert_allclose(physical(mtl.parent), cube, atol=2e-5)
        mtl.with_suffix(suffix).unlink()
    assert not caplog.text
    np.testing.assert_allclose(physical(next(mtl.parent.glob("*B4.TIF"))), cube[3:4], atol=2e-5)
    level1 = products.landsat(tmp_path / "l1", DAY, cube, level="L1TP")
    level1.unlink()
    assert load(next(level1.parent.glob("*B4.TIF"))).profile.bands[0].scale == 1
    load(write_tiff(tmp_path / "ENMAP01-____L2A-DT1_20220724T104526Z-SPECTRAL_IMAGE.TIF", counts()))
    assert [each.getMessage().count("is part of a product") for each in caplog.records] == [1, 1, 1]


def test_a_tile_of_analysis_ready_data(tmp_path, caplog):
    cube, cloudy, tile = landscape(7, 20, 30), np.eye(20, 30, dtype=bool), "LC08_CU_003008_20200317_20210504_02"
    products.landsat(folder := tmp_path / "in", DAY, cube, cloudy).unlink()
    for file in list(folder.iterdir()):
        file.rename(folder / (tile + file.name[40:]))
    write_tiff(folder / f"{tile}_ST_B10.TIF", np.full((1, 20, 30), 44000, "uint16"), **UTM)
    (folder / f"{tile}.xml").write_text("<ARD_METADATA/>")
    np.testing.assert_allclose(physical(folder, clear=True), np.where(cloudy, np.nan, cube), atol=2e-5)
    assert physical(folder, variable="temperature").mean() == pytest.approx(299.39, abs=0.01)
    assert (load(folder).profile.tags["ACQUISITION_DATE"], caplog.text) == (str(DAY), "")


@pytest.mark.parametrize("form", ["_COG.tiff", "_COG.TIF", ".GEOTIFF"])
def test_enmap_has_its_units_under_each_of_its_names(tmp_path, form):
    image = next(products.enmap(tmp_path, stored := counts(), CENTRES).glob("*IMAGE.TIF"))
    image = image.rename(image.with_name(image.stem + form))
    for source in (image, image.parent):
        np.testing.assert_allclose(physical(source), stored / 1e4, rtol=1e-6)


def test_emit_lies_on_the_map_by_its_lookup_table(refused, tmp_path):
    path = products.emit(tmp_path, cube := counts(5, 150, 160, "float32"), CENTRES)
    refused("info", path, "--variable", "map", saying=["leave out --variable"])
    row, column = np.indices((210, 220))
    down, across = (np.rint(each).astype("int32") for each in (0.9 * row + 0.4 * column - 60, 0.9 * column - 0.4 * row))
    inside = (down >= 0) & (down < 150) & (across >= 0) & (across < 160)
    with h5py.File(path, "r+") as file:
        file["location/glt_y"], file["location/glt_x"] = (down + 1) * inside, (across + 1) * inside
        file.attrs["geotransform"] = [-116, 5e-4, 0, 32, 0, -5e-4]
    expected = np.where(inside, cube[:, down * inside, across * inside], np.nan)
    np.testing.assert_array_equal(physical(path, variable="map"), expected)
    part = Window(50, 60, 170, 200)
    np.testing.assert_array_equal(load(path, request=Request("map")).floats(part), expected[part.slices])
    with through_a_job(path, tmp_path, variable="map") as result:
        assert (result.crs, result.transform[:6]) == ("EPSG:4326", (2.5e-4, 0, -116, 0, -2.5e-4, 32))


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


def test_every_real_landsat_product_has_the_reflectance_that_its_mtl_gives(shared, run, tmp_path):
    folder = shared / "products/landsat"
    for mtl in sorted(folder.glob("*/*MTL.txt")):
        entries = dict(reversed([line.strip().split(" = ") for line in mtl.read_text().splitlines() if " = " in line]))
        level2, red = "_L2" in mtl.name, 4 if "LC08" in mtl.name else 3
        sun = 1 if level2 else math.sin(math.radians(float(entries["SUN_ELEVATION"])))
        for variable, number in [("red", red), *[("pan", 8)] * (not level2)]:
            stored = read(mtl.with_name(entries[f"FILE_NAME_BAND_{number}"].strip('"')))
            gain, bias = (float(entries[f"REFLECTANCE_{term}_BAND_{number}"]) for term in ("MULT", "ADD"))
            expected = np.where(stored > 0, (stored * gain + bias) / sun, np.nan)
            np.testing.assert_allclose(physical(mtl, variable=variable), expected, atol=1e-6)
        heat = physical(mtl, variable="temperature" if level2 else "thermal")
        assert 270 < np.nanmedian(heat) < 305 if level2 else 4 < np.nanmedian(heat) < 12
    for source in [*folder.glob("L*"), *folder.glob("marburg*/*MTL.txt"), *shared.glob("products/sentinel2/*.zip")]:
        assert run("info", source)[0] == 0
        with through_a_job(source, tmp_path, overwrite=True):
            assert np.nanmean(physical(tmp_path / "out.tif")) == pytest.approx(np.nanmean(physical(source)), rel=0.01)


def test_sentinel2s_real_metadata_of_every_baseline(shared, tmp_path):
    for index, source in enumerate(sorted(shared.glob("products/sentinel2/*/MTD*"))):
        (safe := tmp_path / str(index)).mkdir()
        root = ElementTree.parse(shutil.copyfile(source, safe / source.name))
        name = next(each.text for each in root.iter("IMAGE_FILE") if each.text.endswith(("B04", "B04_10m")))
        (safe / name).parent.mkdir(parents=True)
        suffix = ".tif" if 'imageFormat="GeoTIFF"' in source.read_text("utf-8") else ".jp2"
        write_tiff(safe / (name + suffix), np.uint16([[[0, 3000, 65535]]]), **UTM)
        expected = 0.2 if float(root.findtext(".//PROCESSING_BASELINE")) >= 4 else 0.3
        np.testing.assert_allclose(physical(safe), [[[np.nan, expected, np.nan]]], atol=1e-6)


@pytest.mark.parametrize(("level", "first"), [("1B", 0.048697), ("1C", 0.048909), ("2A", 0.1)])
def test_enmaps_real_metadata(shared, tmp_path, caplog, level, first):
    with zipfile.ZipFile(shared / f"products/enmap/enmap_L{level}_gtif_qualification.zip") as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if "QL_" not in name])
    for image in tmp_path.glob("*/*.TIF"):
        bands = {"VNIR": 88, "SWIR": 130}.get(image.stem[-4:], 218)
        write_tiff(image, np.full((bands, 4, 5), 1000, "int16" if level == "2A" else "uint16"))
    values = physical(folder := next(tmp_path.iterdir()))
    assert (len(values), values[0, 0, 0]) == (218, pytest.approx(first, abs=1e-6))
    if level == "1B":
        assert "20 rows" in caplog.text
        np.testing.assert_array_equal(physical(folder, variable="swir"), values[88:])
        image = next(folder.glob("*SWIR.TIF"))
        assert load(image).profile.bands[0].wavelength == 904.78
        rasterio.open(image, "w", "GTiff", 1000, 1024, 130, dtype="uint16", sparse_ok=True).close()
        with rasterio.transform.RPCTransformer(dict(load(image).profile.grid.rpcs)) as rpcs:
            assert rpcs.xy(0, 0, 1040) == pytest.approx((10.794, 47.783), abs=1e-3)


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
