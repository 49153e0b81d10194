"""Cells through threads or a cluster. One thread gets the results, in order."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Generic, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from clearcube.engine.budget import Progress, Resources, Schedule, schedule
from clearcube.methods.contract import Tiling
from clearcube.raster import Array
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Destination, Scene
from clearcube.raster.window import Window

T = TypeVar("T")
CellTask = Callable[[list[Block], Window, Window], T]
"""Gets each scene's cell with its halo, where that lies in the first scene, and where the cell lies in that."""


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


class _Tuning:
    """Dask's threads enter and leave in any order, so the first sets the limits and the last lifts them."""

    lock, users, limits = threading.Lock(), 0, ExitStack()


@contextmanager
def tuned_for_cells() -> Iterator[None]:
    """BLAS and torch on one thread: cells share the cores better, and the result no longer depends on their number."""
    with _Tuning.lock:
        if not _Tuning.users:
            # glibc keeps freed blocks up to the largest it has seen, which spares each temporary its page faults.
            np.empty(31 * 2**20, np.uint8)
            _Tuning.limits.enter_context(_libraries().limit(limits=1, user_api="blas"))
        if (torch := sys.modules.get("torch")) and (threads := torch.get_num_threads()) > 1:
            _Tuning.limits.callback(torch.set_num_threads, threads)
            torch.set_num_threads(1)
        _Tuning.users += 1
    try:
        yield
    finally:
        with _Tuning.lock:
            _Tuning.users -= 1
            if not _Tuning.users:
                _Tuning.limits.close()


def stream(
    scenes: Sequence[Scene],
    task: CellTask[T],
    plan: Schedule,
    halo: int,
    take: Callable[[Window, list[T]], object],
    progress: Progress | None,
) -> None:
    """Run the task on every cell, and hand `take` each tile's window with its cells' results, left to right."""
    tiles, total = _Tiles(scenes, task, halo), scenes[0].profile.grid.window.area
    done = total - sum(_joined(cells).area for cells in plan.tiles)
    results = plan.cluster.map(tiles, plan.tiles) if plan.cluster else _in_threads(tiles, plan)
    with tuned_for_cells(), closing(results):
        for cells in plan.tiles:
            take(_joined(cells), next(results))
            done += _joined(cells).area
            if progress:
                progress(done, total)


def _joined(cells: list[Window]) -> Window:
    return cells[0]._replace(right=cells[-1].right)


@dataclass(frozen=True)
class _Tiles(Generic[T]):
    scenes: Sequence[Scene]
    task: CellTask[T]
    halo: int

    def read(self, cells: list[Window]) -> Iterator[Callable[[], T]]:
        """Reads a tile in one piece, and gives each cell's work."""
        whole, *_ = wholes = [scene.profile.grid.window for scene in self.scenes]
        tiles = [_joined(cells).grown(self.halo, whole).covering(whole, own) for own in wholes]
        blocks = [scene.read(tile) for scene, tile in zip(self.scenes, tiles, strict=True)]
        for cell in cells:
            context = cell.grown(self.halo, whole)
            cropped = [
                block.crop(context.covering(whole, own).within(tile))
                for block, own, tile in zip(blocks, wholes, tiles, strict=True)
            ]
            yield partial(self.task, cropped, context, cell.within(context))

    def __call__(self, cells: list[Window]) -> list[T]:
        with tuned_for_cells():
            return [work() for work in self.read(cells)]


def _in_threads(tiles: _Tiles[T], plan: Schedule) -> Generator[list[T], None, None]:
    """The caller's thread reads, no further ahead than the workers need."""
    if [len(cells) for cells in plan.tiles] == [1]:  # a thread would cost more than many a small cell
        yield [work() for work in tiles.read(plan.tiles[0])]
        return
    pending: deque[list[Future[T]]] = deque()
    pool = ThreadPoolExecutor(plan.workers)
    try:
        for cells in plan.tiles:
            pending.append(list(map(pool.submit, tiles.read(cells))))
            while sum(map(len, pending)) - len(pending[0]) >= plan.workers:
                yield [future.result() for future in pending.popleft()]
        while pending:
            yield [future.result() for future in pending.popleft()]
    finally:
        pool.shutdown(cancel_futures=True)


def plain_tiling(bands: int) -> Tiling:
    """Of a task that runs no method."""
    return Tiling(256 if bands <= 64 else 128 if bands <= 480 else 32, 0, 0)


def map_reduce(
    scenes: Sequence[Scene],
    task: CellTask[T],
    combine: Callable[[T, T], T],
    halo: int,
    resources: Resources,
    method: Tiling | None = None,
) -> T:
    """The task's results on all cells, combined in a fixed order. The task may also run a method."""
    bands = len(scenes[0].profile.bands)
    method = method or plain_tiling(bands)
    tiling = method._replace(halo=method.halo + halo, pixel_bytes=method.pixel_bytes + 64 * bands)
    total: list[T] = []

    def take(_: Window, results: list[T]) -> None:
        for result in results:
            total[:] = [combine(total[0], result) if total else result]

    plan = schedule(scenes, tiling, 0, resources)
    stream(scenes, task, plan, tiling.halo, take, resources.progress)
    return total[0]


def write_out(
    scenes: Sequence[Scene],
    task: CellTask[list[Block]],
    plan: Schedule,
    tiling: Tiling,
    destination: Destination,
    progress: Progress | None,
) -> None:
    """Run a task that gives one block for each sink, on the cells that the destination lacks."""

    def write(tile: Window, cells: list[list[Block]]) -> None:
        for sink, blocks in zip(destination.sinks, zip(*cells, strict=True), strict=True):
            sink.write(tile.scaled(tiling.scale), _side_by_side(blocks))

    def reached(done: int, total: int) -> None:
        destination.reached(done)
        if progress:
            progress(done, total)

    stream(scenes, task, plan.after(destination.done), tiling.halo, write, reached)


def _side_by_side(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    masks: list[Array] = [block.hidden for block in blocks if block.hidden is not None]
    return Block(np.dstack([block.values for block in blocks]), np.dstack(masks) if masks else None)
