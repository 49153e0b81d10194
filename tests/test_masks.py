"""Masks by classes and bits, known quality layers, and areas of interest."""

import json

import numpy as np
import pytest
import rioxarray
import shapely
from rasterio.warp import transform
from scenes import UTM, counts, read, write_tiff
from seasons import RATIO, arrays, files, on, utm

import clearcube
from clearcube.raster.window import Window
from clearcube.sources.scenes import load


@pytest.fixture
def scene(tmp_path):
    return write_tiff(tmp_path / "scene.tif", counts(2, 20, 30), **UTM)


def gaps(scene, mask, window=None):
    opened = load(scene, mask)
    return np.isnan(opened.floats(window or opened.profile.grid.window))[0]


def layer(path, values, dtype="uint16", **place):
    """Its first row begins with the values, and the rest is as the first."""
    image = np.full((1, 20, 30), values[0], dtype)
    image[0, 0, : len(values)] = values
    return write_tiff(path, image, **(place or UTM))


def ring(*pixels):
    """In longitude and latitude, from columns and rows."""
    points = [UTM["transform"] @ pixel for pixel in (*pixels, pixels[0])]
    return np.transpose(transform(UTM["crs"], "EPSG:4326", *np.transpose(points))).tolist()


def box(left, top, right, bottom):
    return ring((left, top), (right, top), (right, bottom), (left, bottom))


@pytest.mark.parametrize(
    ("name", "ending", "kept", "hidden"),
    [
        ("T33UUU_SCL_20m.tif", "", [4, 2, 5, 6, 7, 11], [0, 1, 3, 8, 9, 10]),
        ("HLS.S30.v2.0.Fmask.tif", "", [64, 0, 96, 128, 192, 80], [66, 68, 72, 194, 255]),
        ("L8_Fmask4.tif", "", [0, 1], [2, 3, 4, 255]),
        ("LC08_QA_PIXEL.TIF", "", [21824, 21952, 30048], [1, 22280, 23888, 21762, 54596]),
        ("MOD09GA.061_state_1km_1.tif", "", [8, 11, 72], [9, 10, 12, 65535]),
        ("fmask_made_binary.tif", "", [0], [1, 255]),
        ("scl_clouds.tif", "", [0], [1]),
        ("Newscloud.tif", "", [0], [4, 5]),
        ("quality.tif", ":SCL", [4, 5], [9]),
        ("scl.tif", ":classes=3, 8-9", [4, 0, 10], [3, 8, 9]),
        ("quality.tif", ":keep=4,5", [4, 5], [0, 6]),
        ("quality.tif", ":bits=1,10-11", [0, 1, 4, 512], [2, 3, 1024, 2049]),
    ],
)
def test_a_layer_hides_the_values_that_it_should(tmp_path, scene, name, ending, kept, hidden):
    found = gaps(scene, f"{layer(tmp_path / name, kept + hidden)}{ending}")
    assert np.flatnonzero(found).tolist() == list(range(len(kept), len(kept + hidden)))


def test_a_dataarray_goes_by_its_name_and_its_nan_hides(tmp_path, scene):
    array = rioxarray.open_rasterio(layer(tmp_path / "a.tif", [64, 66, np.nan], "float32"))[0].rename("Fmask")
    assert np.flatnonzero(gaps(scene, array)).tolist() == [1, 2]
    assert np.flatnonzero(gaps(scene, f"{tmp_path}/a.tif:classes=66")).tolist() == [1]
    np.testing.assert_array_equal(gaps(scene, array == 66), array == 66)


def test_unknown_classes_get_a_note(tmp_path, scene, caplog):
    gaps(scene, layer(tmp_path / "plain.tif", [0, 1, 255]))
    assert not caplog.text
    gaps(scene, layer(tmp_path / "landcover.tif", [0, 4, 5, 8]))
    assert ":classes=" in caplog.text


def test_a_mask_may_be_coarser_and_larger(tmp_path, scene):
    classes = np.random.default_rng(0).choice([4, 9], (1, 12, 14)).astype("uint8")
    path = write_tiff(tmp_path / "scl.tif", classes, **utm(-4, -2, 3))
    expected = np.kron(classes[0] == 9, np.ones((3, 3)))[2:22, 4:34]
    np.testing.assert_array_equal(gaps(scene, path), expected)
    np.testing.assert_array_equal(gaps(scene, path, Window(5, 7, 9, 20)), expected[5:9, 7:20])
    for place in (utm(0.5, 0, 3), utm(3, 0, 3), utm(size=2.5)):
        with pytest.raises(clearcube.ClearcubeError, match="is not on the 30 x 20 grid"):
            gaps(scene, write_tiff(path, classes, **place))


