"""Tiles, budgets, samples and the rounding at the edge."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from scenes import counts, write_envi, write_tiff

from clearcube.engine.budget import Resources, schedule
from clearcube.engine.sampling import SceneInput
from clearcube.methods.contract import Tiling
from clearcube.ops.filters import box_sum
from clearcube.raster.encoding import Encoding
from clearcube.raster.scene import array_scene
from clearcube.raster.window import Window
from clearcube.run.job import Job
from clearcube.sources.scenes import load


class Blur:
    """A method whose tiled result must equal its whole one exactly."""

    physical = False

    def tiling(self, inputs):
        return Tiling(cell=16, halo=1, pixel_bytes=100)

    def fit(self, inputs):
        return self

    def map(self, cells, core):
        return [box_sum(cells[0].values)[core.slices]]


class Nearest(Blur):
    """The second input on the first one's grid, and that plus the first."""

    physical = True

    def fit(self, inputs):
        self.ratios = np.divide(inputs[1].shape[1:], inputs[0].shape[1:])
        return self

    def map(self, cells, core):
        (first, here), (second, there) = cells
        rows, columns = (
            ((np.arange(here[axis], here[axis + 2]) + 0.5) * self.ratios[axis]).astype(int) - there[axis]
            for axis in (0, 1)
        )
        taken = second[:, rows][:, :, columns]
        return [taken[core.slices], (taken + first)[core.slices]]


def blurred(scene, resources):
    return Job([scene], Blur(), {"result": scene.profile}).arrays(resources)["result"]


@given(st.tuples(*[st.integers(1, 60)] * 4), st.sampled_from([(), (0,), (1,), (0, 1)]))
def test_inputs_at_their_own_scales_give_named_outputs(sides, lazy):
    first, second = (np.random.default_rng(0).random((2, *shape)) for shape in (sides[:2], sides[2:]))
    second = np.ma.masked_greater(second, 0.9)
    scenes = [
        load(xarray.DataArray(np.ma.filled(cube, np.nan)).chunk(7) if index in lazy else cube)
        for index, cube in enumerate((first, second))
    ]
    found = Job(scenes, Nearest(), dict.fromkeys(["taken", "sum"], scenes[0].profile)).arrays(Resources.parse(2, None))
    rows, columns = (((np.arange(sides[axis]) + 0.5) * (sides[axis + 2] / sides[axis])).astype(int) for axis in (0, 1))
    taken = second.filled(np.nan)[:, rows][:, :, columns]
    assert hasattr(found["sum"], "compute") == bool(lazy)
    np.testing.assert_array_equal(found["taken"], taken)
    np.testing.assert_array_equal(found["sum"], taken + first)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 4))
def test_cells_with_halos_add_up_to_the_whole(rows, columns, workers):
    cube = np.random.default_rng(0).random((2, rows, columns))
    scene, done = array_scene(cube), []
    result = blurred(scene, Resources.parse(workers, None, lambda *state: done.append(state)))
    np.testing.assert_allclose(result, box_sum(cube))
    assert done == sorted(done)
    assert done[-1] == (rows * columns,) * 2


def test_a_smaller_budget_means_fewer_workers_and_shorter_tiles():
    def plan(memory):
        scene = array_scene(np.broadcast_to(np.int16(0), (225, 2000, 20000)))
        return schedule([scene], Tiling(128, 4, 9000), 450, Resources.parse(8, memory))

    small, large = plan("500MiB"), plan("8 GB")
    assert (small.workers, large.workers) == (1, 8)
    assert len(small.tiles[0]) < len(large.tiles[0])
    assert [cell for tile in small.tiles for cell in tile] == [cell for tile in large.tiles for cell in tile]


@pytest.mark.parametrize(("text", "size"), [("1.5GiB", 3 * 2**29), ("800 mb", 8e8), ("2G", 2e9), (12345, 12345)])
def test_memory_sizes(text, size):
    assert Resources.parse(1, text).memory == size


def test_reading_runs_no_further_ahead_than_the_workers_need():
    scene, ahead = array_scene(np.ones((1, 1600, 16))), []
    reads = []
    counted = replace(scene, read=lambda window: reads.append(window) or scene.read(window))
    resources = Resources.parse(2, None, lambda done, _: ahead.append(len(reads) - done // 256))
    blurred(counted, resources)
    assert max(ahead) == 2


@pytest.mark.parametrize("fill", [np.nan, 0])
def test_the_sample_finds_a_small_patch_of_data(fill):
    cube = np.full((2, 1000, 1000), fill, "float32")
    cube[:, 800:900, 100:200] = np.random.default_rng(0).random((2, 100, 100)) + 1
    sample = SceneInput(array_scene(cube)).sample(32, 2 * 32 * 32 * 4)
    assert sample.shape == (4, 2, 32, 32)
    assert (sample >= 1).mean() > 0.5


def test_scenes_survive_pickling(tmp_path):
    cube, window = counts(), Window(2, 3, 9, 8)
    mask = write_tiff(tmp_path / "mask.tif", (cube[:1] > 100).astype("uint8"))
    scene = load(write_envi(tmp_path / "in.img", cube), mask)
    np.testing.assert_array_equal(scene.floats(window), np.where(cube[0] > 100, np.nan, cube)[window.slices])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(scene)).floats(window), scene.floats(window))


@pytest.mark.parametrize(
    ("dtype", "nodata", "floats", "stored"),
    [
        ("uint16", None, [-3, 2.6, 7e4], [0, 3, 65535]),
        ("uint16", 0, [-3, 0.2, np.nan], [1, 1, 0]),
        ("uint8", 255, [300, 254.7, np.nan], [254, 254, 255]),
        ("int16", -9999, [-9999.2, -9998.8, np.nan], [-10000, -9998, -9999]),
        ("int32", None, [3e9, -3e9, 1], [2**31 - 1, -(2**31), 1]),
        ("int64", None, [1e30, -1e30, 1], [2**63 - 1024, -(2**63), 1]),
        ("float32", 0, [0, 1, np.nan], [2.0**-149, 1, 0]),
    ],
)
def test_values_are_rounded_and_clipped_and_never_become_nodata(dtype, nodata, floats, stored):
    values = np.array(floats, "float32").reshape(1, 1, -1)
    block = Encoding(np.dtype(dtype), nodata).encode(values, np.isnan(values), values)
    assert block.values.dtype == dtype
    assert block.values.ravel().tolist() == stored
