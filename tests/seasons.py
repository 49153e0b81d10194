"""A simulated growing season, as a fine and a coarse sensor would see it."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import rasterio
from scenes import UTM, landscape, noisy, write_tiff
from scipy.ndimage import gaussian_filter

START = date(2020, 3, 1)
RATIO = 6


def on(step):
    return START + timedelta(step)


def utm(columns=0, rows=0, size=1):
    """The usual place, moved by so many of its pixels, and with pixels so many times as large."""
    return {
        **UTM,
        "transform": rasterio.Affine(30 * size, 0, 500_000 + 30 * columns, 0, -30 * size, 5_800_000 - 30 * rows),
    }


@cache
def truth(step, bands=4, side=96):
    """Fields that all turn from one crop to another, late in the season, and a flood that comes and goes."""
    spring, summer = (landscape(bands, side, side, seed) for seed in (0, 1))
    grown = 1 / (1 + np.exp((28 - step) / 4))
    flood = np.exp(-((np.indices((side, side)) - side / 3) ** 2).sum(axis=0) / (side / 5) ** 2 - ((step - 20) / 6) ** 2)
    return noisy(spring + 0.5 * grown * (summer - spring) - 0.15 * flood, 0.002, step)


def reduced(cube, blur=0.0):
    bands, rows, columns = cube.shape
    soft = gaussian_filter(cube, (0, blur * RATIO, blur * RATIO))
    return soft.reshape(bands, rows // RATIO, RATIO, columns // RATIO, RATIO).mean(axis=(2, 4))


def arrays(fine=(0, 40), coarse=(0, 10, 20, 30, 40), **size):
    return (
        {on(step): truth(step, **size).copy() for step in fine},
        {on(step): noisy(reduced(truth(step, **size), 0.3), 0.002, step + 100) for step in coarse},
    )


def files(folder, fine=None, coarse=None):
    """Writes the folders fine and coarse, and returns their paths."""
    places = UTM, utm(size=RATIO)
    for name, given, usual, place in zip(("fine", "coarse"), (fine, coarse), arrays(), places, strict=True):
        (folder / name).mkdir()
        for day, cube in (usual if given is None else given).items():
            write_tiff(folder / name / f"{name}_{day}.tif", cube, **place)
    return folder / "fine", folder / "coarse"


def disc(row, column, radius, side=96):
    """An opacity that is 1 within the radius, and fades to 0 over a few pixels."""
    return np.clip((radius - np.hypot(*(np.indices((side, side)).T - (row, column)).T)) / 3 + 1, 0, 1).astype("f")


def green(step, side=60):
    """NDVI of a landscape that greens up through the spring, each field at its own pace."""
    fields = landscape(2, side, side, 3)
    early, pace = ((each - each.mean()) / each.std() for each in fields)
    return noisy((0.3 + 0.05 * early + (0.4 + 0.04 * pace) / (1 + np.exp((50 - step) / 15)))[None], 0.004, step)
