"""Products that hold their own guide: Sentinel-2 its 10 m bands, and Landsat and PRISMA a panchromatic one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.methods.sharpen.merged import Group
from clearcube.ops.observation import Placement
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Read, Scene
from clearcube.raster.views import cropped
from clearcube.raster.window import Window

_SENTINEL2 = {1: "B02,B03,B04,B08", 2: "B05,B06,B07,B8A,B11,B12", 6: "B01,B09"}  # by their pixels, in 10 m
_ORDER = "B01 B02 B03 B04 B05 B06 B07 B08 B8A B09 B11 B12".split()  # noqa: SIM905
Open = Callable[[str], Scene]
"""Gives the product's bands of that --variable."""


class Merged(NamedTuple):
    """Bands of several pixel sizes as one scene, in which the larger pixels are repeated."""

    scene: Scene
    groups: Sequence[Group]
    """The finest first."""


def is_sentinel2(scene: Scene, *, finest: bool = False) -> bool:
    """Whether its bands are some of that sensor's, or else exactly those of 10 m."""
    names = [band.name for band in scene.profile.bands]
    return names == _SENTINEL2[1].split(",") if finest else set(names) <= set(_ORDER)


def own_guide(scene: Scene, bands: Open) -> Scene:
    return _other_bands(scene, bands, _SENTINEL2[1] if is_sentinel2(scene) else "pan")


def _other_bands(scene: Scene, bands: Open, variable: str) -> Scene:
    try:
        return bands(variable)
    except OptionError:
        raise OptionError(
            f"{scene.name}: holds no finer band to guide it; give --guide with a finer image, or use upscale"
        ) from None


def twelve_bands(finest: Scene, part: Window, bands: Open) -> Merged:
    """A part of the Sentinel-2 product whose 10 m bands are `finest`. Their masks hide the other bands too."""
    others = [_other_bands(finest, bands, names) for names in list(_SENTINEL2.values())[1:]]
    placements = [Placement.spanning(finest.profile.shape, scene.profile.shape) for scene in (finest, *others)]
    for side, placement in zip(_SENTINEL2, placements, strict=True):
        if not np.allclose(placement.ratio, side, rtol=0.05):
            raise InputError(
                f"{finest.name}: its {10 * side} m bands are not {side} times as coarse as those of 10 m; "
                "give the whole product, or --guide"
            )
    scenes = [finest := cropped(finest, part), *others]
    known = [band for scene in scenes for band in scene.profile.bands]
    order = np.argsort([_ORDER.index(band.name or "") for band in known])
    groups = [
        Group(f"{10 * side} m", _places(scene), placement.between(part, placement.under(part)))
        for side, scene, placement in zip(_SENTINEL2, scenes, placements, strict=True)
    ]
    coarse = [cropped(scene, placement.under(part)) for scene, placement in zip(others, placements[1:], strict=True)]
    merged = replace(
        finest,
        profile=replace(finest.profile, bands=tuple(known[index] for index in order)),
        read=partial(_read_merged, [scene.read for scene in (finest, *coarse)], groups),
        files=tuple(dict.fromkeys(file for scene in scenes for file in scene.files)),
        gap_bands=min(finest.gap_bands, 1),
        resident_bytes=sum(scene.resident_bytes for scene in scenes),
        decoding_bytes=max(scene.decoding_bytes for scene in scenes),
    )
    return Merged(merged, groups)


def _places(scene: Scene) -> tuple[int, ...]:
    return tuple(_ORDER.index(band.name or "") for band in scene.profile.bands)


def _read_merged(reads: Sequence[Read], groups: Sequence[Group], window: Window) -> Block:
    finest = reads[0](window)
    values = np.empty((len(_ORDER), *window.shape), finest.values.dtype)
    values[list(groups[0].bands)] = finest.values
    for read, (_, bands, placement) in zip(reads[1:], groups[1:], strict=True):
        under = placement.under(window)
        values[list(bands)] = placement.between(window, under).nearest(read(under).values, window.within(window))
    return Block(values, None if finest.hidden is None else finest.hidden.max(axis=0, keepdims=True))
