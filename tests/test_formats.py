"""Everything that an input says about itself survives. GDAL and the spectral package are the judges."""

import h5py
import numpy as np
import pytest
import rasterio
import spectral
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC
from scenes import UTM, counts, read, write_envi, write_tiff

import clearcube
from clearcube.io import raw
from clearcube.io.scenes import open_scene
from clearcube.io.staging import create
from clearcube.io.target import Target
from clearcube.raster.window import Window

CUBE = counts()
SPECTRAL = """
description = {A scene
  where gain = 2}
sensor type = AVIRIS
wavelength units = µm
wavelength = {0.4, 0.7,
  0.69, 1.2, 2.2}
fwhm = {0.01, 0.01, 0.01, 0.02, 0.02}
bbl = {1, 1, 0, 1, 1}
band names = {blue, red, réd again, nir, swir}
data gain values = {0.001, 0.001, 0.001, 0.002, 0.002}
data offset values = {0, 0, 0, -1, -1}
data ignore value = -9999
reflectance scale factor = 10000
map info = {UTM, 1, 1, 500000, 5800000, 30, 30, 33, North, WGS-84}
"""


def pixels(path):
    scene = open_scene(path)
    return scene.read(scene.profile.grid.window).values


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("order", "<>")
def test_every_envi_layout_is_read_and_written(tmp_path, interleave, order, monkeypatch):
    monkeypatch.setattr(raw, "_MAPPED_BYTES", 2500)
    header = write_envi(tmp_path / "in.img", CUBE, interleave=interleave, order=order)
    np.testing.assert_array_equal(pixels(header), CUBE)
    scene = open_scene(tmp_path / "in.img")
    with create([Target.for_scene(tmp_path / "out.hdr")], [scene.profile]) as destination:
        for window in (Window(9, 0, 20, 30), Window(0, 11, 9, 30), Window(0, 0, 9, 11)):
            destination.sinks[0].write(window, scene.read(window))
    assert (tmp_path / "out.img").read_bytes() == (tmp_path / "in.img").read_bytes()
    np.testing.assert_array_equal(read(tmp_path / "out.img"), CUBE)


@pytest.mark.parametrize(
    "array", [CUBE, np.asfortranarray(CUBE), CUBE[0], np.asfortranarray(CUBE[0]), CUBE.astype(">f4")]
)
def test_npy_files_give_what_arrays_give(tmp_path, array):
    np.save(tmp_path / "in.npy", array)
    clearcube.denoise(tmp_path / "in.npy", tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy").squeeze(), clearcube.denoise(array))


def test_envi_metadata_survives_geotiff_and_envi_again(tmp_path):
    clearcube.denoise(write_envi(tmp_path / "in.img", CUBE, SPECTRAL), tmp_path / "middle.tif")
    clearcube.denoise(tmp_path / "middle.tif", tmp_path / "out.bil")
    for name in ("middle.tif", "out.bil"):
        with rasterio.open(tmp_path / name) as raster:
            assert (raster.crs, raster.transform, raster.nodata) == (UTM["crs"], UTM["transform"], -9999)
            assert (raster.scales[3], raster.offsets[3]) == (0.002, -1)
            assert raster.descriptions[2].startswith("réd again")
    with rasterio.open(tmp_path / "middle.tif") as raster:
        assert raster.tags(3) == {"wavelength": "0.69", "wavelength_units": "Micrometers", "fwhm": "0.01", "bbl": "0"}
    image = spectral.envi.open(tmp_path / "out.hdr", tmp_path / "out.bil")
    assert image.bands.centers == [0.4, 0.7, 0.69, 1.2, 2.2]
    assert image.bands.bandwidths[-1] == 0.02
    assert (image.scale_factor, image.metadata["bbl"]) == (10000, [1, 1, 0, 1, 1])
    assert (image.metadata["interleave"], image.metadata["sensor type"]) == ("bil", "AVIRIS")
    assert "gain = 2" in image.metadata["description"]


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("ré", "re").encode("latin-1").replace(b"red again", "réd again".encode()),
        lambda text: (
            text.replace("samples", "Samples").replace("bsq", "BSQ").replace("data type", "DATA  TYPE").encode()
        ),
        lambda text: text.replace("byte order = 0", "; byte order = 1\n  ; lines = 3").encode(),
        lambda text: text.replace("2.2}", "2.2,\n}").replace("fwhm = {", "fwhm\t=\n{").encode(),
    ],
    ids=["CRLF", "BOM", "Latin-1", "case", "comments", "loose lists"],
)
def test_headers_as_people_write_them(tmp_path, respell):
    header = write_envi(tmp_path / "in.img", CUBE, SPECTRAL)
    clean = open_scene(header).profile
    header.write_bytes(respell(header.read_text("utf-8")))
    assert open_scene(header).profile == clean


