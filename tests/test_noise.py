"""The noise that real products have, what `denoise` says of it, and what a user can do about it."""

import numpy as np
import pytest
from scenes import SIGMA, landscape, noisy, read, rms, write_tiff
from scipy import ndimage

import clearcube
from clearcube.ops.covariance import noise_in

TRUTH = landscape()
NOISY = noisy(TRUTH)


def along_bands(*weights):
    return lambda cube: ndimage.correlate1d(cube, weights, axis=0, mode="mirror")


def enlarged(order):
    return lambda cube: ndimage.affine_transform(cube, [1, 0.7, 0.8], order=order, mode="mirror")


RESAMPLING = {
    "smoothed spectra": along_bands(0.25, 0.5, 0.25),
    "cubic spectra": along_bands(0, -0.06, 0.56, 0.56, -0.06),
    "nearest pixels": enlarged(0),
    "bilinear pixels": enlarged(1),
    "both": lambda cube: enlarged(1)(along_bands(0, 0.7, 0.3)(cube)),
}


@pytest.fixture(scope="module")
def plain():
    return clearcube.denoise(NOISY)


def test_factor_analysis_finds_banded_noise_under_strong_signal():
    random = np.random.default_rng(0)
    mixing = np.linspace(1, 3, 48)[:, None] * along_bands(0.2, 0.6, 0.2)(np.eye(48))
    signal = 30 * np.sin(np.outer(np.linspace(0, 1, 48), [2, 5, 9])) @ random.standard_normal((3, 4000))
    found = noise_in(signal + mixing @ random.standard_normal((48, 4000)), 4000)
    ratios = np.linalg.eigvals(np.linalg.solve(found, mixing @ mixing.T)).real
    assert 0.75 < ratios.min() < ratios.max() < 1.25


@pytest.mark.parametrize("name", RESAMPLING)
def test_resampled_noise_goes_nearly_as_well_as_before_resampling(plain, name):
    resample = RESAMPLING[name]
    assert rms(clearcube.denoise(resample(NOISY)) - resample(TRUTH)) < 1.5 * rms(resample(plain - TRUTH))


def test_each_flight_line_is_denoised_for_its_own_noise():
    cube = noisy(TRUTH, np.where(np.arange(96) < 48, 0.005, 0.03))
    error = clearcube.denoise(cube) - TRUTH
    for line in (np.s_[..., :48], np.s_[..., 48:]):
        assert rms(error[line]) < 1.25 * rms(clearcube.denoise(cube[line]) - TRUTH[line])
    assert 4 < clearcube.info(cube).noise_ratio < 7


def test_info_tells_resampled_noise_at_its_full_size():
    found = clearcube.info(RESAMPLING["both"](NOISY))
    actual = RESAMPLING["both"](NOISY - TRUTH)
    assert np.median([band.noise for band in found.bands]) == pytest.approx(actual.std(), rel=0.05)
    assert found.band_correlation == pytest.approx(0.21 / 0.58, abs=0.04)
    assert found.pixel_correlation == pytest.approx(
        np.mean(actual[..., 1:] * actual[..., :-1]) / actual.var(), abs=0.12
    )
    white = clearcube.info(NOISY)
    assert abs(white.band_correlation) + abs(white.pixel_correlation) + white.noise_ratio < 1.25


def test_a_band_is_not_restored_from_guides_that_share_its_noise():
    truth, cube = map(RESAMPLING["smoothed spectra"], (TRUTH, NOISY))
    assert rms((clearcube.denoise(cube, bands=[20]) - truth)[20]) < 0.6 * rms((cube - truth)[20])


def test_an_anomaly_detector_finds_its_targets_after_denoising():
    random, targets = np.random.default_rng(2), np.zeros((96, 96), bool)
    targets[10::20, 10::20] = True
    cube = (
        TRUTH + SIGMA * random.standard_t(6, TRUTH.shape) + 0.1 * targets * np.sin(np.arange(40) / 1.5)[:, None, None]
    )
    pixels = clearcube.denoise(cube).reshape(40, -1)
    pixels -= pixels.mean(axis=1, keepdims=True)
    scores = (pixels * np.linalg.solve(pixels @ pixels.T, pixels)).sum(axis=0).reshape(targets.shape)
    assert (scores[targets] > np.quantile(scores[~targets], 0.99)).mean() > 0.9


@pytest.mark.parametrize("options", [{}, {"bands": [3, 4]}], ids=["whole cube", "junk bands"])
def test_dark_water_stays_above_zero_and_snow_under_one(options):
    cube = noisy(3 * TRUTH - 0.9, 0.05).clip(0.001, 0.999) + np.random.default_rng(0).uniform(-1e-3, 1e-3, TRUTH.shape)
    result = clearcube.denoise(cube, **options)
    assert result.min() >= 0
    assert result.max() <= 1


