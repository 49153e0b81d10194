"""Bad input gets one line that names the file, the cause and the mend, and nothing is lost."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from scenes import UTM, counts, write_envi, write_tiff

import clearcube

CUBE = counts()


@pytest.fixture
def header(tmp_path):
    return write_envi(tmp_path / "in.img", CUBE)


@pytest.mark.parametrize(
    ("old", "new", "saying"),
    [
        ("ENVI\n", "", ["in.hdr", "word ENVI"]),
        ("bsq", "bqs", ["in.hdr", "interleave", "bqs", "bsq, bil, bip"]),
        ("interleave = bsq", "", ["in.hdr", "interleave", "missing"]),
        ("bands = 5", "bands = 5000", ["in.hdr", "5,000 bands", "4,096"]),
        ("lines = 20", "lines = 200000", ["in.img", "6,000 bytes", "truncated"]),
        ("lines = 20", "lines = twenty", ["in.hdr", "lines", "twenty"]),
        ("samples = 30", "", ["in.hdr", "samples", "missing"]),
        ("data type = 2", "data type = 6", ["in.hdr", "complex"]),
        ("data type = 2", "data type = 8", ["in.hdr", "data type"]),
        ("byte order = 0", "wavelength = {1, 2}", ["in.hdr", "wavelength", "2 items"]),
        ("byte order = 0", "wavelength = {1, 2", ["in.hdr", "never close"]),
        ("byte order = 0", "file type = ENVI Classification", ["in.hdr", "classes"]),
        ("byte order = 0", "file compression = 1", ["in.hdr", "compression"]),
        ("byte order = 0", "map info = {UTM, 1}", ["in.hdr", "map info"]),
    ],
)
def test_bad_headers(tmp_path, refused, header, old, new, saying):
    header.write_text(header.read_text().replace(old, new))
    refused("denoise", header, tmp_path / "out.tif", saying=saying)


@pytest.mark.parametrize("name", ["in.img", "in.tif", "in.npy"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_truncated_files(tmp_path, refused, header, name, kept):
    write_tiff(tmp_path / "in.tif", CUBE)
    np.save(tmp_path / "in.npy", CUBE)
    os.truncate(tmp_path / name, int((tmp_path / name).stat().st_size * kept))
    refused("denoise", tmp_path / name, tmp_path / "out.tif", saying=[name, "again" if kept else ""])


def test_files_that_are_no_scene(tmp_path, refused, header):
    out = tmp_path / "out.tif"
    refused("denoise", tmp_path / "absent.tif", out, saying=["absent.tif", "does not exist"])
    refused("denoise", write_tiff(tmp_path / "c.tif", CUBE.astype("complex64")), out, saying=["c.tif", "complex"])
    with rasterio.open(write_tiff(tmp_path / "p.tif", counts(1, dtype="uint8"), **UTM), "r+") as raster:
        raster.write_colormap(1, {0: (0, 0, 0)})
    refused("denoise", tmp_path / "p.tif", out, saying=["p.tif", "palette"])
    refused("denoise", write_tiff(tmp_path / "e.tif", 0 * CUBE, nodata=0), out, saying=["e.tif", "no valid pixel"])
    np.save(tmp_path / "o.npy", np.array([{}], object))
    refused("denoise", tmp_path / "o.npy", out, saying=["o.npy", "numbers"])
    shutil.copy(tmp_path / "in.img", tmp_path / "in.dat")
    refused("denoise", header, out, saying=["in.hdr", "in.dat and in.img"])
    refused("denoise", header.rename(tmp_path / "lone.hdr"), out, saying=["lone.hdr", "no data file"])
    refused("denoise", tmp_path / "in.img", out, saying=["in.img", ".hdr"])


def test_outputs_that_would_cost_data(tmp_path, refused, run, header):
    assert run("denoise", header, tmp_path / "out.bil")[0] == 0
    (tmp_path / "link.tif").symlink_to(tmp_path / "in.img")
    refused("denoise", header, tmp_path / "out.bil", saying=["out.bil", "--overwrite"])
    refused("denoise", header, tmp_path / "new.tif", "--residual", tmp_path / "out.hdr", saying=["--overwrite"])
    for name, cause in [
        ("in.img", "is an input"),
        ("in.hdr", "is an input"),
        ("link.tif", "is an input"),
        ("in.bil", "share the header"),
        ("out.img", "share the header"),
        ("absent/out.tif", "does not exist"),
        ("out.bmp", ".tif"),
        ("", "folder"),
    ]:
        refused("denoise", header, tmp_path / name, "--overwrite", saying=[cause])
    refused("denoise", header, tmp_path / "a.bil", "--residual", tmp_path / "a.bsq", saying=["a.hdr", "two outputs"])
    mask = write_tiff(tmp_path / "mask.tif", 0 * CUBE[:1])
    refused("denoise", header, mask, "--mask", mask, "--overwrite", saying=["mask.tif", "is an input"])


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["--method", "magic"], ["magic", "auto"]),
        (["--dtype", "text"], ["--dtype", "float32"]),
        (["--nodata", "0.5"], ["int16", "0.5"]),
        (["--memory", "lots"], ["--memory", "4GB"]),
        (["--memory", "20MB"], ["in.img", "--memory", "or more"]),
        (["--workers", "0"], ["--workers"]),
        (["--colour"], ["--colour"]),
    ],
)
def test_bad_options(tmp_path, refused, header, options, saying):
    refused("denoise", header, tmp_path / "out.tif", *options, saying=saying)


def test_masks_that_do_not_fit(tmp_path, refused):
    source = write_tiff(tmp_path / "in.tif", CUBE, **UTM)
    shifted = UTM["transform"] @ rasterio.Affine.translation(1, 0)
    for cube, options, cause in [
        (CUBE[:1, 1:], {}, "grid"),
        (CUBE[:1], {"transform": shifted}, "grid"),
        (CUBE[:2], {}, "2 bands"),
    ]:
        mask = write_tiff(tmp_path / "mask.tif", cube, **options)
        refused("denoise", source, tmp_path / "out.tif", "--mask", mask, saying=["mask.tif", cause])


@pytest.mark.parametrize("value", [np.zeros((2, 2, 2, 2)), np.zeros((0, 3, 3)), np.zeros((3, 3), bool), [[1, 2]]])
def test_values_that_are_no_cube(value):
    with pytest.raises(clearcube.ClearcubeError, match="the array: "):
        clearcube.denoise(value)


def test_a_disk_that_is_too_small_is_noticed_first(tmp_path, refused, header, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    refused("denoise", header, tmp_path / "out.tif", saying=["out.tif", "free"])


def _run_after(setup, *arguments):
    program = f"import sys; from clearcube.cli import main\n{setup}\nsys.exit(main())"
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("name", ["out.tif", "out.img", "out.npy"])
def test_a_disk_that_fills_up_leaves_the_old_output(tmp_path, header, name):
    out = tmp_path / name
    out.write_text("old")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    ended = _run_after(limit, "denoise", header, out, "--overwrite")
    assert ended.returncode == 1
    assert "Traceback" not in ended.stderr
    assert f"{name}: cannot be written" in ended.stderr.splitlines()[-1]
    assert out.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interrupted_run_leaves_the_old_output(tmp_path, header, name):
    out = tmp_path / "out.tif"
    out.write_text("old")
    setup = (
        "import os, signal; from clearcube.io.writers.geotiff import _GeoTiffSink as Sink; write = Sink.write\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"Sink.write = lambda *arguments: (write(*arguments), os.kill(os.getpid(), signal.{name}))"
    )
    ended = _run_after(setup, "denoise", header, out, "--overwrite")
    assert out.read_text() == "old"
    if name == "SIGKILL":
        assert ended.returncode == -signal.SIGKILL
    else:
        assert (ended.returncode, ended.stderr.splitlines()[1:]) == (
            130,
            ["clearcube: error: interrupted; the same command goes on from what was finished"],
        )
        assert len(list(tmp_path.iterdir())) == 3
