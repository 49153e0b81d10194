"""Gaps that the user declares, and how a result marks its gaps."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from affine import Affine

from clearcube.errors import InputError, OptionError
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding, holds, value_range
from clearcube.raster.profile import Grid
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window

logger = logging.getLogger(__name__)

_FILL_VALUES = (-9999.0, -32768.0, float(np.finfo(np.float32).min))
_NARROW = 256  # pixels, which lie in one tile
Hide = Callable[[Block, Window], Block]


@dataclass(frozen=True)
class _Hiding:
    read: Read
    hide: Hide

    def __call__(self, window: Window) -> Block:
        return self.hide(self.read(window), window)


def unwrapped(read: Read) -> tuple[Read, list[Hide]]:
    """What reads a scene's stored values, and the steps that add the user's gaps to them."""
    if not isinstance(read, _Hiding):
        return read, []
    source, hides = unwrapped(read.read)
    return source, [*hides, read.hide]


def with_hidden(scene: Scene, hide: Hide) -> Scene:
    """The scene with more gaps, the same in all bands. A Dask array stays one."""
    return replace(scene, read=_Hiding(scene.read, hide), gap_bands=max(scene.gap_bands, 1))


def with_nodata(scene: Scene, nodata: float) -> Scene:
    """The scene with one more value that marks gaps."""
    encoding = scene.profile.encoding
    if not holds(encoding.dtype, nodata) or nodata == encoding.nodata:
        return scene
    declared = replace(scene.profile, encoding=replace(encoding, nodata=nodata))
    if encoding.nodata is None:
        return replace(scene, profile=declared)
    read = _Hiding(scene.read, partial(_hide_value, encoding.dtype.type(encoding.nodata)))
    return replace(scene, profile=declared, read=read, gap_bands=len(declared.bands))


def with_undeclared_nodata(scene: Scene) -> Scene:
    """The scene with a customary fill value as nodata, if it declares none and a corner is filled with one."""
    encoding = scene.profile.encoding
    fills = [value for value in _FILL_VALUES if holds(encoding.dtype, value)]
    if encoding.nodata is None and fills:
        for corner in _corners(scene):
            if corner[0] in fills and (corner == corner[0]).all():
                logger.warning(
                    "%s: declares no nodata, but a corner is %g; taking that as nodata", scene.name, corner[0]
                )
                return with_nodata(scene, float(corner[0]))
    return scene


def with_valid(
    scene: Scene, low: float = -math.inf, high: float = math.inf, missing: Sequence[float] = (), leeway: float = 0
) -> Scene:
    """The scene with nodata in place of stored values below `low`, above `high`, or within `leeway` of missing ones."""
    encoding = scene.profile.encoding
    dtype, (least, most) = encoding.dtype, value_range(encoding.dtype)
    missing = [value for value in missing if holds(dtype, value) and not math.isnan(value)]
    spare = [end for end, ruled_out in ((least, low > least), (most, high < most)) if ruled_out]
    if not missing and not spare:
        return scene
    nodata = encoding.nodata
    if nodata is None:
        nodata = missing[0] if missing else math.nan if dtype.kind == "f" else spare[0]
    scene = replace(scene, profile=replace(scene.profile, encoding=replace(encoding, nodata=nodata)))
    spans = [(dtype.type(value) - leeway, dtype.type(value) + leeway) for value in missing if leeway or value != nodata]
    mark = partial(_mark_invalid, (low, high) if spare else None, spans, dtype.type(nodata))
    return replace(scene, read=_Hiding(scene.read, mark)) if spare or spans else scene


def laid_on(mask: Scene, grid: Grid) -> Scene | None:
    """The mask on the grid, if it covers that with pixels that are the grid's, or whole blocks of them."""
    own = mask.profile.grid
    if grid.matches(own):
        return mask
    if not (own.transform and grid.transform) or grid.affine.is_degenerate:
        return None
    factor = max(round(abs(own.affine.determinant / grid.affine.determinant) ** 0.5), 1)
    finer = Grid(*own.window.scaled(factor).shape, (own.affine @ Affine.scale(1 / factor))[:6], own.crs)
    if not (place := finer.locate(grid)) or place.overlap(finer.window) != place:
        return None
    return replace(mask, profile=replace(mask.profile, grid=grid), read=partial(_read_blocks, mask.read, factor, place))


