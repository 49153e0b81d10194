"""Inputs on a server, which the tests start on loopback."""

import base64
import logging
import os
import pickle
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import products
import pytest
import rasterio
import rasterio.shutil
from scenes import UTM, landscape, read, write_envi, write_tiff
from server import serving
from test_locations import BICUBIC, CUBE, DAY, one_of_each, packed, physical
from test_losses import write_vrt

import clearcube
from clearcube.errors import BatchError, ClearcubeError, InputError, MissingInputError
from clearcube.io import blocks, gdal, staging
from clearcube.io.folders import expanded
from clearcube.io.location import Location
from clearcube.io.location.s3 import aws_session
from clearcube.io.scenes import open_scene
from clearcube.raster.window import Window

NOISE = np.random.default_rng(0).integers(1, 9999, (2, 1024, 768), "int16")
TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "deflate", "zlevel": 1, **UTM}
SECRET = "hunter2"


@pytest.fixture
def server(tmp_path, monkeypatch):
    (folder := tmp_path / "served").mkdir()
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with serving(folder) as started:
        settings = {
            "GDAL_HTTP_RETRY_DELAY": "0.001",
            "AWS_ENDPOINT_URL": started.url,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        settings |= {
            name: str(tmp_path / "none") for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "NETRC")
        }
        for name, text in settings.items():
            monkeypatch.setenv(name, text)
        yield started


def with_credentials(server, name):
    """A URL for a server that now takes no request without them."""
    login = f"Basic {base64.b64encode(f'me:{SECRET}'.encode()).decode()}"
    server.allows = lambda request: (
        request.headers["Authorization"] == login and request.query == {"sig": f"{SECRET}/+"}
    )
    server.fault = lambda request: None if server.allows(request) else 403
    return f"http://me:{SECRET}@{server.host}/{name}?sig={SECRET}%2F%2B"


@pytest.mark.parametrize("ranges", [True, False])
def test_every_reader_reads_from_a_server(server, ranges):
    server.ranges = ranges
    for file in one_of_each(server.folder / "all"):
        np.testing.assert_array_equal(physical(with_credentials(server, f"all/{file.name}")), physical(file))


@pytest.mark.parametrize("name", ["x.tif", "x.hdr", "in.tar/x.tif", "in.zip/x.tif", "in.zip/x.hdr"])
def test_a_window_fetches_little_more_than_itself(server, name):
    (folder := server.folder / "in").mkdir()
    write_tiff(folder / "x.tif", NOISE, **TILED)
    write_envi(folder / "x.img", NOISE)
    for kind in ("tar", "stored"):
        packed(folder, kind)
    scene, window = open_scene(f"{server.url}/{name if '/' in name else f'in/{name}'}"), Window(300, 300, 340, 400)
    np.testing.assert_array_equal(scene.read(window).values, NOISE[window.slices])
    assert server.sent < NOISE.nbytes / 3


def test_every_spelling_leads_to_the_same_file(server):
    (folder := server.folder / "b").mkdir()
    file, url = write_tiff(folder / "x.tif", CUBE), f"{server.url}/b/x.tif"
    zipped, tarred = packed(folder, "zip"), packed(folder, "tar")
    with rasterio.MemoryFile(file.read_bytes()) as memory:
        for spelling in (
            *(url, Path(url), f"/vsicurl/{url}", f"/vsicurl?max_retry=1&url={url}", file.as_uri(), memory.name),
            *("s3://b/x.tif", "/vsis3/b/x.tif", "s3://b/", f"{server.url}/b.zip", f"zip+{server.url}/b.zip?a=1!x.tif"),
            *(f"/vsizip/{zipped}/x.tif", f"/vsitar/{{{tarred}}}/x.tif", f"zip://{zipped}!/x.tif"),
            *(f"/vsizip//vsicurl/{server.url}/b.zip/x.tif", f"/vsitar/vsicurl/{server.url}/b.tar/x.tif"),
        ):
            (found,) = expanded([spelling])
            np.testing.assert_array_equal(physical(found), CUBE, str(spelling))


@pytest.mark.parametrize("signed", [False, True])
def test_a_product_and_a_sidecar_are_found_beside_a_url(server, signed):
    def url(name):
        return with_credentials(server, name) if signed else f"{server.url}/{name}"

    mtl = products.landsat(server.folder / "scene", DAY, landscape(7, 20, 30), np.eye(20, 30, dtype=bool))
    for name in (f"scene/{mtl.name}", packed(mtl.parent, "tar").name):
        np.testing.assert_array_equal(physical(url(name), clear=True), physical(mtl, clear=True))
    write_tiff(server.folder / "x.tif", CUBE[:1])
    (server.folder / "x.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>7</NoDataValue></PAMRasterBand></PAMDataset>'
    )
    assert open_scene(url("x.tif")).profile.encoding.nodata == 7