def test_an_area_keeps_what_lies_in_it(tmp_path, scene, run):
    shape = {"type": "MultiPolygon", "coordinates": [[box(2, 3, 12, 15), box(4, 5, 6, 8)], [box(25, -9, 99, 4)]]}
    expected = np.ones((20, 30), bool)
    expected[3:15, 2:12], expected[5:8, 4:6], expected[:4, 25:] = False, True, False
    collection = {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": g} for g in (shape, None)]}
    (tmp_path / "Feld ä.GeoJSON").write_text(json.dumps(collection), "utf-8-sig")
    for area in (shape, collection, shapely.geometry.shape(shape), tmp_path / "Feld ä.GeoJSON"):
        np.testing.assert_array_equal(gaps(scene, area), expected)
    np.testing.assert_array_equal(gaps(scene, shape, Window(4, 5, 19, 28)), expected[4:19, 5:28])
    assert run("denoise", scene, tmp_path / "out.tif", "--mask", tmp_path / "Feld ä.GeoJSON")[0] == 0
    np.testing.assert_array_equal(read(tmp_path / "out.tif", masked=True).mask[0], expected)

    square = shapely.geometry.mapping(shapely.box(500_000, 5_799_910, 500_060, 5_800_000))
    named = {**square, "crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32633"}}}
    assert (~gaps(scene, named)).sum() == 6


def test_a_long_edge_follows_its_parallel(scene):
    latitude = ring((15, 10))[0][1]
    found = gaps(scene, shapely.box(10, latitude, 20, 60))
    assert not found[:10].any()
    assert found[10:].all()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"type": "Point", "coordinates": [15, 52]}', "no polygon"),
        ('{"type": "Polygon", "coordinates": [[[52, 15], [53, 15], [53, 16]]]}', "longitude before latitude"),
        ('{"type": "Polygon", "coordinates": [[[5e5, 58e5], [6e5, 58e5], [6e5, 57e5]]]}', "EPSG:4326"),
        ('{"type": "Polygon", "coordinates": [[[1]]]}', "no whole GeoJSON"),
        ('{"type": "Poly', "no whole GeoJSON"),
    ],
)
def test_a_bad_area_is_refused(tmp_path, scene, refused, text, words):
    (tmp_path / "area.json").write_text(text)
    refused("info", scene, "--mask", tmp_path / "area.json", saying=["area.json", words])


@pytest.mark.parametrize("ending", [":bits=64", ":classes=", ":class=3", ":classes=a", ":sentinel"])
def test_a_bad_rule_is_refused(scene, refused, ending):
    refused("info", scene, "--mask", f"{scene}{ending}", saying=[scene, ending])


def test_clouds_need_a_quality_layer(scene, refused):
    refused("info", scene, "--mask", "clouds", saying=[scene, "no quality layer"])


def test_the_rule_is_in_the_history_and_the_mask_is_an_input(tmp_path, scene, refused):
    mask = f"{layer(tmp_path / 'q.tif', [0, 2])}:bits=1"
    assert "mask=q.tif:bits=1" in str(load(clearcube.denoise(scene, tmp_path / "out.tif", mask=mask)).profile.tags)
    refused("denoise", scene, tmp_path / "q.tif", "--mask", mask, "--overwrite", saying=["is an input"])


def test_a_series_takes_rules_coarser_layers_and_an_area(tmp_path):
    fine, coarse = arrays()
    classes, blocks = np.full((1, 48, 48), 4, "uint8"), np.zeros((1, 16, 16), "uint8")
    classes[:, :9], blocks[:, 8:] = 7, 7
    (tmp_path / "masks").mkdir()
    write_tiff(tmp_path / "masks" / f"q_{on(0)}.tif", classes, **utm(size=2))
    write_tiff(tmp_path / "masks" / f"q_{on(40)}.tif", blocks, **utm(size=RATIO))  # the coarse image's alone
    area = {"type": "Polygon", "coordinates": [box(0, 0, 60, 96)]}
    result = clearcube.fuse(*files(tmp_path), mask=[f"{tmp_path}/masks/*.tif:classes=7", area], dates=on(30))

    fine[on(0)][:, :18] = coarse[on(40)][:, 8:] = np.nan
    for image in fine.values():
        image[..., 60:] = np.nan
    (tmp_path / "plain").mkdir()
    expected = clearcube.fuse(*files(tmp_path / "plain", fine, coarse), dates=on(30))
    np.testing.assert_allclose(result, expected, atol=1e-6)
