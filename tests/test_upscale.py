"""What upscale does to pixels and to their place."""

import re
from pathlib import Path

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer
from scenes import UTM, counts, fields, noisy, read, rms, write_envi, write_tiff
from scipy.ndimage import gaussian_filter

import clearcube
from clearcube.methods.upscale import SCALES
from clearcube.methods.upscale import mtf as estimation
from clearcube.ops.resampling import resize
from clearcube.ops.sensor import Sensor

SAMPLE = Path(clearcube.__file__).parent / "data" / "indian_pines.tif"


def pillow_resize(cube, rows, columns):
    return np.stack([Image.fromarray(band).resize((columns, rows), Image.Resampling.BICUBIC) for band in cube])


def gain(result, baseline, truth):
    return 20 * np.log10(rms(baseline - truth) / rms(result - truth))


@pytest.mark.parametrize("scale", SCALES)
def test_bicubic_agrees_with_pillow_both_ways(scale):
    cube = np.random.default_rng(0).random((2, 24 * scale, 40 * scale), "float32")
    small = Sensor(scale).observe(cube)
    np.testing.assert_allclose(small[:, 2:-2, 2:-2], pillow_resize(cube, 24, 40)[:, 2:-2, 2:-2], atol=1e-5)
    inner = np.s_[:, 2 * scale : -2 * scale, 2 * scale : -2 * scale]
    big = clearcube.upscale(small, scale=scale, method="bicubic")
    np.testing.assert_allclose(big[inner], pillow_resize(small, *cube.shape[1:])[inner], atol=1e-5)


@pytest.mark.parametrize("mtf", [0.1, 0.3, 0.6])
def test_the_sensor_passes_that_share_at_the_nyquist_frequency(mtf):
    wave = np.tile(np.sin(np.pi * (np.arange(160, dtype="float32") + 0.5) / 4), (1, 8, 1))
    np.testing.assert_allclose(abs(Sensor(4, mtf).observe(wave)[..., 5:-5]), mtf, rtol=0.01)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("bands", [1, 3, 4, 40])
def test_auto_beats_a_smooth_enlargement_and_gives_back_its_input(scale, bands):
    truth, sensor = fields(bands, 48 * scale), Sensor(scale)
    small = sensor.observe(truth)
    result = clearcube.upscale(small, scale=scale, mtf="bicubic")
    assert gain(result, sensor.enlarge(small), truth) > (1 if scale < 6 else 0.1)
    np.testing.assert_allclose(sensor.observe(result), small, atol=1e-5 if bands < 16 else 1e-4)


@pytest.mark.parametrize(("mtf", "sigma"), [(0.3, 0.001), (0.15, 0.001), (0.6, 0.001), (0.3, 0.02)])
@pytest.mark.parametrize("bands", [3, 40])
def test_a_sensors_blur_is_undone_as_far_as_its_noise_allows(mtf, sigma, bands):
    truth = fields(bands, 240)
    blur = 3 * np.sqrt(-2 * np.log(mtf)) / np.pi
    small = noisy(gaussian_filter(truth, (0, blur, blur))[:, 1::3, 1::3], sigma)
    result = clearcube.upscale(small, scale=3, mtf=mtf)
    assert gain(result, clearcube.upscale(small, scale=3, mtf="bicubic"), truth) > 0.1
    assert gain(result, resize(small, 240, 240), truth) > 0.5
    assert rms(gaussian_filter(result, (0, blur, blur))[:, 1::3, 1::3] - small) < 1.2 * sigma


@pytest.mark.parametrize("bands", [3, 30])
def test_a_noisy_band_gets_no_chequer(bands):
    cube = fields(bands, 64)
    cube[0] = noisy(cube[0], 0.1)
    assert rms(np.diff(clearcube.upscale(cube, scale=4)[0])) < 0.7 * rms(np.diff(Sensor(4).enlarge(cube)[0]))


@pytest.mark.parametrize("mtf", ["bicubic", 0.3])
def test_a_ship_on_a_noisy_sea_stays(mtf):
    sea = noisy(np.zeros((3, 64, 64)), 1)
    sea[0, 30:32, 20:24] += 40
    back = Sensor(2, None if mtf == "bicubic" else mtf).observe(clearcube.upscale(sea, scale=2, mtf=mtf))
    assert abs(back - sea).max() < 4


def test_nothing_is_invented_on_flat_ground_or_in_other_bands():
    cube = np.full((3, 80, 80), 100.0)
    cube[:, :20] = 100 + 20 * fields(3, 80)[:, :20]
    plain = clearcube.upscale(cube, scale=4)
    np.testing.assert_allclose(plain[:, 220:], 100, atol=1e-4)
    cube[0, 60, 40] += 5
    change = abs(clearcube.upscale(cube, scale=4) - plain)[:, 200:].max(axis=(1, 2))
    assert change[1:].max() < 0.001 * change[0]


