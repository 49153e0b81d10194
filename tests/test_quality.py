"""Floors for each default on the embedded scene, which no weights were trained on, and one run's peak memory."""

import re
import subprocess
import sys
from datetime import date

import numpy as np
import pytest
from scenes import read, rms, write_tiff

import clearcube
from clearcube.ops.resampling import resize
from clearcube.sources.sample import SAMPLE


@pytest.fixture(scope="module")
def pines():
    """Its clean bands, each with a mean of 10 and a deviation of 1."""
    cube = read(SAMPLE)[np.r_[8:75, 112:140, 152:190], :144, :144].astype("float32")
    return (cube - cube.mean(axis=(1, 2), keepdims=True)) / cube.std(axis=(1, 2), keepdims=True) + 10


def gain(result, baseline, truth):
    """In decibels."""
    return 20 * np.log10(rms(baseline - truth) / rms(result - truth))


def test_denoise_beats_the_best_truncation_of_principal_components(pines):
    noisy = pines + np.random.default_rng(0).normal(0, 0.7, pines.shape).astype("float32")
    spectra = noisy.reshape(len(noisy), -1) - 10
    axes = np.linalg.eigh(spectra @ spectra.T)[1]
    truncations = ((axes[:, -rank:] @ (axes[:, -rank:].T @ spectra)).reshape(pines.shape) + 10 for rank in range(2, 12))
    assert gain(clearcube.denoise(noisy), min(truncations, key=lambda cube: rms(cube - pines)), pines) > 2.4


@pytest.mark.parametrize(("scale", "floor"), [(2, 1.4), (4, 0.9)])
def test_upscale_beats_bicubic(pines, scale, floor):
    truth = pines[::4]
    small = resize(truth, 144 // scale, 144 // scale)
    assert gain(clearcube.upscale(small, scale=scale), resize(small, 144, 144), truth) > floor


def test_sharpen_beats_the_classical_method(pines):
    truth, guide = pines[::4], pines[[5, 21, 41]]
    small = truth.reshape(-1, 36, 4, 36, 4).mean(axis=(2, 4))
    auto, glp = (clearcube.sharpen(small, guide=guide, method=method) for method in ("auto", "glp"))
    assert gain(auto, glp, truth) > 2.7


def test_fuse_beats_interpolation_with_the_added_coarse_change(pines):
    """Bands from along the spectrum stand in for dates: the same fields, each changing in its own way."""
    days, random = [date(1992, 6, day) for day in (1, 11, 21)], np.random.default_rng(0)
    first, truth, last = images = [pines[[band, band + 75]] for band in (14, 25, 40)]
    small = [image.reshape(2, 24, 6, 24, 6).mean(axis=(2, 4)) + random.normal(0, 0.03, (2, 24, 24)) for image in images]
    fused = clearcube.fuse({days[0]: first, days[2]: last}, dict(zip(days, small, strict=True)), dates=days[1])[days[1]]
    linear = (first + last) / 2
    assert gain(fused, linear + resize(small[1] - (small[0] + small[2]) / 2, 144, 144), truth) > 2.5


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_run_and_its_report_stay_within_a_budget_smaller_than_the_scene_in_floats(tmp_path):
    cube = np.tile(read(SAMPLE)[:100], (1, 8, 8))
    budget = 480 * 2**20
    assert 4 * cube.size > budget
    arguments = ["upscale", write_tiff(tmp_path / "in.tif", cube), tmp_path / "out.tif", "--scale", 2, "--method"]
    arguments += ["bicubic", "--dtype", "uint8", "--report", tmp_path / "out.html", "--memory", budget]
    script = "import sys; from clearcube.cli import main; assert not main(); print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)], text=True)
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 < budget
