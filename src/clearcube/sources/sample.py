"""The embedded scene, and a series that is simulated from it."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np

from clearcube.io.writers import geotiff
from clearcube.io.writers.draft import Draft
from clearcube.ops.blocks import block_means
from clearcube.ops.resampling import resize
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Band, Grid, Profile

SAMPLE = Path(__file__).parents[1] / "data" / "indian_pines.tif"
CREDIT = "Indian Pines (AVIRIS): Baumgardner, Biehl and Landgrebe, doi:10.4231/R7RX991C, CC BY 3.0"
DAYS = [date(1992, 6, 12) + timedelta(8 * step) for step in range(5)]
FINE_DAYS = [DAYS[0], DAYS[-1]]
_RATIO = 5


def simulated_series(june: Array) -> tuple[dict[date, Array], dict[date, Array]]:
    """Fine and coarse images of a month in which bare fields turn green, some sooner than others."""
    greenness = (june[0] - june[1]) / (june[0] + june[1])
    bare = np.clip((np.quantile(greenness, 0.7) - greenness) / (2 * greenness.std()), 0, 1)
    crop = june[:, greenness > np.quantile(greenness, 0.9)].mean(axis=1)[:, None, None]
    onset = resize(np.random.default_rng(0).uniform(8, 24, (6, 6)).astype(np.float32), *june.shape[1:])
    truths = {day: june + (crop - june) * bare / (1 + np.exp((onset - (day - DAYS[0]).days) / 3)) for day in DAYS}
    coarse = {day: block_means(truth, _RATIO)[0] for day, truth in truths.items()}
    return {day: truths[day] for day in FINE_DAYS}, coarse


def write_simulated(path: Path, cube: Array, bands: tuple[Band, ...], fine: Grid) -> None:
    size = 20 * fine.rows / cube.shape[1]  # metres, with no CRS
    grid = Grid(cube.shape[1], cube.shape[2], (size, 0, 0, 0, -size, 0))
    tags = {"TIFFTAG_IMAGEDESCRIPTION": f"Simulated, not observed. Made from {CREDIT}"}
    profile = Profile(grid, bands, Encoding(np.dtype("float32")), "Nanometers", tags)
    with geotiff.write(Draft(path, profile, str(path))) as sink:
        sink.write(grid.window, Block(cube.astype(np.float32)))
