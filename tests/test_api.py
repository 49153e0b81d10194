"""What every public function must offer a caller in Python."""

import doctest
import inspect
import subprocess
import sys
import threading
import typing
from importlib import import_module, metadata

import numpy as np
import pytest
import rasterio
from scenes import UTM, counts, landscape, noisy, read, write_envi, write_tiff
from seasons import arrays, files, on

import clearcube
from clearcube.api.shared import arguments_of
from clearcube.errors import OptionError
from clearcube.io.warping import warped
from clearcube.methods.upscale.bicubic import Bicubic
from clearcube.ops.bounds import Bounds
from clearcube.raster.profile import Band, Grid
from clearcube.raster.window import Window
from clearcube.run import validation
from clearcube.sources.scenes import load

every_verb = pytest.mark.parametrize("verb", [name for name in clearcube.__all__ if name.islower()])


@every_verb
def test_help_and_type_hints_give_every_parameter(verb):
    function = getattr(clearcube, verb)
    parameters = inspect.signature(function).parameters
    assert list(arguments_of(function)) == list(parameters)
    hints = typing.get_type_hints(function)
    assert hints.keys() == {*parameters, "return"}
    assert hints["return"] is not typing.Any
    if options := getattr(import_module(f"clearcube.api.{verb}"), "Options", None):
        keywords = {name for name, each in parameters.items() if each.kind is each.KEYWORD_ONLY}
        in_overloads = {name for each in typing.get_overloads(function) for name in inspect.signature(each).parameters}
        assert keywords <= options.__annotations__.keys() | in_overloads


