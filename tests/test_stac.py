"""STAC items, as they are and as odc-stac and stackstac load them."""

import json
import pickle

import numpy as np
import odc.stac
import pystac
import pytest
import rasterio
import stackstac
from catalogues import CLOUD, reflectance, searches, sentinel
from scenes import UTM, counts, read, rms, write_tiff
from seasons import on, utm
from server import serving

import clearcube
from clearcube.io.products import Request
from clearcube.sources.scenes import load
from clearcube.sources.types import located

BICUBIC = {"scale": 2, "method": "bicubic"}
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")


def physical(source, variable=None, mask=None):
    scene = pickle.loads(pickle.dumps(load(source, mask, request=Request(variable, clear=mask == "clouds"))))
    return scene.profile.physical(scene.read(scene.profile.grid.window))


def ndvi(step):
    red, nir = reflectance(step)
    return (nir - red) / (nir + red)


def saved(item, folder):
    """In a static catalogue, whose links are relative."""
    catalogue = pystac.Catalog("all", "all")
    catalogue.add_item(item)
    catalogue.normalize_hrefs(str(folder / "catalogue"))
    catalogue.make_all_asset_hrefs_relative()
    catalogue.save(pystac.CatalogType.SELF_CONTAINED)
    return catalogue


FORMS = {
    "object": lambda item, folder: item,
    "dictionary": lambda item, folder: item.to_dict(),
    "collection": lambda item, folder: pystac.ItemCollection([item]),
    "relative object": lambda item, folder: saved(item, folder),
    "file": lambda item, folder: saved(item, folder) and item.self_href,
    "catalogue": lambda item, folder: saved(item, folder).self_href,
    "folder": lambda item, folder: saved(item, folder) and folder / "catalogue",
}


@pytest.mark.parametrize("form", FORMS)
def test_an_item_gives_reflectance_with_its_gaps_and_wavelengths(tmp_path, form):
    source, expected = FORMS[form](sentinel(tmp_path, 0), tmp_path), reflectance(0).copy()
    expected[:, :2, :2] = np.nan
    np.testing.assert_allclose(physical(source), expected, atol=6e-5)
    assert [(band.name, band.wavelength) for band in load(source).profile.bands] == [("red", 665), ("nir", 842)]


