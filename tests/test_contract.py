"""What every method in the table must do."""

import pickle
from functools import partial

import numpy as np
import pytest
from scenes import SIGMA, landscape, noisy, rms

import clearcube
from clearcube.engine import budget
from clearcube.engine.sampling import SceneSampler
from clearcube.methods import METHODS, find_method
from clearcube.raster.scene import array_scene

pytestmark = pytest.mark.parametrize(("job", "name"), [(job, name) for job in METHODS for name in METHODS[job]])


@pytest.fixture
def apply(job, name):
    return partial(getattr(clearcube, job), method=name)


@pytest.fixture(params=[3, 70], ids="{} bands".format)
def cube(request, job, name):
    """A scene of 2 x 2 cells."""
    side = find_method(job, name).footprint((request.param, 1, 1)).cell
    return noisy(landscape(request.param, side * 3 // 2 + 3, side * 3 // 2 + 9))


def test_tiled_agrees_with_whole_and_shows_no_seam(job, name, apply, cube):
    method = find_method(job, name)
    difference = apply(cube) - method.fit(SceneSampler(array_scene(cube))).map(cube)
    side = method.footprint(cube.shape).cell
    assert 0 < rms(difference) < 0.25 * SIGMA
    for image in (difference, difference.swapaxes(1, 2)):
        steps = np.diff(image, axis=1)
        assert rms(steps[:, side - 1]) < 2.5 * rms(steps)
        assert abs(steps[:, side - 1].mean()) < 0.02 * SIGMA


def test_a_run_repeats_exactly_whatever_the_tiles_and_threads(apply, cube, monkeypatch):
    first = apply(cube, workers=1)
    monkeypatch.setattr(budget, "_LARGEST_TILE", 1)
    np.testing.assert_array_equal(apply(cube, workers=3), first)


def test_nodata_neither_moves_nor_bleeds(apply, cube):
    gaps = np.random.default_rng(0).random(cube.shape) < 0.01
    gaps[:, :40, :55] = gaps[1] = True
    result = apply(np.where(gaps, np.nan, cube))
    np.testing.assert_array_equal(np.isnan(result), gaps)
    np.testing.assert_array_equal(apply(np.where(gaps, -9999, cube), nodata=-9999), np.nan_to_num(result, nan=-9999))
    assert rms((result - apply(cube))[:, :42, :57]) < 0.6 * SIGMA


@pytest.mark.parametrize(("gain", "offset"), [(1e4, 0), (1e-12, 0), (-30, 280), (1, 1e9)])
def test_a_change_of_units_changes_only_the_units(apply, gain, offset):
    cube = noisy(landscape()).astype("float64")
    assert rms((apply(cube * gain + offset) - offset) / gain - apply(cube)) < 0.1 * SIGMA


def test_the_input_is_left_alone_and_the_model_survives_pickling(job, name):
    cube = noisy(landscape())
    cube.flags.writeable = False
    model = pickle.loads(pickle.dumps(find_method(job, name))).fit(SceneSampler(array_scene(cube)))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).map(cube), model.map(cube))
