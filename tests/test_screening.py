"""What fuse makes of clouds that no flag marks, of odd days, and of events that only look like them."""

import numpy as np
import pytest
from scenes import noisy, rms
from seasons import arrays, disc, green, on, reduced, truth

import clearcube

OBSERVED, FILLED, REJECTED = 1, 2, 3
STEPS = 0, 8, 16, 32, 40


def fused(fine, coarse, step=20, **options):
    return clearcube.fuse(fine, coarse, dates=on(step), **options)[on(step)]


def layers(fine, coarse, step):
    return [images[on(step)] for images in clearcube.fuse(fine, coarse, dates=on(step), uncertainty=True).values()]


def season(daily=True):
    """NDVI every ten days, and noisy coarse images of every day."""
    coarse = {on(step): noisy(reduced(green(step)), 0.01, step + 500) for step in range(101)}
    return {on(step): green(step) for step in range(0, 101, 10)}, coarse if daily else None


@pytest.mark.parametrize(
    "spoil",
    [lambda cube, cover: cube + (1.1 - cube) * cover, lambda cube, cover: cube * (1 - 0.7 * cover)],
    ids=["cloud", "shadow"],
)
def test_what_the_flags_missed_on_a_fine_date_is_as_good_as_marked(spoil, caplog):
    (fine, coarse), cover = arrays(fine=STEPS, coarse=range(0, 41, 4)), disc(65, 70, 9)
    marked = rms(fused({**fine, on(16): np.where(cover > 0, np.nan, fine[on(16)])}, coarse) - truth(20))
    assert not caplog.text
    fine[on(16)] = spoil(fine[on(16)], cover)
    assert rms(fused(fine, coarse) - truth(20)) < 1.15 * marked
    assert f"% of {on(16)}" in caplog.text
    image, deviation, quality = layers(fine, coarse, 16)
    assert (quality[:, cover == 1] == REJECTED).all()
    assert (quality[:, disc(65, 70, 22) == 0] == OBSERVED).all()
    np.testing.assert_array_equal(image[quality == OBSERVED], fine[on(16)][quality == OBSERVED])
    np.testing.assert_array_equal(deviation > 0, quality == REJECTED)
    assert rms((image - truth(16))[quality == REJECTED]) < 0.03


@pytest.mark.parametrize(("method", "options"), [("auto", {}), ("stfmlp", {"steps": 0})])
def test_a_missed_cloud_on_a_lone_coarse_image_is_as_good_as_marked(method, options, caplog):
    (fine, coarse), cover = arrays(), reduced(disc(70, 60, 14)[None])
    marked = fused(fine, {**coarse, on(20): np.where(cover > 0, np.nan, coarse[on(20)])}, method=method, **options)
    coarse[on(20)] += (1.5 - coarse[on(20)]) * cover
    assert rms(fused(fine, coarse, method=method, **options) - truth(20)) < 1.15 * rms(marked - truth(20))
    assert f"% of {on(20)}" in caplog.text


@pytest.mark.parametrize("spoilt", [[0], [1], [0, 1]], ids=["fine", "coarse", "snow in both"])
def test_a_white_image_is_overcast_unless_both_sensors_see_it(spoilt):
    series = arrays(fine=(0, 10, 30, 40))
    for which in spoilt:
        series[which][on(30)] = 0.2 * series[which][on(30)] + 0.9
    image, _, quality = layers(*series, 30)
    assert (quality == (REJECTED if spoilt == [0] else OBSERVED)).all()
    assert rms(image - (series[0][on(30)] if len(spoilt) > 1 else truth(30))) < 0.03
    assert len(spoilt) > 1 or rms(fused(*series) - truth(20)) < 0.02


@pytest.mark.parametrize("odd", [10, 0])
def test_a_coarse_day_that_its_view_angle_brightens_is_not_copied(odd):
    fine, coarse = arrays(fine=(0, 12, 40), coarse=(0, 6, 12, 40))
    usual = rms(fused(fine, coarse, 6) - truth(6))
    coarse[on(6 if odd else 0)] *= 1.3
    assert rms(fused(fine, coarse, 6) - truth(6)) < min(2 * usual, 0.05 * rms(truth(6)))


@pytest.mark.parametrize("gain", [0.75, 1.3])
@pytest.mark.parametrize("step", [64, 67])
def test_an_odd_day_among_sparse_images_of_one_band_is_not_copied(gain, step):
    fine, coarse = {on(each): green(each) for each in (0, 40, 100)}, dict(list(season()[1].items())[::8])
    coarse[on(64)] = coarse[on(64)] * gain
    assert rms(fused(fine, coarse, step) - green(step)) < 0.15 * abs(gain - 1) * green(step).mean()


@pytest.mark.parametrize("real", [True, False], ids=["weather", "view angle"])
@pytest.mark.parametrize("every", [1, 5])
def test_a_days_anomaly_is_kept_if_the_fine_images_follow_such_anomalies(real, every):
    anomalies = np.random.default_rng(0).normal(0, 3, 101).astype(np.float32)
    kelvin = [280 + 40 * green(step) + real * anomaly for step, anomaly in enumerate(anomalies)]
    coarse = {on(step): reduced(280 + 40 * green(step)) + anomalies[step] for step in range(0, 101, every)}
    fine = {on(step): kelvin[step] for step in range(0, 101, 10)}
    errors = [rms(fused(fine, coarse, step) - kelvin[step]) for step in range(25, 80, 10)]
    assert rms(np.array(errors)) < 0.6 * rms(anomalies[25:80:10])