def with_masks(scene: Scene, masks: Sequence[Scene]) -> Scene:
    """The scene with gaps wherever a mask is not 0."""
    for given in masks:
        bands, rows, columns = scene.profile.shape
        if not (mask := laid_on(given, scene.profile.grid)):
            raise InputError(
                f"{given.name}: is not on the {columns} x {rows} grid of {scene.name}; warp it to that grid"
            )
        if len(mask.profile.bands) not in (1, bands):
            raise InputError(f"{mask.name}: has {len(mask.profile.bands)} bands; give a mask with 1 band or {bands}")
        gap_bands = max(scene.gap_bands, len(mask.profile.bands))
        files, resident = scene.files + mask.files, scene.resident_bytes + mask.resident_bytes
        read = _Hiding(scene.read, partial(_hide_masked, mask.read))
        scene = replace(scene, read=read, files=files, gap_bands=gap_bands, resident_bytes=resident)
    return scene


def result_encoding(scene: Scene, dtype: np.dtype[Any] | None, nodata: float | None, *, masks: bool) -> Encoding:
    """The scene's encoding with the user's changes, in a format that can or cannot store masks."""
    source = scene.profile.encoding
    dtype = source.dtype if dtype is None else dtype
    if nodata is not None and not holds(dtype, nodata):
        raise OptionError(
            f"{scene.name}: {dtype} cannot hold the nodata value {nodata:g}; choose another --nodata or --dtype"
        )
    if nodata is None and source.nodata is not None and holds(dtype, source.nodata):
        nodata = source.nodata
    masked = scene.gap_bands > 0 or source.alpha is not None
    needs_value = (
        source.nodata is not None
        or (source.dtype.kind == "f" and dtype.kind != "f")
        or (masked and (scene.gap_bands > 1 or not masks))
    )
    if nodata is None and needs_value:
        nodata = np.nan if dtype.kind == "f" else value_range(dtype)[dtype.kind == "u"]
        if dtype.kind != "f":
            logger.warning("%s: the result marks nodata as %d; choose another value with --nodata", scene.name, nodata)
    mask_band = masks and (source.mask_band or (scene.gap_bands > 0 and nodata is None and source.alpha is None))
    return Encoding(dtype, nodata, mask_band, source.alpha if masks else None)


def _corners(scene: Scene) -> Iterator[Array]:
    """Each one's bands. Where a read costs more than its pixels, several come from one."""
    bands, rows, columns = scene.profile.shape
    ends = [(0, columns)] if columns <= _NARROW else [(0, 1), (columns - 1, columns)]
    for top, bottom in [(0, rows)] if bands * rows * columns <= _NARROW**2 else [(0, 1), (rows - 1, rows)]:
        for left, right in ends:
            values = scene.read(Window(top, left, bottom, right)).values
            yield from (values[:, row, column] for row in (0, -1) for column in (0, -1))


def _hide_value(value: np.generic, block: Block, _: Window) -> Block:
    return block.hiding(block.values == value)


def _mark_invalid(
    valid: tuple[float, float] | None, missing: Sequence[tuple[Any, Any]], nodata: np.generic, block: Block, _: Window
) -> Block:
    values = block.values
    invalid = (values < valid[0]) | (values > valid[1]) if valid else np.zeros(values.shape, bool)
    for low, high in missing:
        invalid |= values == low if low == high else (values >= low) & (values <= high)
    return block._replace(values=np.where(invalid, nodata, values)) if invalid.any() else block


def _read_blocks(read: Read, factor: int, place: Window, window: Window) -> Block:
    pixels = window.within(Window(-place.top, -place.left, 0, 0))
    blocks = pixels.coarsened(factor)
    return Block(read(blocks).values.repeat(factor, 1).repeat(factor, 2)).crop(pixels.within(blocks.scaled(factor)))


def _hide_masked(mask: Read, block: Block, window: Window) -> Block:
    return block.hiding(mask(window).values != 0)
