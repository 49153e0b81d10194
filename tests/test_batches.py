"""Many scenes in one command, and runs that are stopped and started again."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scenes import UTM, counts, read, write_envi, write_tiff
from seasons import files, on

import clearcube
from clearcube.errors import BatchError, OutputError
from clearcube.io import staging
from clearcube.run import series as fusion

enlarge = partial(clearcube.upscale, scale=2, method="bicubic")
KILLED = """
import os, signal, sys, clearcube
from clearcube.io import staging
staging._CHECKPOINT_SECONDS = 0
def kill(done, total):
    if done > 0.4 * total:
        staging._CHECKPOINT_SECONDS = 1e9  # some tiles come after the last checkpoint
    if done > 0.7 * total:
        os.kill(os.getpid(), signal.SIGKILL)
clearcube.upscale(*sys.argv[1:3], scale=2, method="bicubic", mask=sys.argv[3], cog="cog" in sys.argv[2], progress=kill)
"""


@pytest.fixture
def long(tmp_path):
    return write_tiff(tmp_path / "in.tif", np.tile(counts(3, 256, 40, "uint8"), (1, 10, 1)), **UTM)


def stop_at(share):
    def stop(done, total):
        if done > share * total:
            raise KeyboardInterrupt

    return stop


def first_step(job, *arguments, **options):
    """The share of the work that is done when progress is first reported."""
    shares = []
    job(*arguments, progress=lambda done, total: shares.append(done / total), **options)
    return shares[0]


def test_one_bad_file_does_not_stop_the_others_and_only_it_is_done_again(run, refused, tmp_path):
    good = [write_tiff(tmp_path / "a.tif", counts()), write_envi(tmp_path / "d é.img", counts())]
    (broken := tmp_path / "b.tif").write_text("no raster")
    empty = write_tiff(tmp_path / "c.tif", counts() * 0, nodata=0)
    command = "denoise", good[0], broken, empty, good[1], (out := tmp_path / "out")
    status, _, error = run(*command)
    assert status == 1
    errors = [line for line in error.splitlines() if "note:" not in line]
    assert all(word in line for word, line in zip(("b.tif", "c.tif", "2 of 4"), errors, strict=True))
    stamps = {path: path.stat().st_mtime_ns for path in out.glob("[!.]*")}
    assert sorted(path.name for path in stamps) == ["a.tif", "d é.hdr", "d é.img"]
    for path in (broken, empty):
        write_tiff(path, counts())
    refused(*command, "--dtype", "float32", saying=["a.tif", "--overwrite"])
    assert run(*command)[0] == 0
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
    assert len(list(out.iterdir())) == 5
    refused(*command, saying=["a.tif", "--overwrite"])


def test_a_batch_in_python_tells_what_failed_and_what_was_written(tmp_path):
    scene = write_tiff(tmp_path / "a.tif", counts())
    with pytest.raises(BatchError) as caught:
        clearcube.denoise([scene, tmp_path / "absent.tif"], tmp_path / "out", residual=tmp_path / "removed")
    assert (list(caught.value.failures), caught.value.results) == ([tmp_path / "absent.tif"], [tmp_path / "out/a.tif"])
    np.testing.assert_array_equal(read(tmp_path / "removed/a.tif"), counts() - read(tmp_path / "out/a.tif"))
    assert enlarge(tmp_path / "*.tif", tmp_path / "big", report=tmp_path / "big") == [tmp_path / "big/a.tif"]
    assert (tmp_path / "big/a.html").exists()


def test_scenes_of_one_name_and_a_forgotten_output_are_refused(refused, tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
        write_tiff(tmp_path / name / "x.tif", counts())
    scenes = sorted(tmp_path.glob("*/x.tif"))
    refused("denoise", *scenes, "--overwrite", saying=["give a folder"])
    refused("denoise", *scenes[:2], tmp_path, saying=["two outputs"])


@pytest.mark.parametrize("name", ["out.tif", "cog.tif", "out.bil", "out.npy", "out.png"])
def test_a_killed_run_goes_on_to_the_same_result(long, tmp_path, name):
    mask, out = write_tiff(tmp_path / "mask.tif", (read(long)[:1] > 120).astype("uint8"), **UTM), tmp_path / name
    assert subprocess.run([sys.executable, "-c", KILLED, long, out, mask]).returncode == -9
    assert not out.exists()
    options = {"mask": mask, "cog": "cog" in name}
    assert first_step(enlarge, long, out, workers=1, memory="3GB", **options) == 0.6
    whole = enlarge(long, tmp_path / f"whole{out.suffix}", **options)
    if name == "out.npy":
        assert out.read_bytes() == whole.read_bytes()
    else:
        for part in (np.ma.getdata, np.ma.getmaskarray):
            np.testing.assert_array_equal(part(read(out, True)), part(read(whole, True)))
    assert not list(tmp_path.glob("*partial*"))


@pytest.mark.parametrize("change", ["nothing", "option", "input", "draft"])
def test_stopped_work_is_used_only_for_the_same_inputs_and_options(long, tmp_path, monkeypatch, change):
    monkeypatch.setattr(staging, "_CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        enlarge(long, out := tmp_path / "out.tif", progress=stop_at(0.45))
    if change == "input":
        write_tiff(long, read(long)[::-1], **UTM)
    if change == "draft":
        next(tmp_path.glob("*partial*/out.tif")).write_bytes(b"cut")
    options = {"scale": 3} if change == "option" else {}
    assert first_step(enlarge, long, out, **options) == (0.6 if change == "nothing" else 0.1)
    np.testing.assert_array_equal(read(out), enlarge(read(long), **options))


def test_two_runs_cannot_write_one_output(long, tmp_path):
    def second(*_):
        with pytest.raises(OutputError, match="another run"):
            enlarge(long, tmp_path / "out.tif")

    np.testing.assert_array_equal(read(enlarge(long, tmp_path / "out.tif", progress=second)), enlarge(read(long)))


def test_a_stopped_series_keeps_its_finished_dates(tmp_path, monkeypatch, refused):
    monkeypatch.setattr(fusion, "_MOST_DATES", 1)
    fine, coarse = files(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        clearcube.fuse(fine, coarse, out := tmp_path / "out", progress=stop_at(0.5))
    stamp = (out / f"fused_{on(10)}.tif").stat().st_mtime_ns
    refused("fuse", "--fine", fine, "--coarse", coarse, "--out", out, "--method", "linear", saying=["--overwrite"])
    redated = dict(zip(map(on, (0, 11, 20, 30, 40)), sorted(coarse.iterdir()), strict=True))
    with pytest.raises(OutputError, match="already exists"):
        clearcube.fuse(fine, redated, out, dates=[on(step) for step in range(0, 41, 10)])
    paths, whole = clearcube.fuse(fine, coarse, out), clearcube.fuse(fine, coarse, tmp_path / "whole")
    assert paths[on(10)].stat().st_mtime_ns == stamp
    assert sorted(out.glob("[!.]*")) == list(paths.values())
    for day in whole:
        np.testing.assert_array_equal(read(paths[day]), read(whole[day]))
