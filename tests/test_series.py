"""Series as users have them: names, dates, grids, bands and masks."""

from datetime import date, datetime
from unittest.mock import ANY

import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.warp import Resampling, calculate_default_transform, reproject, transform
from scenes import UTM, noisy, read, rms, write_envi, write_tiff
from seasons import RATIO, arrays, files, on, reduced, truth, utm

import clearcube
from clearcube.engine.budget import Resources
from clearcube.io.dates import date_in
from clearcube.ops.resampling import resize
from clearcube.sources.dates import listed_dates
from clearcube.sources.series import SeriesReading, open_series

EXPECTED = clearcube.fuse(*arrays(), dates=on(20))[on(20)]
COARSE = utm(size=RATIO)


def fused(fine, coarse, **options):
    out = (fine[0] if isinstance(fine, list) else fine).parent / "out"
    return read(clearcube.fuse(fine, coarse, out, dates="2020-03-21", overwrite=True, **options)[on(20)], masked=True)


def describe(folder, **fields):
    for path in folder.iterdir():
        with rasterio.open(path, "r+") as raster:
            for band, wavelength in enumerate(fields.get("wavelengths", ()), 1):
                raster.update_tags(band, wavelength=wavelength)
            raster.update_tags(**fields.get("tags", {}))
            raster.scales, raster.offsets = (
                [fields.get(key, usual)] * raster.count for key, usual in (("scale", 1), ("offset", 0))
            )


@pytest.mark.parametrize(
    "name",
    [
        "fine_2020-03-17.tif",
        "ndvi 2020_3_17 été.TIF",
        "20200317.tif",
        "tile_123456_20200317103021.tif",
        "MOD09GA.A2020077.h18v04.061.2020335123456.tif",
        "mod13q1.061__250m_ndvi_doy2020077_aid0001.tif",
        "LC08_L2SP_190028_20200317_20200822_02_T1_SR.tif",
        "LC81900282020077LGN00.tif",
        "S2A_MSIL2A_20200317T100031_N0500_R122_T33TVM_20230605T121314.tif",
        "T33TVM_20200317T100031_B04_10m.jp2",
        "HLS.L30.T33TVM.2020077T095012.v2.0.tif",
        "17.03.2020.tif",
        "03-17-2020.tif",
        "17 March 2020.tif",
        "Kranj Mar 17, 2020.tif",
        "2020_077_17mar.img",
    ],
)
def test_dates_in_names(name):
    assert date_in(name, name) == date(2020, 3, 17)


def test_dates_as_they_are_typed():
    assert listed_dates("20200302, 2020-02-28..2020/3/1,") == [on(step) for step in (-2, -1, 0, 1)]
    assert listed_dates([datetime(2020, 3, 1, 9), np.datetime64("2020-03-02T10"), on(1)]) == [on(0), on(1)]


def test_the_command_takes_folders_and_patterns_and_predicts_every_coarse_date(run, tmp_path):
    fine, coarse = files(tmp_path)
    (coarse / "coarse_2020-03-21.tif.aux.xml").write_text("<PAMDataset/>")
    command = "fuse", "--fine", fine, *fine.iterdir(), "--coarse", coarse / "c*", "--out", tmp_path / "new" / "out"
    assert run(*command, "--uncertainty") == (0, "", "")
    names = [f"{kind}_{on(step)}.tif" for kind in ("fused", "quality", "uncertainty") for step in range(0, 41, 10)]
    assert sorted(path.name for path in (tmp_path / "new" / "out").glob("[!.]*")) == names
    result, deviation, none, observed, filled = (read(tmp_path / "new" / "out" / names[at]) for at in (2, 12, 10, 5, 7))
    np.testing.assert_allclose(result, EXPECTED, atol=1e-6)
    assert 0.8 < (abs(result - truth(20)) < 1.645 * deviation).mean() < 1
    assert not none.any()
    assert (observed.dtype, set(observed.flat), set(filled.flat)) == ("uint8", {1}, {2})


def test_the_command_prints_the_validation(run, tmp_path):
    fine, coarse = files(tmp_path, arrays(fine=(0, 20, 40))[0])
    status, table, _ = run("fuse", "--fine", fine, "--coarse", coarse, "--validate")
    title, _, middle, _, mean = (line.split() for line in table.splitlines())
    assert (status, title[:5], mean[0]) == (0, ["withheld", "RMSE", "auto", "RMSE", "linear"], "mean")
    assert float(middle[1]) == pytest.approx(rms(EXPECTED - truth(20)), rel=0.01)


