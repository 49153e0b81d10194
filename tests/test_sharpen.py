"""Sharpening with a finer image."""

import pickle
from datetime import date
from functools import cache

import numpy as np
import products
import pytest
import rasterio
import xarray
from rasterio import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject
from scenes import UTM, read, rms, write_envi, write_tiff
from scipy import ndimage

import clearcube
from clearcube.engine.sampling import SceneInput
from clearcube.io.products import Request
from clearcube.methods import sharpen as sharpeners
from clearcube.ops.matting import Laplacian
from clearcube.ops.observation import Observation, Placement, PointSpread
from clearcube.ops.resampling import resize
from clearcube.raster.scene import array_scene
from clearcube.run.sharpening import SharpenerChoice
from clearcube.sources.scenes import load

METHODS = pytest.mark.parametrize("method", ["auto", "glp"])


@cache
def ground(side=144, bands=5, seed=0):
    """Many small fields of four materials, with shading and texture, within 0..1."""
    random = np.random.default_rng(seed)
    seeds = random.random((side, side)) < 0.006
    field = ndimage.label(seeds)[0][*ndimage.distance_transform_edt(~seeds, return_indices=True)[1]]
    spectra = 0.4 + 0.25 * np.sin(
        np.linspace(0, 1, bands) * random.uniform(2, 8, (4, 1)) + random.uniform(0, 6, (4, 1))
    )
    colours = random.dirichlet(np.ones(4), field.max() + 1) @ spectra * random.uniform(0.6, 1.3, (field.max() + 1, 1))
    cube = colours[field].transpose(2, 0, 1) * (1 + 0.1 * random.standard_normal(field.shape))
    cube = ndimage.gaussian_filter(cube, (0, 0.7, 0.7)).astype("float32")
    cube.flags.writeable = False
    return cube


def reduced(cube, ratio, mtf=0.3, origin=0):
    """A Gaussian sensor, written independently of the product's."""
    deviation = ratio * np.sqrt(-2 * np.log(mtf)) / np.pi
    places = np.meshgrid(
        *[origin + (np.arange(int(size / ratio)) + 0.5) * ratio - 0.5 for size in cube.shape[1:]], indexing="ij"
    )
    blurred = ndimage.gaussian_filter(cube, (0, deviation, deviation))
    return np.stack([ndimage.map_coordinates(image, places, order=5, mode="reflect") for image in blurred])


def pan(cube):
    return cube.mean(axis=0, keepdims=True)


def fitted(scene, guide, mtf=None):
    method = SharpenerChoice("auto", mtf, None).at(Placement.spanning(guide.shape, scene.shape))
    return method.fit([SceneInput(array_scene(each), physical=True) for each in (guide, scene)])


def place(size, east=0, south=0):
    return {"crs": UTM["crs"], "transform": Affine(size, 0, 500_000 + east, 0, -size, 5_800_000 - south)}


@pytest.fixture
def pair(tmp_path):
    """A scene of 30 m and its guide of 10 m."""
    scene = write_tiff(tmp_path / "scene.tif", reduced(ground(), 3), **place(30))
    return scene, write_tiff(tmp_path / "guide.tif", pan(ground()), **place(10))


@pytest.mark.parametrize("ratio", [1.5, 2.4, 4, 16])
def test_auto_beats_glp_and_the_sensor_gives_back_the_scene(ratio):
    truth = ground(288 if ratio > 4 else 144)
    scene = reduced(truth, ratio)
    auto, glp = (clearcube.sharpen(scene, guide=truth[[0, 3]], method=method) for method in ("auto", "glp"))
    assert rms(auto - truth) < 0.9 * rms(glp - truth)
    assert rms(reduced(auto, ratio) - scene) < 0.02 * scene.std()


