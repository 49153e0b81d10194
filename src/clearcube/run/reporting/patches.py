"""What a page holds of its layers: all of them if they fit, and else an overview and some parts at full resolution."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter

from clearcube.engine.budget import Resources, schedule
from clearcube.engine.stream import stream
from clearcube.methods.contract import Tiling
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.report.packing import packed

_BYTES = 14_000_000  # of all patches, as text
_WHOLE_SAMPLES, _OVERVIEW_SAMPLES, _PART_SAMPLES = 10_000_000, 3_000_000, 1_600_000
_OVERVIEW_SIDES = 300, 1400  # the least that it is to have before it gives up bands, and the most
_MOST_PARTS, _PART_SIDE = 6, 384


@dataclass(frozen=True)
class Patches:
    packed: list[dict[str, Any]]
    sample: Array
    """(band, value): some of the last layers' values, for the pictures' stretch."""

    @classmethod
    def of(
        cls, layers: Sequence[Scene], favourites: Sequence[int], pairs: Sequence[int], resources: Resources
    ) -> "Patches":
        """The layers lie on one grid. The overview has as many of the `favourites` among the bands as fit.

        The parts lie where the layers at the places `pairs` differ most from one to the next.
        """
        whole, count = layers[0].profile.grid.window, len(layers[0].profile.bands)
        quanta = _quanta(layers)

        def part(window: Window) -> tuple[dict[str, Any], Array]:
            values = np.stack([layer.profile.physical(layer.read(window)) for layer in layers])
            shown = values[list(pairs[1:] or pairs)].swapaxes(0, 1).reshape(count, -1)
            return packed(values, window, range(count), quanta), shown[:, :: shown.shape[1] // 5000 + 1].copy()

        if len(layers) * count * whole.area <= _WHOLE_SAMPLES:
            patch, sample = part(whole)
            if len(patch["bytes"]) <= _BYTES:
                return cls([patch], sample)
        room = max(_OVERVIEW_SAMPLES // (len(layers) * min(whole.area, _OVERVIEW_SIDES[0] ** 2)), 3)
        bands = sorted(list(dict.fromkeys([*favourites, *evenly(count, room)]))[:room])
        shrink = math.sqrt(len(layers) * len(bands) * whole.area / _OVERVIEW_SAMPLES)
        block = math.ceil(max(shrink, max(whole.shape) / _OVERVIEW_SIDES[1]))
        means = np.stack([_overview(layer, bands, block, resources) for layer in layers])
        patches = [packed(means, whole, bands, quanta[bands] * (block == 1), block)]
        if block == 1 and len(bands) == count:
            return cls(patches, means[pairs[-1]].reshape(count, -1))
        side = int(np.clip(math.isqrt(_PART_SAMPLES // (len(layers) * count)), 2, _PART_SIDE))
        samples: list[Array] = []
        for window in _most_changed(_change(layers, pairs, bands, means, block, resources), block, side, whole):
            patch, sample = part(window)
            if samples and sum(len(each["bytes"]) for each in [*patches, patch]) > _BYTES:
                break
            patches.append(patch)
            samples.append(sample)
        sample = np.hstack(samples)
        places = np.linspace(0, means[0, 0].size * len(pairs) - 1, sample.shape[1]).astype(int)
        sample[bands, ::2] = means[list(pairs)].swapaxes(0, 1).reshape(len(bands), -1)[:, places[::2]]
        return cls(patches, sample)


def evenly(count: int, most: int) -> list[int]:
    return sorted({round(place) for place in np.linspace(0, count - 1, min(count, most))})


def light_tiling(samples: int, multiple: int = 1) -> Tiling:
    """For a pass with that many samples to a pixel. It must fit wherever the job did."""
    side = 2 ** int(np.clip(np.log2(2**20 / samples) / 2, 3, 9))
    return Tiling(math.ceil(side / multiple) * multiple, 0, 32 * samples)


def _quanta(layers: Sequence[Scene]) -> Array:
    """The step between each band's values, if all layers hold integers of one scale and offset, and else 0."""
    first = layers[0].profile.bands
    if any(layer.profile.encoding.dtype.kind == "f" for layer in layers):
        return np.zeros(len(first))
    units = np.array([[(band.scale, band.offset) for band in layer.profile.bands] for layer in layers])
    quanta: Array = abs(units[0, :, 0]) * (units == units[0]).all(axis=(0, 2))
    return quanta


def _overview(layer: Scene, bands: list[int], block: int, resources: Resources) -> Array:
    return _block_means([layer], lambda cube: cube[bands], len(bands), block, resources)


def _change(
    layers: Sequence[Scene], pairs: Sequence[int], bands: list[int], means: Array, block: int, resources: Resources
) -> Array:
    """For each block, the squared change in units of each band's variance."""
    known = np.ma.masked_invalid(means[pairs[-1]].astype(float))
    spread = known.std(axis=(1, 2), keepdims=True).filled(0)
    weights = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)

    def squared(*cubes: Array) -> Array:
        squares: Array = (np.nan_to_num(np.diff(cubes, axis=0) * weights).clip(-1e3, 1e3) ** 2).sum(axis=(0, 1))
        return squares[None]

    if len(pairs) == 2 and block > 1:  # noise and fine detail do not show in the means
        both = [layers[place] for place in pairs]
        change = _block_means(both, lambda *cubes: squared(*(cube[bands] for cube in cubes)), 1, block, resources)
    else:
        change = squared(*means[list(pairs)])
    with_data: Array = change[0] + 1e-9 * ~known.mask.all(axis=0)
    return with_data


def _block_means(
    layers: Sequence[Scene], measure: Callable[..., Array], count: int, block: int, resources: Resources
) -> Array:
    """Of the `count` images that `measure` makes of the layers' physical values, in one pass."""
    whole, bands = layers[0].profile.grid.window, len(layers[0].profile.bands)
    means = np.empty((count, *whole.coarsened(block).shape), np.result_type("f4", layers[0].profile.encoding.dtype))

    def task(blocks: list[Block], cell: Window, _: Window) -> tuple[Window, Array]:
        images = measure(*(layer.profile.physical(each) for layer, each in zip(layers, blocks, strict=True)))
        sums, counts = np.nan_to_num(images), ~np.isnan(images)
        for axis, size in enumerate(cell.shape, 1):
            sums, counts = (np.add.reduceat(each, range(0, size, block), axis, float) for each in (sums, counts))
        return cell.coarsened(block), sums / np.where(counts, counts, np.nan)

    def take(_: Window, cells: list[tuple[Window, Array]]) -> None:
        for place, values in cells:
            means[place.slices] = values

    stream(layers, task, schedule(layers, light_tiling(bands, block), 0, resources), 0, take, None)
    return means


def _most_changed(change: Array, block: int, side: int, whole: Window) -> list[Window]:
    """Windows that do not overlap, the most changed first."""
    shape = np.minimum(side, whole.shape)
    reach = -(-shape // block)
    score = uniform_filter(change.astype(float), reach, mode="constant")
    windows: list[Window] = []
    while len(windows) < _MOST_PARTS and (score.max() > 0 or not windows):
        centre = (np.array(np.unravel_index(score.argmax(), score.shape)) + 0.5) * block
        top, left = np.clip(centre - shape / 2, 0, np.subtract(whole.shape, shape)).astype(int).tolist()
        window = Window(top, left, top + int(shape[0]), left + int(shape[1]))
        windows += [window] * (not any(map(window.overlap, windows)))
        score[window.grown(side // 2 + block, whole).coarsened(block).slices[1:]] = 0
    return windows