def test_a_vrt_and_jpeg_2000_are_read_from_a_server_by_any_thread(server):
    (server.folder / "below").mkdir()
    source = write_tiff(server.folder / "x.tif", NOISE[:, :300, :300], **UTM)
    options = {"quality": 100, "reversible": True, "blockxsize": 128, "blockysize": 128}
    rasterio.shutil.copy(source, server.folder / "x.jp2", driver="JP2OpenJPEG", **options)
    write_vrt(server.folder / "below" / "x.vrt", "../x.tif")
    scenes = [open_scene(with_credentials(server, name)) for name in ("x.jp2", "below/x.vrt", "x.tif")]
    assert f"{server.url}/x.tif" in scenes[1].files
    with ThreadPoolExecutor(3) as pool:
        for values in pool.map(lambda scene: scene.read(scene.profile.grid.window).values, scenes):
            np.testing.assert_array_equal(values, NOISE[tuple(map(slice, values.shape))])


def test_a_run_goes_on_after_its_server_failed_and_tells_no_secret(server, run, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(blocks, "_LATER_PASSES", 0)
    scene = write_tiff(server.folder / "x.tif", np.tile(NOISE[:1, :, :256], (1, 5, 1)), **TILED)
    write_tiff(server.folder / "mask.tif", (read(scene) > 9000).astype("uint8"), **UTM)
    (out := tmp_path / "out").mkdir()
    urls = [with_credentials(server, name) for name in ("x.tif", "mask.tif")]
    command = "upscale", urls[0], out / "x.tif", "--mask", urls[1], "--report", out / "x.html", *BICUBIC
    guard, server.fault = server.fault, lambda request: 503 if any(out.glob("*/.checkpoint")) else guard(request)
    status, _, failure = run(*command)
    assert (status, len(failure.splitlines())) == (1, 1)
    assert ".tif: the server answers 503" in failure
    left = [file.read_bytes() for file in out.rglob("*") if file.is_file()]
    server.fault = guard
    status, _, note = run(*command)
    assert (status, "going on" in note) == (0, True)
    expected = clearcube.upscale(scene, tmp_path / "x.tif", scale=2, method="bicubic", mask=server.folder / "mask.tif")
    np.testing.assert_array_equal(read(out / "x.tif"), read(expected))
    told = [failure, note, *run("info", urls[0], "--json")[1:], *run("denoise", urls[0], urls[0])[1:]]
    for text in (*map(str.encode, told), *left, *map(Path.read_bytes, out.iterdir())):
        assert SECRET.encode() not in text


def test_a_batch_of_urls_goes_past_one_that_is_missing(server, tmp_path):
    write_tiff(server.folder / "x.tif", CUBE)
    with pytest.raises(BatchError) as caught:
        clearcube.denoise([with_credentials(server, name) for name in ("x.tif", "y.tif", "z.zip")], tmp_path / "out")
    assert (caught.value.results, len(caught.value.failures)) == ([tmp_path / "out" / "x.tif"], 2)
    assert SECRET not in repr([caught.value.failures, list(map(Path.read_bytes, (tmp_path / "out").iterdir()))])


def test_a_login_by_redirect_and_cookie_is_followed(server):
    write_tiff(server.folder / "x.tif", NOISE, **TILED)
    server.fault = lambda request: (
        None if request.headers["Cookie"] else (302, {"Location": request.path, "Set-Cookie": "in=1"})
    )
    np.testing.assert_array_equal(physical(f"{server.url}/x.tif"), NOISE)


def test_s3_is_signed_for_the_buckets_region_if_there_are_credentials(server, monkeypatch):
    (folder := server.folder / "bucket" / "a b+c").mkdir(parents=True)
    write_tiff(folder / "x.tif", CUBE)
    write_envi(folder / "y.img", CUBE)

    def fault(request):
        scope = request.query.get("X-Amz-Credential", "")
        signed = scope.startswith("KEY/") and "/eu-north-1/s3/" in scope and "X-Amz-Signature" in request.query
        return None if signed else (403, {"x-amz-bucket-region": "eu-north-1"})

    server.fault = fault
    with pytest.raises(InputError, match=r"s3://bucket/a b\+c/x.tif: .*403.*credentials"):
        open_scene("s3://bucket/a b+c/x.tif")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "KEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    found = expanded(["s3://bucket/a b+c/"])
    assert [file.name for file in found] == ["x.tif", "y.hdr"]
    for file in found:
        np.testing.assert_array_equal(physical(file), CUBE)


def test_no_metadata_address_is_asked_by_default():
    """By the settings alone, so that a fault here sends nothing either."""
    sources = aws_session(frozenset()).get_component("credential_provider").providers
    assert "env" in [source.METHOD for source in sources]
    assert "iam-role" not in [source.METHOD for source in sources]
    with gdal.environment():
        assert rasterio.env.get_gdal_config("CPL_AWS_EC2_API_ROOT_URL").startswith("disabled")


@pytest.mark.parametrize(("name", "fault"), [("x.tif", "cut"), ("x.img", 503), ("x.img", "drop")])
def test_no_single_failure_changes_what_is_read(server, name, fault):
    cube = NOISE[:, :200, :300]
    with rasterio.open(write_tiff(path := server.folder / "x.tif", cube, **TILED), "r+") as raster:
        raster.write_mask(cube[0] > 999)  # this and the tags move to the end of the file
        raster.scales, raster.nodata = (2, 3), 7
        raster.update_tags(padding="x" * 70_000)
    write_envi(server.folder / "x.img", cube)
    expected = physical(path.with_name(name))
    np.testing.assert_array_equal(physical(f"{server.url}/{name}"), expected)
    for failing in range(len(server.requests)):
        server.requests.clear()
        server.fault = lambda _, failing=failing: fault if len(server.requests) == failing + 1 else None
        np.testing.assert_array_equal(physical(f"{server.url}/{name}"), expected, f"request {failing}")


@pytest.mark.parametrize(("fault", "words"), [(503, "503"), (403, "403"), ("drop", "breaks off"), ("stall", "stalls")])
@pytest.mark.parametrize("name", ["x.tif", "x.hdr"])
def test_a_server_that_keeps_failing_gets_few_tries_and_no_secret_is_told(
    server, monkeypatch, caplog, name, fault, words
):
    if fault == "stall":
        monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "1")
        monkeypatch.setenv("GDAL_HTTP_MAX_RETRY", "0")
    caplog.set_level(logging.DEBUG)
    write_tiff(server.folder / "x.tif", NOISE, **TILED)
    write_envi(server.folder / "x.img", NOISE)
    scene = open_scene(with_credentials(server, name))
    server.fault, before = lambda _: fault, len(server.requests)
    with pytest.raises(InputError, match=f"{server.url}/x.*{words}") as caught:
        scene.read(Window(500, 0, 510, 10))
    assert len(server.requests) - before < 30
    assert SECRET not in repr([traceback.format_exception(caught.value), caplog.text, scene.files, scene.profile])
    server.fault = lambda _: None
    np.testing.assert_array_equal(scene.read(Window(500, 0, 510, 10)).values, NOISE[:, 500:510, :10])