def test_dates_come_from_metadata_or_a_folders_name(tmp_path):
    _, coarse = files(tmp_path)
    (tmp_path / "2020-04-10").mkdir()
    header = write_envi(tmp_path / "a.img", truth(0), "acquisition time = 2020-03-01T10:00:00Z")
    np.testing.assert_allclose(
        fused([header, write_tiff(tmp_path / "2020-04-10" / "b.tif", truth(40))], coarse), EXPECTED, atol=1e-6
    )


def test_the_result_has_the_fine_encoding_and_metadata_and_its_own_date(tmp_path):
    stored = {day: ((cube + 0.2) / 2.75e-5).round().astype("uint16") for day, cube in arrays()[0].items()}
    fine, coarse = files(tmp_path, stored)
    describe(
        fine,
        scale=2.75e-5,
        offset=-0.2,
        wavelengths=[480, 560, 655, 865],
        tags={"DATE_ACQUIRED": "2020-03-01", "site": "x"},
    )
    np.testing.assert_allclose(fused(fine, coarse) * 2.75e-5 - 0.2, EXPECTED, atol=1e-4)
    with rasterio.open(tmp_path / "out" / "fused_2020-03-21.tif") as result:
        assert (result.dtypes[0], result.scales[0], result.tags(4)["wavelength"]) == ("uint16", 2.75e-5, "865.0")
        assert (result.crs, result.transform) == (UTM["crs"], UTM["transform"])
        assert result.tags() == {
            "ACQUISITION_DATE": "2020-03-21",
            "CLEARCUBE_HISTORY": ANY,
            "AREA_OR_POINT": "Area",
            "site": "x",
        }


def test_fine_images_with_different_extents_give_their_union(tmp_path):
    fine, coarse = files(tmp_path, {})
    write_tiff(
        fine / "2020-03-01.tif",
        truth(0)[:, 10:, :80],
        **utm(0, 10),
    )
    write_tiff(
        fine / "2020-04-10.tif",
        truth(40)[:, :, 7:],
        **utm(7, 0),
    )
    result = fused(fine, coarse)
    assert (result.shape, result.mask.sum(), result.mask[:, :10, :7].all()) == (EXPECTED.shape, 4 * 70, True)
    assert rms((result - truth(20))[:, 10:, 7:80]) < 1.3 * rms(EXPECTED - truth(20))


@pytest.mark.parametrize("crs", ["EPSG:4326", "+proj=sinu +R=6371007.181", UTM["crs"]])
def test_coarse_images_on_another_grid_and_a_wider_extent(tmp_path, crs):
    fine, coarse = files(tmp_path, coarse={})
    wide = utm(-45, -45)["transform"]
    place, columns, rows = calculate_default_transform(
        UTM["crs"], crs, 31, 31, *rasterio.transform.array_bounds(186, 186, wide)
    )
    for step in (0, 20, 40):
        image = np.full((4, rows, columns), np.nan, "float32")
        ground = np.pad(truth(step), ((0, 0), (45, 45), (45, 45)), "edge")
        reproject(
            ground,
            image,
            wide,
            src_crs=UTM["crs"],
            dst_transform=place,
            dst_crs=crs,
            dst_nodata=np.nan,
            resampling=Resampling.average,
        )
        write_tiff(
            coarse / f"A{on(step):%Y%j}.tif",
            np.nan_to_num(image * 1e4, nan=-28672).astype("int16"),
            crs=crs,
            transform=place,
            nodata=-28672,
        )
    assert rms(fused(fine, coarse) - truth(20)) < 1.5 * rms(EXPECTED - truth(20))


def test_coarse_images_that_cover_only_part_of_the_ground(tmp_path):
    fine, coarse = files(tmp_path, coarse={day: cube[:, :11] for day, cube in arrays()[1].items()})
    error = fused(fine, coarse) - truth(20)
    assert not error.mask.any()
    assert rms(error[:, :60]) < 1.3 * rms(EXPECTED - truth(20))
    assert rms(error[:, 66:]) < 0.05


