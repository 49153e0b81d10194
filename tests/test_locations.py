"""Inputs wherever they lie on this machine: under odd names, in archives, and in large blocks."""

import os
import pickle
import shutil
import subprocess
import sys
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import products
import pytest
import rasterio
import scipy.io
from PIL import Image
from scenes import UTM, counts, landscape, read, write_envi, write_tiff

import clearcube
from clearcube.engine.budget import Resources, schedule
from clearcube.errors import InputError, OptionError
from clearcube.io import blocks, gdal
from clearcube.io.folders import expanded, result_name
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.scenes import open_scene
from clearcube.methods.contract import Tiling
from clearcube.raster.window import Window

CUBE, CENTRES, DAY = counts(), np.array([450.0, 550, 950, 940, 2200]), date(2020, 3, 17)
BICUBIC = "--scale", 2, "--method", "bicubic"
LATIN1 = os.fsdecode(b"sc\xe8ne")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names and links")


def physical(where, **request):
    scene = pickle.loads(pickle.dumps(open_scene(where, Request(**request))))
    return scene.profile.physical(scene.read(scene.profile.grid.window))


def one_of_each(folder):
    """Files that each reader takes."""
    folder.mkdir()
    np.save(folder / "a.npy", np.asfortranarray(CUBE))
    scipy.io.savemat(folder / "b.mat", {"cube": CUBE.transpose(1, 2, 0)})
    Image.fromarray(CUBE[:3].astype("uint8").transpose(1, 2, 0)).save(folder / "c.png")
    envi = [write_envi(folder / f"{kind}.img", CUBE, interleave=kind, order=">") for kind in ("bsq", "bil", "bip")]
    tiff = write_tiff(folder / "d é.tif", CUBE, compress="deflate", **UTM)
    return [*envi, tiff, products.neon(folder, CUBE, CENTRES), *(folder / name for name in ("a.npy", "b.mat", "c.png"))]