@pytest.mark.parametrize(
    ("data", "header"), [("x.bip", "x.bip.hdr"), ("x", "x.hdr"), ("X.IMG", "X.HDR"), ("é a.v2.dat", "é a.v2.hdr")]
)
def test_either_file_of_an_envi_pair_opens_it(tmp_path, data, header):
    write_envi(tmp_path / data, CUBE).rename(tmp_path / header)
    (tmp_path / header).with_suffix(".tif").write_text("an earlier result")
    for name in (data, header):
        np.testing.assert_array_equal(pixels(tmp_path / name), CUBE)


@pytest.mark.parametrize("suffix", [".tif", ".img"])
def test_control_points_and_rpcs_survive(tmp_path, suffix):
    points = [GroundControlPoint(row, column, 13 + column / 99, 52 - row / 99) for row in (0, 20) for column in (0, 30)]
    terms = [1.0, *np.linspace(0.001, 0.01, 19)]
    rpcs = RPC(50, 99, 52, 0.1, terms, terms[::-1], 10, 10, 13, 0.1, terms, terms[1:] + terms[:1], 15, 15)
    source = write_tiff(tmp_path / "in.tif", CUBE, gcps=points, crs="EPSG:4326", rpcs=rpcs)
    out = clearcube.denoise(source, tmp_path / f"out{suffix}")
    with rasterio.open(source) as before, rasterio.open(out) as after:
        assert [(p.row, p.col, p.x, p.y) for p in after.gcps[0]] == [(p.row, p.col, p.x, p.y) for p in points]
        for key in ("line_off", "height_scale", "line_num_coeff", "samp_den_coeff"):
            assert getattr(after.rpcs, key) == pytest.approx(getattr(before.rpcs, key))
    with rasterio.open(clearcube.denoise(out, tmp_path / "again.tif")) as again:
        assert (len(again.gcps[0]), again.gcps[1], again.rpcs.samp_off) == (4, "EPSG:4326", 15)


@pytest.mark.parametrize("suffix", [".tif", ".img"])
@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:3035", "EPSG:4326", None])
def test_a_rotated_grid_of_pixel_centres_survives(tmp_path, suffix, crs):
    transform = rasterio.Affine.translation(13, 52) @ rasterio.Affine.rotation(20) @ rasterio.Affine.scale(1e-3, -1e-3)
    source = write_tiff(tmp_path / "in.tif", CUBE, crs=crs, transform=transform)
    with rasterio.open(source, "r+") as raster:
        raster.update_tags(AREA_OR_POINT="Point")
    out = clearcube.denoise(source, tmp_path / f"out{suffix}")
    for path in (out, clearcube.denoise(out, tmp_path / "again.tif")):
        with rasterio.open(source) as before, rasterio.open(path) as after:
            assert after.transform.almost_equals(before.transform, 1e-9)
            assert after.crs == before.crs or (crs is None and path.suffix == ".img")


