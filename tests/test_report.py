"""The report, in a real browser."""

import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect, sync_playwright
from rasterio.enums import ColorInterp
from scenes import UTM, counts, landscape, noisy, read, rms, write_envi, write_tiff
from seasons import files, on

import clearcube
from clearcube.ops.sensor import Sensor

NAME = "</script><img src=x onerror=\"document.title='run'\">"
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a page offline, and asserts that it raises no error and asks for no other file."""

    @contextmanager
    def opened(path, width=1280, height=800):
        page, faults = browser.new_context(offline=True, viewport={"width": width, "height": height}).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.goto(path.as_uri())
        page.evaluate("ready")
        yield page
        page.context.close()
        assert not faults

    return opened


def place(page, column, row):
    """Of a pixel's centre, on the canvas."""
    y, x = page.evaluate("(pixel) => viewer.onCanvas(pixel)", [row + 0.5, column + 0.5])
    return {"x": x, "y": y}


def click(page, column, row):
    page.click("#canvas", position=place(page, column, row))


def spectra(page):
    return np.array(page.evaluate("[frame().left, frame().right].map(spectrum)"), float)


def shown(page, column, row):
    script = "({x, y}) => [...element('canvas').getContext('2d').getImageData(x, y, 1, 1).data.slice(0, 3)]"
    return page.evaluate(script, place(page, column, row))


def test_any_pixel_shows_both_spectra_and_names_stay_text(visit, tmp_path):
    scene, report = write_tiff(tmp_path / "<b> & é.tif", cube := counts(), nodata=-1, **UTM), tmp_path / "page.html"
    with rasterio.open(scene, "r+") as raster:
        raster.descriptions, raster.scales = [NAME] * 5, [0.5] * 5
    both = np.array([cube, read(clearcube.denoise(scene, tmp_path / "out.tif", report=report))]) / 2
    with visit(report) as page:
        assert page.title() == page.inner_text("h1") == "denoise: <b> & é.tif"
        assert page.locator("option").all_text_contents()[0].startswith(f"1, {NAME}")
        click(page, 21, 4)
        assert page.inner_text("#pixel") == "Column 21, row 4"
        np.testing.assert_array_equal(spectra(page), both[..., 4, 21])
        for key in ("ArrowDown", "Shift+ArrowLeft"):
            page.keyboard.press(key)
        np.testing.assert_array_equal(spectra(page), both[..., 5, 11])
        page.select_option("#view", "2")
        assert page.inner_text("#gap figcaption").endswith(f" {both[0, 2, 5, 11] - both[1, 2, 5, 11]:g}")
        page.check("#difference")
        row, column = np.unravel_index((both[0] - both[1])[2].argmax(), cube.shape[1:])
        assert shown(page, int(column), int(row)) == [180, 20, 40]
        assert float(page.inner_text("#high")) == pytest.approx((both[0] - both[1])[2].max(), rel=0.5)


