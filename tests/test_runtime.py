"""Networks without torch: their export, ONNX Runtime, and the choice of a device."""

import os
import subprocess
import sys
from dataclasses import replace

import onnx
import pytest
import torch
from scenes import counts, fields, rms, write_tiff

import clearcube
from clearcube.io import weights
from clearcube.methods import networks
from clearcube.methods.upscale import SCALES
from clearcube.methods.upscale.auto.network import DetailNetwork
from clearcube.ops.sensor import Sensor
from clearcube.training.export import export
from clearcube.training.upscaling import find_task

WITHOUT_TORCH = """
import sys
sys.modules["torch"] = sys.modules["onnx"] = None
import clearcube, numpy
from clearcube.cli import main
scene = numpy.random.default_rng(0).random((3, 20, 20))
for method in ("auto", "ssadfn", "gfsrgan"):
    assert clearcube.upscale(scene, scale=4, method=method).shape == (3, 80, 80)
numpy.save("scene.npy", scene)
for command in (
    "train auto scene.npy --out w.safetensors",
    "reproduce scene.npy --out w.safetensors",
    "upscale scene.npy big.npy --scale 2 --weights old.safetensors",
    "upscale scene.npy big.npy --scale 2 --device cuda",
):
    assert main(command.split()) != 0
"""


def test_without_torch_every_upscaler_runs_and_leaves_nothing_in_the_home_folder(tmp_path):
    (home := tmp_path / "home").mkdir()
    weights.write(tmp_path / "old.safetensors", replace(weights.read_shipped("auto", 2), graphs={}))
    # The switch is left to the package. So that nothing is sent if it forgot, the import checks it first.
    guard = (
        "import os, sys\n"
        "sys.addaudithook(lambda event, given: event == 'import' and given[0] == 'onnxruntime'"
        " and os.environ['ORT_DISABLE_TELEMETRY'] != '1' and os._exit(3))"
    )
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("ORT_", "XDG_"))}
    done = subprocess.run(
        [sys.executable, "-c", guard + WITHOUT_TORCH],
        cwd=tmp_path,
        env=environment | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("pip install 'clearcube[train]'") == 4
    assert list(home.rglob("*")) == []


@pytest.mark.parametrize(
    ("method", "scale", "share"),
    [
        *(("auto", scale, 0.12) for scale in SCALES),
        *(("ssadfn", scale, 1e-3) for scale in (2, 4, 8)),
        ("gfsrgan", 4, 1e-3),
    ],
)
def test_the_shipped_graphs_agree_with_their_tensors_in_torch(tmp_path, monkeypatch, method, scale, share):
    monkeypatch.setattr(networks, "has_bfloat16", lambda device: False)
    weights.write(path := tmp_path / "w.safetensors", replace(weights.read_shipped(method, scale), graphs={}))
    truth = fields(3, 24 * scale)[:, : 21 * scale]
    small, options = Sensor(scale).observe(truth), {} if method == "gfsrgan" else {"mtf": "bicubic"}
    ours, torchs = (
        clearcube.upscale(small, scale=scale, method=method, weights=each, **options) for each in (None, path)
    )
    assert rms(ours - torchs) < share * rms(torchs - truth)


@pytest.mark.parametrize("method", ["ssadfn", "gfsrgan", "mtf"])
def test_the_shipped_graphs_are_what_export_gives(method):
    shipped = weights.read_shipped(method, 4 if method == "gfsrgan" else 2)
    graphs = export(networks.build(find_task(method).kind, shipped))
    assert {key: onnx.load_from_string(graph) for key, graph in graphs.items()} == {
        key: onnx.load_from_string(graph) for key, graph in shipped.graphs.items()
    }


def test_no_pair_of_products_can_saturate_sixteen_bits():
    fresh = export(DetailNetwork(2, 3, 8, 2, 4), torch.rand(2, 3, 12, 12))
    for graphs in (fresh, *(weights.read_shipped("auto", scale).graphs for scale in SCALES)):
        graph = onnx.load_from_string(graphs["factors"]).graph
        constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        kernels = [constants[node.input[3]] for node in graph.node if node.op_type == "QLinearConv"]
        assert "Conv" not in {node.op_type for node in graph.node}
        assert 2 * 255 * max(abs(kernel.astype(int)).max() for kernel in kernels) < 2**15


def test_a_card_that_does_not_start_is_passed_over_or_refused(monkeypatch, caplog):
    if torch.cuda.is_available():
        pytest.skip("CUDA starts here")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert networks.find_device(None).type == "cpu"
    assert "CUDA does not start" in caplog.text
    with pytest.raises(clearcube.ClearcubeError, match="does not start"):
        networks.find_device("cuda")


def test_apples_gpu_is_offered_where_torch_has_it(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(networks, "_failure", lambda device: None)
    assert networks.find_device("MPS") == torch.device("mps")
    assert not networks.has_bfloat16(torch.device("mps"))


def test_a_full_gpu_is_one_line(refused, tmp_path, monkeypatch):
    def full(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation")

    scene = write_tiff(tmp_path / "in.tif", counts(3, 32, 32))
    weights.write(path := tmp_path / "w.safetensors", replace(weights.read_shipped("auto", 2), graphs={}))
    monkeypatch.setattr(DetailNetwork, "_phases", full)
    words = ["GPU ran out of memory", "--device cpu"]
    refused("upscale", scene, tmp_path / "out.tif", "--scale", 2, "--mtf", 0.3, "--weights", path, saying=words)
    refused("train", "auto", scene, "--out", tmp_path / "new.safetensors", saying=words)
