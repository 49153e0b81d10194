"""The report, in a real browser."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import rasterio
from playwright.sync_api import sync_playwright
from scenes import UTM, counts, write_tiff
from seasons import files, on

import clearcube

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
    """Opens a page offline, and asserts that it raises no error, asks for no other file, and shows all its pictures."""

    @contextmanager
    def opened(path):
        page, faults = browser.new_context(offline=True).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on(
            "request",
            lambda request: (
                request.url.startswith("data:") or request.is_navigation_request() or faults.append(request.url)
            ),
        )
        page.goto(path.as_uri())
        yield page
        page.wait_for_function("() => [...document.images].every((image) => image.complete && image.naturalWidth)")
        assert not faults

    return opened


def click(page, column, row, shape):
    box = page.locator("#stage").bounding_box()
    page.click(
        "#stage", position={"x": box["width"] * (column + 0.5) / shape[1], "y": box["height"] * (row + 0.5) / shape[0]}
    )


def spectra(page):
    return page.evaluate("data.probes.slice(0, 2).map((probe) => data.bands.map((_, band) => sample(probe, 0, band)))")


def test_a_click_shows_both_spectra_and_names_stay_text(visit, tmp_path):
    scene, report = write_tiff(tmp_path / "<b> & é.tif", cube := counts(), nodata=-1, **UTM), tmp_path / "page.html"
    with rasterio.open(scene, "r+") as raster:
        raster.descriptions, raster.scales = [NAME] * 5, [0.5] * 5
    with rasterio.open(clearcube.denoise(scene, tmp_path / "out.tif", report=report)) as raster:
        clean = raster.read()
    with visit(report) as page:
        assert page.title() == page.inner_text("h1") == "denoise: <b> & é.tif"
        assert page.locator("option").all_text_contents()[0] == f"1, {NAME}"
        click(page, 21, 4, cube.shape[1:])
        assert page.inner_text("#pixel") == "Spectra at column 21, row 4"
        np.testing.assert_allclose(spectra(page), np.array([cube, clean])[:, :, 4, 21] / 2, atol=0.01)
        assert page.locator("#spectra path, #curves path").count() == 4
        pictures = [page.get_attribute(f"#{name}", "src") for name in ("before", "after", "difference")]
        page.select_option("#view", index=2)
        assert len({*pictures, page.get_attribute("#after", "src")}) == 4
        page.fill("#split", "20")
        assert "80%" in page.get_attribute("#before", "style")


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 30, 20)])
def test_the_upscale_report_shows_the_agreement(visit, tmp_path, shape):
    cube = counts(*shape, "float32")
    cube[1:2] = np.nan
    result = clearcube.upscale(cube, scale=3, report=tmp_path / "page.html")
    with visit(tmp_path / "page.html") as page:
        click(page, 2, 1, result.shape[1:])
        np.testing.assert_allclose(np.array(spectra(page), float), [cube[:, 0, 0], result[:, 1, 2]], atol=0.01)
        assert all(share is None or share < 1 for share in page.evaluate("data.curves[0][1]"))


def test_the_fuse_report_has_dates_a_time_series_and_the_validation(visit, run, tmp_path):
    fine, coarse = files(tmp_path)
    report = tmp_path / "out" / "page.html"
    status, table, _ = run(
        "fuse", "--fine", fine, "--coarse", coarse, "--out", report.parent, "--report", report, "--validate"
    )
    assert status == 0
    with visit(report) as page:
        first = page.get_attribute("#after", "src")
        page.fill("#date", "3")
        assert (page.inner_text("#day"), page.get_attribute("#after", "src") != first) == (str(on(30)), True)
        assert page.locator("#series circle").count() == 5 + 5 + 2
        assert page.inner_text("table").split() == table.split()


@pytest.mark.parametrize("shape", [(3, 700, 700), (300, 170, 170)])
def test_a_report_is_a_few_megabytes_even_of_noise(tmp_path, shape):
    cube = np.random.default_rng(0).random(shape, "float32")
    clearcube.upscale(cube, scale=2, method="bicubic", report=tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 6e6


def test_a_report_is_checked_before_any_work(refused, tmp_path):
    scene, out = write_tiff(tmp_path / "in.tif", counts()), tmp_path / "out.tif"
    (tmp_path / "page.html").write_text("mine")
    refused("denoise", scene, out, "--report", tmp_path / "page.html", saying=["page.html", "--overwrite"])
    refused("denoise", scene, out, "--report", scene, "--overwrite", saying=[".html"])
