"""What the benchmarks share: scenes that no method was tuned on, and processes that are timed."""

import os
import subprocess
import sys
import time
from pathlib import Path

_MATERIALS, _TILE = 8, 997


def ground(bands: int, side: int, seed: int = 0):
    """int16 counts: fractal patches and texture of eight materials with wavy spectra, and noise of 25 counts."""
    import numpy as np

    random, size = np.random.default_rng(seed), min(side, _TILE)
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)) + 0.01
    white = np.fft.rfft2(random.standard_normal((2, _MATERIALS, size, size)))
    patches, texture = (
        np.fft.irfft2(each / frequency**power, (size, size)) for each, power in zip(white, (2, 1), strict=True)
    )
    shares = (patches == patches.max(axis=0)) + 0.06 * texture / texture.std()
    waves = np.random.default_rng(7).uniform(0, 15, (2, _MATERIALS))
    spectra = 3000 + 1500 * np.sin(np.linspace(0, 1, bands)[:, None] * waves[0] + waves[1])
    places, cube = np.arange(side) % size, np.empty((bands, side, side), "int16")
    for image, spectrum in zip(cube, spectra, strict=True):
        tile = np.tensordot(spectrum, shares, 1).astype("float32")
        image[:] = tile[places][:, places] + 25 * random.standard_normal(image.shape, "float32")
    return cube


def write_tiff(path: Path, cube, pixel: float = 30) -> None:
    import rasterio

    place = {"crs": "EPSG:32616", "transform": rasterio.Affine(pixel, 0, 400_000, 0, -pixel, 4_500_000)}
    layout = {
        "dtype": cube.dtype,
        "nodata": -9999,
        "tiled": True,
        "interleave": "band",
        "blockxsize": 128,
        "blockysize": 128,
    }
    with rasterio.open(path, "w", "GTiff", *cube.shape[:0:-1], len(cube), **place, **layout) as file:
        file.write(cube)


def measure(*command: object) -> tuple[float, float, str]:
    """A Python process's seconds, peak memory in GiB and output. The caller stays small, since a child starts as it."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20), output
