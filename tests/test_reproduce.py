"""The papers' experiments, on small stand-ins for their data."""

from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
import pytest
from PIL import Image
from scenes import counts, fields, landscape, random_vgg, read, write_tiff

import clearcube
from clearcube.io import weights
from clearcube.raster.window import Window
from clearcube.run.reproduction import ssadfn
from clearcube.training.upscaling import find_task, protocol

VGG_WIDTHS = (64, 128, 256, 512, 512)


def test_the_protocols_have_the_papers_sizes():
    chikusei, pavia = protocol.PROTOCOLS.values()
    assert [len(range(200)[each.bands]) for each in (chikusei, pavia)] == [31, 31]
    assert (chikusei.training.shape, {test.shape for test in chikusei.tests}) == ((1792, 2048), {(512, 512)})
    assert (pavia.training.shape, {test.shape for test in pavia.tests}) == ((1096, 512), {(256, 203)})
    assert (len(chikusei.corners(4)), len(pavia.corners(8))) == (28 * 32, 33 * 15)
    for each in (chikusei, pavia):
        assert len(each.tests) == 4
        assert not any(test.overlap(each.training) for test in each.tests)


def test_each_of_ssadfns_ablations_has_its_published_row():
    assert ssadfn.variants(find_task("ssadfn").presets["paper"].sizes).keys() == ssadfn._ABLATED.keys()


@pytest.fixture
def chikusei(tmp_path, monkeypatch):
    tests = tuple(Window(top, 48, top + 16, 67) for top in (0, 16))
    parts = {"training": Window(0, 0, 32, 48), "tests": tests, "patches": {4: (16, 8)}, "bands": slice(1, 5)}
    small = replace(protocol.PROTOCOLS["chikusei"], shape=(6, 32, 67), **parts)
    monkeypatch.setitem(protocol.PROTOCOLS, "chikusei", small)
    return write_tiff(tmp_path / "Chikusei.tif", counts(6, 32, 67))


def test_one_command_runs_ssadfns_protocol(run, refused, tmp_path, chikusei):
    out = tmp_path / "w.safetensors"
    command = "reproduce", chikusei, "--out", out, "--set", "width=8", "--set", "patch=4"
    status, text, _ = run(*command, "--epochs", 2)
    assert status == 0
    lines = [line.split() for line in text.splitlines()[1:6]]
    assert [line[0] for line in lines] == ["chikusei", "ssadfn", "published", "bicubic", "published"]
    assert (lines[0][1], lines[2][1], lines[4][1]) == ("PSNR", "39.2011", "37.3114")
    record = weights.read(out).record
    assert (record["standing"]["steps"], record["rate"], record["optimiser"]) == (2, 1e-4, "adam")
    for other in (("--epochs", 3), ("--epochs", 2, "--seed", 1), ("--epochs", 2, "--set", "pixel_attention=0")):
        refused(*command, *other, saying=[out, "--overwrite"])


def test_ablations_go_beside_a_finished_model_which_is_kept(tmp_path, monkeypatch, chikusei):
    monkeypatch.setattr(ssadfn, "variants", lambda sizes: {"no-pa": {"pixel_attention": 0}})
    out, settings = tmp_path / "w.safetensors", {"width": 4, "fine_width": 4, "patch": 2}
    reproduce = partial(clearcube.reproduce, chikusei, out, epochs=1, settings=settings)
    first, written = reproduce(), out.read_bytes()
    found = reproduce(ablations=True)
    assert (out.read_bytes(), found.ssadfn, found.training.steps) == (written, first.ssadfn, 1)
    rows = found.tables["chikusei"]
    assert (rows["ssadfn"].ours["PSNR"], rows["no-pa"].published["PSNR"]) == (found.ssadfn.psnr, 39.1194)
    assert weights.read(tmp_path / "w-no-pa.safetensors").config["pixel_attention"] == 0