def test_glp_is_the_published_formula():
    scene, guide = reduced(ground(), 3, 0.35), pan(ground())
    seen = reduced(guide, 3, 0.35)
    gains = np.array([np.polyfit(seen[0, 1:-1, 1:-1].ravel(), band[1:-1, 1:-1].ravel(), 1)[0] for band in scene])
    smooth, low = (clearcube.upscale(each, scale=3, method="bicubic") for each in (scene, seen))
    expected = smooth + gains[:, None, None] * (guide - low)
    np.testing.assert_allclose(clearcube.sharpen(scene, guide=guide, method="glp", mtf=0.35), expected, atol=1e-3)


@pytest.mark.parametrize(("mtf", "shift"), [(0.2, (0, 0)), (0.4, (1.3, -0.6)), (0.3, (-9, 6.5))])
def test_blur_and_shift_are_measured_told_and_undone(mtf, shift, caplog):
    truth = ground()
    scene, guide = reduced(truth, 4, mtf), ndimage.shift(pan(truth), (0, *shift), mode="reflect")
    measures = fitted(scene, guide).measures
    assert measures.blur == pytest.approx(PointSpread(mtf), abs=0.02)
    assert measures.shift == pytest.approx(shift, abs=0.05)
    assert f"MTF at Nyquist is {measures.blur.mtf:.2f}" in caplog.text
    assert f"{abs(measures.shift[0]):.2f} of its pixels" in caplog.text if any(shift) else "not shifted" in caplog.text
    shifted, aligned = (clearcube.sharpen(scene, guide=each) - truth for each in (guide, pan(truth)))
    assert rms(shifted[:, 16:-16, 16:-16]) < 1.1 * rms(aligned[:, 16:-16, 16:-16])


