"""`demo`."""

import shutil
from datetime import date, timedelta
from importlib import resources
from pathlib import Path

import numpy as np

from clearcube.api.denoising import denoise
from clearcube.api.fusing import fuse
from clearcube.api.inputs import FilePath, load
from clearcube.api.upscaling import upscale
from clearcube.io.staging import staged
from clearcube.io.target import Target, check_targets, make_folder
from clearcube.io.writers import geotiff
from clearcube.io.writers.draft import Draft
from clearcube.ops.blocks import block_means
from clearcube.ops.resampling import resize
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Band, Grid, Profile
from clearcube.report.picture import before_and_after

_SHOWN = [1, 103, 199, 119]  # three noisy bands and a clean one
_CREDIT = "Indian Pines (AVIRIS): Baumgardner, Biehl and Landgrebe, doi:10.4231/R7RX991C, CC BY 3.0"
_COLOURS = [43, 28, 16]  # near infrared, red and green
_DAYS = [date(1992, 6, 12) + timedelta(8 * step) for step in range(5)]
_RATIO = 5
_SERIES = {
    "simulated_fine": [_DAYS[0], _DAYS[-1]],
    "simulated_coarse": _DAYS,
    "simulated_fused": _DAYS,
}


def demo(folder: FilePath = "clearcube-demo", *, overwrite: bool = False) -> list[Path]:
    """Run every job on the embedded Indian Pines scene, and on a series simulated from it. Returns the new files."""
    names = ["indian_pines.tif", "indian_pines_denoised.tif", "indian_pines_x2.tif", "before_after.png"]
    names += ["denoise.html", "upscale.html", "fuse.html"]
    names += [f"{kind}_{day}.tif" for kind, days in _SERIES.items() for day in days]
    targets = [Target(Path(folder, name)) for name in names]
    make_folder(Path(folder))
    with resources.as_file(resources.files("clearcube") / "data" / "indian_pines.tif") as sample:
        check_targets(targets, [str(sample)], overwrite=overwrite)
        with staged(targets, overwrite=overwrite) as drafts:
            scene, clean, large, picture, denoising, upscaling, fusing, *series = (draft.data for draft in drafts)
            shutil.copyfile(sample, scene)
            source, restored = load(sample), load(denoise(sample, clean, report=denoising))
            upscale(clean, large, scale=2, report=upscaling)
            before, after = (each.floats(source.profile.grid.window) for each in (source, restored))
            titles = [f"band {band + 1}, {source.profile.bands[band].wavelength:.0f} nm" for band in _SHOWN]
            before_and_after(before[_SHOWN], after[_SHOWN], titles, _CREDIT).save(picture)
            fine, coarse = _simulated(after[_COLOURS])
            cubes = [*fine.values(), *coarse.values(), *fuse(fine, coarse, report=fusing).values()]
            for path, cube in zip(series, cubes, strict=True):
                _write(path, cube, tuple(source.profile.bands[band] for band in _COLOURS), source.profile.grid)
    return [target.data for target in targets]


def _simulated(june: Array) -> tuple[dict[date, Array], dict[date, Array]]:
    """Fine and coarse images of a month in which bare fields turn green, some sooner than others."""
    greenness = (june[0] - june[1]) / (june[0] + june[1])
    bare = np.clip((np.quantile(greenness, 0.7) - greenness) / (2 * greenness.std()), 0, 1)
    crop = june[:, greenness > np.quantile(greenness, 0.9)].mean(axis=1)[:, None, None]
    onset = resize(np.random.default_rng(0).uniform(8, 24, (6, 6)).astype(np.float32), *june.shape[1:])
    truths = {day: june + (crop - june) * bare / (1 + np.exp((onset - (day - _DAYS[0]).days) / 3)) for day in _DAYS}
    coarse = {day: block_means(truth, _RATIO)[0] for day, truth in truths.items()}
    return {day: truths[day] for day in _SERIES["simulated_fine"]}, coarse


def _write(path: Path, cube: Array, bands: tuple[Band, ...], fine: Grid) -> None:
    size = 20 * fine.rows / cube.shape[1]  # metres, with no CRS
    grid = Grid(cube.shape[1], cube.shape[2], (size, 0, 0, 0, -size, 0))
    tags = {"TIFFTAG_IMAGEDESCRIPTION": f"Simulated, not observed. Made from {_CREDIT}"}
    profile = Profile(grid, bands, Encoding(np.dtype("float32")), "Nanometers", tags)
    with geotiff.write(Draft(path, profile, str(path))) as sink:
        sink.write(grid.window, Block(cube.astype(np.float32)))