def test_one_nan_costs_one_pixel():
    cube = fields(8, 60)
    clean = clearcube.upscale(cube, scale=3)
    cube[2, 30, 31] = np.nan
    result = clearcube.upscale(cube, scale=3)
    assert np.argwhere(np.isnan(result)).tolist() == [[2, 90 + i, 93 + j] for i in range(3) for j in range(3)]
    assert rms(result - clean) < 1e-3


@given(
    st.sampled_from([1, 2, 3, 5, 30]),
    st.integers(1, 9),
    st.integers(1, 9),
    st.sampled_from(SCALES),
    st.sampled_from(["auto", "bicubic", 0.05, 0.9]),
    st.sampled_from([0, 0.3, 0.9]),
)
def test_any_size_with_any_gaps(bands, rows, columns, scale, mtf, share):
    random = np.random.default_rng(0)
    cube = np.where(random.random((bands, rows, columns)) < share, np.nan, random.random((bands, rows, columns)))
    cube[0, 0, 0] = 0.5
    result = clearcube.upscale(cube, scale=scale, mtf=mtf)
    np.testing.assert_array_equal(np.isfinite(result), np.isfinite(cube).repeat(scale, 1).repeat(scale, 2))
    assert 0 <= np.nanmin(result) <= np.nanmax(result) <= 1


def test_a_thousand_bands_at_the_largest_scale_fit_the_default_budget():
    cube = counts(1000, 20, 20)
    result = clearcube.upscale(cube, scale=8)
    assert (result.shape, result.dtype) == ((1000, 160, 160), "int16")
    np.testing.assert_allclose(result.mean(axis=(1, 2)), cube.mean(axis=(1, 2)), atol=0.1)


@pytest.mark.parametrize("method", ["auto", "bicubic"])
def test_arrays_keep_their_kind(method):
    image = np.kron(np.indices((4, 4)).sum(axis=0) % 2 * 255, np.ones((5, 5))).astype("uint8")
    result = clearcube.upscale(image, scale=2, method=method)
    assert (result.shape, result.dtype) == ((40, 40), "uint8")
    assert abs(result.astype(int) - image.repeat(2, 0).repeat(2, 1)).max() < 128  # overshoot is clipped, not wrapped
    masked = clearcube.upscale(np.ma.masked_equal(image, 0), scale=2, method=method)
    np.testing.assert_array_equal(masked.mask, image.repeat(2, 0).repeat(2, 1) == 0)
    assert (masked.compressed() == 255).all()
    assert (clearcube.upscale(np.full((5, 3, 3), 7.25), scale=np.uint8(8), method=method) == 7.25).all()


@pytest.mark.parametrize(
    ("method", "bands", "scale"), [("auto", 3, 2), ("auto", 50, 2), ("ssadfn", 3, 2), ("gfsrgan", 3, 4)]
)
@pytest.mark.parametrize("fill", [1e20, np.finfo("float32").min])
def test_an_undeclared_fill_value_stays_in_its_own_pixel(method, bands, scale, fill):
    cube = noisy(fields(bands, 48), 0.003)
    cube[:, 5, 5] = np.nan
    expected = np.nan_to_num(clearcube.upscale(cube, scale=scale, method=method), nan=fill)
    cube[:, 5, 5] = fill
    np.testing.assert_allclose(clearcube.upscale(cube, scale=scale, method=method), expected, atol=0.01)


@pytest.mark.parametrize("mtf", [None, 0.3])
def test_dark_water_beside_bright_cloud_stays_physical_and_faithful(mtf):
    truth, sensor = 0.02 + 0.02 * fields(3, 128), Sensor(2, mtf)
    truth[:, 31:70, 40:91] = 0.97
    small = sensor.observe(truth).clip(0, 1)
    result = clearcube.upscale(small, scale=2, mtf=mtf or "bicubic")
    free = clearcube.upscale(small - 5, scale=2, mtf=mtf or "bicubic") + 5
    assert free.min() < 0 <= result.min() <= result.max() <= 1 < free.max()
    assert rms(result - truth) < rms(free - truth)
    assert rms(sensor.observe(result) - small) < 0.6 * rms(sensor.observe(free.clip(0, 1)) - small)


