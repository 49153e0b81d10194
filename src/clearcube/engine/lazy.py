"""Cells as the chunks of a Dask array, which are computed when they are asked for."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clearcube.engine.stream import CellTask, tuned_for_cells
from clearcube.methods.contract import Tiling
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.gaps import Hide, unwrapped
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Indexed, Scene
from clearcube.raster.window import Window


def is_lazy(scene: Scene) -> bool:
    source, _ = unwrapped(scene.read)
    return isinstance(source, Indexed) and source.array.chunks is not None


def lazily(
    scenes: Sequence[Scene], task: CellTask[list[Block]], tiling: Tiling, profiles: Sequence[Profile]
) -> list[Any]:
    """An array for each block that the task gives. A chunk depends only on the input's chunks around it."""
    from dask.array.core import Array as DaskArray
    from dask.highlevelgraph import HighLevelGraph

    whole, name = scenes[0].profile.grid.window, f"clearcube-{uuid.uuid4().hex}"
    rows = whole.split(tiling.cell)
    sides = tuple(row[0].shape[0] for row in rows), tuple(cell.shape[1] for cell in rows[0])
    sources = [_chunked(scene, whole, sides) for scene in scenes]
    edges = [[np.cumsum([0, *lengths]) for lengths in source.chunks[1:]] for source, _ in sources]

    graph: dict[Any, Any] = {f"{name}-task": _Chunks(task, [hides for _, hides in sources])}
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            context, near, places = cell.grown(tiling.halo, whole), [], []
            for scene, (source, _), (tops, lefts) in zip(scenes, sources, edges, strict=True):
                window = context.covering(whole, scene.profile.grid.window)
                down, across = _touched(tops, window.top, window.bottom), _touched(lefts, window.left, window.right)
                near.append([[(source.name, 0, m, n) for n in across] for m in down])
                places.append((window, Window(int(tops[down[0]]), int(lefts[across[0]]), 0, 0)))
            graph[name, i, j] = partial(_Chunks.run, core=cell.within(context), places=places), f"{name}-task", near
    cells = HighLevelGraph.from_collections(name, graph, [source for source, _ in sources])

    def picked(index: int, profile: Profile) -> Any:
        own, pick = f"{name}-{index}", partial(_values, index)
        layer = {(own, 0, i, j): (pick, (name, i, j)) for i in range(len(rows)) for j in range(len(rows[0]))}
        both = HighLevelGraph({**cells.layers, own: layer}, {**cells.dependencies, own: {name}})
        chunks = (len(profile.bands),), *(tuple(side * tiling.scale for side in each) for each in sides)
        return DaskArray(both, own, chunks, profile.encoding.dtype)

    return [picked(index, profile) for index, profile in enumerate(profiles)]


def _touched(edges: Array, start: int, stop: int) -> range:
    return range(edges.searchsorted(start, "right") - 1, edges.searchsorted(stop))


def _values(index: int, blocks: list[Block]) -> Array:
    return blocks[index].values


def _chunked(scene: Scene, whole: Window, sides: tuple[tuple[int, ...], ...]) -> tuple[Any, list[Hide]]:
    """A scene's stored values in chunks as large as the cells, and the steps that add its gaps."""
    from dask.array.core import from_array

    own = scene.profile.grid.window
    chunks = (-1, *(sides if own == whole else [max(sides[0][0] * own.bottom // whole.bottom, 1)] * 2))
    if not is_lazy(scene):
        return from_array(_Sliced(scene), chunks, name=False, meta=np.empty((0, 0, 0))), [_unpack]
    source: Any
    source, hides = unwrapped(scene.read)
    return source.array.data.rechunk(chunks), hides


@dataclass(frozen=True)
class _Sliced:
    """Any other scene as an array that Dask can slice. Its mask follows its bands, as more of them."""

    scene: Scene
    ndim = 3

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.scene.profile.encoding.dtype

    @property
    def shape(self) -> tuple[int, int, int]:
        bands, rows, columns = self.scene.profile.shape
        return 2 * bands, rows, columns

    def __getitem__(self, slices: tuple[slice, ...]) -> Array:
        _, rows, columns = slices
        values, hidden = self.scene.read(Window(rows.start, columns.start, rows.stop, columns.stop))
        return np.vstack([values, np.broadcast_to(False if hidden is None else hidden, values.shape)])


def _unpack(block: Block, _: Window) -> Block:
    values, hidden = np.split(block.values, 2)
    return Block(values, hidden != 0)


@dataclass(frozen=True)
class _Chunks:
    task: CellTask[list[Block]]
    hides: list[list[Hide]]

    def run(self, chunks: list[Any], *, core: Window, places: list[tuple[Window, Window]]) -> list[Block]:
        """`places` are each input's window, and the corner of its first chunk."""
        blocks = []
        for near, hides, (window, corner) in zip(chunks, self.hides, places, strict=True):
            block = Block(np.block(near)).crop(window.within(corner))
            for hide in hides:
                block = hide(block, window)
            blocks.append(block)
        with tuned_for_cells():
            return self.task(blocks, places[0][0], core)
