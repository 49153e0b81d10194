"""What fuse predicts."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import noisy, rms
from scipy.ndimage import uniform_filter
from seasons import RATIO, arrays, on, reduced, truth

import clearcube
from clearcube.engine.budget import Resources
from clearcube.engine.stream import tuned_for_cells
from clearcube.methods import METHODS
from clearcube.methods.fuse.stfmlp import network, presets
from clearcube.ops.blocks import Blocks, block_means, node_places
from clearcube.ops.resampling import resize
from clearcube.raster.window import Window
from clearcube.run import series as fusion
from clearcube.run.series import make_fuser
from clearcube.sources.series import SeriesReading, open_series
from clearcube.training import fusion as training

every_method = pytest.mark.parametrize("method", METHODS["fuse"])


def fused(fine, coarse, step=20, method="auto", **options):
    options = {"steps": 2, **options} if method == "stfmlp" else options
    return clearcube.fuse(fine, coarse, dates=on(step), method=method, **options)[on(step)]


def plain(fine, coarse, step=20):
    """Fine plus coarse change, interpolated in time."""
    share = step / 40
    change = coarse[on(step)] - (1 - share) * coarse[on(0)] - share * coarse[on(40)]
    return (1 - share) * fine[on(0)] + share * fine[on(40)] + resize(change, *fine[on(0)].shape[1:])


@given(st.integers(1, 9), st.integers(1, 9), st.integers(2, 7), st.integers(0, 60))
def test_a_surface_has_its_block_means_in_any_window(rows, columns, side, cut):
    means = np.random.default_rng(0).random((2, rows, columns))
    blocks = Blocks.squares(whole := Window(0, 0, rows * side, columns * side), side)
    surface = blocks.surface(coefficients := blocks.through(means), whole)
    np.testing.assert_allclose(block_means(surface, side)[0], means, atol=1e-5)
    part = whole._replace(top=cut % whole.bottom, right=cut % whole.right + 1)
    np.testing.assert_allclose(blocks.surface(coefficients, part), surface[part.slices], atol=1e-5)


@pytest.mark.parametrize(
    "matrix", [[[1, 0], [0, 1]], [[-1, 0], [0, 0.8]], [[1, 0], [1.4, 1]], [[0.8, 0.6], [-0.6, 0.8]]]
)
def test_blocks_may_be_shifted_flipped_sheared_or_turned(matrix):
    whole, slope = Window(0, 0, 150, 170), np.array([2.0, -1])
    blocks = Blocks((60, 60), np.tensordot(matrix, node_places(whole), 1) / 12.5 + 20.3)
    plane = np.tensordot(slope, blocks.places(np.arange(150) + 0.5, np.arange(170) + 0.5), 1)
    centres, totals = np.tensordot(slope, np.indices(blocks.shape) + 0.5, 1), np.zeros((2, *blocks.shape))
    for cell in (cell for row in whole.split(64) for cell in row):
        np.testing.assert_allclose(blocks.surface(centres, cell), plane[cell.slices[1:]], atol=1e-3)
        part, sums = blocks.sums(np.stack([plane, plane * 0 + 1])[cell.slices], cell)
        totals[part.slices] += sums
    assert totals[1].sum() == pytest.approx(whole.area / blocks.ratio**2)
    inside = totals[1] > 0.97
    assert rms(totals[0][inside] / totals[1][inside] - centres[inside]) < 0.05


@pytest.mark.parametrize("step", [10, 20])
def test_auto_beats_fine_plus_coarse_change(step):
    fine, coarse = arrays()
    assert rms(fused(fine, coarse, step) - truth(step)) < 0.85 * rms(plain(fine, coarse, step) - truth(step))


def test_linear_is_a_straight_line_through_each_pixels_own_dates():
    fine = {on(step): np.full((1, 12, 12), value, "float32") for step, value in ((0, 1), (10, 3), (40, 9))}
    fine[on(10)][0, 0, :2] = fine[on(40)][0, 0, 1] = np.nan
    fine[on(0)][0, 0, 0] = 5
    assert fused(fine, {on(20): np.ones((1, 2, 2))}, method="linear")[0, 0, :3].tolist() == [7, 1, 5]


def test_one_fine_date_is_enough_and_more_are_better():
    errors = [rms(fused(*arrays(fine=steps), 30) - truth(30)) for steps in ([0], [0, 40], [0, 10, 20, 40])]
    assert rms(truth(0) - truth(30)) / 2 > errors[0] > errors[1] > errors[2]


def test_dates_need_not_coincide():
    fine, coarse = arrays(coarse=range(1, 40, 4))
    assert rms(fused(fine, coarse) - truth(20)) < 1.8 * rms(fused(*arrays()) - truth(20))
    assert list(clearcube.fuse(fine, coarse)) == list(coarse)


def test_a_coarse_image_that_is_a_whole_pixel_off_is_put_back():
    fine, coarse = arrays()
    clean = rms(fused(fine, coarse, 10) - truth(10))
    coarse[on(10)] = np.pad(coarse[on(10)], ((0, 0), (1, 0), (0, 0)), "edge")[:, :-1]
    assert rms(fused(fine, coarse, 10) - truth(10)) < 2 * clean < rms(plain(fine, coarse, 10) - truth(10))


def test_noise_that_the_pairs_show_is_kept_out():
    fine, coarse = arrays()
    coarse = {day: noisy(cube, 0.04, day.toordinal()) for day, cube in coarse.items()}
    assert rms(fused(fine, coarse) - truth(20)) < 0.7 * rms(plain(fine, coarse) - truth(20))


def test_a_smooth_change_leaves_the_detail_alone():
    ground, change = truth(0), 0.1 * np.sin(np.indices((96, 96)).sum(axis=0) / 25, dtype="f")
    result = fused({on(0): ground}, {on(0): reduced(ground), on(20): reduced(ground + change)})
    blurred = 0.2 * rms(uniform_filter(ground, (1, 3, 3)) - ground)
    assert rms(result - ground - change) < blurred + 0.001


def test_an_event_between_two_like_dates_is_seen():
    _, coarse = arrays()
    fine, coarse = dict.fromkeys([on(0), on(40)], truth(0)), {**coarse, on(40): coarse[on(0)]}
    assert rms(fused(fine, coarse) - truth(20)) < 0.3 * rms(truth(0) - truth(20))


@every_method
def test_clouds_on_either_side_leave_no_gap_where_any_fine_date_saw_the_ground(method):
    fine, coarse = arrays()
    clear = rms(fused(fine, coarse, method=method) - truth(20))
    fine[on(0)][:, 50:80, 40:70] = fine[on(40)][:, 70:, 60:] = fine[on(40)][2, 5, 5] = np.nan
    coarse[on(20)][:, 11:, :4] = coarse[on(0)][:, :3] = coarse[on(10)][:] = np.nan
    result = fused(fine, coarse, method=method)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(fine[on(0)]) & np.isnan(fine[on(40)]))
    assert rms(result - truth(20)) < clear + 0.008


@every_method
def test_a_fine_date_comes_back_with_only_its_gaps_filled(method):
    fine, coarse = arrays(fine=(0, 20, 40))
    fine[on(20)][:, 20:50, 20:50] = np.nan
    result, seen = fused(fine, coarse, method=method), ~np.isnan(fine[on(20)])
    np.testing.assert_array_equal(result[seen], truth(20)[seen])
    assert rms((result - truth(20))[~seen]) < (0.15 if method == "linear" else 0.02)


@every_method
@pytest.mark.parametrize(("gain", "offset"), [(1e4, 0), (1e-9, 0), (30, 280), (1, 1e9)])
def test_a_change_of_units_changes_only_the_units(method, gain, offset):
    changed = ({day: cube.astype(float) * gain + offset for day, cube in series.items()} for series in arrays())
    assert rms((fused(*changed, method=method) - offset) / gain - fused(*arrays(), method=method)) < 1e-4


@pytest.mark.parametrize(("gain", "offset"), [(1e4, 0), (1e-4, 0), (1, 273.15), (1 / 2.75e-5, 0.2 / 2.75e-5), (50, 0)])
@pytest.mark.parametrize("bands", [1, 4])
def test_the_coarse_series_may_have_other_units(gain, offset, bands):
    fine, coarse = arrays(bands=bands)
    other = {day: cube.astype(float) * gain + offset for day, cube in coarse.items()}
    assert rms(fused(fine, other) - truth(20, bands)) < 1.15 * rms(fused(fine, coarse) - truth(20, bands))


@every_method
def test_cells_threads_and_passes_do_not_show(method, monkeypatch):
    fine, coarse = arrays()
    fine[on(0)][:, 20:40, 20:70] = np.nan
    options = {"method": method, "dates": [on(10), on(20), on(30)], **({"steps": 2} if method == "stfmlp" else {})}
    whole = clearcube.fuse(fine, coarse, workers=1, **options)
    kind = type(make_fuser(method, {}, None, 1))
    usual = kind.tiling
    monkeypatch.setattr(kind, "tiling", lambda *arguments: usual(*arguments)._replace(cell=32))
    monkeypatch.setattr(fusion, "_MOST_DATES", 2)
    for day, cube in clearcube.fuse(fine, coarse, workers=3, **options).items():
        np.testing.assert_allclose(cube, whole[day], atol=1e-5)


@every_method
def test_what_maps_a_cell_survives_pickling(method):
    series = open_series(*arrays(), SeriesReading(*[None] * 8), Resources.parse(1, None)).series
    days = tuple(series.days.tolist())
    predictor = make_fuser(method, {"steps": 1 if method == "stfmlp" else None}, None, 1).fit(series, days)
    pair, whole = (predictor.prepare, predictor.at(on(20).toordinal())), series.window
    with tuned_for_cells():
        first, again = (
            prediction.map(prepare(series.stack(days, whole), whole).values, whole, whole)
            for prepare, prediction in (pair, pickle.loads(pickle.dumps(pair)))
        )
    np.testing.assert_array_equal(first, again)


@given(
    st.integers(1, 3),
    st.integers(1, 40),
    st.integers(1, 40),
    st.integers(1, 3),
    st.sampled_from([0, 0.3, 0.95]),
    st.booleans(),
)
def test_any_size_with_any_gaps_stays_within_reason(bands, rows, columns, dates, share, flat):
    random = np.random.default_rng(0)
    ground = np.arange(bands)[:, None, None] + (not flat) * random.random((bands, rows, columns))
    fine = {on(10 * step): np.where(random.random(ground.shape) < share, np.nan, ground) for step in range(dates)}
    fine[on(0)][:, 0, 0] = ground[:, 0, 0]
    coarse = {on(step): ground + 0.1 * (step == 5) for step in (0, 5, 10, 20)}
    result = fused(fine, coarse, 5, ratio=4)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(list(fine.values())).all(axis=0))
    assert np.nanmax(abs(result - ground)) < 1


def test_validation_scores_what_fuse_would_predict_without_that_date():
    fine, coarse = arrays(fine=(0, 20, 40))
    rows = clearcube.validate(fine, coarse)
    assert [row.date for row in rows] == list(fine)
    del fine[on(20)]
    for method, scores in (("auto", rows[1].scores), ("linear", rows[1].linear)):
        expected = clearcube.score(fused(fine, coarse, method=method), truth(20), scale=RATIO)
        assert vars(scores) == pytest.approx(vars(expected), rel=1e-3)
    assert all(0.7 < row.coverage < 1 for row in rows)
    assert [row.date for row in clearcube.validate(*arrays(fine=(0, 20, 40)), method="stfmlp", steps=0)] == [on(20)]


def test_the_paper_preset_has_the_papers_size():
    networks = network.Networks(6, presets.PRESETS["paper"])
    assert sum(parameter.numel() for parameter in networks.parameters()) == 22_087_956


@pytest.mark.parametrize("name", presets.PRESETS)
def test_stfmlp_trains_every_parameter_and_its_loss_falls(name):
    preset = replace(presets.PRESETS[name], patch=8, steps=70, batch=50 if name == "compact" else 4)
    fine, coarse = arrays()
    images = np.stack([*fine.values(), *(resize(coarse[on(step)], 96, 96) for step in (0, 20, 40))])[..., :16, :16]
    torch.manual_seed(0)
    networks, patch = network.Networks(4, preset), torch.from_numpy(images[None, ..., :8, :8])
    before, start = networks.errors(patch).mean().item(), [each.clone() for each in networks.parameters()]
    training.train_networks(networks, [training.Example(images, np.ones((4, 16, 16), bool))], preset, 0, 2)
    assert networks.errors(patch).mean().item() < 0.8 * before
    networks.errors(patch).mean().backward()
    assert all(each.grad.any() and not each.equal(old) for each, old in zip(networks.parameters(), start, strict=True))


def test_training_improves_stfmlp_and_its_patches_leave_no_grid():
    fine, coarse = arrays()
    coarse = {day: noisy(cube, 0.02, day.toordinal()) for day, cube in coarse.items()}
    untrained, trained = (fused(fine, coarse, method="stfmlp", steps=steps, patch=12) for steps in (0, 60))
    assert rms(trained - truth(20)) < 0.98 * rms(untrained - truth(20))
    steps = np.diff(trained - untrained, axis=1)
    assert rms(steps[:, 11::12]) < 1.3 * rms(steps)


def test_the_paper_preset_predicts():
    fine, coarse = arrays(side=24)
    flat = rms(truth(20, side=24) - truth(20, side=24).mean(axis=(1, 2), keepdims=True))
    untrained, trained = (
        fused(fine, coarse, method="stfmlp", preset="paper", patch=8, steps=steps) for steps in (0, 40)
    )
    assert rms(trained - truth(20, side=24)) < rms(untrained - truth(20, side=24)) < 0.85 * flat


def test_real_series_beat_interpolation_with_honest_intervals(shared):
    site = shared / "fusion" / "cia"
    for row in clearcube.validate(site / "fine_*", site / "coarse_*", ratio=10):
        assert row.scores.rmse < 0.92 * row.linear.rmse
        assert 0.8 < row.coverage < 0.97