@pytest.mark.parametrize("transform", [(17.3, 5, 100, 10, -8.7, 200), (30, 9, 0, 0, -30, 0)])
def test_envi_refuses_a_grid_that_it_would_distort(tmp_path, refused, transform):
    source = write_tiff(tmp_path / "in.tif", CUBE, transform=rasterio.Affine(*transform))
    refused("denoise", source, tmp_path / "out.img", saying=["out.img", "sheared", ".tif"])


def test_text_from_a_file_stays_text(tmp_path):
    source = write_tiff(tmp_path / "in.tif", CUBE)
    with rasterio.open(source, "r+") as raster:
        raster.set_band_description(1, "a}, b\nbands = 9")
        raster.update_tags(note="x}\nsamples = 1", lines="7", data_type="4", NS="word")
    out = clearcube.denoise(source, tmp_path / "out.img")
    np.testing.assert_array_equal(read(out), clearcube.denoise(CUBE))
    assert [band.name for band in open_scene(out).profile.bands[:2]] == ["a); b bands = 9", "Band 2"]


@pytest.mark.parametrize("fourth", [ColorInterp.undefined, ColorInterp.alpha])
def test_the_fourth_band_keeps_its_meaning(tmp_path, fourth):
    cube = counts(4, dtype="uint8")
    cube[3] = cube[3] % 3
    colours = ColorInterp.red, ColorInterp.green, ColorInterp.blue, fourth
    source = write_tiff(
        tmp_path / "in.tif", cube, photometric="rgb", alpha="yes" if fourth.name == "alpha" else "no", **UTM
    )
    with rasterio.open(clearcube.denoise(source, tmp_path / "out.tif")) as raster:
        assert raster.colorinterp == colours
        if fourth == ColorInterp.alpha:
            np.testing.assert_array_equal(raster.read(4) == 0, cube[3] == 0)
            np.testing.assert_array_equal(raster.read()[:, cube[3] == 0], cube[:, cube[3] == 0])


@pytest.mark.parametrize("suffix", [".tif", ".img"])
@pytest.mark.parametrize(
    "given", ["mask band", "--mask", "--mask per band", "--nodata", "undeclared", "NaN to integers"]
)
def test_gaps_stay_gaps_however_they_are_marked(tmp_path, run, suffix, given):
    gaps = np.zeros(CUBE.shape, bool)
    gaps[:, :5, :7] = True
    gaps[2, 15:] = given in ("--mask per band", "--nodata", "NaN to integers")
    fill = {"undeclared": -9999, "NaN to integers": np.float32("nan")}.get(given, -5)
    source = write_tiff(tmp_path / "in.tif", np.where(gaps, fill, CUBE), **UTM)
    options = {"--nodata": ["--nodata", "-5"], "NaN to integers": ["--dtype", "int16"]}.get(given, [])
    if given == "mask band":
        with rasterio.open(source, "r+") as raster:
            raster.write_mask(~gaps[0])
    if given.startswith("--mask"):
        options = [
            "--mask",
            write_tiff(tmp_path / "mask.tif", gaps[: 5 if "per" in given else 1].astype("uint8"), **UTM),
        ]
    status, _, error = run("denoise", source, tmp_path / f"out{suffix}", *options)
    assert status == 0
    assert ("-9999" in error) == (given == "undeclared")
    result = read(tmp_path / f"out{suffix}", masked=True)
    np.testing.assert_array_equal(result.mask, gaps)
    assert abs(result - CUBE).max() < 25


def test_overwriting_leaves_no_stale_sidecar(tmp_path):
    source = write_envi(tmp_path / "in.img", CUBE, "data ignore value = -9999")
    out = clearcube.denoise(source, tmp_path / "out.img")
    (tmp_path / "out.img.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>5</NoDataValue></PAMRasterBand></PAMDataset>'
    )
    assert open_scene(out).profile.encoding.nodata == -9999
    clearcube.denoise(source, out, overwrite=True)
    with rasterio.open(out) as raster:
        assert raster.nodata == -9999