def ground_for(transform, crs, shape, step):
    """A coarse image on any grid, of the usual ground and the same beyond its edges."""
    image, ground = (
        np.full((4, *shape), np.nan, "float32"),
        np.pad(truth(step), ((0, 0), (45, 45), (45, 45)), "reflect"),
    )
    parts = np.full((4, shape[0] * 8, shape[1] * 8), np.nan, "float32")
    place = {"dst_transform": transform * rasterio.Affine.scale(1 / 8), "dst_crs": crs, "dst_nodata": np.nan}
    reproject(ground, parts, utm(-45, -45)["transform"], src_crs=UTM["crs"], **place)
    image[:] = parts.reshape(4, shape[0], 8, shape[1], 8).mean(axis=(2, 4))
    return image


TURNED = utm(48, 48, RATIO)["transform"] * rasterio.Affine.rotation(25) * rasterio.Affine.translation(-12, -12)


@pytest.mark.parametrize("place", [utm(-3, -3, RATIO)["transform"], utm(-4.3, -1.6, 5.8)["transform"], TURNED])
def test_coarse_pixels_are_observed_where_they_lie(tmp_path, place):
    fine, coarse = files(tmp_path, coarse={})
    for step in (0, 20, 40):
        write_tiff(
            coarse / f"{on(step)}.tif", ground_for(place, UTM["crs"], (24, 24), step), crs=UTM["crs"], transform=place
        )
    aligned = clearcube.fuse(arrays()[0], {on(step): reduced(truth(step)) for step in (0, 20, 40)})[on(20)]
    assert rms(fused(fine, coarse) - truth(20)) < 1.2 * rms(aligned - truth(20))


@pytest.mark.parametrize("north", [0, 2e6])
def test_swaths_are_placed_by_their_control_points(tmp_path, refused, north):
    fine, coarse = files(tmp_path, coarse={})
    for step in (0, 20, 40):
        place = TURNED * rasterio.Affine.translation(step / 50, -step / 30)
        rows, columns = np.mgrid[:25:6, :25:6].reshape(2, -1)
        xs, ys = place * (columns, rows)
        points = list(map(GroundControlPoint, rows, columns, *transform(UTM["crs"], "EPSG:4326", xs, ys - north)))
        write_tiff(
            coarse / f"{on(step)}.tif", ground_for(place, UTM["crs"], (24, 24), step), crs="EPSG:4326", gcps=points
        )
    if north:
        refused("fuse", "--fine", fine, "--coarse", coarse, "--out", tmp_path / "out", saying=["does not overlap"])
    else:
        assert rms(fused(fine, coarse) - truth(20)) < 1.7 * rms(EXPECTED - truth(20))


@pytest.mark.parametrize(("west", "columns"), [(179.5, 20), (-180.5, 20), (-180, 7200), (0, 7200)])
def test_longitudes_may_be_written_in_any_way(tmp_path, west, columns):
    fine, coarse = files(tmp_path, {}, {})
    place, degrees = (
        rasterio.Affine(900, 0, 790_000, 0, -900, 8_170_000),
        rasterio.Affine(0.05, 0, west, 0, -0.05, -16.4),
    )
    longitudes = np.reshape(
        transform("EPSG:32760", "EPSG:4326", *place * (np.indices((64, 64))[::-1].reshape(2, -1) + 0.5))[0], (64, 64)
    )

    def ground(longitudes, step):
        return (
            0.3 + 0.1 * (np.sin(np.radians(longitudes) * 1440) + step / 20 * np.cos(np.radians(longitudes) * 360))[None]
        )

    write_tiff(fine / f"{on(0)}.tif", ground(longitudes, 0), crs="EPSG:32760", transform=place)
    for step in (0, 20):
        image = ground(np.tile(west + 0.05 * (np.arange(columns) + 0.5), (16, 1)), step)
        write_tiff(coarse / f"{on(step)}.tif", image, crs="EPSG:4326", transform=degrees)
    assert np.ptp(longitudes) > 300
    assert rms(fused(fine, coarse) - ground(longitudes, 20)) < 0.2 * rms(ground(longitudes, 0) - ground(longitudes, 20))


