"""A year of a Sentinel-2 tile through `fuse`: its time and peak memory under the default budget.

    python benchmarks/scene_year.py FOLDER [--side 10980] [--bands 4] [--dates 100] [--predict N] [--sheared]

The fine dates are links to a few cloudy images, and each result is deleted once it is there, to spare the disk.
"""

import argparse
import os
import sys
import time
from datetime import date, timedelta
from pathlib import Path

from harness import ground, measure, write_tiff

RATIO, IMAGES, START, DAYS_APART = 50, 5, date(2021, 1, 1), 3.65


def prepare(folder: Path, side: int, bands: int, dates: int, sheared: bool) -> None:
    import numpy as np
    import rasterio
    from scipy import ndimage

    from clearcube.ops.blocks import block_means

    (folder / "fine").mkdir(parents=True)
    (folder / "coarse").mkdir()
    random, cube = np.random.default_rng(0), ground(bands, side)
    for image in range(IMAGES):
        clouds = ndimage.gaussian_filter(random.standard_normal((side // 20 + 1,) * 2), 8)
        clouds = (clouds > np.quantile(clouds, 1 - 0.15 * image)).repeat(20, 0).repeat(20, 1)[:side, :side]
        write_tiff(folder / f"{image}.tif", np.where(clouds, -9999, cube + np.int16(40 * image)), 10)
    days = [round(step * DAYS_APART) for step in range(dates)]
    for step, day in enumerate(days):
        os.link(folder / f"{step % IMAGES}.tif", folder / "fine" / f"{START + timedelta(day)}.tif")
    means = np.stack([block_means(band.astype("float32"), RATIO)[0] for band in cube])
    rows, lean = means.shape[1], 0.5 * sheared  # as MODIS's sinusoidal pixels lean
    means = np.stack(
        [
            ndimage.affine_transform(
                band, [[1, 0], [lean, 1]], (0, -lean * rows), (rows, int(rows * (1 + lean))), order=1, mode="nearest"
            )
            for band in means
        ]
    )
    for day in range(days[-1] + 1):
        path, image = folder / "coarse" / f"{START + timedelta(day)}.tif", means * random.normal(1, 0.03)
        write_tiff(path, (image + random.normal(0, 30, means.shape)).astype("int16"), 10 * RATIO)
        with rasterio.open(path, "r+") as raster:
            raster.transform @= rasterio.Affine(1, lean, -lean * (rows + 0.5), 0, 1, 0)


def fuse(folder: Path, predict: int | None) -> None:
    import clearcube

    days = sorted(path.stem for path in (folder / "fine").iterdir())
    days = [date.fromisoformat(day) + timedelta(1) for day in days[max(len(days) - (predict or len(days)), 0) // 2 :]]

    def tidy(*_: int) -> None:
        for path in (folder / "out").glob("*.tif"):
            path.unlink()

    start = time.process_time()
    paths = clearcube.fuse(folder / "fine", folder / "coarse", folder / "out", dates=days[:predict], progress=tidy)
    tidy()
    print(f"{len(paths)} results in {time.process_time() - start:.0f} CPU seconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in {"side": 10980, "bands": 4, "dates": 100, "predict": None}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--sheared", action="store_true")
    parser.add_argument("--step", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.step == "prepare":
        prepare(given.folder, given.side, given.bands, given.dates, given.sheared)
    elif given.step == "fuse":
        fuse(given.folder, given.predict)
    else:
        if not (given.folder / "fine").exists():
            measure(*sys.argv, "--step", "prepare")
        seconds, peak, output = measure(*sys.argv, "--step", "fuse")
        print(f"{output.strip()}, {seconds:.0f} s, {peak:.2f} GiB")
