import json
import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image
from scenes import SIGMA, UTM, counts, landscape, noisy, read, write_tiff

import clearcube


@pytest.mark.parametrize(
    "statement", ["import clearcube", "from clearcube.cli import main; main(['denoise', '--help'])"]
)
def test_import_and_help_load_nothing_heavy(statement):
    check = (
        f"import sys; {statement}; sys.exit(sorted({{'torch', 'dask', 'numpy', 'rasterio'}} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", check], check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def command(tmp_path):
    return [
        sys.executable,
        "-m",
        "clearcube",
        "denoise",
        write_tiff(tmp_path / "a.tif", counts()),
        tmp_path / "é b.TIF",
    ]


def test_denoise_says_one_line_when_piped(tmp_path, command):
    ended = subprocess.run(command, capture_output=True)
    assert (ended.returncode, ended.stdout, ended.stderr.count(b"\n")) == (0, b"", 1)
    np.testing.assert_array_equal(read(tmp_path / "é b.TIF"), clearcube.denoise(counts()))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_with_the_time_left(command):
    screen, terminal = os.openpty()
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error
            while more := os.read(screen, 2**16):
                shown += more
    os.close(screen)
    assert process.returncode == 0
    assert b"100%" in shown
    assert b"0:00:00" in shown


def test_info_ranks_bands_and_names_faults(tmp_path, run):
    random = np.random.default_rng(0)
    sigma = np.full((40, 1, 1), SIGMA)
    sigma[10], sigma[30] = 0.5, 0.2
    cube = noisy(landscape(), sigma)
    cube[4] += random.normal(0, 0.03, 96)
    cube[6:8], cube[15], cube[20, :, 9] = np.nan, 3, 0
    cube[25][random.random((96, 96)) < 0.1] = 2
    path = write_tiff(tmp_path / "in.tif", cube, nodata=np.nan, **UTM)

    report = json.loads(run("info", path, "--json")[1])
    assert (report["crs"], report["rows"], report["nodata"]) == ("EPSG:32633", 96, "nan")
    assert [band["band"] for band in report["bands"][:2]] == [11, 31]
    for band in report["bands"][:-3]:
        assert band["noise"] == pytest.approx(sigma[band["band"] - 1].item(), rel=0.1)
    flags = {band["band"]: band["flags"] for band in report["bands"] if band["flags"]}
    assert flags == {5: ["striped"], 7: ["empty"], 8: ["empty"], 16: ["constant"], 21: ["dead lines"], 26: ["impulses"]}
    text = run("info", path)[1]
    assert "empty      7-8\n" in text
    assert "striped    5\n" in text
    assert clearcube.info(cube).bands[0].index == 10


def test_info_describes_a_scene_without_data():
    assert {band.flags for band in clearcube.info(np.full((2, 5, 5), np.nan)).bands} == {("empty",)}


def test_demo_restores_indian_pines(tmp_path, run, refused):
    assert run("demo", tmp_path / "new")[0] == 0
    before, after = (read(tmp_path / f"new/indian_pines{end}.tif").astype(float) for end in ("", "_denoised"))
    assert before.shape == (200, 145, 145)

    def likeness(cube, band):
        return np.corrcoef(cube[band].ravel(), before[band + 6].ravel())[0, 1]

    assert likeness(before, 103) < 0.75 < 0.9 < likeness(after, 103)
    with Image.open(tmp_path / "new/before_after.png") as picture:
        assert np.asarray(picture).std() > 40
    assert read(tmp_path / "new/indian_pines_x2.tif").shape == (200, 290, 290)
    fused = read(tmp_path / "new/simulated_fused_1992-06-28.tif")
    coarse = read(tmp_path / "new/simulated_coarse_1992-06-28.tif")
    np.testing.assert_allclose(fused.reshape(3, 29, 5, 29, 5).mean(axis=(2, 4)), coarse, rtol=0.03)
    assert "Simulated, not observed" in (tmp_path / "new/fuse.html").read_text()
    refused("demo", tmp_path / "new", saying=["indian_pines.tif", "--overwrite"])


def test_info_counts_its_fit_in_the_budget():
    with pytest.raises(clearcube.ClearcubeError, match="memory budget"):
        clearcube.info(np.zeros((2000, 70, 70), "uint8"), memory="420MiB")


@pytest.mark.parametrize(
    ("module", "options", "extra"),
    [
        ("distributed", ["denoise", "out.tif", "--scheduler", "x"], "dask"),
        ("huggingface_hub", ["score", "in.tif", "--lpips"], "perceptual"),
    ],
)
def test_a_missing_extra_gives_the_install_command(refused, tmp_path, monkeypatch, module, options, extra):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    refused(options[0], write_tiff("in.tif", counts(3)), *options[1:], saying=[f"pip install 'clearcube[{extra}]'"])