def test_eight_bits_resolve_dark_water_as_well_with_a_cloud_in_the_cell():
    water = 0.001 * fields(3, 256)
    cloudy = water.copy()
    cloudy[:, :60, :60] = 0.9
    away, smooth = np.s_[:, 128:], Sensor(4).enlarge(Sensor(4).observe(water))
    alone, beside = (clearcube.upscale(Sensor(4).observe(each), scale=4, mtf="bicubic") for each in (water, cloudy))
    assert gain(beside[away], smooth[away], water[away]) > max(gain(alone[away], smooth[away], water[away]) - 0.1, 1)


@pytest.mark.parametrize("mtf", [0.2, 0.3, None])
def test_the_blur_of_the_embedded_scene_is_found_and_named(caplog, mtf):
    truth = read(SAMPLE)[10:100:6, :144, :144].astype("float32")
    small = Sensor(2, mtf).observe(truth)
    blind, told = (clearcube.upscale(small, scale=2, mtf=each) for each in ("auto", mtf or "bicubic"))
    assert gain(told, blind, truth) < 0.7
    assert gain(blind, resize(small, 144, 144), truth) > 1
    found = [float(number) for number in re.findall(r"MTF of (0\.\d+)", caplog.text)]
    assert found == ([pytest.approx(mtf, abs=0.08)] if mtf else [])


def test_an_aliased_scene_is_not_taken_for_a_blurred_one(monkeypatch):
    monkeypatch.setattr(estimation, "_decide", lambda probabilities: 0.2)
    aliased = read(SAMPLE)[10:100:30, ::4, ::4].astype("float32")
    np.testing.assert_array_equal(
        clearcube.upscale(aliased, scale=2), clearcube.upscale(aliased, scale=2, mtf="bicubic")
    )