def test_daily_coarse_images_check_each_other():
    fine, coarse = season()
    for step, day in enumerate(coarse):
        coarse[day] = coarse[day] * np.random.default_rng(step).normal(1, 0.06)
        if step % 5 == 0:
            coarse[day][:, step % 7 : step % 7 + 4, :6] = 0.05
    errors = [rms(fused(fine, coarse, step) - green(step)) for step in (25, 45, 65)]
    assert max(errors) < 0.02 < rms(coarse[on(45)] - reduced(green(45))) / 4


@pytest.mark.parametrize("daily", [True, False])
def test_haze_beside_a_flagged_cloud_fills_nothing(daily):
    (fine, coarse), cloud = season(daily), disc(20, 20, 12, 60) > 0
    fine[on(70)] = np.where(cloud, np.nan, fine[on(70)] - 0.2 * disc(20, 20, 32, 60))
    image, _, quality = layers(fine, coarse, 70)
    assert (quality[:, cloud] == FILLED).all()
    assert abs((image - green(70))[:, cloud].mean()) < 0.02
    assert rms(image - green(70)) < 0.02


@pytest.mark.parametrize("days", [range(50, 51), range(47, 54), range(48, 101)], ids=["a day", "a week", "for good"])
def test_a_flood_that_both_sensors_see_stays(days):
    (fine, coarse), water = season(), 0.6 * disc(30, 30, 10, 60)[None]
    for series, flood in ((fine, water), (coarse, reduced(water))):
        series |= {on(step): series[on(step)] - flood for step in days if on(step) in series}
    image, _, quality = layers(fine, coarse, 50)
    assert (quality == OBSERVED).all()
    np.testing.assert_array_equal(image, fine[on(50)])
    for step, flooded in ((44, False), (52, len(days) > 1)):
        assert not flooded or (fused(fine, coarse, step) - green(step))[0, 27:33, 27:33].mean() < -0.45
        assert flooded or step == 52 or abs((fused(fine, coarse, step) - green(step))[0, 27:33, 27:33].mean()) < 0.15


def test_without_coarse_images_gaps_are_filled_spikes_go_and_a_harvest_stays():
    (fine, _), cut = season(daily=False), 0.4 * disc(45, 45, 8, 60)
    fine[on(30)][:, :20] = np.nan
    fine[on(50)] -= 0.4 * disc(15, 15, 8, 60)
    fine |= {on(step): fine[on(step)] - cut for step in range(80, 101, 10)}
    images = clearcube.fuse(fine)
    assert list(images) == list(fine)
    assert max(rms(images[on(step)] - green(step)) for step in (30, 50)) < 0.01
    np.testing.assert_array_equal(images[on(80)], fine[on(80)])
    assert all(row.scores.rmse < 0.03 for row in clearcube.validate(season()[0])[1:-1])


@pytest.mark.parametrize("daily", [True, False])
def test_the_series_is_continuous_through_a_fine_date(daily):
    fine, coarse = season(daily)
    fine[on(50)] = noisy(fine[on(50)], 0.03, 1) + 0.02
    before, own, after = clearcube.fuse(fine, coarse, dates=[on(49), on(50), on(51)]).values()
    assert rms(own - (before + after) / 2) < 0.15 * rms(own - green(50))


@pytest.mark.parametrize("scale", [1, 10_000])
def test_values_stay_physical_but_a_frost_may_come(scale):
    fine, coarse = arrays(bands=1, coarse=(0, 20, 40))
    low, high = np.quantile(truth(0, 1), [0.03, 0.97])
    fine, coarse = (
        {day: scale * ((cube - low) / (high - low)).clip(0, 1) for day, cube in each.items()} for each in (fine, coarse)
    )
    image = fused(fine, coarse)
    assert 0 == image.min() < image.max() <= scale
    coarse[on(20)] -= scale / 2
    assert fused(fine, coarse).min() < -scale / 4


def test_zeros_in_every_band_are_gaps():
    fine, coarse = arrays()
    fine[on(0)][:, 3:40:3, 50:90] = coarse[on(20)][:, 5, 5] = np.nan
    zeros = ({day: np.nan_to_num(cube) for day, cube in series.items()} for series in (fine, coarse))
    np.testing.assert_array_equal(fused(*zeros), fused(fine, coarse))


def test_the_interval_holds_on_each_date_and_in_filled_gaps():
    fine, coarse = season()
    assert all(0.8 < row.coverage < 1 for row in clearcube.validate(fine, coarse))
    fine[on(40)][:, :30] = np.nan
    image, deviation, quality = layers(fine, coarse, 40)
    assert 0.2 < rms(((image - green(40))[quality == FILLED]) / deviation[quality == FILLED]) < 1.2
