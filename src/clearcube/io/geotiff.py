"""Writing GeoTIFF: tiled, band by band and uncompressed, which every tool reads and no core waits for."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import RasterioError

from clearcube.io.gdal import cause, environment, gdal_window
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Sink
from clearcube.raster.window import Window

_COG_BLOCK_BYTES = 2**22


class _GeoTiffSink:
    def __init__(self, path: Path, profile: Profile) -> None:
        self.path, self.profile, self.dataset = path, profile, rasterio.open(path, "r+")

    def flush(self) -> None:
        """GDAL records where the blocks lie only on closing."""
        self.dataset.close()
        self.dataset = rasterio.open(self.path, "r+")

    def write(self, window: Window, block: Block) -> None:
        self.dataset.write(block.values, window=gdal_window(window))
        if block.hidden is not None:
            self.dataset.write_mask(~block.hidden[0], window=gdal_window(window))


@contextmanager
def write(path: Path, profile: Profile, *, resumed: bool = False) -> Iterator[Sink]:
    try:
        with environment():
            if not resumed:
                _create(path, profile)
            sink = _GeoTiffSink(path, profile)
            try:
                yield sink
            finally:
                sink.dataset.close()
            # GDAL writes its last blocks and its directory on closing, where rasterio raises no error.
            if path.stat().st_size < stored_bytes(profile):
                raise OSError("the file came out short")
            rasterio.open(path).close()
    except RasterioError as error:
        raise OSError(cause(error)) from error


@contextmanager
def write_cog(path: Path, profile: Profile, *, resumed: bool = False) -> Iterator[Sink]:
    """Cloud-optimized, compressed and with overviews, by way of a plain GeoTIFF beside it."""
    plain = path.with_name(".plain.tif")
    with write(plain, profile, resumed=resumed) as sink:
        yield sink
    # Each of its blocks holds all bands.
    side = next((side for side in (512, 256) if side**2 * profile.pixel_bytes <= _COG_BLOCK_BYTES), 128)
    options = {"compress": "deflate", "level": 1, "predictor": "yes", "bigtiff": "if_safer", "num_threads": "all_cpus"}
    factors = [2**level for level in range(1, 32) if max(profile.shape[1:]) > side * 2 ** (level - 1)]
    try:
        with environment():
            if factors:  # the COG driver would make them with all bands at once, which takes seven times as long
                with rasterio.open(plain, "r+") as dataset:
                    dataset.build_overviews(factors, Resampling.average)
            rasterio.shutil.copy(plain, path, driver="COG", blocksize=side, **options)
            rasterio.open(path).close()
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(cause(error)) from error


def _create(path: Path, profile: Profile) -> None:
    """The file without its blocks."""
    bands, rows, columns = profile.shape
    grid, encoding = profile.grid, profile.encoding
    block_rows, block_columns = _block_shape(profile)
    colours = [band.colour for band in profile.bands]
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        count=bands,
        height=rows,
        width=columns,
        dtype=encoding.dtype,
        nodata=encoding.nodata,
        crs=grid.crs or (rasterio.CRS() if grid.gcps else None),
        transform=rasterio.Affine(*grid.transform) if grid.transform else None,
        gcps=None if grid.transform else [GroundControlPoint(*point) for point in grid.gcps] or None,
        tiled=True,
        blockysize=block_rows,
        blockxsize=block_columns,
        interleave="band",
        bigtiff="if_safer",
        sparse_ok=True,
        photometric="rgb" if colours[:3] == ["red", "green", "blue"] else "minisblack",
    ) as dataset:
        _describe(dataset, profile)


def _describe(dataset: Any, profile: Profile) -> None:
    def tag(tags: Mapping[str, object], band: int = 0, domain: str | None = None) -> None:
        # rasterio takes tags as keywords, beside two of its own. GDAL ignores the case of keys.
        texts = {key.upper() if key in ("bidx", "ns") else key: text for key, text in tags.items() if text is not None}
        dataset.update_tags(band, domain, **texts)

    # GDAL shifts control points by a whole pixel when it writes them as "Point". They count from the corner either way.
    tag({**profile.tags, "AREA_OR_POINT": "Area"} if profile.grid.gcps and not profile.grid.transform else profile.tags)
    for domain, tags in {**profile.domains, "RPC": profile.grid.rpcs}.items():
        if tags:
            tag(tags, domain=domain)
    dataset.colorinterp = [ColorInterp[band.colour] for band in profile.bands]
    dataset.scales = [band.scale for band in profile.bands]
    dataset.offsets = [band.offset for band in profile.bands]
    dataset.descriptions = [band.name or "" for band in profile.bands]
    dataset.units = [band.unit or "" for band in profile.bands]
    for index, band in enumerate(profile.bands, 1):
        tag(band.tags, index)
        tag({"wavelength": band.wavelength, "fwhm": band.fwhm, "wavelength_units": profile.wavelength_units}, index)
        tag({"bbl": None if band.good is None else int(band.good)}, index)


def stored_bytes(profile: Profile) -> int:
    """The size of the file's blocks."""
    padded = (
        math.ceil(size / block) * block for size, block in zip(profile.shape[1:], _block_shape(profile), strict=True)
    )
    return math.prod(padded) * profile.pixel_bytes


def _block_shape(profile: Profile) -> list[int]:
    """No larger than a method's cells, so that blocks are written whole, and small enough to waste little."""
    bands, *sizes = profile.shape
    largest = 128 if bands <= 480 else 32
    return [min(largest, 2 ** max(size.bit_length() - 3, 4)) for size in sizes]