@every_verb
def test_the_example_in_the_help_runs(verb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube = (noisy(landscape(5, 40, 40), 0.002) * 200 + 10).astype("int16")
    write_envi(tmp_path / "scene.img", cube)
    files(tmp_path)
    names = {"clearcube": clearcube, "array": cube}
    (test,) = doctest.DocTestFinder().find(getattr(clearcube, verb), globs=names)
    assert test.examples
    assert not doctest.DocTestRunner().run(test).failed


def test_the_version_is_the_installed_one():
    assert clearcube.__version__ == metadata.version("clearcube")


def test_an_error_speaks_its_callers_language(refused, tmp_path):
    path, out = write_tiff(tmp_path / "a--b.tif", counts()), tmp_path / "out.tif"
    with pytest.raises(OptionError, match=r"a--b\.tif: `bands` and `guides` both name band 2;"):
        clearcube.denoise(path, out, bands=[2], guides=[2, 3])
    refused("denoise", path, out, "--bands", 3, "--guides", "3,4", saying=["--bands and --guides both name band 3;"])
    with pytest.raises(OptionError, match='auto has no use for `depth`; leave it out, or use `method="rtf"`'):
        clearcube.denoise(path, out, depth=3)


@pytest.mark.parametrize(
    "option", [["--bounds", -1e308, -1e308, 1e308, 1e308], ["--bounds", 0, 0, "nan", 1], ["--memory", "9" * 400]]
)
def test_absurd_numbers_get_one_line(refused, tmp_path, option):
    path = write_tiff(tmp_path / "a.tif", counts(), **UTM)
    refused("denoise", path, tmp_path / "out.tif", *option, saying=[option[0]])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_printing_to_a_full_device_gets_one_line(tmp_path):
    command = [sys.executable, "-m", "clearcube", "info", write_tiff(tmp_path / "a.tif", counts()), "--json"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)
    assert "standard output" in ended.stderr


def test_the_same_numbers_in_another_crs_are_another_place(refused, tmp_path):
    here = write_tiff(tmp_path / "here.tif", counts(), **UTM)
    far = write_tiff(tmp_path / "far.tif", counts(), **UTM | {"crs": "EPSG:32611"})
    refused("score", here, far, saying=["lies elsewhere"])
    refused("denoise", here, tmp_path / "out.tif", "--mask", far, saying=[far, "warp"])
    for name, crs in {"etrs": "EPSG:25833", "proj": "+proj=utm +zone=33 +ellps=WGS84"}.items():
        assert clearcube.score(here, write_tiff(tmp_path / f"{name}.tif", counts(), **UTM | {"crs": crs})).rmse == 0


def test_a_warped_view_reads_the_same_in_parts(tmp_path):
    scene = load(write_tiff(tmp_path / "a.tif", landscape(2, 60, 60), **UTM))
    x, y = np.ravel(rasterio.warp.transform(UTM["crs"], "EPSG:32632", [500_300], [5_799_700]))
    view = warped(scene, Grid(20, 20, (45, 0, x, 0, -45, y), rasterio.CRS.from_epsg(32632).to_wkt()), "bilinear")
    whole, part = view.floats(view.profile.grid.window), Window(3, 5, 17, 12)
    np.testing.assert_allclose(view.floats(part), whole[part.slices], atol=0.01)
    np.testing.assert_allclose(whole[:, 0, 0], scene.floats(Window(10, 10, 11, 11)).ravel(), atol=0.02)


def test_bounds_follow_each_bands_physical_range():
    sample = np.array([[1000, 9000], [500, 9000], [1000, 20000], [-20000, 0]], "float32")[:, None]
    bounds = Bounds.of(sample, [Band(scale=1e-4, offset=-0.1)] * 4)
    np.testing.assert_allclose(bounds.low.ravel(), [1000, -9000, 1000, -np.inf])
    np.testing.assert_allclose(bounds.high.ravel(), [11000, 11000, np.inf, np.inf])
    result = bounds.admitting(sample - 200).clip(np.tile(np.float32([-1e5, np.nan]), (4, 1, 1)))
    np.testing.assert_allclose(result[:, 0], [[800, np.nan], [-9000, np.nan], [800, np.nan], [-1e5, np.nan]])


def test_small_scenes_of_a_batch_run_side_by_side(tmp_path, monkeypatch):
    scenes = [write_tiff(tmp_path / f"{index}.tif", counts() + index) for index in range(4)]
    alone, done = [clearcube.upscale(read(path), scale=2, method="bicubic") for path in scenes], []
    both, fit = threading.Barrier(2, timeout=20), Bicubic.fit
    monkeypatch.setattr(Bicubic, "fit", lambda *arguments: (both.wait(), fit(*arguments))[1])
    options = {"scale": 2, "method": "bicubic", "workers": 2, "progress": lambda *state: done.append(state)}
    np.testing.assert_array_equal(list(map(read, clearcube.upscale(scenes, tmp_path / "out", **options))), alone)
    assert done == sorted(done)
    assert done[-1][0] == done[-1][1]


def test_fuse_writes_any_type_and_envi_and_gives_arrays_their_uncertainty(tmp_path):
    fine, coarse = files(tmp_path)
    paths = clearcube.fuse(fine, coarse, tmp_path / "out", format="envi", dtype="float64", uncertainty=True)
    found = clearcube.fuse(*arrays(), dtype="float64", uncertainty=True)
    assert paths[on(20)] == tmp_path / f"out/fused_{on(20)}.img"
    assert read(paths[on(20)]).dtype == found["fused"][on(20)].dtype == "float64"
    for name in ("fused", "uncertainty"):
        np.testing.assert_allclose(read(tmp_path / f"out/{name}_{on(20)}.img"), found[name][on(20)], atol=1e-4)


def test_a_report_and_the_printed_table_share_one_validation(run, tmp_path, monkeypatch):
    fine, coarse = files(tmp_path)
    calls, scores = [], validation._Holdout.scores
    monkeypatch.setattr(validation._Holdout, "scores", lambda self: calls.append(1) or scores(self))
    table = run("fuse", "--fine", fine, "--coarse", coarse, "--validate")[1]
    once, outputs = len(calls), ["--out", tmp_path / "out", "--report", tmp_path / "out.html"]
    assert run("fuse", "--fine", fine, "--coarse", coarse, "--validate", *outputs)[:2] == (0, table)
    assert len(calls) == 2 * once > 0
