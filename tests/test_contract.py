"""What every method in the table must do."""

import pickle
from functools import partial

import numpy as np
import pytest
from scenes import SIGMA, landscape, noisy, rms

import clearcube
from clearcube.engine import budget
from clearcube.engine.sampling import SceneInput
from clearcube.methods import METHODS, make_method
from clearcube.methods.contract import Cell
from clearcube.raster.scene import array_scene
from clearcube.raster.window import Window
from clearcube.run.upscaling import make_upscaler

pytestmark = pytest.mark.parametrize(
    ("job", "name"), [(job, name) for job in ("denoise", "upscale") for name in METHODS[job]]
)
SCALES = {"ssadfn": 2, "gfsrgan": 4}
BANDS = {"gfsrgan": (3, 3, 3), "ssadfn": (6, 40, 6)}


@pytest.fixture
def scale(name):
    return SCALES.get(name, 3)


@pytest.fixture
def bands(name):
    """Few, many and usual."""
    return BANDS.get(name, (6, 70, 40))


@pytest.fixture
def apply(job, name, scale):
    options = {"scale": scale} if job == "upscale" else {"bands": [2]} if name == "rtf" else {}
    return partial(getattr(clearcube, job), method=name, **options)


@pytest.fixture
def method(job, name, scale):
    if job == "denoise":
        return make_method(job, name, {"bands": (2,) if name == "rtf" else None})
    return make_upscaler(name, scale, None, None, None)


def seen(cube):
    return [SceneInput(array_scene(cube))]


@pytest.fixture(params=[0, 1], ids=["few bands", "many bands"])
def cube(request, method, bands):
    """A scene of 2 x 2 cells."""
    if request.param and bands[1] == bands[0]:
        pytest.skip("the method takes no more bands")
    side = method.tiling(seen(np.ones((bands[request.param], 1, 1)))).cell
    return noisy(landscape(bands[request.param], side * 5 // 4 + 3, side * 5 // 4 + 9))


def whole(model, cube):
    window = Window(0, 0, *cube.shape[1:])
    return model.map([Cell(cube, window)], window)[0]


def test_tiled_agrees_with_whole_and_shows_no_seam(job, method, apply, cube):
    difference = apply(cube) - whole(method.fit(seen(cube)), cube)
    tiling = method.tiling(seen(cube))
    assert len(Window(0, 0, *cube.shape[1:]).split(tiling.cell)) == 2
    assert rms(difference) < (0.25 if job == "denoise" else 0.01) * SIGMA
    for image in (difference, difference.swapaxes(1, 2)):
        steps = np.diff(image, axis=1)
        seam = steps[:, tiling.cell * tiling.scale - 1]
        assert rms(seam) < max(2.5 * rms(steps), 0.03 * SIGMA)
        assert abs(seam.mean()) < 0.02 * SIGMA


def test_a_run_repeats_exactly_whatever_the_tiles_and_threads(apply, cube, monkeypatch):
    first = apply(cube, workers=1)
    monkeypatch.setattr(budget, "_LARGEST_TILE", 1)
    np.testing.assert_array_equal(apply(cube, workers=3), first)


def test_nodata_neither_moves_nor_bleeds(name, apply, cube):
    gaps = np.random.default_rng(0).random(cube.shape) < 0.01
    gaps[:, :40, :55] = gaps[1] = True
    result = apply(np.where(gaps, np.nan, cube))
    scale = result.shape[1] // cube.shape[1]
    np.testing.assert_array_equal(np.isnan(result), gaps.repeat(scale, 1).repeat(scale, 2))
    np.testing.assert_array_equal(apply(np.where(gaps, -9999, cube), nodata=-9999), np.nan_to_num(result, nan=-9999))
    leeway = 1.2 if name == "gfsrgan" else 0.6  # beside a gap, a GAN invents other texture
    assert rms((result - apply(cube))[:, : 42 * scale, : 57 * scale]) < leeway * SIGMA


@pytest.mark.parametrize(("gain", "offset"), [(1e4, 0), (1e-12, 0), (30, -280), (1, 1e9)])
def test_a_change_of_units_changes_only_the_units(apply, bands, gain, offset):
    cube = noisy(landscape(bands[2])).astype("float64")
    assert rms((apply(cube * gain + offset) - offset) / gain - apply(cube)) < 0.1 * SIGMA


def test_the_input_is_left_alone_and_the_model_survives_pickling(method, bands):
    cube = noisy(landscape(bands[2]))
    cube.flags.writeable = False
    model = pickle.loads(pickle.dumps(method)).fit(seen(cube))
    np.testing.assert_array_equal(whole(pickle.loads(pickle.dumps(model)), cube), whole(model, cube))
