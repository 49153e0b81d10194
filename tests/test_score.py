import json
import math

import numpy as np
import pytest
import rasterio
from scenes import landscape, noisy, write_tiff
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import clearcube

TRUTH = landscape(3, 400, 530).astype("float64")  # several cells
RESULT = noisy(TRUTH, np.reshape([0.01, 0.05, 0.2], (3, 1, 1))).astype("float64")


@pytest.mark.parametrize("peak", [None, 2])
def test_psnr_and_ssim_agree_with_scikit_image(peak):
    scores = clearcube.score(RESULT, TRUTH, peak=peak)
    assert scores.peak == (peak or TRUTH.max())
    psnr = [peak_signal_noise_ratio(*pair, data_range=scores.peak) for pair in zip(TRUTH, RESULT, strict=True)]
    ssim = structural_similarity(
        RESULT, TRUTH, data_range=scores.peak, channel_axis=0, gaussian_weights=True, use_sample_covariance=False
    )
    assert (scores.psnr, scores.ssim) == pytest.approx((np.mean(psnr), ssim), rel=1e-9)


def test_correlation_agrees_with_numpy_far_from_zero():
    expected = np.mean([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(RESULT, TRUTH, strict=True)])
    assert clearcube.score(RESULT + 1e7, TRUTH + 1e7).cc == pytest.approx(expected)


def test_closed_forms():
    truth, result = (np.ones((2, 4, 4)) * np.reshape(spectrum, (2, 1, 1)) for spectrum in ([2, 2], [4, 0]))
    scores = clearcube.score(result, truth, scale=4)
    assert (scores.sam, scores.rmse, scores.ergas, scores.psnr) == pytest.approx((45, 2, 25, 0))


def test_only_samples_valid_in_both_count():
    result, truth = RESULT.copy(), TRUTH.copy()
    result[:, :100], truth[:, :100], truth[:, :, 300:] = np.nan, 1e6, np.nan
    scores, expected = clearcube.score(result, truth), clearcube.score(RESULT[:, 100:, :300], TRUTH[:, 100:, :300])
    assert vars(scores) == pytest.approx(vars(expected) | {"ssim": pytest.approx(expected.ssim, abs=0.005)})


@pytest.mark.parametrize("fill", [0, 0.1, np.nan])
def test_a_constant_or_empty_band_gives_no_nan(fill):
    result, truth = RESULT.copy(), TRUTH.copy()
    result[1] = truth[1] = fill
    scores = clearcube.score(result, truth, peak=1)
    assert all(map(math.isfinite, vars(scores).values()))
    assert scores.psnr == pytest.approx(clearcube.score(RESULT[::2], TRUTH[::2], peak=1).psnr)


def test_files_are_compared_in_physical_units(tmp_path, run):
    stored = np.rint(TRUTH * 64).astype("int16")
    with rasterio.open(write_tiff(tmp_path / "a.tif", stored), "r+") as raster:
        raster.scales, raster.offsets = [0.25] * 3, [1] * 3
    write_tiff(tmp_path / "b.tif", stored / 4 + 1)
    scores = json.loads(run("score", tmp_path / "a.tif", tmp_path / "b.tif", "--json")[1])
    assert (scores["psnr"], scores["rmse"], scores["ssim"]) == ("inf", 0, pytest.approx(1))
    assert "peak 255" in run("score", tmp_path / "a.tif", tmp_path / "b.tif", "--peak", 255)[1]


def test_scenes_that_cannot_be_compared(tmp_path, refused):
    cube = TRUTH[:, :20, :20]
    first = write_tiff(tmp_path / "a.tif", cube)
    refused("score", first, write_tiff(tmp_path / "b.tif", cube[:2]), saying=["a.tif", "b.tif", "shape"])
    refused("score", first, write_tiff(tmp_path / "b.tif", cube * np.nan), saying=["a.tif", "no valid pixel"])
    refused("score", first, first, "--peak", 0, saying=["--peak"])