def test_result_and_residual_add_up_to_the_input(tmp_path):
    cube = CUBE.copy()
    cube[1, 3, 4] = -9999
    clearcube.denoise(
        write_envi(tmp_path / "in.img", cube, SPECTRAL), tmp_path / "out.tif", residual=tmp_path / "r.tif"
    )
    residual = read(tmp_path / "r.tif")
    np.testing.assert_array_equal(read(tmp_path / "out.tif") + residual, np.where(cube == -9999, np.nan, cube))
    assert np.nanstd(residual) > 2
    with rasterio.open(tmp_path / "r.tif") as raster:
        assert (raster.scales[3], raster.offsets[3], raster.transform) == (0.002, 0, UTM["transform"])


@pytest.mark.parametrize("name", ["bigendian.bip.hdr", "bigendian.bip", "offset.hdr"])
def test_real_envi_layouts(shared, name):
    folder = shared / "formats/derived"
    np.testing.assert_array_equal(pixels(folder / name), np.load(folder / "truth_bands_rows_cols.npy"))


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("envi/specim_fenix.dat", 379.87, 2503.73),
        ("envi/corn_kernel.raw", 366.551, 1048.421),
        ("envi/avirisng_gdal_written", 376.44, 2500.12),
        ("envi/caltech_425_7_7_nm", 376.86, 2500.54),
        ("geotiff/enmap_potsdam_tile_128_96.tif", 418.24, 2445.53),
        *((f"geotiff/{name}.tif", None, None) for name in ("rgb-byte-tenth", "cog_rgba", "cog_rgb_mask", "cog_scale")),
        *((f"geotiff/{name}.tif", None, None) for name in ("rotated", "cog_gcps_ovr", "test_rpcs", "naip_rgbn")),
        *((f"geotiff/{name}.tif", None, None) for name in ("image_nan", "float_nan")),
    ],
)
def test_vendors_files_keep_what_they_say(shared, tmp_path, name, first, last):
    source = shared / "formats" / name
    with rasterio.open(source) as before, rasterio.open(clearcube.denoise(source, tmp_path / "out.tif")) as after:
        for key in ("shape", "dtypes", "crs", "scales", "offsets", "rpcs"):
            assert getattr(after, key) == getattr(before, key)
        assert str(after.nodata) == str(before.nodata)
        assert after.transform.almost_equals(before.transform)
        assert [vars(p) | {"id": 0} for p in after.gcps[0]] == [vars(p) | {"id": 0} for p in before.gcps[0]]
        np.testing.assert_array_equal(after.read_masks() > 0, before.read_masks() > 0)
        if first:
            found = [float(after.tags(band)["wavelength"]) for band in (1, after.count)]
            assert found == pytest.approx([first, last], abs=0.01)
        else:
            assert (after.colorinterp, after.descriptions) == (before.colorinterp, before.descriptions)


def test_a_colour_key_becomes_a_mask(tmp_path):
    cube = counts(3, dtype="uint8")
    cube[:, :4] = cube[0, 9] = 255
    Image.fromarray(cube.transpose(1, 2, 0)).save(tmp_path / "in.png", transparency=(255, 255, 255))
    result = read(clearcube.denoise(tmp_path / "in.png", tmp_path / "out.tif"), masked=True)
    np.testing.assert_array_equal(result.mask[0], (cube == 255).all(axis=0))


def test_hdf5_whose_axes_gdal_would_guess_is_refused(refused, tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["cube"] = CUBE
    refused("denoise", tmp_path / "x.h5", tmp_path / "out.tif", saying=["x.h5", "axes"])


def test_the_rpcs_of_an_envi_subset_count_from_its_own_corner(tmp_path):
    header = write_envi(tmp_path / "in.img", CUBE, f"rpc info = {{{', '.join(map(str, range(100, 190)))}, 7, 11, 0}}")
    with rasterio.open(clearcube.denoise(header, tmp_path / "out.tif")) as raster:
        assert (raster.rpcs.line_off, raster.rpcs.samp_off) == (100 - 7, 101 - 11)
