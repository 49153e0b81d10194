"""Coarse scenes as they come. The first one's own pixels become the blocks, so that none of them is resampled."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.ops.blocks import NODE_STEP, Blocks, means_of, node_places
from clearcube.raster import Array
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.sources.placing import Placing

logger = logging.getLogger(__name__)

_LEAST_RATIO, _LARGEST_RATIO = 1.5, 500
_STRIP_SAMPLES = 2**22
_POINTS_ACROSS = 6  # a block, at which a scene on another grid is looked up
_POINTS_SIDE = 512


class Lattice(NamedTuple):
    """The blocks, and how the coarse scenes are brought onto them."""

    blocks: Blocks
    placing: Placing
    factor: float
    """How many of the first scene's pixels span a block."""

    @classmethod
    def of(cls, scenes: Sequence[Scene], placing: Placing, ratio: float | None, most: int) -> "Lattice":
        """From the scenes of one date, with no more than about `most` blocks."""
        scene, nodes = next(_overlapping(scenes, placing))
        size = _pixel_size(nodes)
        phase = np.zeros(2)
        if ratio is None:
            ratio, phase = (size, phase) if size >= _LEAST_RATIO else _resampled(scene, nodes, size)
        if not _LEAST_RATIO <= ratio <= _LARGEST_RATIO:
            raise OptionError(
                f"{scene.name}: {ratio:g} fine pixels span one of its own; "
                f"that --ratio must be from 2 to {_LARGEST_RATIO}"
            )
        if np.isnan(nodes).any():  # its pixels are torn apart, as sinusoidal ones are at 180 degrees
            return cls(Blocks.squares(placing.part, max(ratio, math.sqrt(placing.part.area / most))), placing, 1)
        factor = 1 if size >= _LEAST_RATIO > ratio / size else ratio / size
        factor = round(factor) if abs(factor - round(factor)) < 0.01 * factor else factor
        blocks = _spanning((nodes - phase[:, None, None]) / factor, placing.part)
        if (merged := math.ceil(math.sqrt(math.prod(blocks.shape) / most))) > 1:
            logger.warning(
                "%s: the fine images are so large that its pixels are averaged %d by %d", scene.name, merged, merged
            )
            blocks = _spanning((nodes - phase[:, None, None]) / (factor := factor * merged), placing.part)
        return cls(blocks, placing, factor)

    def image(self, scenes: Sequence[Scene]) -> Array:
        """The mosaic of one date's scenes, in physical units. Only what is needed is read."""
        dtype = np.result_type(np.float32, *(scene.profile.encoding.dtype for scene in scenes))
        sums, areas = totals = np.zeros((2, len(scenes[0].profile.bands), *self.blocks.shape), dtype)
        for scene, nodes in _overlapping(scenes, self.placing):
            corners = (nodes - self.factor * self.blocks.nodes).reshape(2, -1)
            on_lattice = np.ptp(corners, axis=1).max() < 0.05 * self.factor
            for part, more in self._read(scene, corners.mean(axis=1)) if on_lattice else self._looked_up(scene, nodes):
                totals[:, *part.slices] += more
        return means_of(sums, areas)

    def _read(self, scene: Scene, corner: Array) -> Iterator[tuple[Window, Array]]:
        """A scene whose rows and columns are the blocks'. These start at `corner` among its pixels."""
        corner = np.where(abs(corner - corner.round()) < 0.05, corner.round(), corner)
        end = corner + self.factor * np.array(self.blocks.shape)
        whole = Window(*map(math.floor, corner), *map(math.ceil, end))
        if not (window := whole.overlap(scene.profile.grid.window)):
            return
        squares = Blocks(self.blocks.shape, (node_places(whole) - (corner % 1)[:, None, None]) / self.factor)
        height = max(_STRIP_SAMPLES // (len(scene.profile.bands) * window.shape[1]), 1)
        for top in range(window.top, window.bottom, height):
            strip = window._replace(top=top, bottom=min(top + height, window.bottom))
            layers = _weighted(scene.profile.physical(scene.read(strip)))
            exact = self.factor == 1 and not (corner % 1).any()
            yield (strip.within(whole), layers) if exact else squares.sums(layers, strip.within(whole))

    def _looked_up(self, scene: Scene, nodes: Array) -> Iterator[tuple[Window, Array]]:
        """A scene on another grid: its nearest pixels at points all over the fine images, averaged as those are."""
        own, grid = Blocks(scene.profile.grid.window.shape, nodes), scene.profile.grid
        step = max(int(self.blocks.ratio / _POINTS_ACROSS), 1)
        points = Window(0, 0, *self.placing.part.shape).coarsened(step)
        lines = node_places(points) * step
        blocks = Blocks(self.blocks.shape, self.blocks.places(lines[0, :, 0], lines[1, 0]))
        for cell in (cell for row in points.split(_POINTS_SIDE) for cell in row):
            places = own.places(*((np.arange(*ends) + 0.5) * step for ends in (cell[::2], cell[1::2])))
            inside = ((places >= 0) & (places < np.reshape(grid.window.shape, (2, 1, 1)))).all(axis=0)
            if inside.any():
                rows, columns = places[:, inside].astype(int)
                window = Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
                cube = scene.profile.physical(scene.read(window))
                values = np.full((len(cube), *cell.shape), np.nan, cube.dtype)
                values[:, inside] = cube[:, rows - window.top, columns - window.left]
                yield blocks.sums(_weighted(values), cell)


def _weighted(cube: Array) -> Array:
    """(2, band, row, column): the values with 0 in the gaps, and 1 where there are any."""
    return np.array([np.where(known := cube == cube, cube, 0), known], cube.dtype)


def _overlapping(scenes: Sequence[Scene], placing: Placing) -> Iterator[tuple[Scene, Array]]:
    """The scenes that reach the fine images, each with the nodes' places in it."""
    found = [(scene, nodes) for scene in scenes for nodes in placing.nodes(scene)]
    if not found:
        raise InputError(f"{scenes[0].name}: does not overlap the fine images; check its georeferencing")
    return iter(found)


def _spanning(nodes: Array, part: Window) -> Blocks:
    """Those of the blocks that the part lies on."""
    lines = (np.append(np.arange(0, size, NODE_STEP), size) for size in part.shape)
    places = Blocks((1, 1), nodes).places(*lines)
    first, last = np.floor(places.min(axis=(1, 2)) + 0.01), np.ceil(places.max(axis=(1, 2)) - 0.01)
    rows, columns = np.maximum(last - first, 1).astype(int).tolist()
    return Blocks((rows, columns), nodes - first[:, None, None])


def _pixel_size(nodes: Array) -> float:
    """The side, in fine pixels, of a square as large as one of the scene's pixels."""
    (a, c), (b, d) = np.diff(nodes, axis=1)[..., 1:], np.diff(nodes, axis=2)[:, 1:]
    areas = abs(a * d - b * c)
    return float(NODE_STEP / np.sqrt(np.median(areas[areas > 0]))) if (areas > 0).any() else math.inf


def _resampled(scene: Scene, nodes: Array, size: float) -> tuple[float, Array]:
    """For a scene with pixels as small as the fine ones: the ratio, and where among them one of the sensor's starts."""
    grid = scene.profile.grid
    row, column = np.clip(np.nanmedian(nodes, axis=(1, 2)), 0, grid.window.shape).astype(int).tolist()
    middle = Window(row, column, row, column).grown(256, grid.window)
    values = scene.floats(middle)
    steps = [np.diff(values.swapaxes(1, 2)), np.diff(values)]
    edges = [np.nonzero((abs(each) > 0).any(axis=0)) for each in steps]
    runs = np.hstack([np.diff(place)[np.diff(line) == 0] for line, place in edges])
    if len(runs) and (runs == 1).mean() < 0.2:  # nearest neighbour repeats each pixel
        run = round(float(np.median(runs)))
        starts = [
            np.bincount((place + 1 + start) % run, minlength=1)
            for (_, place), start in zip(edges, middle, strict=False)
        ]
        return size * run, np.array([counts.argmax() for counts in starts], float)
    # Interpolation bends one way and then the other, one of the sensor's pixels apart.
    bends = [np.nan_to_num(np.diff(each)) for each in steps]
    lags = range(max(min(middle.shape) // 2, 2))
    likeness = np.array(
        [sum(np.vdot(each[..., lag:], each[..., : each.shape[-1] - lag]) for each in bends) for lag in lags]
    )
    dips = np.flatnonzero((likeness[3:-1] < min(likeness[3:].min(initial=0) / 20, 0)) & (np.diff(likeness[3:]) > 0)) + 3
    if len(dips) and likeness[1:3].sum() > -0.4 * likeness[0]:  # noise has -0.5, and rounding comes close
        lag = int(dips[0])
        logger.warning(
            "%s: was resampled; taking its sensor's pixel as %d fine ones, which --ratio can change",
            scene.name,
            size * lag,
        )
        return size * lag, np.zeros(2)
    raise OptionError(
        f"{scene.name}: has pixels as small as the fine ones; give --ratio, how many span one of the sensor's"
    )
