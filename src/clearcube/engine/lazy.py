"""Cells as the chunks of a Dask array, which are computed when they are asked for."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clearcube.engine.stream import CellTask, tuned_for_cells
from clearcube.methods.contract import Footprint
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
    scenes: Sequence[Scene], task: CellTask[list[Block]], footprint: Footprint, profiles: Sequence[Profile]
) -> list[Any]:
    """An array for each block that the task gives. A chunk depends only on the input's chunks around it."""
    from dask.array.core import Array as DaskArray
    from dask.highlevelgraph import HighLevelGraph

    whole, name = scenes[0].profile.grid.window, f"clearcube-{uuid.uuid4().hex}"
    rows = whole.split(footprint.cell)
    sides = tuple(row[0].shape[0] for row in rows), tuple(cell.shape[1] for cell in rows[0])
    tops, lefts = (np.cumsum([0, *lengths]) for lengths in sides)
    parts: list[Any] = [unwrapped(scene.read) for scene in scenes]
    sources = [source.array.data.rechunk((-1, *sides)) for source, _ in parts]

    graph: dict[Any, Any] = {f"{name}-job": _Job(task, [hides for _, hides in parts])}
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            context = cell.grown(footprint.halo, whole)
            down, across = _touched(tops, context.top, context.bottom), _touched(lefts, context.left, context.right)
            near = [[[(source.name, 0, m, n) for n in across] for m in down] for source in sources]
            corner = Window(int(tops[down[0]]), int(lefts[across[0]]), 0, 0)
            graph[name, i, j] = partial(_Job.run, cell=cell, context=context, corner=corner), f"{name}-job", near
    cells = HighLevelGraph.from_collections(name, graph, sources)

    def picked(index: int, profile: Profile) -> Any:
        own, pick = f"{name}-{index}", partial(_values, index)
        layer = {(own, 0, i, j): (pick, (name, i, j)) for i in range(len(rows)) for j in range(len(rows[0]))}
        both = HighLevelGraph({**cells.layers, own: layer}, {**cells.dependencies, own: {name}})
        chunks = (len(profile.bands),), *(tuple(side * footprint.scale for side in each) for each in sides)
        return DaskArray(both, own, chunks, profile.encoding.dtype)

    return [picked(index, profile) for index, profile in enumerate(profiles)]


def _touched(edges: Array, start: int, stop: int) -> range:
    return range(edges.searchsorted(start, "right") - 1, edges.searchsorted(stop))


def _values(index: int, blocks: list[Block]) -> Array:
    return blocks[index].values


@dataclass(frozen=True)
class _Job:
    task: CellTask[list[Block]]
    hides: list[list[Hide]]

    def run(self, chunks: list[Any], *, cell: Window, context: Window, corner: Window) -> list[Block]:
        blocks = []
        for near, hides in zip(chunks, self.hides, strict=True):
            block = Block(np.block(near)).crop(context.within(corner))
            for hide in hides:
                block = hide(block, context)
            blocks.append(block)
        with tuned_for_cells():
            return self.task(blocks, context, cell.within(context))