def test_bands_go_by_any_of_their_names_and_meet_on_the_coarser_grid(tmp_path):
    item = sentinel(tmp_path, 0)
    np.testing.assert_array_equal(physical(item, "B8, Red"), physical(item)[::-1])
    blocks = reflectance(0)[1].reshape(48, 2, 48, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(physical(item, "nir,swir16")[0, 1:], blocks[1:], atol=6e-5)
    np.testing.assert_allclose(physical(item, "ndvi")[0, 2:], ndvi(0)[2:], atol=1e-3)
    with pytest.raises(clearcube.ClearcubeError, match=r"no band 'blue'.*red, nir, swir16"):
        physical(item, "blue")


def test_catalogues_that_misstate_or_omit_sentinel_2s_offset(tmp_path):
    item = sentinel(tmp_path, 0).to_dict()
    expected = physical(item)
    item["properties"]["earthsearch:boa_offset_applied"] = True
    np.testing.assert_allclose(physical(item), expected + 0.1, atol=1e-6)
    del item["properties"]["earthsearch:boa_offset_applied"]
    for asset in item["assets"].values():
        del asset["raster:bands"]
    for baseline, shift in (("05.10", 0), ("03.00", 0.1)):
        item["properties"]["s2:processing_baseline"] = baseline
        np.testing.assert_allclose(physical(item), expected + shift, atol=1e-6)


def test_version_1_1_with_one_asset_of_several_bands_and_its_own_classes(tmp_path):
    cube, classes = counts(3), np.zeros((1, 20, 30), "uint8")
    classes[0, 0, :4] = 1, 2, 3, 4
    names = ["cloud_free", "thick_cloud", "cloud_shadow", "water"]
    assets = {
        "visual": {"href": "missing.tif", "roles": ["data"], "bands": [{"eo:common_name": "red"}] * 3},
        "image": {
            "href": write_tiff(tmp_path / "image.tif", cube, **UTM).as_uri(),
            "raster:scale": 0.01,
            "bands": [{"eo:common_name": "blue"}, {"eo:common_name": "red"}, {"name": "N", "raster:scale": 0.02}],
        },
        "udm": {
            "href": str(write_tiff(tmp_path / "udm.tif", classes, **UTM)),
            "classification:classes": [{"value": value, "name": name} for value, name in enumerate(names, 1)],
        },
    }
    properties = {"datetime": None, "start_datetime": "2021-06-01T00:00:00Z"}
    item = {"type": "Feature", "id": "../a b", "properties": properties, "assets": assets}
    np.testing.assert_allclose(physical(item), cube * np.reshape([0.01, 0.01, 0.02], (3, 1, 1)), rtol=1e-6)
    np.testing.assert_allclose(physical(item, "n,blue"), physical(item)[[2, 0]])
    assert np.argwhere(np.isnan(physical(item, mask="clouds")[0])).tolist() == [[0, 1], [0, 2]]
    assert clearcube.upscale([item], tmp_path / "out", **BICUBIC) == [tmp_path / "out" / "_a_b.tif"]


def test_an_item_collection_is_a_batch_and_its_clouds_can_be_masked(tmp_path, run, refused):
    searches(tmp_path)
    assert run("denoise", tmp_path / "sentinel2.json", tmp_path / "out", "--mask", "clouds")[0] == 0
    with rasterio.open(tmp_path / "out" / "S2_20.tif") as result:
        assert (result.scales, result.offsets, result.descriptions) == ((1e-4,) * 2, (-0.1,) * 2, ("red", "nir"))
        gaps = result.read(masked=True).mask
    assert gaps[CLOUD].all()
    assert gaps.sum() == gaps[CLOUD].size + 8
    refused("info", tmp_path / "sentinel2.json", saying=["sentinel2.json", "3 scenes"])
    asset = tmp_path / "assets" / "S2_0" / "red.tif"
    with pytest.raises(clearcube.ClearcubeError, match="is an input"):
        clearcube.denoise(sentinel(tmp_path / "assets", 0), asset, overwrite=True)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"type": "Feature"}', '{"type": "Feature", "assets": {"a": {}}}', "[" * 100_000]
)
def test_what_is_no_stac_is_refused(tmp_path, refused, text):
    (tmp_path / "item.json").write_text(text)
    refused("info", tmp_path / "item.json", saying=["item.json", "STAC"])


def test_a_catalogue_on_a_server_is_read_there_and_keeps_its_secret(tmp_path):
    item = sentinel(tmp_path, 0)
    expected = clearcube.upscale(item, **BICUBIC)
    saved(item, tmp_path)
    with serving(tmp_path) as server:
        url = f"http://user:secret@{server.host}/catalogue/catalog.json"
        result = clearcube.upscale(url, tmp_path / "out.tif", mask="clouds", **BICUBIC)
    np.testing.assert_array_equal(read(result), expected)
    assert b"secret" not in result.read_bytes()


def test_an_item_is_the_same_however_it_is_signed(tmp_path):
    def identity(token, scale):
        asset = {"href": f"http://127.0.0.1/a.tif?sig={token}", "raster:scale": scale}
        return located({**sentinel(tmp_path, 0).to_dict(), "assets": {"a": asset}}).identity

    assert identity(1, 0.1) == identity(2, 0.1) != identity(1, 0.2)


def test_a_catalogue_that_links_to_itself_ends(tmp_path, refused):
    (tmp_path / "a.json").write_text(json.dumps({"type": "Catalog", "links": [{"rel": "child", "href": "./a.json"}]}))
    refused("info", tmp_path / "a.json", saying=["no STAC item"])


def test_items_are_a_series_without_their_clouds(tmp_path):
    fine, coarse = searches(tmp_path)
    daily = clearcube.fuse(fine, coarse, variable="ndvi", dates=[on(20), on(30)])
    assert (daily.dims, daily.rio.transform()) == (("time", "band", "y", "x"), UTM["transform"])
    assert rms((daily[0, 0] - ndvi(20))[CLOUD]) < 0.2 * rms(ndvi(20)[CLOUD])  # the cloud's own is 0
    files = clearcube.fuse(
        tmp_path / "sentinel2.json", tmp_path / "modis.json", tmp_path / "out", variable="ndvi", dates=on(30)
    )
    np.testing.assert_allclose(read(files[on(30)]), daily[1], atol=1e-6)


