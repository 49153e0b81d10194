"""SSADFN and GFSRGAN: their sizes, their equations, their training and their refusals."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import counts, fields, random_vgg, rms, write_tiff
from torch.nn.functional import conv2d, conv_transpose2d

import clearcube
from clearcube.engine.stream import tuned_for_cells
from clearcube.io import weights
from clearcube.methods.fuse.stfmlp import StfMLP
from clearcube.methods.fuse.stfmlp.network import Networks
from clearcube.methods.fuse.stfmlp.presets import PRESETS
from clearcube.methods.networks import seeded
from clearcube.methods.upscale.gfsrgan import discriminator
from clearcube.methods.upscale.gfsrgan.generator import Generator, PReLU, Up
from clearcube.methods.upscale.layers import ChannelAttention, feature_shuffle
from clearcube.methods.upscale.ssadfn import network as ssadfn
from clearcube.ops.sensor import Sensor
from clearcube.run.training import Trainer
from clearcube.training import loop
from clearcube.training.fusion import train_networks
from clearcube.training.optimisers import SGD, Adam, Muon, parameters_of
from clearcube.training.upscaling import gfsrgan
from clearcube.training.upscaling.ssadfn import spectral_angle

SMALL = {"scale": 4, "width": 8, "fine_width": 4, "patch": 2, "spatial_blocks": 2}
TINY_GAN = {"width": 8, "groups": 2, "feedback_steps": 2}


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0), tuned_for_cells():
        yield


def size(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_the_paper_presets_have_the_published_sizes():
    assert size(ssadfn.SSADFN(scale=4)) == pytest.approx(1.994e6, rel=0.1)
    assert size(Generator()) == 3_705_890
    assert size(Generator(rcab=0)) == 3_631_454
    assert size(discriminator.vgg128()) == 14_499_401


ABLATIONS = [{}, {"scale": 2}, {"scale": 8}, {"pixel_attention": 0}, {"channel_attention": 0}]
ABLATIONS += [{"adjacent_patches": 0}, {"adjacent_patches": 3, "adjacent_bands": 3}, {"spectral_blocks": 3}]


@pytest.mark.parametrize(
    ("kind", "config"),
    [*((ssadfn.SSADFN, SMALL | change) for change in ABLATIONS), (Generator, TINY_GAN), (Generator, {"rcab": 0})],
)
def test_the_gradient_reaches_every_parameter(kind, config):
    network = kind(**config)
    result = network(torch.rand(2, 3, 6, 7))[-1]
    assert result.shape == (2, 3, 6 * network.sizes.scale, 7 * network.sizes.scale)
    result.square().sum().backward()
    assert [name for name, each in network.named_parameters() if each.grad is None or not each.grad.any()] == []


@pytest.mark.parametrize(("kind", "config"), [(ssadfn.SSADFN, SMALL | {"width": 16}), (Generator, TINY_GAN)])
def test_one_patch_can_be_learnt_by_heart(kind, config):
    fine = fields(3, 24)[None]
    coarse = Sensor(4).observe(fine)
    if kind is ssadfn.SSADFN:
        coarse, fine = 30 * coarse, 30 * (fine - Sensor(4).enlarge(coarse))
    network = kind(**config)
    optimiser, errors = Muon(parameters_of(network)), []
    for step in range(200):
        errors.append((network(torch.from_numpy(coarse))[-1] - torch.from_numpy(fine)).square().mean())
        optimiser.step(torch.autograd.grad(errors[-1], list(network.parameters())), 0.02, step + 1, step / 200)
    assert errors[-1] < 0.1 * errors[0]


def test_both_passes_carry_a_band_to_those_beyond_its_neighbours():
    network, coarse = ssadfn.SSADFN(**SMALL, adjacent_bands=1), torch.rand(1, 7, 6, 6, requires_grad=True)
    reached = [
        torch.autograd.grad(image[0, 3].square().sum(), coarse, retain_graph=True)[0][0].abs().sum(dim=(1, 2)) > 0
        for image in network(coarse)
    ]
    assert reached[0].tolist() == [True] * 4 + [False] * 3
    assert reached[1].all()


def test_a_long_spectrum_gains_as_much_as_its_parts():
    truth = fields(200, 64)
    small = Sensor(4).observe(truth)
    whole = clearcube.upscale(small, scale=4, method="ssadfn", mtf="bicubic")
    parts = [
        clearcube.upscale(small[start : start + 31], scale=4, method="ssadfn", mtf="bicubic")
        for start in range(0, 200, 31)
    ]
    assert rms(whole - truth) < 1.02 * rms(np.vstack(parts) - truth)
    assert rms(whole - truth) < 0.9 * rms(clearcube.upscale(small, scale=4, method="bicubic") - truth)


def test_ssadfn_undoes_a_sensors_blur():
    truth = fields(6, 96)
    small = Sensor(4, 0.3).observe(truth)
    errors = [rms(clearcube.upscale(small, scale=4, method="ssadfn", mtf=mtf) - truth) for mtf in (0.3, "bicubic")]
    assert errors[0] < 0.95 * errors[1]


def test_the_spectral_angle_is_right_and_has_a_gradient_everywhere():
    spectra = torch.tensor([[1e3, 0], [1e3, 1e3]])[..., None, None]
    assert spectral_angle(spectra[:1], spectra[1:]).item() == pytest.approx(np.pi / 4, rel=1e-4)
    for same in (torch.zeros(1, 3, 2, 2, requires_grad=True), torch.ones(1, 3, 2, 2, requires_grad=True)):
        assert torch.autograd.grad(spectral_angle(same, same.detach()), same)[0].isfinite().all()


def test_channel_attention_pools_over_a_fixed_window():
    attention, features = ChannelAttention(8), torch.rand(1, 8, 40, 40)
    torch.testing.assert_close(attention(features[..., :20, :20])[..., :12, :12], attention(features)[..., :12, :12])


def test_the_folded_projections_are_the_papers_convolutions():
    up, down, features = Up(2), torch.nn.Conv2d(32, 2, 2), torch.rand(1, 2, 5, 6)
    up.bias.data.normal_()
    kernel = up.weight.view(4, 4, 2, 2, 2, 2).flip(4, 5).permute(3, 2, 4, 0, 5, 1).reshape(2, 2, 8, 8)
    fine = conv_transpose2d(features, kernel, up.bias, stride=4)
    torch.testing.assert_close(feature_shuffle(up(features), 4), fine)
    kernel = down.weight.view(2, 4, 4, 2, 2, 2).permute(0, 3, 4, 1, 5, 2).reshape(2, 2, 8, 8)
    torch.testing.assert_close(down(up(features)), conv2d(fine, kernel, down.bias, stride=4))


def test_our_prelu_and_adam_agree_with_torchs():
    ours, theirs, features = PReLU(), torch.nn.PReLU(), torch.randn(5, 7, requires_grad=True)
    steppers = Adam(parameters_of(ours), decay=0.1), torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1)
    for count in range(1, 4):
        slopes = [torch.autograd.grad(each(features).sin().sum(), [each.weight, features]) for each in (ours, theirs)]
        torch.testing.assert_close(*slopes)
        steppers[0].step(slopes[0][:1], 0.01, count, 0)
        theirs.weight.grad = slopes[1][0]
        steppers[1].step()
    torch.testing.assert_close(ours.weight, theirs.weight)


def test_sgd_has_its_momentum_and_falls_to_a_tenth_half_way():
    weight = torch.zeros(1, requires_grad=True)
    optimiser = SGD({"weight": weight})
    for count, spent in enumerate((0, 0.5), 1):
        optimiser.step([torch.ones(1)], 0.1, count, spent)
    assert weight.item() == pytest.approx(-0.1 - 0.01 * 1.9, rel=1e-4)


def test_the_adversarial_losses_give_the_values_worked_by_hand():
    same, apart = (discriminator.ralsgan(torch.full((4,), 3.0 + gap), torch.full((4,), 3.0)) for gap in (0, 1))
    assert [loss.item() for loss in (*same, *apart)] == [1, 1, 4, 0]
    assert [loss.item() for loss in discriminator.standard(torch.zeros(4), torch.zeros(4))] == pytest.approx(
        [np.log(2), np.log(4)]
    )


@pytest.mark.parametrize(("depth", "gan"), [(16, "ralsgan"), (19, "standard")])
def test_gfsrgan_trains_through_both_stages_and_records_them(run, tmp_path, depth, gan):
    scene, vgg = write_tiff(tmp_path / "scene.tif", fields(3, 64)), random_vgg(tmp_path / "vgg", depth)
    first, second = tmp_path / "1.safetensors", tmp_path / "2.safetensors"
    command = "train", "gfsrgan", scene, "--steps", 2, "--validation", 0
    assert "stage 1" in run(*command, "--scratch", "--set", "width=8", "--set", "RCAB=0", "--out", first)[1]
    assert run(*command, "--weights", first, "--vgg", vgg, "--set", f"gan={gan}", "--out", second)[0] == 0
    before, after = weights.read(first), weights.read(second)
    assert (after.record["stage"], after.record["start"]["record"]["stage"]) == (2, 1)
    assert (after.record["perceptual_network"], after.record["gan"], after.config["rcab"]) == (f"vgg{depth}", gan, 0)
    assert not np.array_equal(before.tensors["head.weight"], after.tensors["head.weight"])
    assert clearcube.upscale(fields(1, 8), scale=4, method="gfsrgan", weights=second).shape == (1, 32, 32)


def test_a_stopped_second_stage_goes_on_with_its_discriminator(tmp_path, monkeypatch):
    def stop(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    options = {"steps": 2, "validation": 0, "vgg": random_vgg(tmp_path / "vgg"), "rate": 0.01}
    train = partial(clearcube.train, "gfsrgan", fields(3, 64), **options)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "stopped.safetensors", progress=stop)
    resumed, whole = (weights.read(train(tmp_path / f"{name}.safetensors").path) for name in ("stopped", "whole"))
    np.testing.assert_equal(resumed.tensors, whole.tensors)


def test_the_shipped_gfsrgan_has_been_through_both_stages():
    record = weights.read_shipped("gfsrgan", 4).record
    assert (record["stage"], record["perceptual_network"], record["start"]["record"]["stage"]) == (2, "vgg16", 1)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_gfsrgan_keeps_a_photos_mode_and_colours(tmp_path, mode):
    image = Image.fromarray((fields(3, 40) * 255).astype("uint8").transpose(1, 2, 0)).convert(mode)
    image.save(tmp_path / "in.png")
    with Image.open(clearcube.upscale(tmp_path / "in.png", tmp_path / "out.png", scale=4, method="gfsrgan")) as big:
        assert (big.mode, big.size) == (mode, (160, 160))
        np.testing.assert_allclose(np.mean(big, axis=(0, 1)), np.mean(image, axis=(0, 1)), atol=0.1)


@pytest.mark.parametrize("method", ["ssadfn", "gfsrgan"])
@pytest.mark.parametrize("level", [0, 7e-9, 300])
def test_flat_ground_stays_flat(method, level):
    result = clearcube.upscale(np.full((3, 5, 1), level, "float32"), scale=4, method=method)
    np.testing.assert_allclose(result, level, rtol=1e-6, atol=1e-25)


def test_gfsrgan_leaves_no_chequer_on_a_clear_sky():
    sky = np.linspace([60, 110, 200], [80, 130, 210], 48).T[..., None].repeat(48, 2)
    sky[:, :3, :6], sky[:, :3, -6:] = 0, 255
    big = clearcube.upscale(sky, scale=4, method="gfsrgan")
    assert np.ptp(big[:, 80:160, 20:170], axis=2).max() < 0.1


def test_stfmlp_takes_patches_of_50_and_weights_only_its_temporal_consistency():
    assert StfMLP(train_networks, patch=50, consistency=0.5).settings == replace(
        PRESETS["compact"], patch=50, consistency=0.5
    )
    patches, errors = torch.rand(1, 5, 2, 10, 10), []
    for weight in (0, 0.5):
        with seeded(0):
            networks = Networks(2, replace(PRESETS["paper"], patch=10, width=4, consistency=weight))
        errors.append(networks.errors(patches))
    first, last, early, middle, late = patches.unbind(1)
    whole = networks.ahead(middle - early, first) + networks.back(late - middle, last)
    torch.testing.assert_close(errors[1] - errors[0], 0.5 * (whole - (last - first)).square())


def test_a_paper_preset_trains_on_the_patches_as_they_are():
    crop = np.random.default_rng(0).random((31, 200, 200), "float32")
    for method in ("ssadfn", "gfsrgan"):
        trainer = Trainer.of(method, 4, None, True, "paper", {"width": 4}, Path("unused.safetensors"), False)
        task = trainer.task(0, "cpu")
        task.load([[crop]], [])
        batches = task.batches(np.random.default_rng(0), 0)
        assert sum(len(batch[-1]) for batch in batches) == 16
        for *first, starts, _, zooms, mixtures in batches:
            assert not len(zooms)
            assert (mixtures == np.eye(mixtures.shape[1])).all()
            if method == "ssadfn":
                assert not first[0].any()  # the levels of noise
                assert (starts == np.arange(31) * 200 * 200).all()


def test_gfsrgans_paper_preset_keeps_its_rate_and_answers_the_generators_new_weights(tmp_path, monkeypatch):
    seen, losses = [], gfsrgan.Task.losses

    def watched(task, *batch):
        seen.append([each.sum().item() for each in (task.network.head.weight, task.discriminator[-1].weight)])
        return losses(task, *batch)

    train = partial(clearcube.train, "gfsrgan", fields(3, 64), preset="paper", validation=0, steps=1)
    first = train(tmp_path / "1.safetensors", settings=TINY_GAN | {"batch": 2}).path
    monkeypatch.setattr(gfsrgan.Task, "losses", watched)
    options = {"settings": {"batch": 2, "discriminator_width": 2}, "vgg": random_vgg(tmp_path / "vgg")}
    assert weights.read(train(tmp_path / "2.safetensors", weights=first, **options).path).record["rate"] == 1e-4
    assert np.equal(*seen).tolist() == [False, True]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("upscale scene.tif out.tif --scale 3 --method ssadfn", ["2, 4, 8", "auto"]),
        ("upscale scene.tif out.tif --scale 2 --method gfsrgan", ["takes 4", "auto"]),
        ("upscale scene.tif out.tif --scale 4 --method gfsrgan", ["scene.tif", "5 bands", "ssadfn"]),
        ("upscale scene.tif out.tif --scale 4 --method gfsrgan --mtf 0.3", ["--mtf", "auto"]),
        ("train ssadfn scene.tif --out w.safetensors --set width=8", ["--scratch"]),
        ("train ssadfn scene.tif --out w.safetensors --scratch --set depth=8", ["depth", "spatial_blocks"]),
        ("train ssadfn scene.tif --out w.safetensors --scratch --set width=wide", ["width=wide"]),
        ("train ssadfn scene.tif --out w.safetensors --scratch --set adjacent_patches=5", ["0, 3 or 8"]),
        ("train ssadfn scene.tif --out w.safetensors --vgg vgg16", ["--vgg"]),
        ("train auto scene.tif --out w.safetensors --preset paper", ["compact"]),
        ("train gfsrgan scene.tif --out w.safetensors --set gan=wasserstein", ["ralsgan, standard"]),
        ("train gfsrgan scene.tif --out w.safetensors --vgg scene.tif", ["scene.tif", "vgg16"]),
    ],
)
def test_what_a_method_cannot_take_is_refused(refused, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    write_tiff(tmp_path / "scene.tif", counts())
    refused(*arguments.split(), saying=words)
