"""Lazy views that bring scenes of one place together: with the same bands, on one extent, and as one mosaic."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Grid
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window


def with_bands(scene: Scene, bands: Sequence[int]) -> Scene:
    """Those of its bands, in that order."""
    profile = scene.profile
    if list(bands) == list(range(len(profile.bands))):
        return scene
    alpha = profile.encoding.alpha
    chosen = replace(
        profile, bands=tuple(profile.bands[band] for band in bands), encoding=replace(profile.encoding, alpha=None)
    )
    gap_bands = len(bands) if scene.gap_bands > 1 else max(scene.gap_bands, alpha is not None)
    return replace(
        scene, profile=chosen, read=partial(_read_bands, scene.read, list(bands), alpha), gap_bands=gap_bands
    )


def extended(scene: Scene, grid: Grid, place: Window) -> Scene:
    """On a larger grid, among whose pixels it has that place."""
    if place == grid.window:
        return scene
    profile, gap_bands = replace(scene.profile, grid=grid), max(scene.gap_bands, 1)
    return replace(scene, profile=profile, read=partial(_read_extended, scene, place, gap_bands), gap_bands=gap_bands)


def mosaicked(scenes: Sequence[Scene]) -> Scene:
    """Scenes with one grid and the same bands as one, in physical units. Where several have data, it is their mean."""
    if len(scenes) == 1:
        return scenes[0]
    dtype = np.result_type(np.float32, *(scene.profile.encoding.dtype for scene in scenes))
    bands = tuple(replace(band, scale=1.0, offset=0.0) for band in scenes[0].profile.bands)
    return Scene(
        scenes[0].name,
        replace(scenes[0].profile, bands=bands, encoding=Encoding(dtype, np.nan)),
        partial(_read_mean, scenes, dtype),
        tuple(file for scene in scenes for file in scene.files),
        decoding_bytes=max(scene.decoding_bytes for scene in scenes),
        resident_bytes=sum(scene.resident_bytes for scene in scenes),
    )


def _read_bands(read: Read, bands: list[int], alpha: int | None, window: Window) -> Block:
    values, hidden = read(window)
    block = Block(values[bands], hidden if hidden is None or len(hidden) == 1 else hidden[bands])
    return block if alpha is None else block.hiding(values[[alpha]] == 0)


def _read_extended(scene: Scene, place: Window, gap_bands: int, window: Window) -> Block:
    values = np.zeros((len(scene.profile.bands), *window.shape), scene.profile.encoding.dtype)
    hidden = np.ones((gap_bands, *window.shape), bool)
    if common := window.overlap(place):
        block, inside = scene.read(common.within(place)), common.within(window).slices
        values[inside], hidden[inside] = block.values, False if block.hidden is None else block.hidden
    return Block(values, hidden)


def _read_mean(scenes: Sequence[Scene], dtype: np.dtype, window: Window) -> Block:
    total, count = np.zeros((2, len(scenes[0].profile.bands), *window.shape), dtype)
    for scene in scenes:
        cube = scene.profile.physical(scene.read(window))
        np.add(total, cube, out=total, where=(known := cube == cube))
        count += known
    return Block(np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0))