@pytest.mark.parametrize("bands", [3, 40])
@pytest.mark.parametrize("unit", [1e37, 1e-30])
def test_values_at_the_ends_of_single_precision_are_denoised(bands, unit):
    result = clearcube.denoise(NOISY[:bands] * np.float32(unit))
    assert rms(result / np.float32(unit) - TRUTH[:bands]) < 0.5 * SIGMA


@pytest.mark.parametrize("side", [40, 64])
def test_colour_bars_without_noise_come_back(side):
    ramp = np.linspace(0, 3.5, side)
    bars = (255 * np.array([2 - ramp, np.minimum(ramp, 4 - ramp), ramp - 2]).clip(0, 1)).astype("uint8")
    chart = bars[:, :, None].repeat(side, 2)
    np.testing.assert_array_equal(clearcube.denoise(chart), chart)


@pytest.mark.parametrize(
    ("cube", "words"),
    [
        (NOISY, ["noise of 0.02 ", "about 95% of it is removed"]),
        (RESAMPLING["both"](NOISY), ["correlated 0.4 between bands", "between pixels"]),
        (NOISY + np.random.default_rng(0).normal(0, 0.03, (40, 1, 96)), ["repaired stripes in 40 of 40 bands"]),
        (TRUTH, ["next to none"]),
        (NOISY[:, :3, :3], ["nothing is changed"]),
        (NOISY[:1, :5, :6], ["only about 0%"]),
    ],
    ids=["white", "resampled", "striped", "clean", "too small to measure", "too small to filter"],
)
def test_one_line_says_what_was_done(caplog, cube, words):
    clearcube.denoise(cube)
    (note,) = caplog.messages
    assert all(each in note for each in words), note


def test_strength_removes_less_or_smooths_more(plain):
    assert rms(clearcube.denoise(NOISY, strength=0.25) - NOISY - (plain - NOISY) / 4) < 0.01 * SIGMA
    grainy = noisy(TRUTH[:1], 0.002)  # its texture rivals its noise
    assert rms(clearcube.denoise(grainy, strength=3) - grainy) > 1.1 * rms(clearcube.denoise(grainy) - grainy)


def test_a_dark_frame_or_a_uniform_region_shows_noise_that_one_band_hides(run, tmp_path):
    def grain(seed):
        return ndimage.gaussian_filter(noisy(np.zeros((1, 96, 96)), 0.1, seed), (0, 0.8, 0.8))

    truth = np.where(np.arange(96) < 30, 0.4, TRUTH[:1])
    cube = (truth + grain(1)).astype("float32")
    scene, dark = write_tiff(tmp_path / "in.tif", cube), write_tiff(tmp_path / "dark.tif", grain(2) + 7)
    assert rms(clearcube.denoise(cube) - truth) > 0.9 * rms(grain(1))
    for name, noise in {"frame.tif": dark, "region.tif": "0,0,28,96"}.items():
        assert run("denoise", scene, tmp_path / name, "--noise", noise)[0] == 0
        assert rms(read(tmp_path / name) - truth) < 0.7 * rms(grain(1))
    np.testing.assert_array_equal(clearcube.denoise(cube, noise=(0, 0, 28, 96)), read(tmp_path / "region.tif"))
    assert run("denoise", scene, dark, "--noise", dark, "--overwrite")[0] == 1


def test_a_dark_frame_is_believed_over_the_scene(plain):
    errors = [rms(clearcube.denoise(NOISY, noise=noisy(0 * TRUTH, sigma, 7)) - TRUTH) for sigma in (SIGMA, SIGMA / 5)]
    assert errors[0] < 1.3 * rms(plain - TRUTH) < 0.3 * errors[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--strength 11", "0 to 10"),
        ("--strength nan", "0 to 10"),
        ("--strength 2 --bands 2", "--whole"),
        ("--strength 2 --method rtf", "--method auto"),
        ("--noise 1,2,3", "COLUMN,ROW,WIDTH,HEIGHT"),
        ("--noise 20,20,20,20", "inside it"),
        ("--noise 0,0,5,5", "100 or more"),
        ("--noise {folder}/few.tif", "has 2 bands"),
        ("--noise {folder}/flat.tif", "no noise in band 1"),
        ("--noise {folder}/none.tif", "none.tif"),
    ],
)
def test_bad_remedies_are_refused(refused, tmp_path, options, words):
    scene = write_tiff(tmp_path / "in.tif", NOISY[:4, :30, :30])
    write_tiff(tmp_path / "few.tif", NOISY[:2])
    write_tiff(tmp_path / "flat.tif", np.ones_like(NOISY[:4]))
    refused("denoise", scene, tmp_path / "out.tif", *options.format(folder=tmp_path).split(), saying=[words])