def test_what_is_wrong_at_an_address_is_told_without_its_secret(server):
    (server.folder / "page.tif").write_text("<html>" * 9000)
    (server.folder / "page.zip").write_text("<html>")
    write_tiff(server.folder / "cut.tif", NOISE, **TILED)
    os.truncate(server.folder / "cut.tif", 300_000)
    for url, words in (
        (with_credentials(server, "absent.tif"), "404"),
        (with_credentials(server, "page.tif"), "not a readable raster"),
        (with_credentials(server, "page.zip"), "no whole archive"),
        (with_credentials(server, "cut.tif"), "truncated"),
        (f"http://me:{SECRET}/@{server.host}/x.tif", "no valid address"),
    ):
        with pytest.raises(ClearcubeError, match=words) as caught:
            physical(url)
        assert SECRET not in "".join(traceback.format_exception(caught.value))
        assert isinstance(caught.value, MissingInputError) == (words == "404")


def test_a_fingerprint_outlasts_a_token_but_not_a_change(server):
    path, url = write_envi(server.folder / "x.img", NOISE).with_suffix(".img"), f"{server.url}/x.img"
    scene = pickle.loads(pickle.dumps(open_scene(with_credentials(server, "x.img"))))
    before = Location.of(scene.files[0]).fingerprint()
    server.fault = lambda _: None
    assert Location.of(f"{url}?sig=new").fingerprint() == before
    os.utime(path, (1, 1))
    assert Location.of(url).fingerprint() != before
    with pytest.raises(InputError, match="has changed"):
        scene.read(Window(500, 0, 510, 10))
