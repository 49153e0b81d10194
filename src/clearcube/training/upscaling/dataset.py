"""The part of the user's scenes that is held in memory, and how it is divided."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from clearcube.engine.sampling import SceneInput
from clearcube.errors import InputError, NoDataError, OptionError
from clearcube.ops.sensor import Sensor
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.raster.scene import Scene

Groups = list[list[Array]]
"""For each of the user's sources, its crops: (band, row, column), in single precision and without gaps."""

Prepare = Callable[[Array], list[Array]]

_FARTHEST_ZERO = 1000  # contrasts: beyond it, single precision would blur the data
LEAST_SIDE = 4  # coarse pixels
_SIDE = 256  # of a crop of a scene that does not fit whole
_RESERVE = 700 * 2**20  # torch, the batches, and one scene being prepared
_MOST_SAMPLES = 2**24  # from one read of a scene


def gather(
    groups: Sequence[Sequence[Callable[[], Scene]]], scale: int, memory: int, prepare: Prepare, growth: float = 1
) -> Groups:
    """Every scene whole if the budget allows, and else the same share of each. One scene is open at a time.

    `prepare` makes up to about `growth` samples of each.
    """
    if not groups:
        raise OptionError("there is nothing to train on; give a raster or a folder of them")
    sizes = [math.prod(opener().profile.shape) for group in groups for opener in group]
    if memory < _RESERVE + 4 * min(sum(sizes), _MOST_SAMPLES):
        raise OptionError(f"training does not fit the memory budget; pass --memory {_RESERVE // 2**20 + 64}MiB or more")
    share = min((memory - _RESERVE) / 4 / sum(sizes), growth)
    gathered: Groups = []
    for group in groups:
        crops: list[Array] = []
        allowance = 0.0
        for scene in (opener() for opener in group):
            allowance += share * math.prod(scene.profile.shape)
            if allowance > 0:  # a crop may take more than its scene's share, which later scenes then go without
                found = _crops(scene, scale, math.ceil(allowance / growth), prepare)
                crops += found
                allowance -= sum(crop.size for crop in found)
        if not crops:
            side = LEAST_SIDE * scale
            raise InputError(f"{scene.name}: has no {side} x {side} pixels of data that varies; give a larger scene")
        gathered.append(crops)
    return gathered


def _crops(scene: Scene, scale: int, samples: int, prepare: Prepare) -> list[Array]:
    bands, rows, columns = scene.profile.shape
    if min(rows, columns) < LEAST_SIDE * scale:
        return []
    try:
        windows = SceneInput(scene).sample(min(_SIDE, math.isqrt(_MOST_SAMPLES // bands)), samples)
    except NoDataError:
        return []
    return prepare(windows[..., : windows.shape[2] // scale * scale, : windows.shape[3] // scale * scale])


def in_contrasts(windows: Array, scale: int, *, centred: bool = True) -> list[Array]:
    """Without flat bands, and in the units in which the network will meet their reductions."""
    units = Units.of(windows)
    if not units.varies.any():
        return []
    crops = [units.apply(window)[units.varies] for window in windows]
    coarse = Units.of(np.stack([Sensor(scale).observe(crop) for crop in crops]))
    for crop in crops:
        if not centred:
            crop += (units.centre / units.contrast)[units.varies].clip(-_FARTHEST_ZERO, _FARTHEST_ZERO)
        crop /= np.maximum(coarse.contrast, 0.1)  # a pattern that the reduction erases must not grow without bound
    return crops


def split(groups: Groups, share: float, scale: int) -> tuple[Groups, Groups]:
    """What to train on and what to validate on: whole crops if there are enough, and else a strip of each."""
    counts = [min(round(share * len(group)), len(group) - 1) for group in groups]
    training, validation = [], []
    for group, count in zip(groups, counts, strict=True):
        if any(counts) or not share:
            held = {(2 * place + 1) * len(group) // (2 * count) for place in range(count)}
            training.append([crop for place, crop in enumerate(group) if place not in held])
            validation.append([group[place] for place in sorted(held)])
        else:
            strips = [_strips(crop, share, LEAST_SIDE * scale) for crop in group]
            training.append([parts[0] for parts in strips])
            validation.append([strip for parts in strips for strip in parts[1:]])
    return training, [group for group in validation if group]


def _strips(crop: Array, share: float, least: int) -> list[Array]:
    """Cut across its longer side, unless it is too short for two parts."""
    crop = crop if crop.shape[1] >= crop.shape[2] else crop.swapaxes(1, 2)
    length = crop.shape[1]
    cuts = [length - max(round(share * length), least)] if length >= 2 * least else []
    return [crop[:, start:stop] for start, stop in pairwise([0, *cuts, length])]