@pytest.mark.parametrize("bands", [2, 8])  # without guides, and with them
def test_each_band_and_axis_may_have_its_own_blur(bands):
    truth, blurs = fields(bands, 96), [(0.5, 0.2), 0.3] * (bands // 2)
    small = np.vstack([Sensor(2, blur).observe(band[None]) for band, blur in zip(truth, blurs, strict=True)])
    right = clearcube.upscale(small, scale=2, mtf=[(0.2, 0.5), 0.3] * (bands // 2))
    np.testing.assert_array_equal(
        clearcube.upscale(small, scale=2, mtf=",".join(["0.2X0.5, .3"] * (bands // 2))), right
    )
    for wrong in (0.3, "0.2x0.5", ["0.5x0.2", 0.3] * (bands // 2)):
        assert gain(right, clearcube.upscale(small, scale=2, mtf=wrong), truth) > 0.25


@pytest.mark.parametrize("mtf", [True, {"a": 1}, {0.3}, [], [[0.3]], [None], b"0.3", 1j, "soft", "0.3x", (0.2, 0.3)])
def test_a_wrong_kind_of_blur_is_refused(mtf):
    with pytest.raises(clearcube.ClearcubeError, match=r"`mtf`.*ACROSSxDOWN"):
        clearcube.upscale(fields(3, 8), scale=2, mtf=mtf)


def rpcs():
    def terms(place):
        return np.eye(20)[place].tolist()

    return RPC(0, 100, 50, 0.1, terms(0), terms(2), 24, 25, 10, 0.1, terms(0), terms(1), 31, 30)


PLACES = {
    "transform": {"crs": "EPSG:32633", "transform": rasterio.Affine(20, 5, 500_000, 8, -30, 5_800_000)},
    "gcps": {
        "crs": "EPSG:4326",
        "gcps": [
            GroundControlPoint(r, c, 10 + c / 100, 50 - r / 90) for r, c in [(0, 0), (3.5, 60), (48, 7), (40, 50)]
        ],
    },
    "rpcs": {"rpcs": rpcs()},
}


@pytest.mark.parametrize("scale", [2, 3])
@pytest.mark.parametrize("convention", ["Area", "Point"])
@pytest.mark.parametrize("kind", PLACES)
def test_a_spot_stays_where_it_is_on_the_ground(tmp_path, kind, convention, scale):
    def spot(path):
        """Where its centre of mass lies, and where the far corner does."""
        with rasterio.open(path) as raster:
            image = raster.read(1).astype(float)
            row, column = (np.average(axis, weights=image) + 0.5 for axis in np.indices(image.shape))
            place = {"transform": raster.transform, "gcps": raster.gcps[0], "rpcs": raster.rpcs}[kind]
            with rasterio.transform.get_transformer(place)() as transformer:
                assert (kind == "rpcs") == isinstance(transformer, RPCTransformer)
                return np.array(transformer.xy([row, raster.height], [column, raster.width], offset="ul"))

    rows, columns = np.indices((50, 60))
    image = np.exp(-((rows - 20.3) ** 2 + (columns - 33.8) ** 2) / 18)[None]
    with rasterio.open(tmp_path / "in.tif", "w", "GTiff", 60, 50, 1, dtype="float64", **PLACES[kind]) as raster:
        raster.update_tags(AREA_OR_POINT=convention)
        raster.write(image)
    before, after = spot(tmp_path / "in.tif"), spot(clearcube.upscale(raster.name, tmp_path / "out.tif", scale=scale))
    assert abs(after - before).max() < 1e-3 * abs(np.diff(before)).min()


def test_envi_keeps_its_bands_and_tells_its_new_pixel_size(run, tmp_path):
    extra = "wavelength = {400, 500, 600, 700, 800}\npixel size = {30, 15.0, units=Meters}\nx start = 11"
    header = write_envi(tmp_path / "in.bil", counts(), extra, "bil")
    assert run("upscale", header, tmp_path / "out.hdr", "--scale", 3, "--mtf", 0.3, "--device", "CPU")[0] == 0
    text = (tmp_path / "out.hdr").read_text()
    for line in ("pixel size = {10, 5, units=Meters}", "x start = 31", "wavelength = {\n400.0,\n500.0"):
        assert line in text
    np.testing.assert_array_equal(read(tmp_path / "out.img"), clearcube.upscale(counts(), scale=3, mtf=0.3))


def test_alpha_in_a_georeferenced_raster_is_only_a_mask(tmp_path):
    cube = (fields(4, 30) * 255).astype("uint8")
    cube[3, :5] = 0
    result = read(
        clearcube.upscale(write_tiff(tmp_path / "in.tif", cube, **UTM), tmp_path / "out.tif", scale=2, mtf="bicubic")
    )
    np.testing.assert_array_equal(result[3] == 0, cube[3].repeat(2, 0).repeat(2, 1) == 0)
    assert abs(Sensor(2).observe(result.astype("float32")) - cube)[:, 8:].max() < 1


def test_a_folder_gives_a_folder(run, refused, tmp_path):
    (tmp_path / "in").mkdir()
    write_envi(tmp_path / "in" / "cube.img", counts())
    write_tiff(tmp_path / "in" / "Scène 1.TIF", counts(), **UTM)
    for name in ("a.png", "placed.png", "b.JPG"):
        Image.fromarray(counts(1, dtype="uint8")[0]).save(tmp_path / "in" / name)
    (tmp_path / "in" / "placed.pgw").write_text("10\n0\n0\n-10\n5\n-5\n")
    for name in ("notes.txt", "._a.png"):
        (tmp_path / "in" / name).write_text("no image")
    command = "upscale", tmp_path / "in", tmp_path / "out", "--scale", 2, "--mtf", "Bicubic"
    assert run(*command) == (0, "", "")
    names = ["Scène 1.TIF", "a.png", "b.JPG", "cube.hdr", "cube.img", "placed.tif"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == names
    assert all(read(tmp_path / "out" / name).shape[1:] == (40, 60) for name in names if name != "cube.hdr")
    (tmp_path / "out" / "Scène 1.TIF").unlink()
    refused(*command, saying=["a.png", "--overwrite"])
    refused("upscale", tmp_path / "in", tmp_path / "in", "--scale", 2, "--overwrite", saying=["is an input"])
    refused("upscale", tmp_path / "in", tmp_path / "out.tif", "--scale", 2, saying=["give a folder"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--scale", 5], "2, 3, 4, 6, 8"),
        ([], "--scale"),
        (["--scale", 2, "--mtf", 30], "0.05 to 0.9"),
        (["--scale", 2, "--mtf", "nan"], "--mtf"),
        (["--scale", 2, "--mtf", 0.3, "--method", "bicubic"], "--method auto"),
        (["--scale", 2, "--weights", "w", "--method", "bicubic"], "--method auto"),
        (["--scale", 2, "--method", "magic"], "gfsrgan, bicubic"),
        (["--scale", 2, "--device", "cuda:99"], "choose from: cpu"),
        (["--scale", 2, "--memory", "100MiB"], "--memory"),
    ],
)
def test_bad_options_are_refused(refused, tmp_path, options, words):
    refused("upscale", write_tiff(tmp_path / "in.tif", counts()), tmp_path / "out.tif", *options, saying=[words])


@pytest.mark.parametrize(("name", "least"), [("cubes/jasper.tif", 1.5), ("photos/score/Set5/butterfly.png", 4)])
def test_real_scenes_gain_over_bicubic(shared, name, least):
    truth = read(shared / name).astype("float32")
    small = Sensor(4).observe(truth)
    assert gain(clearcube.upscale(small, scale=4), resize(small, *truth.shape[1:]), truth) > least
