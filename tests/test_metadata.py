"""Pages, gaps, units, places, dates and wavelengths, in the less usual ways in which files give them."""

import pickle
from datetime import date

import numpy as np
import pytest
import rasterio
import spectral
from PIL import Image
from scenes import UTM, counts, landscape, read, rms, write_envi, write_tiff

import clearcube
from clearcube.io.dates import date_in, tagged_date
from clearcube.io.products import Request
from clearcube.io.scenes import open_scene

CUBE = counts()
CENTRES = [400.0, 500, 600, 700, 800]
LISTED = "{400, 500, 600, 700, 800}"


def physical(path, variable=None):
    scene = pickle.loads(pickle.dumps(open_scene(path, Request(variable))))
    return scene.profile.physical(scene.read(scene.profile.grid.window))


def write_pages(path, images, **options):
    first, *others = map(Image.fromarray, images)
    first.save(path, save_all=True, append_images=others, **options)
    return path


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_pages_are_bands(tmp_path, compression):
    cube = counts(17, dtype="uint16")
    path = write_pages(tmp_path / "in.tif", cube, compression=compression, description='{"shape": [17, 20, 30]}')
    np.testing.assert_array_equal(physical(path), cube)
    np.testing.assert_array_equal(physical(path, "12"), cube[11:12])
    with rasterio.open(clearcube.upscale(path, tmp_path / "out.tif", scale=2, method="bicubic")) as raster:
        assert (raster.count, "shape" in str(raster.tags())) == (17, False)
    colour = counts(6, dtype="uint8")
    write_pages(path, colour.reshape(2, 3, 20, 30).transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(physical(path), colour)


def test_an_array_that_was_saved_as_pages_may_have_its_bands_last(refused, tmp_path):
    path = write_pages(tmp_path / "in.tif", CUBE.astype("uint16").transpose(1, 2, 0), description='{"shape": [20]}')
    refused("info", path, saying=["--channel-axis"])
    out = clearcube.denoise(path, tmp_path / "out.tif", channel_axis=-1)
    np.testing.assert_array_equal(read(out), clearcube.denoise(CUBE.astype("uint16")))


def test_pages_that_are_no_bands_are_refused_and_overviews_are_none(refused, tmp_path):
    cube = counts(2, dtype="uint8")
    path = write_pages(tmp_path / "in.tif", [cube[0], cube[1, :9]])
    refused("info", path, saying=["2 pages", "--variable"])
    refused("info", path, "--variable", 3, saying=["from 1 to 2"])
    np.testing.assert_array_equal(physical(path, "2"), cube[1:, :9])
    refused("info", write_pages(path, cube[:1], description="ImageJ=1.54\nimages=90\n"), saying=["only some"])
    refused("info", write_pages(path, cube[:1], description='{"shape": [9], "truncated": true}'), saying=["only some"])
    refused("info", write_pages(path, cube[:1], tiffinfo={254: 1, 330: 8}), saying=["preview"])
    path.write_bytes(write_pages(path, counts(6, dtype="uint8")).read_bytes()[:2000])
    refused("info", path, saying=["in.tif", "whole"])
    with rasterio.open(write_tiff(path, cube), "r+") as raster:
        raster.write_mask(cube[0] > 0)
        raster.build_overviews([2, 4])
    np.testing.assert_array_equal(physical(path), cube)


def test_what_follows_a_files_array_is_not_dropped_in_silence(refused, tmp_path, caplog):
    with (tmp_path / "in.npy").open("wb") as file:
        np.save(file, CUBE)
        np.save(file, CUBE)
    refused("info", tmp_path / "in.npy", saying=["several arrays"])
    header = write_envi(tmp_path / "in.img", CUBE)
    header.write_text(header.read_text().replace("lines = 20", "lines = 19"))
    open_scene(header)
    assert "300 bytes more" in caplog.text


@pytest.mark.parametrize("suffix", [".tif", ".img"])
@pytest.mark.parametrize(
    ("dtype", "fill", "named"),
    [
        ("float32", np.finfo("f4").min, -3.40282e38),
        ("float32", np.finfo("f4").min, -3.4e38),
        ("float32", np.finfo("f4").tiny, 1.17549e-38),
        ("float32", 9.9692099683868690e36, 9.96921e36),
        ("float32", -1234.5678, -1234.57),
        ("float64", np.float32(-9999.9), -9999.9),
    ],
)
def test_nodata_may_be_named_with_fewer_digits(tmp_path, suffix, dtype, fill, named):
    cube = CUBE.astype(dtype)
    cube[1, 4:9, 5:8], cube[0, 0, 0] = fill, 0
    path = tmp_path / f"in{suffix}"
    if suffix == ".tif":
        write_tiff(path, cube, nodata=named)
    else:
        write_envi(path, cube.astype("f4"), f"data ignore value = {named}")
    result = read(clearcube.upscale(path, tmp_path / "out.tif", scale=2, method="bicubic"), masked=True)
    assert (result.mask.sum(), result[1].min() > 0, result.max() < 300) == (60, True, True)


def test_cfs_gaps_count_where_gdal_has_carried_them_along(tmp_path):
    cube = CUBE.copy()
    cube[0, 0, :3] = -1, 255, 7
    with rasterio.open(path := write_tiff(tmp_path / "in.tif", cube), "r+") as raster:
        raster.update_tags(valid_range="{0,250}", missing_value="7")
    gaps = (cube < 0) | (cube > 250) | (cube == 7)
    np.testing.assert_array_equal(np.isnan(physical(path)), gaps)
    np.testing.assert_array_equal(read(clearcube.denoise(path, tmp_path / "out.tif"), masked=True).mask, gaps)


def test_an_aux_xml_gives_what_the_header_does_not(tmp_path):
    bands = "".join(
        f'<PAMRasterBand band="{number}"><NoDataValue>77</NoDataValue><Scale>0.5</Scale><Metadata>'
        f'<MDI key="wavelength">{centre}</MDI><MDI key="wavelength_units">nm</MDI></Metadata></PAMRasterBand>'
        for number, centre in enumerate(CENTRES, 1)
    )
    place = "<SRS>EPSG:32633</SRS><GeoTransform>500000, 30, 0, 5800000, 0, -30</GeoTransform>"
    (sidecar := tmp_path / "in.img.aux.xml").write_text(f"<PAMDataset>{place}{bands}</PAMDataset>")
    with rasterio.open(clearcube.denoise(write_envi(tmp_path / "in.img", CUBE), tmp_path / "out.tif")) as raster:
        assert (raster.nodata, raster.scales[0], raster.tags(2)["wavelength"]) == (77, 0.5, "500.0")
        assert (raster.crs, raster.transform) == (UTM["crs"], UTM["transform"])
    own = "data ignore value = -1\nwavelength units = um\nwavelength = {1, 2, 3, 4, 5}\nreflectance scale factor = 10"
    profile = open_scene(write_envi(tmp_path / "in.img", CUBE, own)).profile
    assert (profile.encoding.nodata, profile.nanometres[0], profile.bands[0].scale) == (-1, 1000, 0.1)
    keys = f'<MDI key="wavelength">{LISTED}</MDI><MDI key="data_ignore_value">5</MDI>'
    sidecar.write_text(f'<PAMDataset><Metadata domain="ENVI">{keys}</Metadata></PAMDataset>')
    profile = open_scene(write_envi(tmp_path / "in.img", CUBE)).profile
    assert (profile.nanometres.tolist(), profile.encoding.nodata) == (CENTRES, 5)


@pytest.mark.parametrize(
    ("keys", "scale", "offset"),
    [
        ("Reflectance Scale Factor = 10000.000", 1e-4, 0),
        ("reflectance scale factor = 0", 1, 0),
        ("reflectance scale factor = 1e4\ndata gain values = {1e-4, 1e-4, 1e-4, 1e-4, 1e-4}", 1e-4, 0),
        ("data reflectance gain values = {2, 2, 2, 2, 2}\ndata reflectance offset values = {1, 1, 1, 1, 1}", 2, 1),
    ],
)
def test_envis_reflectance_is_applied_once(tmp_path, keys, scale, offset):
    path = write_envi(tmp_path / "in.img", CUBE, keys)
    np.testing.assert_allclose(physical(path), CUBE * scale + offset, rtol=1e-6)
    for name in ("a.tif", "b.img", "c.img"):
        path = clearcube.denoise(path, tmp_path / name)
        assert physical(path).mean() == pytest.approx(CUBE.mean() * scale + offset, rel=0.01)
    header = spectral.envi.read_envi_header(tmp_path / "c.hdr")
    assert "data gain values" not in header


def test_a_tiff_takes_what_its_envi_header_says(tmp_path):
    (tmp_path / "in").mkdir()
    header = write_envi(tmp_path / "in/x.img", CUBE, f"file type = TIFF\nwavelength = {LISTED}\ndata ignore value = 3")
    (tmp_path / "in/x.img").unlink()
    tiff = write_tiff(tmp_path / "in/x.tif", CUBE, **UTM)
    for path in (tiff, header):
        profile = open_scene(path).profile
        assert (profile.nanometres.tolist(), profile.encoding.nodata, profile.grid.is_placed) == (CENTRES, 3, True)
    assert [path.name for path in clearcube.denoise(tmp_path / "in", tmp_path / "out")] == ["x.tif"]
    with pytest.raises(clearcube.ClearcubeError, match="header"):
        clearcube.denoise(tiff, tmp_path / "in/x.bil", overwrite=True)
    write_envi(tmp_path / "in/x.img", CUBE, f"wavelength = {LISTED}")
    assert open_scene(tiff).profile.nanometres is None


@pytest.mark.parametrize(
    ("units", "value", "nanometres"),
    [("Wavenumber", 4000, 2500), ("cm-1", 1000, 10_000), ("GHz", 299.792458, 1e6), ("Angstroms", 5000, 500)],
)
def test_wavelengths_in_other_units(tmp_path, units, value, nanometres):
    path = write_envi(tmp_path / "in.img", CUBE[:1], f"wavelength units = {units}\nwavelength = {{{value}}}")
    for each in (path, clearcube.denoise(path, tmp_path / "out.tif")):
        profile = open_scene(each).profile
        assert (profile.bands[0].wavelength, profile.nanometres[0]) == pytest.approx((value, nanometres))


@pytest.mark.parametrize("where", ["ENVI", None, "WAVELENGTH", "NETCDF_DIM_wavelength"])
def test_wavelengths_wherever_a_geotiff_has_them(tmp_path, where):
    with rasterio.open(path := write_tiff(tmp_path / "in.tif", CUBE), "r+") as raster:
        if where in ("ENVI", None):
            raster.update_tags(ns=where, wavelength=LISTED)
        for band, centre in enumerate(CENTRES * (where not in ("ENVI", None)), 1):
            raster.update_tags(band, **{where: centre})
    assert open_scene(clearcube.denoise(path, tmp_path / "out.img")).profile.nanometres.tolist() == CENTRES


@pytest.mark.parametrize("rotation", [0, 30, -75])
def test_a_rotated_envi_grid_turns_about_its_reference_pixel(tmp_path, rotation):
    place = f"map info = {{UTM, 11.5, 6.5, 500000, 5800000, 30, 30, 33, North, WGS-84, rotation={rotation}}}"
    with rasterio.open(clearcube.denoise(write_envi(tmp_path / "in.img", CUBE, place), tmp_path / "out.tif")) as raster:
        assert raster.xy(5, 10) == pytest.approx((500_000, 5_800_000), abs=1e-6)
        assert raster.transform.d == pytest.approx(30 * np.sin(np.radians(rotation)))


@pytest.mark.parametrize("transform", ["", "<GeoTransform>500000, 30, 0, 5800000, 0, -30</GeoTransform>"])
def test_control_points_keep_their_own_crs(tmp_path, transform):
    write_tiff(tmp_path / "in.tif", CUBE[:1])
    points = "".join(f'<GCP Pixel="{x}" Line="{y}" X="{15 + x / 99}" Y="{y / 99}"/>' for x in (0, 30) for y in (0, 20))
    (path := tmp_path / "in.vrt").write_text(
        f'<VRTDataset rasterXSize="30" rasterYSize="20"><SRS>EPSG:32633</SRS>{transform}'
        f'<GCPList Projection="EPSG:4326">{points}</GCPList><VRTRasterBand dataType="Int16"><SimpleSource>'
        '<SourceFilename relativeToVRT="1">in.tif</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>'
    )
    with rasterio.open(clearcube.denoise(path, tmp_path / "out.tif")) as raster:
        assert (raster.crs, raster.gcps[1]) == (("EPSG:32633", None) if transform else (None, "EPSG:4326"))


@pytest.mark.parametrize(
    "name",
    [
        "S3A_SY_2_SYN____20200502T235910_20200503T000210_20200504T150000_0179_053_179_2160_LN2_O_NT_002.SEN3",
        "MOD09GA.061_sur_refl_b01_1_doy2020123_aid0001.tif",
        "MOD09GA.061_sur_refl_b01_1_doy2020123000000_aid0001.tif",
        "HLSL30.020_B04_20200502T184512_aid0001_10N.tif",
        "HLS.S30.T10SEG.2020123T184512.v2.0.B04.tif",
        "AV320200502t200738_000_L2A_OE_f576f24d_RFL_ORT.nc",
        "f200502t01p00r05rdn_c_sc01_ort_img",
        "PRS_L2D_STD_20200502235958_20200503000002_0001.he5",
        "LC08_CU_003008_20200502_20210504_02_SR_B4.TIF",
        "VNP09GA.A2020123.h08v05.002.2022357170552.h5",
        "S2A_OPER_PRD_MSIL1C_PDMC_20200601T101010_R022_V20200502T101032_20200502T101032.SAFE",
    ],
)
def test_a_products_name_gives_the_day_of_acquisition(name):
    assert date_in(name, name) == date(2020, 5, 2)


@pytest.mark.parametrize("more", [{"LOCALGRANULEID": "MCD43A4.A2022073.h28v08.006.2022082044758.hdf"}, {}])
def test_nadir_reflectance_is_of_the_ninth_day_of_its_window(more):
    tags = {"SHORTNAME": "MCD43A4", "RANGEBEGINNINGDATE": "2022-03-06", "RANGEENDINGDATE": "2022-03-21"}
    assert tagged_date(tags | more, "x") == date(2022, 3, 14)
    assert tagged_date(tags | {"SHORTNAME": "MOD09GA"}, "x") == date(2022, 3, 6)


def capture(folder, names, truth, lines=12, extra=("", "")):
    """Each detector has its own gain and dark level."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    gain, dark = (random.normal(level, level / 20, (len(truth), 1, truth.shape[2])) for level in (3000, 200))
    images = truth * gain + dark, (gain + dark).repeat(lines, 1), dark.repeat(lines, 1)
    for name, image, keys in zip(names, images, (*extra, ""), strict=True):
        write_envi(folder / f"{name}.raw", image.round().astype("uint16"), keys, "bil")
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("leaf", "WHITEREF_leaf", "DARKREF_leaf"),
        ("raw", "whiteReference", "darkReference"),
        ("a", "a_white_ref", "dark"),
    ],
)
def test_a_capture_is_calibrated_first(tmp_path, caplog, names):
    truth = landscape(8, 20, 30)
    folder = capture(tmp_path / "leaf" / "capture", names, truth)
    Image.new("RGB", (4, 4)).save(folder.parent / "preview.png")
    for source in (folder, folder.parent, folder / f"{names[0]}.raw"):
        np.testing.assert_allclose(physical(source), truth, atol=1e-3)
    assert "calibrated to reflectance" in caplog.text
    np.testing.assert_array_equal(physical(folder, "raw"), read(folder / f"{names[0]}.raw"))
    out = clearcube.denoise(folder, folder / "clean.hdr")
    assert rms(physical(out) - truth) < 0.01
    assert physical(folder).shape == truth.shape


def test_a_capture_allows_for_exposure_and_dead_detectors_and_is_one_of_a_batch(refused, tmp_path):
    truth, names = landscape(8, 20, 30), ("leaf", "WHITEREF_leaf", "DARKREF_leaf")
    folder = capture(tmp_path / "in/one/capture", names, truth, 20, ("tint = 10", "tint = 5.0"))
    white = np.memmap(folder / "WHITEREF_leaf.raw", "uint16", shape=(20, 8, 30))
    white[:, 2, 7] = 0
    white.flush()
    truth[2, :, 7] = np.nan
    np.testing.assert_allclose(physical(folder), truth / 2, atol=1e-3)
    capture(tmp_path / "in/two", ("stem", "white", "dark"), np.nan_to_num(truth))
    assert sorted(path.stem for path in clearcube.denoise(tmp_path / "in", tmp_path / "out")) == ["leaf", "stem"]
    write_envi(folder / "DARKREF_leaf.raw", counts(4, dtype="uint16"))
    refused("info", folder, saying=["DARKREF_leaf", "binning"])


def test_a_frame_cameras_white_reference_is_a_flat_field(tmp_path):
    truth, light = (
        landscape(4, 20, 30),
        np.linspace(2000, 3000, 20, dtype="float32")[:, None] * np.ones((4, 1, 30), "f4"),
    )
    write_envi(tmp_path / "white.raw", light)
    np.testing.assert_array_equal(physical(write_envi(tmp_path / "leaf.raw", light)), light)
    write_envi(tmp_path / "whiteReference.raw", light)
    np.testing.assert_allclose(physical(write_envi(tmp_path / "leaf.raw", truth * light)), truth, atol=1e-6)
