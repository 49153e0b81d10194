"""Restoring junk bands, and keeping the others."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import counts, landscape, noisy, read, rms, write_envi, write_tiff

import clearcube
from clearcube.raster.bands import named_bands
from clearcube.sources.scenes import load

both_methods = pytest.mark.parametrize("method", ["auto", "rtf"])
JUNK = [3, 20, 21, 22, 23]
WAVELENGTHS = f"wavelength units = um\nwavelength = {{{', '.join(str(1.3 + band / 50) for band in range(10))}}}"


def scene(side=64):
    """The truth, in which the run of junk bands has fields of its own, and the cube."""
    truth = landscape(40, side, side)
    truth[20:24] += 0.3 * (landscape(1, side, side, seed=5) - 0.45)
    cube = noisy(truth, 0.002)
    cube[JUNK] = noisy(truth[JUNK], 0.08, seed=2)
    return truth, cube


def least_squares(cube, bands):
    guides = np.vstack([np.delete(cube, bands, 0), np.ones_like(cube[:1])]).reshape(-1, cube[0].size).T
    return (guides @ np.linalg.lstsq(guides, cube[bands].reshape(len(bands), -1).T)[0]).T.reshape(cube[bands].shape)


@both_methods
def test_junk_bands_beat_regression_and_the_report_tells_whose_signal_it_is(method, caplog):
    truth, cube = scene()
    cube[30] = noisy(np.zeros_like(cube[30]), 0.08, seed=3)
    result = clearcube.denoise(cube, bands="auto" if method == "auto" else None, method=method)
    assert np.flatnonzero((result != cube).any(axis=(1, 2))).tolist() == [*JUNK, 30]
    baseline = least_squares(cube, [*JUNK, 30])
    assert rms((result - truth)[3]) < 0.8 * rms(baseline[0] - truth[3])
    assert rms((result - truth)[20:24]) < 0.7 * rms(baseline[1:5] - truth[20:24])
    noise, predicted, own = caplog.messages
    assert re.search("band 30 .* little but noise", noise)
    assert re.search("band 3 .* the guides explain all", predicted)
    assert "bands 20-23 " in own
    assert 2 < float(own.split("%")[0].split()[-1]) < 60


def test_one_run_denoises_the_cube_and_restores_its_junk_bands():
    _, cube = scene()
    result = clearcube.denoise(cube, bands=JUNK, whole=True)
    np.testing.assert_array_equal(result[JUNK], clearcube.denoise(cube, bands=JUNK)[JUNK])
    np.testing.assert_array_equal(np.delete(result, JUNK, 0), np.delete(clearcube.denoise(cube), JUNK, 0))


def test_rtf_solves_a_field_even_where_the_guides_explain_everything():
    truth, cube = scene(48)
    results = [
        clearcube.denoise(cube, bands=3, **options)[3]
        for options in ({}, *({"method": "rtf", "depth": depth} for depth in (1, 2)))
    ]
    assert len({result.tobytes() for result in results}) == 3
    assert rms(results[2] - truth[3]) < 1.1 * rms(results[0] - truth[3])


@pytest.mark.parametrize("bands", [[2, 3, 4, 5, 6], [3, 4]], ids=["two guides", "one guide"])
def test_the_papers_preset_restores_a_band_from_its_neighbours(bands):
    truth, cube = (each[bands] for each in scene())
    junk = bands.index(3)
    result = clearcube.denoise(cube, bands=junk, method="rtf", preset="paper", depth=2)
    assert rms((result - truth)[junk]) < 0.6 * rms(clearcube.denoise(cube[junk]) - truth[junk])


def test_a_material_that_the_nearest_guide_lacks_is_no_fault():
    truth = landscape(12, 64, 64) / 10
    truth[5:, 20:35, 20:35] += 0.3
    cube = noisy(truth, 0.001)
    cube[5] = noisy(truth[5], 0.02, seed=2)
    assert rms((clearcube.denoise(cube, bands=5) - truth)[5]) < 0.004


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_other_bands_keep_their_bits(dtype):
    cube = counts(12, dtype=dtype)
    cube[0, 0, :3] = [2**62 + 1, 7, -(2**60) - 1] if dtype == "int64" else [np.inf, -0.0, np.nan]
    result = clearcube.denoise(cube, bands=np.array([5]))
    assert np.delete(result, 5, 0).tobytes() == np.delete(cube, 5, 0).tobytes()
    assert (result[5] != cube[5]).any()


@both_methods
def test_cells_leave_no_seam_and_gaps_stay(method):
    truth, cube = scene(330)
    cube[:, :30, :30] = cube[21, 100, 100] = cube[19, 200:210] = np.nan
    error = clearcube.denoise(cube, bands=JUNK, method=method) - truth
    np.testing.assert_array_equal(np.isnan(error), np.isnan(cube))
    assert rms(error[JUNK, 255:257]) < 1.3 * rms(error[JUNK]) < 0.012
    assert rms(error[JUNK, 200:210]) < 2 * rms(error[JUNK])


def test_only_the_named_guides_are_used():
    truth, cube = scene()
    near, far = (clearcube.denoise(cube, bands=3, guides=guides)[3] for guides in ("3,5", [39]))
    assert rms(near - truth[3]) < 0.5 * rms(far - truth[3])


def test_fields_of_displaced_values_and_stripes_go():
    truth, cube = scene()
    cube[10] = np.where(truth[10] > np.quantile(truth[10], 0.8), cube[10] - 0.5, cube[10])
    cube[12] += np.random.default_rng(0).normal(0, 0.05, 64) * (np.arange(64) % 5 == 0)
    result = clearcube.denoise(cube, bands=[10, 12])
    assert rms((result - truth)[[10, 12]]) < 0.004


def test_the_files_bad_band_list_counts_and_a_constant_band_is_noted(run, tmp_path):
    cube = (noisy(landscape(10, 40, 40), 0.001) * 1e4).astype("int16")
    cube[7] = 0
    header = write_envi(tmp_path / "in.img", cube, "bbl = {1, 1, 0, 1, 1, 1, 1, 0, 1, 1}")
    assert run("denoise", header, tmp_path / "a.tif", "--bands", "AUTO")[0] == 0
    assert (read(tmp_path / "a.tif") != cube).any(axis=(1, 2)).nonzero()[0].tolist() == [2]
    assert "band 8 is empty or constant" in run("denoise", header, tmp_path / "b.tif", "--bands", 8)[2]


@pytest.mark.parametrize(
    ("text", "bands"),
    [
        ("2", (1,)),
        (" 9, 2 - 4,3,", (1, 2, 3, 8)),
        ("1340-1400nm,1", (0, 2, 3, 4, 5)),
        ("1.4 µm \u2013 1.34 µm", (2, 3, 4, 5)),
        ("1385NM", (4,)),
    ],
)
def test_bands_as_they_are_typed(tmp_path, text, bands):
    assert (
        named_bands(text, "in", load(write_envi(tmp_path / "in.img", counts(10), WAVELENGTHS)).profile, "--bands")
        == bands
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--bands 11", "no band 11"),
        ("--bands 0-3", "no band 0"),
        ("--bands 2000nm", "1300 to 1480 nm"),
        ("--bands red", "104-108"),
        ("--bands ,", "names no band"),
        ("--bands 1-10", "no clean band"),
        ("--bands 2 --guides 1-3", "both name band 2"),
        ("--guides 1-3", "--bands"),
        ("--depth 3", "--method rtf"),
        ("--method rtf --depth 0", "1 to 10"),
        ("--method rtf --connectivity 5", "0, 4, 8, 24"),
        ("--method rtf --loss ssim", "psnr, mse, mae"),
        ("--method rtf --preset large", "robust, paper"),
    ],
)
def test_bad_options_are_refused(refused, tmp_path, options, words):
    header = write_envi(tmp_path / "in.img", counts(10), WAVELENGTHS)
    refused("denoise", header, tmp_path / "out.tif", *options.split(), saying=[words])


def test_a_cube_of_noise_or_without_wavelengths_is_refused(refused, tmp_path):
    path = write_tiff(tmp_path / "in.tif", noisy(np.zeros((20, 30, 30))))
    refused("denoise", path, tmp_path / "out.tif", "--method", "rtf", saying=[path, "no clean band"])
    refused("denoise", path, tmp_path / "out.tif", "--bands", "900nm", saying=[path, "band numbers"])
    with pytest.raises(clearcube.ClearcubeError, match="from 0 to 4"):
        clearcube.denoise(counts(), bands=[-1])


@given(st.integers(3, 20), st.integers(1, 30), st.integers(1, 30), st.sampled_from([0, 0.3]))
def test_small_cubes_stay_finite_and_only_tiny_ones_are_refused(bands, rows, columns, share):
    truth = landscape(bands, rows, columns)
    cube = noisy(truth, 0.001)
    cube[1] = noisy(cube[1], 0.1, seed=2)
    cube[np.random.default_rng(0).random(cube.shape) < share] = np.nan
    roomy = min(rows, columns) >= 12
    try:
        result = clearcube.denoise(cube, bands=[1], channel_axis=0)
    except clearcube.ClearcubeError:
        assert not roomy
        return
    np.testing.assert_array_equal(np.isfinite(result), np.isfinite(cube))
    assert not (abs(result - cube) > 1).any()
    assert not roomy or rms((result - truth)[1]) < 0.7 * rms((cube - truth)[1])


@both_methods
def test_real_junk_bands_come_to_resemble_their_neighbours(shared, method):
    for name, pairs in {"abu_urban2": {106: 110, 201: 190}, "neon_sjer": {204: 212, 300: 320}}.items():
        cube = read(shared / "cubes" / f"{name}.tif").astype("float32")
        result = clearcube.denoise(cube, bands=list(pairs), method=method)
        for band, clean in pairs.items():
            before, after = (abs(np.corrcoef(each[band].ravel(), cube[clean].ravel())[0, 1]) for each in (cube, result))
            assert after > max(before, 0.6)
