"""The training loop, its checkpoints and its weights files."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from scenes import counts, fields, rms, write_tiff

import clearcube
from clearcube.io import weights
from clearcube.methods import find_method, networks
from clearcube.ops.sensor import Sensor
from clearcube.raster.scene import array_scene
from clearcube.training import loop
from clearcube.training.upscaling import pieces

SCENE = fields(5, 64)


def tensors(path):
    return np.hstack([tensor.ravel() for _, tensor in sorted(weights.read(path).tensors.items())])


def error(truth, scale=4, **options):
    return rms(clearcube.upscale(Sensor(scale).observe(truth), scale=scale, **options) - truth)


def test_training_from_scratch_learns_what_carries_over_to_another_scene(tmp_path):
    scenes = [fields(3, 64, seed) for seed in range(40)]
    run = clearcube.train("auto", scenes, tmp_path / "w.safetensors", steps=100, scratch=True)
    assert (run.steps, run.score_before) == (100, 0)
    assert run.score > 0.1
    other = fields(3, 64, seed=99)
    assert error(other, weights=run.path) < 0.995 * rms(Sensor(4).enlarge(Sensor(4).observe(other)) - other)
    assert [path.name for path in tmp_path.iterdir()] == ["w.safetensors"]


def test_a_seed_repeats_a_run_whatever_the_threads(tmp_path):
    runs = [
        clearcube.train("auto", SCENE, tmp_path / f"{name}.safetensors", steps=3, validation=0, **options)
        for name, options in {"a": {"workers": 1}, "b": {"workers": 3}, "c": {"seed": 1}}.items()
    ]
    first, again, other = (tensors(run.path) for run in runs)
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_stopped_run_goes_on_to_the_same_weights(tmp_path, monkeypatch, refused):
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    scene, out = write_tiff(tmp_path / "scene.tif", SCENE), tmp_path / "w.safetensors"
    whole = clearcube.train("auto", scene, tmp_path / "whole.safetensors", steps=6, validation=0)
    with pytest.raises(KeyboardInterrupt):
        clearcube.train("auto", scene, out, steps=6, validation=0, progress=stop)
    assert not out.exists()
    refused("train", "auto", scene, "--out", out, "--steps", 6, "--seed", 1, saying=[".checkpoint", "--overwrite"])
    seen = []
    clearcube.train("auto", scene, out, steps=6, validation=0, progress=lambda done, _: seen.append(done))
    assert len(seen) == 2
    np.testing.assert_array_equal(tensors(out), tensors(whole.path))


def test_a_run_that_only_does_harm_keeps_the_weights_that_it_started_with(run, tmp_path):
    scene, out = write_tiff(tmp_path / "scene.tif", SCENE), tmp_path / "w.safetensors"
    status, text, _ = run("train", "auto", scene, "--out", out, "--steps", 2, "--rate", 5)
    assert status == 0
    assert "starting weights" in text
    np.testing.assert_array_equal(tensors(out), tensors(weights.shipped("auto", 4)))


def test_the_time_budget_ends_a_run_on_a_folder_with_gaps_and_empty_scenes(tmp_path):
    (tmp_path / "data").mkdir()
    gapped = np.where(np.random.default_rng(0).random(SCENE.shape) < 0.1, np.nan, SCENE)
    gapped[1] = np.nan
    for name, cube in {"a": gapped, "b": SCENE * np.nan, "c": SCENE[:, :5], "d": SCENE * 0}.items():
        write_tiff(tmp_path / "data" / f"{name}.tif", cube)
    start = weights.shipped("auto", 4)
    run = clearcube.train("auto", tmp_path / "data", tmp_path / "w.safetensors", minutes=0.005, scale=2, weights=start)
    saved = weights.read(run.path)
    assert run.minutes >= 0.005
    assert (saved.config["scale"], saved.record["data"]) == (2, ["data"])
    assert saved.record["standing"]["steps"] == run.steps


def test_validation_never_overlaps_training():
    numbered = np.arange(6000.0).reshape(1, 60, 100)
    for group in ([numbered], [numbered + 6000 * copy for copy in range(20)]):
        parts = [{value for piece in part[0] for value in piece.flat} for part in pieces.split([group], 0.2, 2)]
        assert parts[0].isdisjoint(parts[1])
        assert [len(part) for part in parts] == [4800 * len(group), 1200 * len(group)]


def test_more_data_than_memory_is_sampled():
    scene = array_scene(np.broadcast_to(np.random.default_rng(0).random((3, 1, 30_000)), (3, 30_000, 30_000)))
    held = sum(4 * piece.size for piece in pieces.gather([[lambda: scene] * 2], 4, pieces._RESERVE + 2**26, list)[0])
    assert 0.8 < held / 2**26 <= 1.05


def test_single_precision_agrees_with_bfloat16(monkeypatch):
    results = []
    for available in (True, False):
        monkeypatch.setattr(networks, "has_bfloat16", lambda device, available=available: available)
        results.append(clearcube.upscale(Sensor(4).observe(SCENE), scale=4))
    assert 0 < rms(results[0] - results[1]) < 0.05 * rms(results[1] - SCENE)


def test_torch_is_left_as_it_was_found(tmp_path):
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    clearcube.train("auto", SCENE, tmp_path / "w.safetensors", steps=1, scratch=True, validation=0)
    clearcube.upscale(SCENE, scale=2)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


def test_training_loads_no_rasterio_and_bicubic_no_torch():
    for code, library in [
        ("import clearcube.training.loop, clearcube.training.upscaling.gfsrgan", "rasterio"),
        ("import clearcube, numpy; clearcube.upscale(numpy.eye(3), scale=2, method='bicubic')", "torch"),
    ]:
        subprocess.run([sys.executable, "-c", f"{code}; import sys; assert {library!r} not in sys.modules"], check=True)


@pytest.mark.parametrize(
    ("method", "scale"),
    [(name, scale) for name in ("auto", "ssadfn", "gfsrgan") for scale in find_method("upscale", name).scales],
)
def test_shipped_weights_say_how_they_were_made(method, scale):
    shipped = weights.read(weights.shipped(method, scale))
    assert (shipped.config["scale"], shipped.state) == (scale, {})
    assert shipped.record["standing"]["steps"] > 500
    assert "NAIP" in shipped.record["data"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"method": "gfsrgan"}, "'gfsrgan'"),
        ({"config": {"scale": 4}}, "--scale 4"),
        ({"config": {"scale": 2, "channels": 3, "width": 16, "blocks": 2}}, "do not fit"),
        ({"config": {"scale": 2, "channels": 3, "width": 32, "blocks": 10**9}}, "do not fit"),
        ({"config": {"scale": 2, "depth": "deep"}}, "do not fit"),
        ({"tensors": {"stem.weight": np.full(3, np.nan)}}, "not finite"),
    ],
)
def test_mismatched_weights_are_refused(refused, tmp_path, change, words):
    weights.write(path := tmp_path / "w.safetensors", replace(weights.read(weights.shipped("auto", 2)), **change))
    scene = write_tiff(tmp_path / "in.tif", counts())
    refused("upscale", scene, tmp_path / "out.tif", "--scale", 2, "--weights", path, saying=[path, words])


def test_files_that_are_not_our_weights_are_refused(refused, tmp_path):
    scene = write_tiff(tmp_path / "in.tif", counts())
    save_file({"x": np.ones(3)}, tmp_path / "foreign")
    save_file({"x": np.ones(3)}, tmp_path / "newer", {"clearcube": json.dumps({"format": 2})})
    torch.save({}, tmp_path / "pickled")
    (tmp_path / "cut").write_bytes(weights.shipped("auto", 2).read_bytes()[:-9])
    for name, words in {
        "foreign": "which network",
        "newer": "upgrade",
        "pickled": "safetensors",
        "cut": "whole",
        "absent": "does not exist",
    }.items():
        path = tmp_path / name
        refused("upscale", scene, tmp_path / "out.tif", "--scale", 2, "--weights", path, saying=[path, words])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("bicubic scene.tif --out w.safetensors", "no network"),
        ("auto --out w.safetensors", "nothing to train on"),
        ("auto tiny.tif --out w.safetensors", "16 x 16"),
        ("auto empty --out w.safetensors", "no raster"),
        ("auto scene.tif --out scene.tif --overwrite", ".safetensors"),
        ("auto scene.tif --out absent/w.safetensors", "does not exist"),
        ("auto scene.tif --out w.safetensors --minutes 0", "--minutes"),
        ("auto scene.tif --out w.safetensors --validation 0.9", "--validation"),
        ("auto scene.tif --out w.safetensors --scratch --weights w", "--scratch"),
        ("auto scene.tif --out w.safetensors --memory 100MiB", "--memory"),
        ("auto scene.tif --out w.safetensors --rate 1e9 --validation 0", "diverged"),
    ],
)
def test_bad_runs_are_refused(refused, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    write_tiff(tmp_path / "scene.tif", SCENE)
    write_tiff(tmp_path / "tiny.tif", SCENE[:, :9])
    (tmp_path / "empty").mkdir()
    refused("train", *arguments.split(), saying=[words])
