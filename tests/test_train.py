"""The training loop, its checkpoints and its weights files."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from scenes import counts, fields, rms, write_tiff

import clearcube
from clearcube.io import weights
from clearcube.methods import find_method
from clearcube.ops.filters import turned
from clearcube.ops.sensor import Sensor
from clearcube.raster.scene import array_scene
from clearcube.training import loop
from clearcube.training.optimisers import Adam, Soap
from clearcube.training.upscaling import dataset
from clearcube.training.upscaling.patches import Augmentation, Patches

SCENE = fields(5, 64)


def tensors(path):
    return np.hstack([tensor.ravel() for _, tensor in sorted(weights.read(path).tensors.items())])


def error(truth, scale=4, **options):
    return rms(clearcube.upscale(Sensor(scale).observe(truth), scale=scale, mtf="bicubic", **options) - truth)


def test_training_from_scratch_learns_what_carries_over_to_another_scene(tmp_path):
    scenes = [fields(3, 64, seed) for seed in range(40)]
    run = clearcube.train("auto", scenes, tmp_path / "w.safetensors", steps=100, scratch=True)
    assert (run.steps, run.score_before) == (100, pytest.approx(0, abs=1e-6))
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
    status, text, _ = run("train", "auto", scene, "--out", out, "--steps", 2, "--rate", 100)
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
        parts = [{value for crop in part[0] for value in crop.flat} for part in dataset.split([group], 0.2, 2)]
        assert parts[0].isdisjoint(parts[1])
        assert [len(part) for part in parts] == [4800 * len(group), 1200 * len(group)]


def test_more_data_than_memory_is_sampled():
    scene = array_scene(np.broadcast_to(np.random.default_rng(0).random((3, 1, 30_000)), (3, 30_000, 30_000)))
    held = sum(4 * crop.size for crop in dataset.gather([[lambda: scene] * 2], 4, dataset._RESERVE + 2**26, list)[0])
    assert 0.8 < held / 2**26 <= 1.05


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("auto", {}),
        ("gfsrgan", {"preset": "paper", "settings": {"width": 2, "groups": 1, "feedback_steps": 1, "batch": 4}}),
    ],
)
def test_a_checkpoint_of_0_3_0_goes_on_with_its_optimiser(tmp_path, method, options):
    """Both stopped after 2 steps. That of `auto` began with shipped weights of other sizes, which are now gone.

    SOAP takes over Muon's momenta, and measures the variances afresh along its own axes.
    """
    scene = np.random.default_rng(0).integers(0, 256, (3, 32, 32)).astype("uint8")
    stored = Path(__file__).parent / "data" / f"{method}_0.3.0.checkpoint"
    old = weights.read(stored)
    shutil.copy(stored, tmp_path / "whole.safetensors.checkpoint")
    for kind in ("momentum", "variance"):
        state = {key: array * (0 if key.startswith(kind) else 1) for key, array in old.state.items()}
        weights.write(tmp_path / f"{kind}.safetensors.checkpoint", replace(old, state=state))
    found = []
    for name in ("whole", "momentum", "variance"):
        seen, out = [], tmp_path / f"{name}.safetensors"
        clearcube.train(
            method, scene, out, steps=4, validation=0, progress=lambda *now, seen=seen: seen.append(now), **options
        )
        assert (seen, weights.read(out).config) == ([(750, 1000), (1000, 1000)], old.config)
        found.append(tensors(out))
    assert 0 < abs(found[0] - tensors(stored)).max() < 1e-3
    assert len({each.tobytes() for each in found}) == (2 if method == "auto" else 3)
    assert found[0].tobytes() != found[1].tobytes()


def test_soap_fits_a_layer_whose_inputs_are_nearly_alike_far_better_than_adam():
    random, errors = torch.Generator().manual_seed(0), []
    axes = torch.linalg.qr(torch.randn(16, 16, generator=random))[0]
    inputs = torch.randn(200, 16, generator=random) * torch.logspace(0, -3, 16) @ axes
    truth = torch.randn(4, 16, generator=random) / 4
    for kind, rate in ((Soap, 0.05), (Adam, 0.02)):
        weight = torch.zeros(4, 16, requires_grad=True)
        optimiser = kind({"weight": weight})
        for step in range(300):
            loss = (inputs @ (weight - truth).T).square().mean()
            optimiser.step(torch.autograd.grad(loss, [weight]), rate, step + 1, step / 300)
        errors.append((weight - truth).square().mean())
    assert errors[0] < 0.2 * errors[1]


def test_the_denoisers_network_trains(tmp_path):
    run = clearcube.train("polishing", SCENE, tmp_path / "w.safetensors", steps=4, scratch=True, validation=0)
    saved = weights.read(run.path)
    assert saved.tensors["head.weight"].any()
    assert set(saved.graphs) == {"forward"}


def test_the_blur_classifier_trains(tmp_path):
    run = clearcube.train("mtf", SCENE, tmp_path / "w.safetensors", steps=8, scratch=True, settings={"batch": 4})
    assert run.score > run.score_before


def test_patches_show_the_crops_in_all_eight_orientations():
    crop = np.arange(60, dtype="float32").reshape(2, 5, 6)
    patches = Patches([[crop]], torch.device("cpu"))
    drawn = patches.draw(np.random.default_rng(0), 400, 2, 4, Augmentation())
    views = [turned(crop[:, top : top + 4, left : left + 4], turn) for top, left, turn in np.ndindex(2, 3, 8)]
    assert {each.tobytes() for each in patches.cut(4, *map(torch.from_numpy, drawn)).numpy()} == {
        each.tobytes() for each in views
    }


def test_torch_is_left_as_it_was_found(tmp_path):
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    clearcube.train("auto", SCENE, tmp_path / "w.safetensors", steps=1, scratch=True, validation=0)
    clearcube.upscale(SCENE, scale=2)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


def test_training_loads_no_rasterio():
    code = "import clearcube.training.loop, clearcube.training.upscaling.gfsrgan, sys"
    code += "; assert 'rasterio' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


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
        ({"config": {"scale": 2, "channels": 3, "width": 16, "blocks": 2}, "graphs": {}}, "do not fit"),
        ({"config": {"scale": 2, "channels": 3, "width": 32, "blocks": 10**9}, "graphs": {}}, "do not fit"),
        ({"config": {"scale": 2, "depth": "deep"}}, "do not fit"),
        ({"graphs": {"factors": b"no model"}}, "damaged"),
        ({"graphs": {"other": weights.read_shipped("mtf", 2).graphs["forward"]}}, "damaged"),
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
    save_file({"x": np.ones(3)}, tmp_path / "newer", {"clearcube": json.dumps({"format": 3})})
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
