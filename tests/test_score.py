import json
import math

import numpy as np
import pytest
import rasterio
import torch
from safetensors.torch import load_file
from scenes import landscape, noisy, random_vgg, write_tiff
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import clearcube
from clearcube.io.pretrained import lpips_heads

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


def test_folders_are_scored_as_the_published_tables_are(run, refused, tmp_path):
    results, truths, expected = tmp_path / "results", tmp_path / "truths", []
    for folder in (results, truths):
        folder.mkdir()
    for name, bands in (("baby", 3), ("bridge", 1)):
        truth, result = ((cube[:bands, :43, :50].clip(0, 1) * 255).astype("uint8") for cube in (TRUTH, RESULT))
        result = np.broadcast_to(result, (3, 43, 50))[:, :40, :48]
        write_tiff(truths / f"{name.upper()}.TIF", truth)
        write_tiff(results / f"{name}.tif", result)
        lumas = (rgb2ycbcr(np.resize(cube[:, 4:36, 4:44], (3, 32, 40)), channel_axis=0)[0] for cube in (truth, result))
        expected.append(peak_signal_noise_ratio(*lumas, data_range=255))
    found = json.loads(run("score", results, truths, "--luma", "--scale", 4, "--json")[1])
    assert [scores["psnr"] for scores in found["scenes"].values()] == pytest.approx(expected)
    assert found["mean"]["psnr"] == pytest.approx(np.mean(expected))
    assert f"{np.mean(expected):.2f}" in run("score", results, truths, "--luma", "--scale", 4)[1].splitlines()[-1]
    refused("score", results, truths / "BABY.TIF", saying=["folder of truths"])
    (truths / "BABY.TIF").unlink()
    refused("score", results, truths, saying=["baby.tif", "no partner"])
    refused("score", *[write_tiff(tmp_path / "deep.tif", TRUTH)] * 2, "--luma", saying=["deep.tif", "8-bit"])


def test_lpips_in_cells_equals_its_definition_on_the_whole_image(tmp_path):
    vgg = random_vgg(tmp_path / "vgg", widths=(64, 128, 256, 512, 512))
    pair = np.array([RESULT[:, :35, :], TRUTH[:, :35, :]]).clip(0, 1)
    tensors, heads = load_file(vgg), torch.load(lpips_heads(), "cpu")
    shift, spread = (torch.tensor(each)[:, None, None] for each in ([-0.030, -0.088, -0.188], [0.458, 0.448, 0.450]))
    features, distances = (2 * torch.tensor(pair).float() - 1 - shift) / spread, []
    for place in range(30):
        if f"features.{place}.bias" in tensors:
            layer = (tensors[f"features.{place}.{part}"] for part in ("weight", "bias"))
            features = torch.conv2d(features, *layer, padding=1).relu()
        elif place in (3, 8, 15, 22, 29):
            first, second = torch.nn.functional.normalize(features)
            distances.append(torch.conv2d((first - second) ** 2, heads[f"lin{len(distances)}.model.1.weight"]).mean())
            features = torch.max_pool2d(features, 2)
    assert clearcube.score(*pair, peak=1, lpips=True, vgg=vgg).lpips == pytest.approx(float(sum(distances)), rel=1e-4)
    pair[0, :, :9] = np.nan
    assert 0 < clearcube.score(*pair[..., :40], peak=1, lpips=True, vgg=vgg).lpips < 1
