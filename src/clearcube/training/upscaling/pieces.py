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
"""For each of the user's sources, its pieces: (band, row, column), in single precision and without gaps."""

Prepare = Callable[[Array], list[Array]]

_FARTHEST_ZERO = 1000  # contrasts: beyond it, single precision would blur the data
LEAST_SIDE = 4  # coarse pixels
_SIDE = 256  # of a piece of a scene that does not fit whole
_RESERVE = 700 * 2**20  # torch, the batches, and one scene being prepared
_MOST_SAMPLES = 2**24  # from one read of a scene


def gather(groups: Sequence[Sequence[Callable[[], Scene]]], scale: int, memory: int, prepare: Prepare) -> Groups:
    """Every scene whole if the budget allows, and else the same share of each. One scene is open at a time."""
    if not groups:
        raise OptionError("there is nothing to train on; give a raster or a folder of them")
    sizes = [math.prod(opener().profile.shape) for group in groups for opener in group]
    if memory < _RESERVE + 4 * min(sum(sizes), _MOST_SAMPLES):
        raise OptionError(f"training does not fit the memory budget; pass --memory {_RESERVE // 2**20 + 64}MiB or more")
    share = min((memory - _RESERVE) / 4 / sum(sizes), 1)
    gathered: Groups = []
    for group in groups:
        pieces: list[Array] = []
        allowance = 0.0
        for scene in (opener() for opener in group):
            allowance += share * math.prod(scene.profile.shape)
            if allowance > 0:  # a piece may take more than its scene's share, which later scenes then go without
                found = _pieces(scene, scale, math.ceil(allowance), prepare)
                pieces += found
                allowance -= sum(piece.size for piece in found)
        if not pieces:
            side = LEAST_SIDE * scale
            raise InputError(f"{scene.name}: has no {side} x {side} pixels of data that varies; give a larger scene")
        gathered.append(pieces)
    return gathered


def _pieces(scene: Scene, scale: int, samples: int, prepare: Prepare) -> list[Array]:
    bands, rows, columns = scene.profile.shape
    if min(rows, columns) < LEAST_SIDE * scale:
        return []
    try:
        windows = SceneInput(scene).sample(min(_SIDE, math.isqrt(_MOST_SAMPLES // bands)), samples)
    except NoDataError:
        return []
    return prepare(windows[..., : windows.shape[2] // scale * scale, : windows.shape[3] // scale * scale])


def in_contrasts(windows: Array, sensor: Sensor, *, centred: bool = True) -> list[Array]:
    """Without flat bands, and in the units in which the network will meet their reductions."""
    units = Units.of(windows)
    if not units.varies.any():
        return []
    pieces = [units.apply(window)[units.varies] for window in windows]
    coarse = Units.of(np.stack([sensor.observe(piece) for piece in pieces]))
    for piece in pieces:
        if not centred:
            piece += (units.centre / units.contrast)[units.varies].clip(-_FARTHEST_ZERO, _FARTHEST_ZERO)
        piece /= np.maximum(coarse.contrast, 0.1)  # a pattern that the reduction erases must not grow without bound
    return pieces


def split(groups: Groups, share: float, scale: int) -> tuple[Groups, Groups]:
    """What to train on and what to validate on: whole pieces if there are enough, and else a strip of each."""
    counts = [min(round(share * len(group)), len(group) - 1) for group in groups]
    training, validation = [], []
    for group, count in zip(groups, counts, strict=True):
        if any(counts) or not share:
            held = {(2 * place + 1) * len(group) // (2 * count) for place in range(count)}
            training.append([piece for place, piece in enumerate(group) if place not in held])
            validation.append([group[place] for place in sorted(held)])
        else:
            strips = [_strips(piece, share, LEAST_SIDE * scale) for piece in group]
            training.append([parts[0] for parts in strips])
            validation.append([strip for parts in strips for strip in parts[1:]])
    return training, [group for group in validation if group]


def _strips(piece: Array, share: float, least: int) -> list[Array]:
    """Cut across its longer side, unless it is too short for two parts."""
    piece = piece if piece.shape[1] >= piece.shape[2] else piece.swapaxes(1, 2)
    length = piece.shape[1]
    cuts = [length - max(round(share * length), least)] if length >= 2 * least else []
    return [piece[:, start:stop] for start, stop in pairwise([0, *cuts, length])]