@pytest.mark.parametrize("corner", ["topleft", "center", False])
@pytest.mark.parametrize("part", [{}, {"x": slice(3, 40), "y": slice(5, None)}])
def test_stackstacs_arrays_stay_in_place(tmp_path, corner, part):
    if part and not corner:
        part = {}
    items = [sentinel(tmp_path, 0).to_dict()]
    options = {"assets": ["red", "nir"], "epsg": 32633, "xy_coords": corner, "snap_bounds": False}
    options["bounds"] = 500_000, 5_797_120, 502_880, 5_800_000
    array = stackstac.stack(items, resolution=30, **options).isel(part)
    place = utm(3, 5, 0.5) if part else utm(size=0.5)
    with rasterio.open(clearcube.upscale(array, tmp_path / "out.tif", **BICUBIC)) as written:
        assert (written.transform, written.crs, written.descriptions) == (*list(place.values())[::-1], ("red", "nir"))
    result = clearcube.upscale(array, **BICUBIC)
    assert result.chunks
    assert result.attrs["transform"] == result.attrs["spec"].transform == place["transform"]
    assert (result.attrs["resolution"], result.attrs["spec"].shape) == (15, result.shape[-2:])
    if corner:
        native = stackstac.stack(items, resolution=15, **options)
        np.testing.assert_array_equal(result.x, native.x[6:80] if part else native.x)
        np.testing.assert_array_equal(result.y, native.y[10:] if part else native.y)
    assert load(array).profile.nanometres.tolist() == [665, 842]


def test_stackstacs_array_is_placed_without_its_attributes(tmp_path):
    array = stackstac.stack([sentinel(tmp_path, 0).to_dict()], assets=["red"], epsg=32633, resolution=30)
    assert load(array.drop_attrs()).profile.grid == load(array).profile.grid


def test_stackstacs_scl_band_masks_a_series(tmp_path):
    fine, coarse = searches(tmp_path)
    bounds = 500_000, 5_797_120, 502_880, 5_800_000
    cube = stackstac.stack(fine, ["red", "nir", "scl"], 32633, 30, bounds, snap_bounds=False)
    result = clearcube.fuse(cube, coarse, dates=on(20))
    assert result.band.values.tolist() == ["red", "nir"]
    assert rms((result.values[0] - reflectance(20))[CLOUD]) < 0.05
    assert clearcube.fuse(cube, coarse, dates=on(20), variable="ndvi").name == "ndvi"


@pytest.mark.parametrize("chunks", [None, {}])
def test_odc_stacs_datasets_are_scenes_and_series(tmp_path, chunks):
    fine, coarse = searches(tmp_path)
    cube = odc.stac.load(
        fine,
        ["red", "nir", "scl"],
        like=None,
        geobox=odc.geo.geobox.GeoBox((96, 96), UTM["transform"], UTM["crs"]),
        chunks=chunks,
    )
    big = clearcube.upscale(cube.isel(time=[0]), **BICUBIC)
    assert (list(big.data_vars), big.red.dims, big.red.dtype) == (["red", "nir"], cube.red.dims, "uint16")
    assert (big.odc.geobox, big.red.odc.nodata, bool(big.chunks)) == (cube.odc.geobox.zoom_out(0.5), 0, chunks == {})
    np.testing.assert_array_equal([big.red[0], big.nir[0]], clearcube.upscale(fine[0], **BICUBIC))

    result = clearcube.fuse(cube, odc.stac.load(coarse), dates=on(20), uncertainty=True)
    assert list(result.data_vars) == ["red", "nir", "red_uncertainty", "nir_uncertainty", "red_quality", "nir_quality"]
    assert result.odc.geobox == cube.odc.geobox
    assert rms((result.nir[0].values * 1e-4 - 0.1 - reflectance(20)[1])[CLOUD]) < 0.05