def photo(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((fields(3, 34, seed) * 255).astype("uint8").transpose(1, 2, 0)).save(path)


def test_gfsrgan_trains_five_groups_on_the_originals_alone(tmp_path):
    data = tmp_path / "data"
    originals = "DIV2K/DIV2K_train_HR/0001.png", "flickr2k/Flickr2K_HR/1.PNG", "benchmark/B100/HR/1.png"
    copies = "DIV2K/DIV2K_valid_HR/0801.png", "DIV2K/DIV2K_train_LR_bicubic/X4/0001x4.png", "benchmark/B100/LR/1.png"
    for seed, name in enumerate(originals + copies):
        photo(data / name, seed)
    settings = {"width": 4, "groups": 1, "batch": 2, "discriminator_width": 2}
    options = {"preset": "compact", "steps": 1, "settings": settings, "vgg": random_vgg(tmp_path / "v", 16, VGG_WIDTHS)}
    found = clearcube.reproduce(data, tmp_path / "w.safetensors", method="gfsrgan", **options)
    assert list(found.tables) == ["BSD100", "mean of the sets"]
    rows, falls = found.tables.values()
    assert list(rows) == ["baseline", "rcab", "gan", "rcab-gan", "gfsrgan", "bicubic"]
    fall = falls["baseline to gfsrgan"]
    assert fall.ours["fall in LPIPS"] == rows["baseline"].ours["LPIPS"] - rows["gfsrgan"].ours["LPIPS"]
    assert fall.published["fall in LPIPS"] == 0.1827
    assert all(words in repr(found) for words in ("of 2 photos", "left out: Set5, Set14, Urban100"))
    groups = {"w-baseline": (0, 1), "w-rcab": (1, 1), "w-gan": (0, 2), "w-rcab-gan": (1, 2), "w": (1, 2)}
    for name, (rcab, stage) in groups.items():
        trained = weights.read(tmp_path / f"{name}.safetensors")
        assert (trained.config["rcab"], trained.record["stage"]) == (rcab, stage)
        assert trained.record["gan"] == ("standard" if name.endswith("gan") else "ralsgan")
        if stage == 2:
            assert trained.record["start"]["name"] == ("w-rcab" if rcab else "w-baseline") + ".safetensors"


def test_rtf_is_scored_against_a_fixed_field_and_restores_the_real_band(tmp_path):
    cube = np.linspace(*1000 * landscape(2, 32, 32), 126, dtype="float32")
    scene = write_tiff(tmp_path / "Purdue.tif", cube := cube + np.random.default_rng(0).random(cube.shape, "float32"))
    found = clearcube.reproduce(scene, tmp_path / "real.tif", method="rtf", settings={"depth": "2"})
    for rows, deviation in zip(found.tables.values(), (5, 25), strict=True):
        assert list(rows["rtf"].ours) == ["band 3", "band 25", "band 77", "mean"]
        noisy, fixed, trees, gain = (row.ours["mean"] for row in rows.values())
        assert noisy == pytest.approx(20 * np.log10(255 / deviation), abs=0.3)
        assert min(fixed, trees) > noisy + 1
        assert gain == pytest.approx(trees - fixed)
        assert gain != 0
    assert np.flatnonzero((read(tmp_path / "real.tif") != cube).any(axis=(1, 2))).tolist() == [62]


def test_stfmlp_pairs_cias_files_and_runs_the_three_patches(tmp_path, monkeypatch):
    calls = []

    def validate(fine, coarse, **options):
        calls.append((sorted(fine) == sorted(coarse), options["patch"], options["consistency"]))
        return clearcube.validate(fine, coarse, **options | {"patch": options["patch"] // 5})

    monkeypatch.setattr(import_module("clearcube.api.reproduce"), "validate", validate)
    for place, (landsat, modis) in enumerate([("20011007", 281), ("20011016", 290), ("20011101", 306)]):
        fine = 1000 * fields(3, 48) + 300 * place * fields(3, 48, 1)
        coarse = fine.reshape(3, 6, 8, 6, 8).mean(axis=(2, 4)).repeat(8, 1).repeat(8, 2)
        names = f"Landsat/2001_{modis}/L71093084_084{landsat}_HRF.tif", f"MODIS/2001_{modis}/MOD09GA_A2001{modis}.tif"
        for name, image in zip(names, (fine, coarse), strict=True):
            (tmp_path / "CIA" / name).parent.mkdir(parents=True)
            write_tiff(tmp_path / "CIA" / name, image.astype("float32"))
    options = {"preset": "compact", "steps": 2, "ratio": 8, "settings": {"consistency": "0.5"}}
    ((title, rows),) = clearcube.reproduce(tmp_path / "CIA", method="stfmlp", **options).tables.items()
    assert (title, list(rows)) == ("CIA, dates: 1", ["patch 40", "patch 50", "patch 60", "linear in time"])
    assert calls == [(True, patch, 0.5) for patch in (60, 50, 40)]
    assert len({row.ours["RMSE"] for row in rows.values()}) == 4
    assert not any(row.published for row in rows.values())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("scene.tif --out w.safetensors", ["scene.tif", "(128, 2517, 2335)"]),
        ("scene.tif", ["--out"]),
        ("scene.tif --out w.safetensors --set augment=1", ["augment", "train"]),
        (". --method gfsrgan --out w.safetensors --steps 0", ["--steps"]),
        ("scene.tif --method auto", ["ssadfn, rtf, gfsrgan, stfmlp"]),
        ("scene.tif --method rtf", ["scene.tif", "16 or more"]),
        ("scene.tif --method rtf --epochs 3", ["--epochs"]),
        ("scene.tif --method rtf --set width=3", ["depth, connectivity, loss"]),
        ("scene.tif --method stfmlp", ["scene.tif", "no folder"]),
        (". --method stfmlp", ["coarse or MODIS"]),
        (". --method stfmlp --set patch=wide", ["patch=wide"]),
        ("Set5 --method gfsrgan --out w.safetensors", ["DIV2K or Flickr2K"]),
        (". --method gfsrgan --out w.safetensors", ["Set5/HR"]),
        (". --method gfsrgan --out w.safetensors --set stage=1", ["stage"]),
    ],
)
def test_what_an_experiment_cannot_take_is_refused(refused, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    write_tiff(tmp_path / "scene.tif", counts())
    for name in ("DIV2K/1.png", "Set5/one/1.png", "Set5/other/1.png"):
        photo(tmp_path / name)
    refused("reproduce", *arguments.split(), saying=words)
