"""Writing GeoTIFF: tiled, band by band and uncompressed, which every tool reads and no core waits for.

GDAL makes the directory, but the blocks are written here, each at a place that is fixed from the start. GDAL would hold
them back until it closes the file, where it reports no failure, and a failure would spoil what a checkpoint had kept.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, Resampling

from clearcube.errors import OptionError
from clearcube.io.gdal import failing_as, gdal_window
from clearcube.io.picture import picture_for
from clearcube.io.raw import Layout, RawSink
from clearcube.io.writers import tiff
from clearcube.io.writers.draft import Draft, named
from clearcube.io.writers.picture import tiff_start
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Sink
from clearcube.raster.window import Window

_COPIED_BYTES = 2**20  # of the bands that are put in order at once, which then stay in the cache
_COG_BLOCK_BYTES = 2**22
_COG_TRAILER = 4  # bytes after each block


@contextmanager
def write(draft: Draft) -> Iterator[Sink]:
    path, profile, name, _ = draft
    if profile.encoding.dtype == "float16":
        raise OptionError(f"{name}: GeoTIFF cannot hold float16; pass --dtype float32")
    (down, across), dtype = _block_counts(profile), profile.encoding.dtype.newbyteorder("<")
    area = math.prod(_block_shape(profile))
    head = tiff.with_blocks_after(tiff_start(_head(profile), profile, name), area * dtype.itemsize)
    # A row of blocks is one row of this cube.
    blocks = Layout((len(profile.bands), down, across * area), dtype, offset=len(head))
    hidden, hidden_path = Layout((1, *profile.shape[1:]), np.dtype(bool)), path.with_name(".hidden")
    with ExitStack() as stack:
        mask = stack.enter_context(hidden.sink(hidden_path, profile)) if profile.encoding.mask_band else None
        yield _GeoTiffSink(profile, stack.enter_context(blocks.sink(path, profile, head)), mask)
    if mask:
        rows, columns = profile.shape[1:]
        step = _block_shape(profile)[0]
        with (
            failing_as(OSError),
            hidden_path.open("rb") as file,
            named(path) as alias,
            rasterio.open(alias, "r+") as dataset,
        ):
            for strip in (Window(top, 0, min(top + step, rows), columns) for top in range(0, rows, step)):
                dataset.write_mask(~hidden.mapped(file, strip)[0], window=gdal_window(strip))
        tiff.check_whole(path, images=2)


@contextmanager
def write_cog(draft: Draft) -> Iterator[Sink]:
    """Cloud-optimized, compressed and with overviews, by way of a plain GeoTIFF beside it."""
    plain, profile = draft.data.with_name(".plain.tif"), draft.profile
    picture_for(profile, draft.name, None)
    with write(draft._replace(data=plain, profile=replace(profile, picture=None))) as sink:
        yield sink
    # Each of its blocks holds all bands.
    side = next((side for side in (512, 256) if side**2 * profile.pixel_bytes <= _COG_BLOCK_BYTES), 128)
    options = {"compress": "deflate", "level": 1, "predictor": "yes", "bigtiff": "if_safer", "num_threads": "all_cpus"}
    factors = [2**level for level in range(1, 32) if max(profile.shape[1:]) > side * 2 ** (level - 1)]
    images = (1 + len(factors)) * (1 + profile.encoding.mask_band)
    draft.data.unlink(missing_ok=True)
    with failing_as(OSError), named(plain) as source, named(draft.data) as result:
        if factors:  # the COG driver would make them with all bands at once, which takes seven times as long
            with rasterio.open(source, "r+") as dataset:
                dataset.build_overviews(factors, Resampling.average)
            tiff.check_whole(plain, images)
        rasterio.shutil.copy(source, result, driver="COG", blocksize=side, **options)
    tiff.check_whole(draft.data, images, _COG_TRAILER)


@dataclass(frozen=True)
class _GeoTiffSink:
    profile: Profile
    blocks: RawSink
    mask: RawSink | None

    def flush(self) -> None:
        for sink in filter(None, (self.blocks, self.mask)):
            sink.flush()

    def write(self, window: Window, block: Block) -> None:
        rows, columns = _block_shape(self.profile)
        first, last = window.left // columns, math.ceil(window.right / columns)
        step = max(_COPIED_BYTES // ((last - first) * rows * columns * block.values.itemsize), 1)
        for band in range(0, len(block.values), step):
            images = block.values[band : band + step]
            sink, count = self.blocks.bands(band, len(images)), len(images)
            for row in range(window.top // rows, math.ceil(window.bottom / rows)):
                run = Window(row, first * rows * columns, row + 1, last * rows * columns)
                covered = Window(row * rows, first * columns, (row + 1) * rows, last * columns)
                common = window.grown(0, covered)
                values = images[common.within(window).slices]
                if common != covered:  # the rest of these blocks keeps what it has
                    held = sink.read(run).reshape(count, -1, rows, columns).swapaxes(1, 2).reshape(count, rows, -1)
                    held[common.within(covered).slices] = values
                    values = held
                sink.write(run, Block(values.reshape(count, rows, -1, columns).swapaxes(1, 2).reshape(count, 1, -1)))
        if self.mask and block.hidden is not None:
            self.mask.write(window, Block(block.hidden[:1]))


def _head(profile: Profile) -> bytearray:
    """The file without its blocks."""
    bands, rows, columns = profile.shape
    grid, encoding = profile.grid, profile.encoding
    block_rows, block_columns = _block_shape(profile)
    colours = [band.colour for band in profile.bands]
    options = dict(  # noqa: C408 (they are keywords)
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
        endianness="little",
    )
    with failing_as(OSError), rasterio.MemoryFile() as memory:
        with memory.open(**options) as dataset:
            _describe(dataset, profile)
        return bytearray(memory.read())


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


def _block_shape(profile: Profile) -> list[int]:
    """No larger than a method's cells, so that blocks are written whole, and small enough to waste little."""
    bands, *sizes = profile.shape
    largest = 128 if bands <= 480 else 32
    return [min(largest, 2 ** max(size.bit_length() - 3, 4)) for size in sizes]


def _block_counts(profile: Profile) -> list[int]:
    return [math.ceil(size / block) for size, block in zip(profile.shape[1:], _block_shape(profile), strict=True)]


def stored_bytes(profile: Profile) -> int:
    """The size of the file's blocks."""
    return math.prod(_block_counts(profile)) * math.prod(_block_shape(profile)) * profile.pixel_bytes
