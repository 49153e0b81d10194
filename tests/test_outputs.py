"""What other tools make of our outputs, and jobs on a part of a scene."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
import spectral
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import ExifTags, Image
from rasterio.control import GroundControlPoint
from rio_cogeo import cog_validate
from scenes import UTM, counts, read, rms, write_envi, write_tiff
from seasons import arrays as season
from seasons import files, on, truth

import clearcube
from clearcube.io.staging import create
from clearcube.io.target import Target
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Band, ControlPoint, Grid, Profile
from clearcube.sources.scenes import load

BICUBIC = "--scale", 2, "--method", "bicubic"
numbers = st.floats(0.01, 1e4)
bands = st.builds(
    Band,
    name=st.from_regex(r"[\wé=/<]([\w ]{0,5}\w)?", fullmatch=True),
    wavelength=numbers,
    fwhm=st.none() | numbers,
    good=st.booleans(),
    scale=st.just(1.0) | numbers,
    offset=st.floats(-1e3, 1e3).map(lambda offset: round(offset, 6)),
)


@st.composite
def scenes(draw, name):
    """Whatever the format is documented to hold."""
    photo, tiff = name.endswith(("png", "webp")), name.endswith("tif")
    rows, columns, size = draw(st.integers(1, 40)), draw(st.integers(1, 40)), draw(numbers)
    kinds = ["uint8", "int16", "uint16", "int32", "uint32", "float32", "float64"]
    dtype = np.dtype(draw(st.sampled_from({"x.png": kinds[:3:2], "x.webp": kinds[:1]}.get(name, kinds))))
    if photo or name == "x.npy":
        profile = Profile(Grid(rows, columns), (Band(),) * 3, Encoding(dtype))
    else:
        transform = rasterio.Affine.translation(draw(numbers), draw(numbers)) * rasterio.Affine.scale(size, -size)
        transform *= rasterio.Affine.rotation(draw(st.sampled_from([0, 12.5, -70])))
        transform *= rasterio.Affine.shear(draw(st.sampled_from([0, 9])) * tiff)
        wkt = rasterio.CRS.from_epsg(draw(st.sampled_from([32633, 3857, 4326]))).to_wkt()
        points = tuple(ControlPoint(row, row % 2, size / 1e3, 40 + row) for row in range(3))
        swath = Grid(rows, columns, None, rasterio.CRS.from_epsg(4326).to_wkt(), points)
        grid = draw(st.sampled_from([Grid(rows, columns), Grid(rows, columns, tuple(transform)[:6], wkt), swath]))
        nodata = draw(st.sampled_from([None, 0, 7]))
        encoding = Encoding(dtype, nodata, tiff and nodata is None and draw(st.booleans()))
        profile = Profile(grid, tuple(draw(st.lists(bands, min_size=1, max_size=5))), encoding, "Nanometers")
    values = draw(arrays(dtype, profile.shape, elements={"allow_infinity": False} if dtype.kind == "f" else None))
    return profile, Block(values, draw(arrays(bool, (1, rows, columns))) if profile.encoding.mask_band else None)


@pytest.mark.parametrize("name", ["x.tif", "cog.tif", "x.bsq", "x.bil", "x.bip", "x.npy", "x.png", "x.webp"])
@given(data=st.data())
def test_every_writer_gives_back_what_it_was_given(name, data):
    profile, block = data.draw(scenes(name))
    with tempfile.TemporaryDirectory() as folder:
        with create([Target.for_scene(path := Path(folder, name), cog=name == "cog.tif")], [profile]) as destination:
            for cell in (cell for row in profile.grid.window.split(16) for cell in row):
                destination.sinks[0].write(cell, block.crop(cell))
        scene = load(path, nodata=1e300)  # which stops the search for an undeclared value
        found, stored = scene.profile, scene.read(profile.grid.window)
    np.testing.assert_array_equal(stored.values, block.values)
    np.testing.assert_array_equal(found.encoding.decode(stored), profile.encoding.decode(block))
    assert found.encoding.dtype == profile.encoding.dtype
    assert [replace(band, colour="undefined") for band in found.bands] == list(profile.bands)
    assert found.grid.transform == pytest.approx(profile.grid.transform, abs=1e-6)
    np.testing.assert_allclose(found.grid.gcps, profile.grid.gcps)
    assert (found.grid.crs and rasterio.CRS.from_wkt(found.grid.crs).to_epsg()) == (
        profile.grid.crs and rasterio.CRS.from_wkt(profile.grid.crs).to_epsg()
    )


def test_a_cog_is_valid_and_has_the_plain_files_pixels(run, refused, tmp_path):
    scene = write_tiff(tmp_path / "in.tif", np.tile(counts(3, 100, 100), (1, 6, 3)), nodata=100, **UTM)
    for name, *options in (["plain.tif"], ["cog.tif", "--cog"]):
        assert run("upscale", scene, tmp_path / name, *BICUBIC, *options)[0] == 0
    assert cog_validate(tmp_path / "cog.tif", strict=True) == (True, [], [])
    np.testing.assert_array_equal(read(tmp_path / "cog.tif"), read(tmp_path / "plain.tif"))
    refused("denoise", scene, tmp_path / "out.bil", "--cog", saying=[".tif"])
    fused = clearcube.fuse(*files(tmp_path), tmp_path, dates=[on(5)], cog=True)[on(5)]
    with rasterio.open(fused) as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"


@pytest.mark.parametrize("suffix", ["bsq", "bil", "bip"])
def test_spectral_reads_our_envi(tmp_path, suffix):
    scene = write_envi(tmp_path / "in.img", counts(2), "wavelength = {450, 550}\nfwhm = {9, 8}\nbbl = {1, 0}")
    image = spectral.envi.open(tmp_path / "out.hdr", clearcube.denoise(scene, tmp_path / f"out.{suffix}"))
    np.testing.assert_array_equal(np.asarray(image.load()).transpose(2, 0, 1), clearcube.denoise(counts(2)))
    assert (image.bands.centers, image.bands.bandwidths, image.metadata["bbl"]) == ([450, 550], [9, 8], [1, 0])


def test_outputs_say_what_made_them(tmp_path):
    scene = write_tiff(tmp_path / "in.tif", counts(3, dtype="uint8"))
    clean = clearcube.denoise(scene, tmp_path / "clean.bil", bands=[1])
    with rasterio.open(clearcube.upscale(clean, tmp_path / "big.tif", scale=2, mtf=0.3)) as result:
        first, second = result.tags()["CLEARCUBE_HISTORY"].split(" | ")
    assert first.split()[2:] == ["denoise", "method=auto", "bands=2"]
    assert second.startswith(
        f"{first.split(' denoise')[0]} upscale method=auto scale=2 mtf=0.3 weights=auto_x2.safetensors#"
    )
    for suffix in ("png", "jpg", "webp"):
        with Image.open(clearcube.upscale(scene, tmp_path / f"x.{suffix}", scale=2, method="bicubic")) as photo:
            assert "method=bicubic" in str([photo.info, photo.getexif().get(ExifTags.Base.Software)])
    with rasterio.open(clearcube.fuse(*files(tmp_path), tmp_path, dates=[on(5)], method="linear")[on(5)]) as fused:
        assert f"fuse method=linear fine={on(0)},{on(40)}" in fused.tags()["CLEARCUBE_HISTORY"]


@pytest.mark.parametrize("part", [("--window", 7, 3, 12, 10), ("--bounds", 500_215, 5_799_610, 500_570, 5_799_905)])
def test_a_part_lies_where_it_was_cut(run, tmp_path, part):
    scene = write_tiff(tmp_path / "in.tif", counts(), **UTM)
    assert run("upscale", scene, tmp_path / "out.tif", *BICUBIC, *part)[0] == 0
    with rasterio.open(tmp_path / "out.tif") as result:
        assert tuple(result.bounds) == (500_210, 5_799_610, 500_570, 5_799_910)
        np.testing.assert_array_equal(
            result.read(), clearcube.upscale(counts()[:, 3:13, 7:19], scale=2, method="bicubic")
        )


def test_a_part_keeps_its_control_points_and_rpcs_on_the_ground(tmp_path):
    terms = {
        f"{axis}_{part}_coeff": np.eye(20)[place].tolist()
        for axis, part, place in [("line", "num", 2), ("samp", "num", 1), ("line", "den", 0), ("samp", "den", 0)]
    }
    terms |= {f"{name}_{part}": 10 for name in ("height", "lat", "long", "line", "samp") for part in ("off", "scale")}
    points = [GroundControlPoint(row, 9, 10, 50 + row) for row in (4, 8, 12)]
    scene = write_tiff(tmp_path / "in.tif", counts(), crs="EPSG:4326", gcps=points, rpcs=rasterio.rpc.RPC(**terms))
    with rasterio.open(clearcube.denoise(scene, tmp_path / "out.tif", window=(7, 3, 12, 10))) as part:
        assert [(point.row, point.col) for point in part.gcps[0]] == [(1, 2), (5, 2), (9, 2)]
        assert (part.rpcs.line_off, part.rpcs.samp_off) == (7, 3)


def test_a_part_of_a_series_is_fused_as_well_as_the_whole(tmp_path):
    whole, window = clearcube.fuse(*season(), dates=[on(30)])[on(30)][:, 10:80, 21:90], (21, 10, 69, 70)
    path = clearcube.fuse(*files(tmp_path), tmp_path, dates=[on(30)], window=window)[on(30)]
    for part in (clearcube.fuse(*season(), dates=[on(30)], window=window)[on(30)], read(path)):
        assert rms(part - truth(30)[:, 10:80, 21:90]) < 1.3 * rms(whole - truth(30)[:, 10:80, 21:90])
    with rasterio.open(path) as raster:
        assert raster.transform == UTM["transform"] * rasterio.Affine.translation(21, 10)


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("--window 20 0 20 5", "30 columns"),
        ("--window 0 0 0 5", "empty"),
        ("--bounds -10 -5 14 52", "its own CRS"),
        ("--bounds 0 0 nan 1", "four numbers"),
        ("--window 0 0 5 5 --bounds 0 0 1 1", "leave out one"),
    ],
)
def test_a_part_beyond_the_scene_is_refused(refused, tmp_path, part, words):
    refused(
        "denoise", write_tiff(tmp_path / "in.tif", counts(), **UTM), tmp_path / "o.tif", *part.split(), saying=[words]
    )