def test_the_scenes_of_one_date_are_mosaicked(tmp_path):
    paths = files(tmp_path, {}, {})
    for folder, series, size in zip(paths, arrays(), (1, RATIO), strict=True):
        for day, cube in series.items():
            write_tiff(folder / f"west_{day}.tif", cube[..., : 60 // size], **utm(size=size))
            write_tiff(folder / f"east_{day}.tif", cube[..., 42 // size :], **utm(42, size=size))
    np.testing.assert_allclose(fused(*paths), EXPECTED, atol=1e-5)


def test_fine_images_of_another_sensor_grid_and_type(tmp_path):
    fine, coarse = files(tmp_path, {on(0): (truth(0) * 200).round().astype("uint8")})
    describe(fine, scale=0.005, wavelengths=[485, 560, 660, 835])
    (other := tmp_path / "other").mkdir()
    finer = np.vstack([truth(40)[::-1], truth(40)[:1] * 0.5]).repeat(3, 1).repeat(3, 2)
    finer[0, :3, :3] = 1.5
    write_tiff(other / f"{on(40)}.tif", (finer * 1e4 + 1000).astype("uint16"), **utm(size=1 / 3))
    describe(other, scale=1e-4, offset=-0.1, wavelengths=[865, 665, 560, 490, 1610])
    paths = clearcube.fuse([fine, other], coarse, tmp_path / "out")
    assert rms(read(paths[on(20)]) * 0.005 - EXPECTED) < 0.004
    assert read(paths[on(40)])[3, 0, 0] * 0.005 == pytest.approx(1.5, abs=1e-3)


def test_named_bands_are_matched_by_name_and_different_ones_refused(tmp_path, refused):
    (fine, coarse), names = files(tmp_path), np.array(["blue", "green", "red", "nir"])
    for path in [*fine.iterdir(), *coarse.iterdir()]:
        order = [0, 1, 2, 3] if path.name == f"fine_{on(0)}.tif" else [2, 3, 0, 1]
        with rasterio.open(path, "r+") as raster:
            raster.write(raster.read()[order])
            raster.descriptions = names[order].tolist()
    np.testing.assert_allclose(fused(fine, coarse), EXPECTED, atol=1e-6)
    (tmp_path / "b4").mkdir()
    fine, coarse = files(tmp_path / "b4", *arrays(bands=1))
    for path, wavelength in zip(fine.iterdir(), (655, 835), strict=True):
        with rasterio.open(path, "r+") as raster:
            raster.update_tags(1, wavelength=wavelength)
    refused(
        "fuse", "--fine", fine, "--coarse", coarse, "--out", tmp_path / "no", saying=["655 nm", "835 nm", "--variable"]
    )


@pytest.mark.parametrize("coarse", [True, False])
def test_an_offset_on_some_fine_dates_is_taken_off(coarse, caplog):
    fine, series = ({day: (cube - 0.1) * 2000 for day, cube in each.items()} for each in arrays(fine=(0, 10, 30, 40)))
    clean = clearcube.fuse(fine, series if coarse else None, dates=[on(20), on(30)])
    fine |= {on(step): fine[on(step)] + 1000 for step in (30, 40)}
    for day, image in clearcube.fuse(fine, series if coarse else None, dates=list(clean)).items():
        np.testing.assert_allclose(image, clean[day], atol=1)
    assert "+1000" in caplog.text


def test_celsius_and_kelvin_give_the_same():
    fine, coarse = ({day: 40 * cube + 280 for day, cube in each.items()} for each in arrays(bands=1))
    coarse = {day: noisy(cube, 5, day.day) for day, cube in coarse.items()}  # too unlike for a slope to tell
    celsius = [{day: cube - 273.15 for day, cube in each.items()} for each in (fine, coarse)]
    expected = clearcube.fuse(fine, coarse)[on(20)]
    np.testing.assert_allclose(clearcube.fuse(celsius[0], coarse)[on(20)] + 273.15, expected, atol=0.02)
    np.testing.assert_allclose(clearcube.fuse(fine, celsius[1])[on(20)], expected, atol=0.02)
    np.testing.assert_allclose(
        clearcube.fuse({**fine, on(40): celsius[0][on(40)]}, coarse)[on(20)], expected, atol=0.02
    )


def test_a_rerun_adds_dates_and_redoes_only_those_near_new_images(tmp_path, refused):
    def ground(steps, reduce=lambda cube: cube):
        return {on(step): reduce(truth(step % 40, 1, 24)) for step in steps}

    def stamps(**options):
        paths = clearcube.fuse(fine, coarse, tmp_path / "out", **options)
        return {(day - on(0)).days: path.stat().st_mtime_ns for day, path in paths.items()}

    fine, coarse = files(tmp_path, ground(range(0, 200, 10)), ground(range(0, 200, 5), reduced))
    first = stamps()
    assert stamps() == first
    write_tiff(fine / f"{on(200)}.tif", truth(0, 1, 24), **UTM)
    write_tiff(coarse / f"{on(200)}.tif", reduced(truth(0, 1, 24)), **COARSE)
    second = stamps()
    redone = [step for step in second if first.get(step) != second[step]]
    assert redone == list(range(redone[0], 201, 5))
    assert redone[0] >= 120
    for day, path in clearcube.fuse(fine, coarse, tmp_path / "afresh").items():
        np.testing.assert_array_equal(read(path), read(tmp_path / "out" / f"fused_{day}.tif"))
    write_tiff(tmp_path / "out" / f"fused_{on(5)}.tif", truth(0))
    refused("fuse", "--fine", fine, "--coarse", coarse, "--out", tmp_path / "out", saying=[str(on(5)), "--overwrite"])
    assert [step for step, stamp in stamps(overwrite=True).items() if stamp != second[step]] == [5]
    write_tiff(fine / f"{on(200)}.tif", truth(1, 1, 24), **UTM)  # what the old image gave could not be made again
    refused("fuse", "--fine", fine, "--coarse", coarse, "--out", tmp_path / "out", saying=["--overwrite"])


def test_a_date_has_few_neighbours_but_a_rainy_season_leaves_no_gap():
    fine = {on(step): truth(step % 40, 1, 24).copy() for step in range(0, 300, 5)}
    for step in range(100, 200, 5):
        fine[on(step)][:, : 24 if step % 10 else 4] = np.nan
    series = open_series(fine, None, SeriesReading(*[None] * 8), Resources.parse(1, None)).series
    assert len(series.neighbours(on(50).toordinal()).days) == 6
    assert not np.isnan(clearcube.fuse(fine, dates=on(150))[on(150)]).any()


def test_the_command_needs_no_coarse_images(run, refused, tmp_path):
    fine, _ = files(tmp_path, arrays(fine=(0, 10, 20))[0])
    assert run("fuse", "--fine", fine, "--out", tmp_path / "out", "--report", tmp_path / "page.html")[0] == 0
    np.testing.assert_array_equal(read(tmp_path / "out" / f"fused_{on(10)}.tif"), truth(10))
    refused("fuse", "--fine", fine, "--out", tmp_path / "no", "--method", "stfmlp", saying=["--coarse"])
    refused("fuse", "--fine", fine, "--out", tmp_path / "no", "--ratio", "4", saying=["--coarse"])


def test_the_ratio_is_told_from_repeated_or_interpolated_pixels_and_else_asked_for():
    fine, coarse = arrays()
    repeated = {day: cube.repeat(RATIO, 1).repeat(RATIO, 2) for day, cube in coarse.items()}
    np.testing.assert_allclose(clearcube.fuse(fine, repeated)[on(20)], EXPECTED, atol=1e-5)
    cut = ({day: cube[:, 2:, 3:] for day, cube in series.items()} for series in (fine, repeated))
    smooth = {day: resize(cube, 96, 96) for day, cube in coarse.items()}
    assert rms(clearcube.fuse(*cut)[on(20)] - truth(20)[:, 2:, 3:]) < 1.15 * rms(EXPECTED - truth(20))
    assert rms(clearcube.fuse(fine, smooth)[on(20)] - truth(20)) < 1.6 * rms(EXPECTED - truth(20))
    with pytest.raises(clearcube.ClearcubeError, match="`ratio`"):
        clearcube.fuse(fine, fine)


def test_bands_are_matched_by_wavelength_or_by_a_map_and_checked(run, refused, tmp_path):
    fine, coarse = files(tmp_path, coarse={day: cube[[2, 3, 0, 1]] for day, cube in arrays()[1].items()})
    command = "fuse", "--fine", fine, "--coarse", coarse, "--dates", on(20), "--out", tmp_path / "out"
    refused(*command, saying=[coarse, "--band-map"])
    refused(*command, "--band-map", "3,4,1,5", saying=["one of its 4 bands"])
    assert run(*command, "--band-map", "3,4,1,2")[0] == 0
    np.testing.assert_allclose(read(tmp_path / "out" / "fused_2020-03-21.tif"), EXPECTED, atol=1e-6)
    describe(fine, wavelengths=[482, 561, 655, 865])
    describe(coarse, wavelengths=[0.645, 0.858, 0.469, 0.555])
    np.testing.assert_allclose(fused(fine, coarse), EXPECTED, atol=1e-6)
    describe(coarse, wavelengths=[0.645, 1.24, 0.469, 0.555])
    refused(*command, "--overwrite", saying=["no band near 865 nm"])


def test_masks_apply_by_date_and_grid(tmp_path):
    clouded, masks = arrays(), tmp_path / "masks"
    masks.mkdir()
    for series, day, place in ((clouded[0], on(0), UTM), (clouded[1], on(20), COARSE)):
        series[day][:, 3:9, 4:12] = 5
        write_tiff(masks / f"{day:%Y%m%d}.tif", (series[day][:1] == 5).astype("uint8"), **place)
    gapped = ({day: np.where(cube == 5, np.nan, cube) for day, cube in series.items()} for series in clouded)
    np.testing.assert_allclose(
        fused(*files(tmp_path, *clouded), mask=masks), clearcube.fuse(*gapped)[on(20)], atol=1e-6
    )


FAR = utm(9000, 0, RATIO)


@pytest.mark.parametrize(
    ("name", "cube", "place", "words"),
    [
        ("fine/undated.tif", truth(5), UTM, "no date"),
        ("fine/03-04-2020.tif", truth(5), UTM, "2020-03-04 or 2020-04-03"),
        ("fine/2020-03-02_2020-03-09.tif", truth(5), UTM, "2020-03-02 or 2020-03-09"),
        ("fine/2020-03-06.tif", truth(5)[:3], UTM, "same bands"),
        ("fine/2020-03-06.tif", truth(5), utm(9000), "lies far"),
        ("fine/2020-03-06.tif", truth(5)[:, :50], {}, "georeference"),
        ("coarse/2020-03-06.tif", truth(5)[:, :16, :16], FAR, "does not overlap"),
        ("coarse/2020-03-06.tif", truth(5)[:3, :16, :16], COARSE, "--band-map"),
    ],
)
def test_a_file_that_does_not_belong_is_named(refused, tmp_path, name, cube, place, words):
    fine, coarse = files(tmp_path)
    write_tiff(tmp_path / name, cube, **place)
    refused("fuse", "--fine", fine, "--coarse", coarse, "--out", tmp_path / "out", saying=[name, words])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--out"),
        ("--out out --dates 2021-03-21", "images run from"),
        ("--out out --dates yesterday", "YYYY-MM-DD"),
        ("--out out --dates 2020-02-30", "YYYY-MM-DD"),
        ("--out out --dates 2020-03-09..2020-03-02", "earlier date first"),
        ("--out out --ratio 1", "--ratio"),
        ("--out out --band-map red", "--band-map"),
        ("--out out --steps 5", "--method stfmlp"),
        ("--out out --method linear --uncertainty", "--method auto"),
        ("--out out --method stfmlp --dates 2020-04-12", "--method auto"),
        ("--out out --method stfmlp --patch 31", "even number"),
        ("--out out --method stfmlp --consistency nan", "0 to 10"),
        ("--out out --method stfmlp --preset huge", "compact, paper"),
        ("--out out --memory 100MiB", "--memory"),
        ("--out out --mask nothing*", "matches no file"),
        ("--out out --mask 2020-03-02.tif", "date and grid"),
        ("--out 2020-03-02.tif", "cannot be made a folder"),
        ("--validate --method stfmlp", "more fine dates"),
    ],
)
def test_bad_options_are_refused(refused, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    write_tiff(tmp_path / "2020-03-02.tif", np.zeros((1, 96, 96), "uint8"))
    refused("fuse", "--fine", *(paths := files(tmp_path))[:1], "--coarse", paths[1], *options.split(), saying=[words])


def test_a_series_that_changes_its_units_is_refused():
    fine, coarse = arrays()
    with pytest.raises(clearcube.ClearcubeError, match="changes its units"):
        clearcube.fuse({**fine, on(40): fine[on(40)] * 1e4}, coarse)


def test_nothing_is_written_if_one_output_exists(refused, tmp_path):
    fine, coarse = files(tmp_path)
    fused(fine, coarse, method="linear")
    refused("fuse", "--fine", fine, "--coarse", coarse, "--out", tmp_path / "out", saying=["2020-03-21", "--overwrite"])
