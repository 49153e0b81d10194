"""Simulated scenes with a known truth, and plain ways to store them."""

import numpy as np
import rasterio
from safetensors.numpy import save_file

from clearcube.ops.resampling import resize

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 500_000, 0, -30, 5_800_000)}
SIGMA = 0.02


def landscape(bands=40, rows=96, columns=96, seed=0):
    """Fields of mixed materials with smooth spectra and some shading, within 0..1."""
    random = np.random.default_rng(seed)
    spectra = 0.45 + 0.3 * np.sin(
        np.linspace(0, 1, bands)[:, None] * random.uniform(2, 14, 5) + random.uniform(0, 6, 5)
    )
    row, column = np.indices((rows, columns))
    centres = random.uniform(0, 1, (2, 25, 1, 1)) * np.reshape([rows, columns], (2, 1, 1, 1))
    field = np.hypot(row - centres[0], column - centres[1]).argmin(axis=0)
    shares = random.dirichlet(np.ones(5), 25)[field]
    shade = 1 + 0.1 * np.sin(row / 7 + 2 * np.sin(column / 11))
    return (np.einsum("bm,rcm->brc", spectra, shares) * shade).astype("float32")


def noisy(truth, sigma=SIGMA, seed=1):
    return (truth + sigma * np.random.default_rng(seed).standard_normal(truth.shape)).astype("float32")


def counts(bands=5, rows=20, columns=30, dtype="int16"):
    return (noisy(landscape(bands, rows, columns)) * 200 + 10).astype(dtype)


def rms(values):
    return float(np.sqrt(np.nanmean(np.square(values, dtype="float64"))))


def write_tiff(path, cube, **options):
    bands, rows, columns = cube.shape
    with rasterio.open(path, "w", "GTiff", columns, rows, bands, dtype=cube.dtype, **options) as raster:
        raster.write(cube)
    return path


def write_envi(path, cube, extra="", interleave="bsq", order="<"):
    """Returns the header's path."""
    bands, rows, columns = cube.shape
    axes = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}[interleave]
    path.write_bytes(cube.transpose(axes).astype(cube.dtype.newbyteorder(order)).tobytes())
    code = {"uint8": 1, "int16": 2, "float32": 4, "uint16": 12}[cube.dtype.name]
    header = path.with_suffix(".hdr")
    header.write_text(
        f"ENVI\nsamples = {columns}\nlines = {rows}\nbands = {bands}\ndata type = {code}\n"
        f"interleave = {interleave}\nbyte order = {int(order == '>')}\n{extra}\n",
        "utf-8",
    )
    return header


def read(path, masked=False):
    """As GDAL reads it."""
    with rasterio.open(path) as raster:
        return raster.read(masked=masked)


def fields(bands=3, side=192, seed=0):
    """A landscape with edges as soft as a lens leaves them."""
    return resize(landscape(bands, 2 * side, 2 * side, seed), side, side)


def random_vgg(path, depth=16, widths=(4, 4, 4, 4, 4)):
    """A file with VGG's layers, and random weights."""
    random, tensors, place, inputs = np.random.default_rng(0), {}, 0, 3
    for count, width in zip((2, 2, *[3 + (depth == 19)] * 3), widths, strict=True):
        for _ in range(count):
            weight = random.standard_normal((width, inputs, 3, 3), "float32") * (2 / 9 / inputs) ** 0.5
            tensors |= {f"features.{place}.weight": weight, f"features.{place}.bias": np.full(width, 0.1, "float32")}
            place, inputs = place + 2, width
        place += 1
    save_file(tensors, path)
    return path
