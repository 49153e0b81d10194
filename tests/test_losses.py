"""No run may cost a file: not an input, not an earlier output, not its own finished work."""

import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import rasterio
from scenes import UTM, counts, read, write_envi, write_tiff

import clearcube
from clearcube.errors import ClusterError, InputError, OutputError, OutputExistsError
from clearcube.io import staging
from clearcube.io.scenes import open_scene
from clearcube.io.staging import Journal, Resumption, create, staged
from clearcube.io.target import Target, check_targets
from clearcube.io.writers import geotiff
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Band, Grid, Profile
from clearcube.raster.window import Window

enlarge = partial(clearcube.upscale, scale=2, method="bicubic")
NAMES = ["x.tif", "mask.tif", "cog.tif", "cog_mask.tif", "x.bil", "x.npy", "x.png", "x.jpg", "x.webp", "x.nc"]
needs_limits = pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")


@contextmanager
def files_of_at_most(size):
    import resource

    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def write_noise(path, key=None):
    """Noise, so that a compressed file is larger than its draft. Returns the pixels that were there already."""
    random, masked = np.random.default_rng(0), "mask" in path.name
    profile = Profile(Grid(640, 128), (Band(),) * 3, Encoding(np.dtype("uint8"), mask_band=masked))
    block = Block(
        random.integers(0, 256, profile.shape, "uint8"), random.random((1, 640, 128)) < 0.5 if masked else None
    )
    with create([Target.for_scene(path, cog="cog" in path.name)], [profile], Resumption(key), overwrite=True) as out:
        for top in range(out.done // 128, 640, 80):
            out.sinks[0].write(window := Window(top, 0, top + 80, 128), block.crop(window))
            out.reached(window.bottom * 128)
    return out.done


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@needs_limits
@pytest.mark.parametrize("name", NAMES)
def test_an_output_whose_last_bytes_do_not_fit_never_replaces_a_good_one(tmp_path, name):
    write_noise(path := tmp_path / name)
    good = contents(tmp_path)
    for short in (1, 5, 300, 4096, 70_000):
        with files_of_at_most(len(good[path]) - short), pytest.raises(OutputError, match="cannot be written"):
            write_noise(path)
        assert contents(tmp_path) == good


@needs_limits
@pytest.mark.parametrize("name", ["mask.tif", "cog.tif", "cog_mask.tif"])
@pytest.mark.parametrize("short", [1, 3000])
def test_a_full_disk_leaves_a_checkpoint_that_gives_the_same_file(tmp_path, monkeypatch, name, short):
    monkeypatch.setattr(staging, "_CHECKPOINT_SECONDS", 0)
    write_noise(whole := tmp_path / f"whole_{name}")
    with files_of_at_most(whole.stat().st_size - short), pytest.raises(OutputError):
        write_noise(tmp_path / name, "key")
    assert write_noise(tmp_path / name, "key") == 640 * 128
    assert (tmp_path / name).read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("failure", [ClusterError("lost"), MemoryError(), InputError("server"), OSError(28, "full")])
def test_a_failure_from_outside_keeps_the_checkpoint(tmp_path, monkeypatch, failure):
    monkeypatch.setattr(staging, "_CHECKPOINT_SECONDS", 0)
    scene, shares = write_tiff(tmp_path / "in.tif", np.tile(counts(1, 256, 20), (1, 4, 1))), []

    def fail(done, total):
        if done > total / 3:
            raise failure

    with pytest.raises(OutputError if isinstance(failure, OSError) else type(failure)):
        enlarge(scene, out := tmp_path / "out.tif", progress=fail)
    enlarge(scene, out, progress=lambda done, total: shares.append(done / total))
    assert shares[0] > 0.5
    np.testing.assert_array_equal(read(out), enlarge(read(scene)))


@pytest.mark.parametrize("name", ["scene.bil.bsq", "scene.bil.img", "SCENE.bsq", "other.bil.bip", "bare.bsq"])
def test_a_new_header_never_takes_over_another_scene(tmp_path, refused, name):
    for stem in ("scene", "other"):
        write_envi(tmp_path / f"{stem}.bil", counts(), interleave="bil")
    (tmp_path / "bare.dat").write_bytes(b"no header yet")
    refused("denoise", tmp_path / "scene.bil", tmp_path / name, "--overwrite", saying=[name, "header"])


def test_outputs_of_one_run_keep_their_headers_apart(tmp_path):
    with pytest.raises(OutputError, match="two outputs"):
        check_targets([Target.for_scene(tmp_path / name) for name in ("a.bil", "a.bil.bsq")], [], overwrite=True)


def test_an_input_is_not_removed_as_a_stale_sidecar(tmp_path, refused):
    scene, mask = write_tiff(tmp_path / "in.tif", counts()), write_tiff(tmp_path / "out.tif.msk", 0 * counts(1))
    refused("denoise", scene, tmp_path / "out.tif", "--mask", mask, saying=["out.tif.msk", "input"])


def write_vrt(path, source, mask=None):
    def band(kind, name):
        return (
            f'<VRTRasterBand dataType="{kind}"><SimpleSource><SourceFilename relativeToVRT="{int(":" not in name)}">'
            f"{name}</SourceFilename><SourceBand>1</SourceBand></SimpleSource></VRTRasterBand>"
        )

    masks = f"<MaskBand>{band('Byte', mask)}</MaskBand>" if mask else ""
    path.write_text(f'<VRTDataset rasterXSize="30" rasterYSize="20">{band("Int16", source)}{masks}</VRTDataset>')
    return path


def test_every_source_of_a_nested_vrt_is_an_input(tmp_path, refused):
    write_envi(tmp_path / "source.img", counts(1))
    mask = write_tiff(tmp_path / "mask.tif", counts(1, dtype="uint8"), **UTM)
    write_vrt(tmp_path / "a.vrt", "source.img", f"GTIFF_DIR:1:{mask}")
    write_vrt(tmp_path / "b.vrt", "a.vrt")
    top = write_vrt(tmp_path / "c.vrt", "b.vrt")
    assert set(open_scene(top).files) == set(map(str, tmp_path.iterdir()))
    for name in ("source.img", "mask.tif"):
        refused("denoise", top, tmp_path / name, "--overwrite", saying=[name, "is an input"])


@pytest.mark.parametrize(
    ("name", "appearing"),
    [*zip(NAMES, NAMES, strict=True), ("x.bil", "x.hdr"), ("x.bil", "x.bsq"), ("x.bil", "x.bil.hdr")],
)
def test_a_file_that_appears_during_the_run_is_kept(tmp_path, name, appearing):
    scene, theirs = write_tiff(tmp_path / "in.tif", counts(3, dtype="uint8")), tmp_path / appearing
    with pytest.raises(OutputError, match=r"already exists|header"):
        enlarge(scene, tmp_path / name, cog="cog" in name, progress=lambda *_: theirs.write_text("theirs"))
    assert theirs.read_text() == "theirs"
    assert set(tmp_path.iterdir()) == {scene, theirs}


def test_a_page_that_appears_during_the_run_is_kept(tmp_path):
    scene, page = write_tiff(tmp_path / "in.tif", counts()), tmp_path / "page.html"
    with pytest.raises(OutputExistsError):
        enlarge(scene, tmp_path / "out.tif", report=page, progress=lambda *_: page.write_text("theirs"))
    assert page.read_text() == "theirs"


def test_two_runs_cannot_share_a_header(tmp_path):
    scene = write_tiff(tmp_path / "in.tif", counts())

    def second(*_):
        with pytest.raises(OutputError, match="another run"):
            clearcube.denoise(scene, tmp_path / "two.bsq", overwrite=True)

    np.testing.assert_array_equal(read(enlarge(scene, tmp_path / "two.bil", progress=second)), enlarge(counts()))


def test_threads_share_a_journal(tmp_path):
    journal, targets = Journal(tmp_path), [Target(tmp_path / f"{number}.txt") for number in range(40)]

    def write(target):
        with staged([target], Resumption("key", journal)) as (draft,):
            draft.data.write_text("done")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, targets))
    assert all(Journal(tmp_path).has(target, "key") for target in targets)
    assert not Journal(tmp_path).has(targets[0], "another")


def test_a_geotiff_is_the_same_however_many_bands_are_written_at_once(tmp_path, monkeypatch):
    write_noise(tmp_path / "all.tif")
    monkeypatch.setattr(geotiff, "_COPIED_BYTES", 2 * 128 * 128)
    write_noise(tmp_path / "two.tif")
    assert (tmp_path / "two.tif").read_bytes() == (tmp_path / "all.tif").read_bytes()


def test_a_geotiff_beyond_4_gib_has_its_blocks_where_it_says(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("needs sparse files")
    usage = shutil.disk_usage(tmp_path)._replace(free=2**40)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    profile, corner = Profile(Grid(24_000, 24_000), (Band(),), Encoding(np.dtype("float64"))), counts(1).astype(float)
    with create([Target.for_scene(path := tmp_path / "big.tif")], [profile]) as out:
        out.sinks[0].write(Window(23_980, 23_970, 24_000, 24_000), Block(corner))
    with rasterio.open(path) as raster:
        np.testing.assert_array_equal(raster.read(window=((23_980, 24_000), (23_970, 24_000))), corner)
    path.unlink()