@pytest.mark.parametrize("ratio", [3, 4])
def test_a_scene_of_block_means_is_seen_as_such_and_keeps_them(ratio, caplog):
    def means(cube):
        return cube.reshape(len(cube), cube.shape[1] // ratio, ratio, -1, ratio).mean(axis=(2, 4))

    truth = ground()
    measured, gaussian = (clearcube.sharpen(means(truth), guide=pan(truth), mtf=mtf) for mtf in (None, 0.6))
    assert "plain means" in caplog.text
    assert rms(means(measured - truth)) < 0.1 * rms(means(gaussian - truth))
    assert rms(measured - truth) < 0.95 * rms(gaussian - truth)


def test_each_axis_gets_its_own_blur():
    blurred = ndimage.gaussian_filter1d(ground(), 4 * np.sqrt(2 * np.log(0.4 / 0.2)) / np.pi, axis=2)
    assert "0.40 down and 0.20 across" in fitted(reduced(blurred, 4, 0.4), pan(ground())).findings["Blur"]


@pytest.mark.parametrize("value", [50, -3e38])
def test_a_hot_pixel_keeps_to_itself(value):
    scene, guide = reduced(ground(), 3), pan(ground())
    clean = clearcube.sharpen(scene, guide=guide)
    scene[1, 20, 20] = guide[0, 100, 100] = clean[1, 60:63, 60:63] = value
    difference = clearcube.sharpen(scene, guide=guide) - clean
    assert rms(difference) < 0.004
    assert not difference[1, 60:63, 60:63].any()


def test_a_product_that_was_sharpened_gets_no_halos():
    truth = ground()
    scene = reduced(2.5 * truth - 1.5 * ndimage.gaussian_filter(truth, (0, 2, 2)), 4, 0.2)
    assert fitted(scene, pan(truth)).measures.blur.boost > 1
    measured, gaussian = (clearcube.sharpen(scene, guide=pan(truth), mtf=mtf) for mtf in (None, 0.4))
    assert rms(measured - truth) < 0.7 * rms(gaussian - truth)


@pytest.mark.parametrize("fault", ["gap", "cloud", "change"])
def test_a_faulty_part_of_the_guide_leaves_what_upscale_gives(fault):
    truth, part = ground(), np.s_[:, 30:81, 42:102]
    scene, guide = reduced(truth, 3), pan(truth)
    guide[part] = {"gap": np.nan, "cloud": 2 + pan(ground(seed=1))[part], "change": pan(ground(seed=1))[part]}[fault]
    error, upscaled = clearcube.sharpen(scene, guide=guide) - truth, clearcube.upscale(scene, scale=3, mtf=0.3) - truth
    assert rms(error[part]) < 1.25 * rms(upscaled[part])
    assert rms(error[:, 96:]) < 0.5 * rms(upscaled[:, 96:])
    assert "gap or disagrees" in fitted(scene, guide).findings["Fallback"]


@pytest.mark.parametrize(("gain", "most"), [(2, 0.5), (0.6, 0.5), (-1, 1.1)])
def test_a_rare_material_with_its_own_gain_is_no_worse_than_upscaled(gain, most):
    guide, part = pan(ground()), np.s_[:, 36:75, 48:96]
    truth = guide.copy()
    truth[:, 30:81, 42:102] = 0.45 + gain * (guide[:, 30:81, 42:102] - 0.45)
    scene = reduced(truth, 3)
    error, upscaled = clearcube.sharpen(scene, guide=guide) - truth, clearcube.upscale(scene, scale=3, mtf=0.3) - truth
    assert rms(error[part]) < most * rms(upscaled[part])


def test_a_band_that_the_guide_says_nothing_about_gets_none_of_its_edges():
    truth = np.vstack([ground(), ground(seed=1)[:1]])
    scene, guide = reduced(truth, 3), pan(ground())
    model = fitted(scene, guide)
    assert model.measures.explained[-1] < 0.1 < 0.4 < min(model.measures.explained[:-1])
    assert "little more than upscaled" in model.findings["Explained"]
    upscaled = clearcube.upscale(scene[-1], scale=3, mtf=0.3)
    error = clearcube.sharpen(scene, guide=guide)[-1] - truth[-1]
    assert rms(error) < 1.12 * rms(upscaled - truth[-1])
    assert abs(np.corrcoef(error.ravel(), ndimage.laplace(guide[0]).ravel())[0, 1]) < 0.03


def test_a_sea_beside_the_land_takes_nothing_from_it():
    land = ground()[:, :72]
    coast = np.dstack([land, 0.05 + 0.002 * np.random.default_rng(0).standard_normal((5, 72, 900), "float32")])
    guide = pan(coast) + 0.002 * np.random.default_rng(1).standard_normal(coast.shape[1:], "float32")
    errors = [
        rms((clearcube.sharpen(reduced(coast[..., :end], 3), guide=guide[..., :end]) - coast[..., :end])[..., :130])
        for end in (144, None)
    ]
    assert errors[1] < 1.2 * errors[0]


def test_a_product_of_open_sea_is_upscaled_and_says_so(tmp_path, caplog):
    random, sides = np.random.default_rng(0), {"B02": 10, "B03": 10, "B04": 10, "B08": 10, "B11": 20}
    stored = {key: random.normal(1200, 9, (1200 // key[1],) * 2).astype("uint16") for key in sides.items()}
    assert read(clearcube.sharpen(products.sentinel2(tmp_path, stored), tmp_path / "o.tif", variable="B11")).std() < 12
    assert "little more than upscaled" in caplog.text


def test_a_noisy_band_does_not_become_a_chequer():
    truth = ground()
    scene = reduced(truth, 3, 0.2)
    scene[2] += 0.03 * np.random.default_rng(0).standard_normal(scene[2].shape)
    assert rms(clearcube.sharpen(scene, guide=pan(truth))[2] - truth[2]) < 0.03


@METHODS
def test_results_stay_physical(method):
    truth = (3 * (ground() - np.median(ground()))).clip(0, 1)
    scene = reduced(truth, 4).clip(0, 1)
    result = clearcube.sharpen(scene, guide=pan(ground()), method=method)
    assert (result.min(), result.max()) == (0, 1)
    assert method == "glp" or rms(reduced(result, 4) - scene) < 0.04 * scene.std()


@METHODS
def test_cells_show_no_seam_and_threads_change_nothing(method, monkeypatch):
    scene, guide = reduced(ground(), 2.4), ndimage.shift(ground()[[0, 3]], (0, 0.5, -1), mode="reflect")
    guide[:, 50:75, 55:70] = np.nan
    gap = np.isnan(guide[0])
    whole = clearcube.sharpen(scene, guide=guide, method=method)
    monkeypatch.setattr(sharpeners, "_CELL_SAMPLES", 1)
    tiled = clearcube.sharpen(scene, guide=guide, method=method, workers=1)
    assert 0 < rms((tiled - whole)[:, gap]) < 0.2 * rms((whole - ground())[:, gap])
    assert rms((tiled - whole)[:, ~gap]) < 0.03 * rms((whole - ground())[:, ~gap])
    np.testing.assert_array_equal(clearcube.sharpen(scene, guide=guide, method=method, workers=3), tiled)


@METHODS
def test_the_scenes_gaps_neither_move_nor_bleed(method):
    scene = reduced(ground(), 3)
    gaps = np.random.default_rng(0).random(scene.shape) < 0.01
    gaps[:, :15, :20] = gaps[1] = True
    result = clearcube.sharpen(np.where(gaps, -9999, scene), guide=pan(ground()), method=method, nodata=-9999)
    np.testing.assert_array_equal(result == -9999, gaps.repeat(3, 1).repeat(3, 2))
    clean = clearcube.sharpen(scene, guide=pan(ground()), method=method)
    assert rms((result - ground())[result != -9999]) < 1.15 * rms((clean - ground())[result != -9999])


@pytest.mark.parametrize(("gain", "offset"), [(1e4, 0), (1e-12, 0), (30, -280), (1, 1e9)])
def test_a_change_of_units_changes_only_the_units(gain, offset):
    scene, guide = reduced(ground(), 4).astype(float), ground()[[0, 3]].astype(float)
    result = clearcube.sharpen(scene * gain + offset, guide=guide * [[[1 / gain]], [[7]]] - offset)
    assert rms((result - offset) / gain - clearcube.sharpen(scene, guide=guide)) < 1e-4


def test_constant_and_repeated_bands_do_no_harm_and_the_model_survives_pickling():
    truth = ground(bands=40).copy()
    truth[7] = 0.5
    scene, guide = reduced(truth, 4), np.vstack([truth[::2], truth[:1], np.ones_like(truth[:1])])
    scene[7] = 0.5
    result = clearcube.sharpen(scene, guide=guide)
    assert rms(result - truth) < 0.002
    np.testing.assert_allclose(result[7], 0.5, atol=1e-6)
    model = fitted(scene, guide)
    assert pickle.loads(pickle.dumps(model)).measures == model.measures


def test_the_result_has_the_guides_grid_and_the_scenes_metadata(tmp_path, run, pair):
    extra = "wavelength = {450, 550, 650, 850, 1600}\ndata ignore value = -1\ndata gain values = {2, 2, 2, 2, 2}\n"
    scene = write_envi(tmp_path / "cube.img", (reduced(ground(), 3) * 1e4).round().astype("int16"), extra)
    status, _, notes = run("sharpen", scene, tmp_path / "out.tif", "--guide", pair[1], "--report", tmp_path / "r.html")
    assert status == 0
    assert "the guide explains: band 1" in notes
    assert "MTF at Nyquist" in (tmp_path / "r.html").read_text()
    with rasterio.open(tmp_path / "out.tif") as out:
        assert (out.transform, out.crs) == (place(10)["transform"], UTM["crs"])
        assert (out.dtypes[0], out.nodata, out.scales[0], float(out.tags(5)["wavelength"])) == ("int16", -1, 2, 1600)
        assert "sharpen method=auto" in out.tags()["CLEARCUBE_HISTORY"]
        assert "guide=guide.tif" in out.tags()["CLEARCUBE_HISTORY"]
        assert rms(out.read() / 1e4 - ground()) < 0.01


def test_arrays_may_have_their_bands_last():
    scene, guide = reduced(ground(), 3), pan(ground())[0]
    result = clearcube.sharpen(scene.transpose(1, 2, 0), guide=guide, method="glp", channel_axis=-1)
    np.testing.assert_array_equal(result.transpose(2, 0, 1), clearcube.sharpen(scene, guide=guide, method="glp"))


def test_a_guide_without_a_place_takes_the_scenes(tmp_path, pair):
    with rasterio.open(clearcube.sharpen(pair[0], tmp_path / "out.tif", guide=pan(ground()), method="glp")) as out:
        assert (out.transform, out.crs) == (place(10)["transform"], UTM["crs"])


def test_grids_may_differ_in_extent_and_corner(tmp_path):
    scene = write_tiff(tmp_path / "s.tif", reduced(ground(), 3, origin=0.5)[:, :40, 10:], **place(30, 305, 5))
    guide = write_tiff(tmp_path / "g.tif", pan(ground())[:, 20:], **place(10, 0, 200))
    result = read(clearcube.sharpen(scene, tmp_path / "out.tif", guide=guide), masked=True)
    assert result.shape == (5, 124, 144)
    assert result.mask[:, 101:].all()
    assert result.mask[:, :, :30].all()
    assert not result.mask[:, :100, 31:].any()
    assert rms((result - ground()[:, 20:]).filled(np.nan)) < 0.01


def test_a_scene_in_another_crs_keeps_its_encoding(tmp_path, pair):
    transform, columns, rows = calculate_default_transform(UTM["crs"], 32632, 144, 144, 5e5, 5_798_560, 501_440, 58e5)
    turned, there = np.zeros((5, rows, columns), "float32"), {"dst_transform": transform, "dst_crs": 32632}
    here = {"src_transform": place(10)["transform"], "src_crs": UTM["crs"], "resampling": Resampling.lanczos}
    reproject(ground().copy(), turned, **here, **there)
    stored = np.where(reduced((turned == 0) * 1.0, 3) > 0.01, 0, reduced(turned, 3) * 1e4).round().astype("uint16")
    scene = write_tiff(tmp_path / "turned.tif", stored, crs=32632, transform=transform @ Affine.scale(3), nodata=0)
    result = read(clearcube.sharpen(scene, tmp_path / "out.tif", guide=pair[1]))
    assert result.dtype == "uint16"
    assert rms((result / 1e4 - ground())[:, 12:-12, 12:-12]) < 0.01


def test_several_guides_count_together_on_the_finest_grid(tmp_path, run):
    truth = ground()
    scene = write_tiff(tmp_path / "s.tif", reduced(truth, 6), **place(60))
    first = write_tiff(tmp_path / "a.tif", reduced(truth[3:], 1.5, 0.5), **place(15))
    second = write_tiff(tmp_path / "b.tif", truth[:1], **place(10))
    assert run("sharpen", scene, tmp_path / "both.tif", "--guide", first, second)[0] == 0
    one = read(clearcube.sharpen(scene, tmp_path / "one.tif", guide=second))
    assert rms(read(tmp_path / "both.tif") - truth) < 0.7 * rms(one - truth)


@pytest.mark.parametrize("placed", [True, False])
def test_a_window_of_the_scene_gives_that_part_of_the_guide(tmp_path, pair, placed):
    scene, guide = pair if placed else map(read, pair)
    result = read(clearcube.sharpen(scene, tmp_path / "out.tif", guide=guide, window=(10, 5, 30, 25)))
    assert rms(result - ground()[:, 15:90, 30:120]) < 0.01


def test_a_dask_dataarray_stays_lazy_and_gets_the_guides_coordinates(pair):
    scene, guide = (xarray.open_dataarray(path, engine="rasterio") for path in pair)
    result = clearcube.sharpen(scene.chunk(20), guide=guide)
    assert result.chunks
    np.testing.assert_allclose(result.x, guide.x)
    np.testing.assert_allclose(result, clearcube.sharpen(scene.values, guide=guide.values), atol=1e-6)


@pytest.fixture
def sentinel2(tmp_path):
    """A product whose 20 m bands lie a pixel off, and the truth of its twelve bands."""
    truth = (ground(bands=12) * 1e4 + 1000).round()
    names, sides = "01 02 03 04 05 06 07 08 8A 09 11 12".split(), [6, 1, 1, 1, 2, 2, 2, 1, 2, 6, 2, 2]  # noqa: SIM905
    stored = {
        (f"B{name}", 10 * side): (image if side == 1 else reduced(image[None], side, origin=side == 2)[0]).astype("u2")
        for name, side, image in zip(names, sides, truth, strict=True)
    }
    return products.sentinel2(tmp_path, stored), truth


@pytest.mark.parametrize("window", [None, (7, 9, 120, 110)])
def test_sentinel2_gives_twelve_bands_that_lie_as_its_finest(tmp_path, sentinel2, window):
    product, truth = sentinel2
    truth = truth[:, 9:119, 7:127] if window else truth
    with rasterio.open(clearcube.sharpen(product, tmp_path / "out.tif", window=window)) as out:
        assert out.descriptions[7:10] == ("B08", "B8A", "B09")
        assert (out.res, out.offsets[4]) == ((10, 10), -0.1)
        result = out.read()
    np.testing.assert_array_equal(result[[1, 2, 3, 7]], truth[[1, 2, 3, 7]])
    assert max(rms(band) for band in (result - truth)[:, 6:-6, 6:-6]) < 30


def test_sentinel2_gives_chosen_bands_and_validates_each_pixel_size(tmp_path, sentinel2):
    product, truth = sentinel2
    result = read(clearcube.sharpen(product, tmp_path / "out.tif", variable="B11,B12"))
    assert rms((result - truth[10:])[:, 6:-6, 6:-6]) < 30
    with pytest.raises(clearcube.ClearcubeError, match=r"60 m: is too small"):
        clearcube.validate_sharpening(product)


def test_a_real_sentinel2_archive_whose_ratios_are_not_whole(tmp_path, shared):
    product = next((shared / "products/sentinel2").glob("*.zip"))
    result = read(clearcube.sharpen(product, tmp_path / "out.tif", method="glp"))
    finest = load(product)
    np.testing.assert_array_equal(result[[1, 2, 3, 7]], finest.read(finest.profile.grid.window).values)
    narrow = load(product, request=Request("B8A"))
    smooth = resize(narrow.read(narrow.profile.grid.window).values.astype("float32"), *result.shape[1:])[0]
    assert rms(result[8] - result[7].astype(float)) < 0.95 * rms(smooth - result[7])


@pytest.mark.parametrize("level", ["2D", "1"])
def test_prisma_uses_its_panchromatic_band(tmp_path, level):
    stored = (reduced(ground(), 6) * 1e4).astype("uint16")
    product = products.prisma(tmp_path, stored, np.array([450.0, 550, 650, 1200, 1600]), level)
    result = read(clearcube.sharpen(product, tmp_path / "out.tif"))
    assert result.shape == (5, 144, 144)
    # This product's panchromatic band is its first one, in blocks.
    assert rms(result[0] - stored[0].repeat(6, 0).repeat(6, 1).astype(float)) < 0.1 * stored[0].std()


def test_landsat_uses_its_panchromatic_band(tmp_path, shared):
    for product in (shared / "products/landsat/marburg_with_pan").glob("*MTL.txt"):
        guide = next(product.parent.glob(f"{product.name[:4]}*B8.TIF"))
        out = clearcube.sharpen(product, tmp_path / f"{product.stem}.tif")
        with rasterio.open(out) as result, rasterio.open(guide) as fine:
            assert (result.transform, result.shape) == (fine.transform, fine.shape)
            assert result.count >= 6
    assert len(list(tmp_path.iterdir())) == 2


def test_validate_prints_the_three_methods_in_order_of_merit(tmp_path, run):
    scene, guide = write_tiff(tmp_path / "s.tif", reduced(ground(), 2)), write_tiff(tmp_path / "g.tif", pan(ground()))
    status, table, _ = run("sharpen", scene, "--validate", "--guide", guide)
    heading, *rows = (line.split() for line in table.splitlines())
    assert (status, [row[0] for row in rows]) == (0, ["auto", "glp", "bicubic"])
    for measure, sign in {"ERGAS": 1, "SAM": 1, "PSNR": -1}.items():
        values = [sign * float(row[heading.index(measure) + 1]) for row in rows]
        assert values[0] < min(values[1:])


@METHODS
@pytest.mark.parametrize(
    ("guide", "where", "saying"),
    [
        (lambda: pan(ground()), place(10, 9000), "does not overlap"),
        (lambda: pan(ground()), place(25), "is no finer"),
        (lambda: pan(ground()), place(1), "over the limit of 16"),
        (lambda: pan(ground()), place(10, 1400), "fewer than 6 x 6"),
        (lambda: pan(ground(seed=1)), place(10), "nothing in common"),
        (lambda: pan(ground()) * 0, place(10), "is flat"),
        (lambda: pan(ground()) * np.nan, place(10), "no valid pixel"),
    ],
)
def test_an_unfit_guide_is_refused(tmp_path, refused, pair, method, guide, where, saying):
    bad = write_tiff(tmp_path / "bad.tif", guide(), **where)
    refused("sharpen", pair[0], tmp_path / "out.tif", "--guide", bad, "--method", method, saying=["bad.tif", saying])


def test_wrong_usage_is_refused(tmp_path, refused, pair):
    scene, guide = pair
    refused("sharpen", scene, tmp_path / "out.tif", saying=["scene.tif", "--guide"])
    refused("sharpen", scene, "--guide", guide, tmp_path / "out.tif", saying=["before --guide"])
    refused("sharpen", scene, guide, "--guide", guide, "--overwrite", saying=["guide.tif"])
    refused("sharpen", scene, tmp_path / "out.tif", "--guide", guide, "--mtf", 3, saying=["--mtf"])
    level2 = products.landsat(tmp_path / "landsat", date(2020, 1, 1), ground())
    refused("sharpen", level2, tmp_path / "out.tif", saying=["no finer band", "--guide"])


@pytest.mark.parametrize("blur", [PointSpread(0.2), PointSpread(0.3, 5)])
def test_the_sensor_has_its_transfer_and_its_inverses_hold(blur):
    sensor = Observation((90, 100), (36, 40), Placement((0.3, -0.4), (2.5, 2.5)), blur)
    wave = np.cos(np.pi * 0.6 * (np.arange(100) + 0.9) / 2.5, dtype="float32") * np.ones((1, 90, 1), "float32")
    expected = blur.transfer(np.array(0.6)) * np.cos(np.pi * 0.6 * (np.arange(40) + 0.5))
    np.testing.assert_allclose(sensor.observe(wave)[0, 9, 5:-5], expected[5:-5], atol=1e-3)
    coarse, fine = (np.random.default_rng(0).random((2, *shape), "float32") for shape in ((36, 40), (90, 100)))
    np.testing.assert_allclose(sensor.observe(sensor.enlarge(coarse)), coarse, atol=1e-4)
    np.testing.assert_allclose(sensor.observe(sensor.unseen(fine)), 0, atol=1e-4)


def test_the_laplacian_is_the_misfit_of_local_regressions():
    guide, image = np.split(np.random.default_rng(0).standard_normal((4, 6, 8), "float32"), [3])
    expected = 0
    for row, column in (corner for corner in np.ndindex(4, 6) if sum(corner) % 2 == 0):
        sources, target = (each[:, row : row + 3, column : column + 3].reshape(-1, 9) for each in (guide, image))
        system = np.block([[sources.T, np.ones((9, 1))], [np.eye(3, 4) * 0.5**0.5]])
        expected += np.linalg.lstsq(system, np.append(target, [0, 0, 0]))[1][0]
    laplacian = Laplacian(guide, image, 0.5, lambda energy, misfit: np.ones_like(energy))
    assert np.vdot(image, laplacian(image)) == pytest.approx(expected, rel=1e-3)
