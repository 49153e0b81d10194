"""The shared mathematics, against slow and obvious versions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from clearcube.ops import filters
from clearcube.ops.lines import oblique_angle
from clearcube.ops.statistics import median
from clearcube.ops.subspace import Subspace

SHAPES = st.tuples(st.integers(1, 3), st.integers(1, 12), st.integers(1, 12))


@given(SHAPES, st.integers(0, 2), st.integers(1, 3))
def test_sum_of_three(shape, axis, step):
    values = np.random.default_rng(0).random(shape)
    kernel = np.zeros(2 * step + 1)
    kernel[::step] = 1
    expected = ndimage.correlate1d(values, kernel, axis, mode="constant")
    np.testing.assert_allclose(filters.sum_of_three(values, axis, step), expected)


@given(SHAPES, st.sampled_from([3, 5]), st.integers(0, 99))
def test_plateaus(shape, size, seed):
    cube = (np.random.default_rng(seed).random(shape) < 0.07).astype(float)
    expected = np.logical_or.reduce(
        [ndimage.binary_opening(cube == value, np.ones((1, size, size))) for value in (0, 1)]
    )
    np.testing.assert_array_equal(filters.plateaus(cube, size), expected)


def test_median_leaves_out_nan():
    np.testing.assert_array_equal(median(np.array([[5, np.nan, 1, 3], [np.nan] * 4])), [3, np.nan])


def test_fill_agrees_with_a_dense_solve():
    random = np.random.default_rng(0)
    basis, power = np.linalg.qr(random.standard_normal((30, 4)))[0], np.array([900, 50, 5, 0.5])
    covariance = (basis * power) @ basis.T + np.eye(30)
    cube = random.multivariate_normal(np.zeros(30), covariance, 50).T[:, None].astype("float32", order="C")
    unknown = random.random(cube.shape) < 0.2
    expected = cube.copy()
    for spectrum, gaps in zip(expected[:, 0].T, unknown[:, 0].T, strict=True):
        spectrum[gaps] = covariance[gaps][:, ~gaps] @ np.linalg.solve(covariance[~gaps][:, ~gaps], spectrum[~gaps])
    cube[unknown] = np.nan
    Subspace(np.zeros(30), np.ones(30), basis.astype("float32"), power.astype("float32")).fill(cube, unknown)
    np.testing.assert_allclose(cube, expected, atol=0.25)  # of a noise deviation


@pytest.mark.parametrize("angle", [8, 43, 71.3, 160])
def test_the_angle_of_lines_is_found(angle):
    random = np.random.default_rng(0)
    row, column = np.indices((90, 120))
    line = np.rint(row * np.cos(np.radians(angle)) - column * np.sin(np.radians(angle))).astype(int)
    grain = random.standard_normal((3, 90, 120))
    assert oblique_angle(random.standard_normal((3, 400))[:, line] + grain) == pytest.approx(angle, abs=0.15)
    assert oblique_angle(grain) is None