def packed(folder, kind, *, wrapped=False):
    if kind != "stored":
        root, base = (folder.parent, folder.name) if wrapped else (folder, ".")
        return Path(shutil.make_archive(str(folder), kind, root, base))
    with zipfile.ZipFile(path := Path(f"{folder}.zip"), "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder.parent if wrapped else folder))
    return path


@pytest.mark.parametrize("kind", ["zip", "stored", "tar", "gztar"])
def test_a_member_of_an_archive_reads_as_the_file_does(tmp_path, kind):
    files, window = one_of_each(tmp_path / "all"), Window(3, 5, 11, 22)
    archive = packed(tmp_path / "all", kind)
    before = set(tmp_path.iterdir())
    for file in files:
        member, plain = pickle.loads(pickle.dumps(open_scene(archive / file.name))), open_scene(file)
        assert member.profile == plain.profile
        np.testing.assert_array_equal(member.read(window).values, plain.read(window).values)
    assert [each.name for each in expanded([archive])] == sorted(file.name for file in files)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(("kind", "wrapped"), [("tar", False), ("zip", True)])
def test_a_product_is_read_from_its_archive(run, tmp_path, kind, wrapped):
    cube, cloudy = landscape(7, 20, 30), np.eye(20, 30, dtype=bool)
    mtl = products.landsat(tmp_path / "in" / "scene", DAY, cube, cloudy)
    archive = packed(mtl.parent, kind, wrapped=wrapped)
    np.testing.assert_array_equal(physical(archive, clear=True), physical(mtl, clear=True))
    assert expanded([tmp_path / "in"]) == [Location.of(mtl)]  # and not once more from its archive
    name = result_name(mtl, open_scene(mtl))
    shutil.rmtree(mtl.parent)
    assert run("upscale", tmp_path / "in", tmp_path / "out", *BICUBIC)[0] == 0
    assert run("upscale", archive, tmp_path / "one.tif", *BICUBIC)[0] == 0
    np.testing.assert_array_equal(read(tmp_path / "out" / name), read(tmp_path / "one.tif"))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_that_is_cut_or_lacks_the_member_is_refused(refused, tmp_path, kind):
    one_of_each(tmp_path / "all")
    archive = packed(tmp_path / "all", kind)
    refused("info", archive / "absent.tif", saying=["absent.tif", "does not exist"])
    for size in (archive.stat().st_size // 2, 512):
        os.truncate(archive, size)
        refused("denoise", archive, tmp_path / "out.tif", saying=[archive.name, "again"])


def test_a_fingerprint_follows_the_contents_and_not_the_spelling(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    path = write_tiff(tmp_path / "in" / "x.tif", CUBE)
    monkeypatch.chdir(tmp_path)
    places = Location.of("in/../in/x.tif"), Location.of(packed(path.parent, "tar") / "x.tif")
    monkeypatch.chdir(tmp_path.parent)
    before = [place.fingerprint() for place in places]
    assert before[0] == Location.of(path).fingerprint()
    os.utime(write_tiff(path, CUBE + 1), (1, 1))
    os.utime(packed(path.parent, "tar"), (1, 1))
    assert not set(before) & {place.fingerprint() for place in places}


@linux
def test_names_that_are_no_utf8_work_like_any_other(tmp_path, caplog):
    caplog.set_level("ERROR", "clearcube")  # xdist cannot send a note with such a name
    files = one_of_each(tmp_path / "all")
    expected = [physical(file) for file in files]
    folder = (tmp_path / "all").rename(tmp_path / LATIN1)
    for file, values in zip(files, expected, strict=True):
        np.testing.assert_array_equal(physical(folder / file.name), values)
    photo = (folder / "c.png").rename(folder / f"{LATIN1}.png")
    (folder / f"{LATIN1}.pgw").write_text("2\n0\n0\n-2\n1\n-1\n")
    assert open_scene(photo).profile.grid.transform == (2, 0, 0, 0, -2, 0)
    for suffix, cog in ((".tif", True), (".png", False), (".bil", False)):
        out = clearcube.upscale(photo, folder / f"{LATIN1}2{suffix}", scale=2, method="bicubic", cog=cog)
        assert physical(out).shape == (3, 40, 60)


@linux
def test_names_that_the_system_refuses(run, tmp_path):
    scene = write_tiff(tmp_path / "in.tif", CUBE)
    (loop := tmp_path / "loop.tif").symlink_to(loop)
    for name, cause in ((loop, "links"), (tmp_path / f"{'x' * 300}.tif", "too long"), (loop / "x.hdr", "links")):
        for command in (("denoise", name, tmp_path / "out.tif"), ("denoise", scene, name), ("info", name)):
            status, _, error = run(*command)
            assert (status, len(error.splitlines())) == (1, 1)
            assert cause in error or "folder" in error
    assert run("denoise", scene, tmp_path / f"{'x' * 251}.tif")[0] == 0


def test_damage_anywhere_in_a_header_is_an_input_error(tmp_path):
    np.save(tmp_path / "x.npy", CUBE)
    for path, reach in ((tmp_path / "x.npy", 128), (products.emit(tmp_path, CUBE.astype("float32"), CENTRES), 2400)):
        good, failures = path.read_bytes(), 0
        for place in range(0, reach, reach // 60):
            path.write_bytes(good[:place] + b"(\xff\x00"[place % 3 :][:1] * 3 + good[place + 3 :])
            failures += 1
            with suppress(InputError):
                physical(path)
                failures -= 1
        assert failures > 5


def test_a_tiny_file_that_claims_a_continent_is_refused_at_once(refused, tmp_path):
    for columns, rows in ((900_000, 900_000), (200_000, 200_000), (900_000, 1)):
        (path := tmp_path / "x.vrt").write_text(
            f'<VRTDataset rasterXSize="{columns}" rasterYSize="{rows}"><VRTRasterBand dataType="Byte"/></VRTDataset>'
        )
        refused("info", path, saying=["x.vrt", f"{columns:,} x", "limit"])


def test_a_batch_of_envi_scenes_lists_its_folders_only_a_few_times(tmp_path, monkeypatch):
    (folder := tmp_path / "in").mkdir()
    for number in range(20):
        write_envi(folder / f"{number}.img", CUBE[:1])
    os.utime(folder, (1, 1))
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(Path(path).name) or listdir(path))
    for _ in range(2):
        assert len(clearcube.upscale(folder, tmp_path / "out", scale=2, method="bicubic", overwrite=True)) == 20
    assert 0 < listed.count("in") + listed.count("out") < 20


@pytest.mark.parametrize("later_passes", [0, 2**30])
@pytest.mark.parametrize(
    "layout", [{"tiled": True, "blockxsize": 256, "blockysize": 128}, {"blockysize": 500}, {"blockysize": 1}]
)
def test_each_block_is_decoded_once_a_pass(tmp_path, monkeypatch, layout, later_passes):
    monkeypatch.setattr(blocks, "_LATER_PASSES", later_passes)
    cube = np.random.default_rng(0).integers(0, 9, (3, 500, 700), "int16")
    with rasterio.open(write_tiff(tmp_path / "x.tif", cube, compress="deflate", zlevel=1, **layout), "r+") as raster:
        raster.write_mask(cube[0] > 0)
    decoded, decode = np.zeros((1, 500, 700)), gdal._Reader.__call__

    def counted(reader, window):
        decoded[window.slices] += 1
        return decode(reader, window)

    monkeypatch.setattr(gdal._Reader, "__call__", counted)
    scene = open_scene(tmp_path / "x.tif")
    whole = scene.profile.grid.window
    for passes in (1, 2):
        for window in (cell.grown(9, whole) for row in whole.split(96) for cell in row):
            values, hidden = scene.read(window)
            assert (values == cube[window.slices]).all()
            assert (hidden == (values[:1] == 0)).all()
        assert decoded.max() <= (1 if later_passes else passes)


def test_the_budget_counts_the_decoding_of_one_large_block_once(tmp_path):
    path = write_tiff(tmp_path / "x.tif", np.zeros((1, 7000, 7000), "int16"), compress="zstd", blockysize=7000)
    scenes, tiling = [open_scene(path)] * 20, Tiling(256, 0, 0)
    assert schedule(scenes, tiling, 0, Resources.parse(1, "600MiB")).tiles
    with pytest.raises(OptionError, match="memory budget"):
        schedule(scenes[:1], tiling, 0, Resources.parse(1, "300MiB"))


def test_a_program_that_ends_with_a_scene_open_ends_in_silence(tmp_path):
    path = write_tiff(tmp_path / "x.tif", np.zeros((3, 500, 900), "int16"), compress="deflate")
    program = (
        "import sys; from clearcube.io.scenes import *; (s := open_scene(sys.argv[1])).read(s.profile.grid.window)"
    )
    ended = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_threads_leave_gdals_cache_and_the_warnings_as_they_were(tmp_path):
    scene = write_tiff(tmp_path / "x.tif", CUBE)
    with warnings.catch_warnings(action="error"):
        before = rasterio.env.get_gdal_config("GDAL_CACHEMAX"), list(warnings.filters)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(physical, [scene] * 100))
        assert (rasterio.env.get_gdal_config("GDAL_CACHEMAX"), warnings.filters) == before
