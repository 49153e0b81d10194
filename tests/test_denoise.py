"""The default denoiser removes faults, and only faults."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import SIGMA, landscape, noisy, read, rms
from scipy import ndimage

import clearcube
from clearcube.engine.sampling import SceneInput
from clearcube.methods.contract import Cell
from clearcube.methods.denoise.auto import AutoDenoiser
from clearcube.methods.denoise.auto.banding import banding_in
from clearcube.raster.scene import array_scene

TRUTH = landscape()
NOISY = noisy(TRUTH)
ROW, COLUMN = np.indices(TRUTH.shape[1:])
ABSORPTION = -np.exp(-0.5 * ((np.arange(len(TRUTH)) - 25) / 1.5) ** 2)[:, None, None]


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.mark.parametrize(
    ("shape", "left"),
    [
        ((1, 96, 96), 0.5),
        ((4, 96, 96), 0.48),
        ((16, 96, 96), 0.3),
        ((200, 64, 64), 0.14),
        ((1000, 40, 40), 0.11),
        ((200, 7, 7), 0.4),
        ((200, 1, 300), 0.3),
    ],
    ids=str,
)
def test_noise_goes_at_any_band_count(shape, left):
    truth = landscape(*shape)
    assert rms(clearcube.denoise(noisy(truth)) - truth) < left * SIGMA


def test_each_band_has_its_own_noise_and_junk_bands_are_rebuilt(random):
    sigma = random.uniform(0.005, 0.05, (len(TRUTH), 1, 1))
    sigma[[7, 20, 21]] = 1
    error = (clearcube.denoise(noisy(TRUTH, sigma)) - TRUTH).std(axis=(1, 2))
    assert (error < 0.6 * sigma.ravel()).all()
    assert error[[7, 20, 21]].max() < 0.05


def test_noise_that_grows_with_the_signal_goes_from_bright_areas_too(random):
    truth = TRUTH * np.where(COLUMN < 80, 0.05, 1)
    cube = random.poisson(truth * 400) / 400
    error = clearcube.denoise(cube) - truth
    for part in (np.s_[..., :78], np.s_[..., 82:]):
        assert rms(error[part]) < 0.25 * rms((cube - truth)[part])


@pytest.mark.parametrize("bands", [1, 40])
@pytest.mark.parametrize("angle", [0, 90, 27, 118])
@pytest.mark.parametrize("share", [0.12, 1], ids=["some lines", "all lines"])
def test_stripes_go(random, bands, angle, share):
    line = np.rint(ROW * np.cos(np.radians(angle)) - COLUMN * np.sin(np.radians(angle))).astype(int)
    offsets = random.normal(0, 0.04 / share**0.5, (bands, 300)) * (random.random((bands, 300)) < share)
    offsets[np.arange(bands) % 4 != 0] = 0
    stripes = offsets[:, line]
    error = clearcube.denoise(NOISY[:bands] + stripes) - TRUTH[:bands]
    assert rms(error) < (0.75 if bands == 1 else 0.4) * rms(stripes)


def test_stripes_that_bands_share_go(random):
    line = np.rint(ROW * np.cos(0.4) - COLUMN * np.sin(0.4)).astype(int)
    stripes = random.normal(0, 0.1, 300)[line] * (np.arange(len(TRUTH)) > 30)[:, None, None]
    assert (clearcube.denoise(NOISY + stripes) - TRUTH)[31:].std() < 0.25 * stripes[31:].std()


@pytest.mark.parametrize("bands", [4, 40])
def test_gain_stripes_go_from_bright_and_dark_areas(random, bands):
    truth = TRUTH[:bands] * np.where(ROW + COLUMN / 2 < 70, 0.1, 2).astype("float32")
    stripes = truth * random.normal(0, 0.03, (bands, 1, 96))
    error = clearcube.denoise(noisy(truth, 0.005) + stripes) - truth
    assert rms(error) < 0.55 * rms(stripes)
    assert rms(error[:, :20]) < 0.15 * rms(stripes)  # an offset would overshoot in the dark


def test_destriping_keeps_fields_that_run_along_the_stripes(random):
    truth = TRUTH[:4] + 0.5 * np.tanh(COLUMN // 24 % 2 * (COLUMN % 24) / 3)
    stripes = random.normal(0, 0.02, (4, 1, 96))
    assert rms(clearcube.denoise(noisy(truth, 0.01) + stripes) - truth) < rms(stripes)


@pytest.mark.parametrize("options", [{}, {"bands": 9}], ids=["whole cube", "junk band"])
def test_streaks_that_change_along_their_line_go(random, options):
    cube = NOISY.copy()
    cube[9] += ndimage.gaussian_filter1d(random.normal(0, 0.5, cube[9].shape), 4)
    assert rms((clearcube.denoise(cube, **options) - TRUTH)[9]) < 0.25 * rms((cube - TRUTH)[9])


def test_enmaps_banding_goes_from_an_absorption_index(shared):
    cube = read(shared / "cubes/enmap.tif", masked=True).astype("float32").filled(np.nan)
    row, column = np.indices(cube.shape[1:])
    strip = ((column + 0.287 * row) // 6).astype(int)

    def banding(each):
        index = (each[157] + each[161]) / 2 - each[159]
        return np.std(ndimage.median(index, strip, range(3, 13)))

    assert banding(clearcube.denoise(cube)) < 0.6 * banding(cube)


def test_faint_oblique_banding_goes_and_a_scene_without_it_is_left_alone(random):
    components = ndimage.gaussian_filter(random.normal(0, 10, (30, 96, 96)), (0, 2, 2)).astype("float32")
    line = np.rint(ROW * np.cos(np.radians(104)) - COLUMN * np.sin(np.radians(104))).astype(int)
    profiles = ndimage.gaussian_filter1d(random.normal(0, 5, (3, 300)), 3)[:, line]
    banding = np.tensordot(np.linalg.qr(random.normal(size=(30, 3)))[0], profiles, 1).astype("float32")
    level = np.ones((96, 96), "float32")
    assert rms(banding_in(components + banding, level, 104) - banding) < 0.7 * rms(banding)
    assert rms(banding_in(components, level, 104)) < 0.12 * rms(components)


@pytest.fixture
def tiles(shared):
    cube = read(shared / "cave/score/glass_tiles.tif")[:, :128, :128].astype("float32")
    cube -= cube.min(axis=(1, 2), keepdims=True)
    return (cube / cube.max(axis=(1, 2), keepdims=True))[:, :96, :96]


def test_many_lines_that_are_off_in_every_band_are_no_roads(random):
    stripes = (random.random(96) < 0.12) * random.normal(0, 0.1, (40, 1, 96))
    assert rms(clearcube.denoise(NOISY + stripes) - TRUTH) < 0.5 * rms(stripes)


@pytest.mark.parametrize("seed", range(3))
def test_one_striped_band_does_not_spoil_a_scene_of_upright_edges(tiles, seed):
    cube = noisy(tiles, 0.01)
    cube[15] += np.random.default_rng(seed).normal(0, 0.2, 96)
    assert rms(np.delete(clearcube.denoise(cube) - tiles, 15, 0)) < 0.005


@pytest.mark.parametrize("bands", [1, 3, 40])
def test_the_network_improves_on_the_patch_filter(bands):
    truth = landscape(bands, 95, 97)
    cube = noisy(truth, 0.08).astype("float32")
    scene = array_scene(cube)
    whole = scene.profile.grid.window
    (filtered,) = AutoDenoiser().fit([SceneInput(scene)]).map([Cell(cube, whole)], whole)
    assert rms(clearcube.denoise(cube) - truth) < 0.99 * rms(filtered - truth)


def test_one_stripe_in_one_band_goes():
    cube = NOISY.copy()
    cube[9, :, 30] += 0.2
    assert abs((clearcube.denoise(cube) - TRUTH)[9, :, 30].mean()) < 0.02


@pytest.mark.parametrize("bands", [1, 40])
@pytest.mark.parametrize("where", [np.s_[0, :, 30:32], np.s_[:, 50], np.s_[:, :, 3]], ids=str)
def test_dead_lines_are_filled(bands, where):
    cube = NOISY[:bands].copy()
    cube[where] = 0
    assert rms((clearcube.denoise(cube) - TRUTH[:bands])[where]) < 0.04


@pytest.mark.parametrize(("bands", "density"), [(1, 0.05), (4, 0.2), (40, 0.001), (40, 0.6)])
def test_salt_and_pepper_goes(random, bands, density):
    cube = NOISY[:bands].copy()
    hit = random.random(cube.shape) < density
    hit[np.arange(bands) % 3 != 0] = False
    cube[hit] = random.integers(0, 2, hit.sum())
    assert rms((clearcube.denoise(cube) - TRUTH[:bands])[hit]) < 1.2 * SIGMA


@pytest.mark.parametrize(("size", "density"), [(1, 0.001), (1, 0.05), (1e4, 0.0001), (1e30, 0.0001)])
def test_impulses_of_any_value_go(random, size, density):
    hit = random.random(NOISY.shape) < density
    cube = NOISY + hit * size * random.uniform(0.5, 1, hit.shape) * random.choice([-1, 1], hit.shape)
    assert rms(clearcube.denoise(cube.astype("float32")) - TRUTH) < 0.5 * SIGMA


@pytest.mark.parametrize(
    ("feature", "least"),
    [
        (10 * SIGMA * ABSORPTION * ((ROW == 40) & (COLUMN == 33)), 0.85),
        (6 * SIGMA * ABSORPTION * ((abs(ROW - 40) < 2) & (abs(COLUMN - 33) < 2)), 0.8),
        (1.5 * SIGMA * ABSORPTION * np.exp(-((ROW - 40) ** 2 + (COLUMN - 33) ** 2) / 100), 0.6),
    ],
    ids=["one pixel", "nine pixels", "plume near the noise"],
)
def test_rare_signal_stays(feature, least):
    change = clearcube.denoise(NOISY + feature) - clearcube.denoise(NOISY.astype("float64"))
    assert least < (change * feature).sum() / (feature**2).sum() < 1.1


def test_rare_signal_stays_where_the_fit_never_looked():
    truth = landscape(40, 600, 600)
    feature = np.zeros_like(truth)
    feature[:, 7::97, 11::97] = 10 * SIGMA * ABSORPTION
    error = clearcube.denoise(noisy(truth + feature)) - truth
    kept = (error * feature).sum(axis=0)[7::97, 11::97] / (feature[:, 7, 11] ** 2).sum()
    assert kept.min() > 0.7


def test_faint_signal_stays_when_it_fills_a_whole_cell():
    whole = array_scene(NOISY).profile.grid.window
    model = AutoDenoiser().fit([SceneInput(array_scene(NOISY))])
    feature = (SIGMA * ABSORPTION).astype("float32")
    (marked,), (plain,) = (model.map([Cell(cube, whole)], whole) for cube in (NOISY + feature, NOISY))
    change = (marked - plain).mean(axis=(1, 2), keepdims=True)
    assert (change * feature).sum() / (feature**2).sum() > 0.8


@pytest.mark.parametrize("bands", [1, 4, 40])
def test_roads_and_field_edges_stay(bands):
    roads = (COLUMN == 20) | (COLUMN == 71) | (ROW == 48) | (ROW == COLUMN) | (ROW > 80)
    feature = roads * np.linspace(0.3, 0.1, bands)[:, None, None]
    change = clearcube.denoise(NOISY[:bands] + feature) - TRUTH[:bands]
    thin = feature * (ROW <= 80)
    assert (change * thin).sum() / (thin**2).sum() > 0.9
    assert rms(change - feature) < 0.7 * SIGMA


@pytest.mark.parametrize("bands", [1, 40])
def test_real_zeros_and_saturated_pixels_stay_exactly(bands):
    cube = NOISY[:bands].copy()
    cube[bands // 2 :, 10:30, 10:25] = 0
    cube[:, 60:66, 60:70] = cube[:, 40:42, 80] = cube[:, :, 50] = 1
    result = clearcube.denoise(cube)
    special = (cube == 0) | (cube == 1)
    np.testing.assert_array_equal(result[special], cube[special])
    assert rms((result - TRUTH[:bands])[~special]) < 0.6 * SIGMA


@pytest.mark.parametrize("fill", [0, -9999, -3e38])
@pytest.mark.parametrize("collar", [ROW < 2, COLUMN > 90, 20 * ROW + COLUMN < 150, ROW + COLUMN < 70], ids=range(4))
def test_an_undeclared_collar_neither_changes_nor_smears(fill, collar):
    result = clearcube.denoise(np.where(collar, np.float32(fill), NOISY))
    assert (result[:, collar] == np.float32(fill)).all()
    assert rms((result - TRUTH)[:, ~collar]) < 0.25 * SIGMA


def test_a_band_unlike_all_others_keeps_its_own_scene():
    truth = TRUTH.copy()
    truth[13] = landscape(1, seed=9)[0]
    assert rms((clearcube.denoise(noisy(truth)) - truth)[13]) < 0.7 * SIGMA


def test_empty_and_constant_bands_come_back_as_they_were():
    cube = NOISY.copy()
    cube[3], cube[4], cube[5] = np.nan, 0, 7.25
    result = clearcube.denoise(cube)
    np.testing.assert_array_equal(result[3:6], cube[3:6])
    assert rms((result - TRUTH)[6:]) < 0.2 * SIGMA


def test_a_scene_without_noise_is_hardly_changed():
    assert rms(clearcube.denoise(TRUTH) - TRUTH) < 1e-4


@given(
    shape=st.tuples(*(st.sampled_from(sizes) for sizes in ([1, 2, 3, 15, 16, 50], [1, 2, 5, 17, 30], [1, 3, 24, 41]))),
    levels=st.sampled_from([2, 10, 1e3, 1e6]),
    gaps=st.sampled_from([0, 0.05, 0.5, 0.9]),
    seed=st.integers(0, 999),
)
def test_any_cube_gives_finite_values_near_its_range(shape, levels, gaps, seed):
    random = np.random.default_rng(seed)
    cube = np.rint(noisy(landscape(*shape, seed), random.choice([0, 0.01, 1])) * levels)
    cube.flat[1:][random.random(cube.size - 1) < gaps] = np.nan
    cube.flat[random.integers(1, cube.size + 1, 3) % cube.size] *= random.choice([1, 0, 50])
    result = clearcube.denoise(cube, channel_axis=0)
    np.testing.assert_array_equal(np.isfinite(result), np.isfinite(cube))
    assert np.nanmax(abs(result - cube)) <= 1.5 * (np.nanmax(cube) - np.nanmin(cube))


def test_arrays_keep_their_kind():
    integers = (NOISY * 200).astype(">u2")
    assert clearcube.denoise(integers).dtype == "uint16"
    assert clearcube.denoise(integers, dtype="float32").dtype == "float32"
    assert clearcube.denoise(NOISY[0]).shape == NOISY[0].shape
    hidden = np.broadcast_to(ROW < 10, NOISY.shape)
    result = clearcube.denoise(np.ma.array(np.where(hidden, 60000, integers).astype("uint16"), mask=hidden))
    np.testing.assert_array_equal(result.mask, hidden)
    assert rms(result.compressed() - 200 * TRUTH[~hidden]) < 0.4 * 200 * SIGMA


def _stripe_power(image, angle):
    row, column = np.indices(image.shape)
    line = np.rint(3 * (row * np.cos(np.radians(angle)) - column * np.sin(np.radians(angle)) + 100)).astype(int)
    profile = (np.bincount(line.ravel(), image.ravel()) / np.maximum(np.bincount(line.ravel()), 1))[230:530]
    return rms(profile[3:] - profile[:-3])


@pytest.mark.parametrize(("name", "bands", "angle"), [("urban1", [197, 202, 203], 22.2), ("urban2", [201, 205], 22.6)])
def test_real_oblique_stripes_go(shared, name, bands, angle):
    cube = read(shared / f"cubes/abu_{name}.tif").astype("float32")
    result = clearcube.denoise(cube)
    for band in bands:
        assert _stripe_power(result[band], angle) < 0.25 * _stripe_power(cube[band], angle)
    assert rms((result - cube)[10:100]) < 4  # the bands without stripes lose only their noise


@pytest.mark.parametrize("name", ["pavia", "abu_airport1"])
def test_a_real_bridge_and_real_runways_stay(shared, name):
    cube = read(shared / f"cubes/{name}.tif").astype("float32")
    removed = (clearcube.denoise(cube) - cube)[20:100]
    assert rms(ndimage.uniform_filter(removed, (1, 3, 3))) < 0.015 * cube[20:100].std()


def test_pavias_water_loses_its_grain(shared):
    cube = read(shared / "cubes/pavia.tif").astype("float32")
    before, after = (np.diff(each[:, 30:50, 65:85]).std(axis=(1, 2)) for each in (cube, clearcube.denoise(cube)))
    assert np.median(after / before) < 0.5  # waves are part of it


def test_a_change_of_sign_changes_only_the_sign():
    assert rms(clearcube.denoise(-NOISY) + clearcube.denoise(NOISY)) < 0.1 * SIGMA