def test_a_denoise_page_names_bad_bands_and_breaks_the_spectrum_where_it_has_none(visit, tmp_path):
    cube = noisy(landscape(40, 48, 48))
    cube[33] = noisy(cube[33], 0.5, seed=2)
    centres = np.r_[400:560:10, 530:650:10, 900:1020:10]
    scene = write_envi(tmp_path / "in.img", cube, f"wavelength = {{{', '.join(map(str, centres))}}}")
    clearcube.denoise(scene, tmp_path / "out.tif", bands=[7, 33], report=tmp_path / "page.html")
    with visit(tmp_path / "page.html") as page:
        assert page.input_value("#view") == "33"
        assert page.inner_text("td button") == "34, 950 nm"
        assert page.locator("option", has_text="restored").count() == 2
        assert re.search(r"Bands? (8, ?)?34 \(SNR", page.inner_text("body"))
        page.click("td button >> text=8, 470 nm")
        assert page.input_value("#view") == "7"
        assert page.get_attribute("#spectra path", "d").count("M") == 3


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 30, 20)])
def test_one_band_and_gaps_get_an_answer(visit, tmp_path, shape):
    cube = counts(*shape, "float32")
    cube[1:2] = np.nan
    result = clearcube.upscale(cube, scale=3, report=tmp_path / "page.html")
    with visit(tmp_path / "page.html") as page:
        click(page, 2, 1)
        np.testing.assert_allclose(spectra(page), [cube[:, 0, 0], result[:, 1, 2]], atol=0.02)
        assert float(page.inner_text("#readout").split()[-1]) == pytest.approx(result[0, 1, 2], abs=0.02)
        page.select_option("#view", index=len(cube) // 2)
        assert ("no data" in page.inner_text("#readout")) == (len(cube) > 1)


def test_the_agreement_is_measured_over_the_whole_scene(tmp_path):
    cube = counts(2, 300, 280, "float32")
    result = clearcube.upscale(cube, scale=2, method="bicubic", report=tmp_path / "page.html")
    error = Sensor(2).observe(result) - cube
    text = (tmp_path / "page.html").read_text()
    assert f"at most {max(100 * rms(band) / own.std() for band, own in zip(error, cube, strict=True)):.2g}%" in text
    assert f"in one sample is {abs(error).max():.3g}." in text


def test_a_sharpen_page_charts_what_the_guide_explains_of_each_band(visit, tmp_path):
    ground, unrelated = landscape(1, 144, 144), landscape(1, 144, 144, 7)
    scene = Sensor(3, 0.3).observe(np.vstack([ground, 2 * ground, unrelated[:, ::-1]]))
    clearcube.sharpen(scene, guide=ground, report=tmp_path / "page.html")
    with visit(tmp_path / "page.html") as page:
        shares = page.evaluate("data.curves[0].values")
        assert min(shares[:2]) > 95 > 30 > shares[2]
        assert f"band 3 {shares[2]:.0f}%" in page.inner_text("body")


def test_a_picture_has_its_own_colours_and_a_window_the_scenes_numbers(visit, tmp_path):
    scene = write_tiff(tmp_path / "in.tif", cube := counts(3, 40, 40, "uint8"), **UTM)
    with rasterio.open(scene, "r+") as raster:
        raster.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
    options = {"scale": 2, "method": "bicubic", "window": (10, 5, 20, 30), "report": tmp_path / "page.html"}
    result = read(clearcube.upscale(scene, tmp_path / "out.tif", **options))
    with visit(tmp_path / "page.html") as page:
        assert shown(page, 4, 8) == cube[::-1, 9, 12].tolist()
        assert shown(page, 31, 8) == result[::-1, 8, 31].tolist()
        click(page, 4, 8)
        assert page.inner_text("#pixel") == "Column 24, row 18"
        assert "columns 20 to 59, rows 10 to 69" in page.inner_text("#facts")
        page.drag_and_drop("#divider", "#canvas", target_position=place(page, 37, 8))
        assert shown(page, 31, 8) == cube[::-1, 9, 25].tolist()


def test_a_large_scene_has_an_overview_and_parts_where_most_changed(visit, tmp_path):
    cube = np.tile(counts(12, 100, 100), (1, 5, 5))
    cube[:, 400:430, 50:80] += np.random.default_rng(0).integers(0, 900, (30, 30), "int16")
    result = clearcube.upscale(cube, scale=3, method="bicubic", report=tmp_path / "page.html")
    with visit(tmp_path / "page.html") as page:
        page.click("text=Part 1")
        click(page, 195, 1245)
        np.testing.assert_array_equal(spectra(page), [cube[:, 415, 65], result[:, 1245, 195]])
        page.click("text=Whole")
        page.evaluate("viewer.pick(1, 1)")
        block = page.evaluate("patches[0].block")
        assert f"the mean of {block} \u00d7 {block} pixels" in page.inner_text("#pixel")
        np.testing.assert_allclose(spectra(page)[1], result[:, :block, :block].mean(axis=(1, 2)), atol=0.1)


def test_a_fuse_page_tells_observed_dates_from_predicted_ones(visit, run, tmp_path):
    fine, coarse = files(tmp_path)
    report, options = tmp_path / "out" / "page.html", ["--dates", f"{on(0)},{on(9)},{on(10)}", "--validate"]
    status, table, _ = run(
        "fuse", "--fine", fine, "--coarse", coarse, "--out", report.parent, "--report", report, *options
    )
    assert status == 0
    with visit(report) as page:
        kinds = {0: "observed", 9: "predicted, no coarse image", 10: "predicted", 40: "observed"}
        assert page.locator("#frame option").all_text_contents() == [
            f"{on(day)}, {kind}" for day, kind in kinds.items()
        ]
        page.fill("#time", "2")
        click(page, 20, 9)
        expected = read(coarse / f"coarse_{on(10)}.tif")[:, 1, 3], read(report.parent / f"fused_{on(10)}.tif")[:, 9, 20]
        np.testing.assert_allclose(spectra(page), expected, atol=1e-3)
        assert page.locator("#series circle").count() == 3 + 3 + 2
        assert page.inner_text("table").split() == table.split()


def test_a_page_fits_a_phone_and_agrees_with_its_controls_after_going_back(visit, tmp_path):
    scene = write_tiff(tmp_path / f"{'long_' * 30}.tif", counts(6))
    clearcube.denoise(scene, tmp_path / "out.tif", report=tmp_path / "page.html")
    with visit(tmp_path / "page.html", 375, 660) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        other = (int(page.input_value("#view")) + 1) % 6
        page.select_option("#view", str(other))
        click(page, 3, 2)
        expect(page.locator("#readout")).to_be_in_viewport()
        page.goto("about:blank")
        page.go_back()
        expect(page.locator("#readout")).to_contain_text(f"band {int(page.input_value('#view')) + 1}:")
        # A browser that restores a control does so without an event of the control's own.
        page.evaluate("element('view').value = 4; dispatchEvent(new Event('pageshow'))")
        expect(page.locator("#readout")).to_contain_text("band 5:")


@pytest.mark.parametrize("shape", [(3, 640, 640), (300, 100, 100)])
def test_a_page_stays_within_15_megabytes_even_of_noise(tmp_path, shape):
    cube = np.random.default_rng(0).standard_cauchy(shape).astype("float32")
    clearcube.upscale(cube, scale=2, method="bicubic", report=tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 15e6


def test_a_report_is_checked_before_any_work(refused, tmp_path):
    scene, out = write_tiff(tmp_path / "in.tif", counts()), tmp_path / "out.tif"
    (tmp_path / "page.html").write_text("mine")
    refused("denoise", scene, out, "--report", tmp_path / "page.html", saying=["page.html", "--overwrite"])
    refused("denoise", scene, out, "--report", scene, "--overwrite", saying=[".html"])
