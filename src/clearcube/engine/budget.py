"""How much may run at once."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from numbers import Integral
from typing import NamedTuple

from clearcube.engine.cluster import Cluster
from clearcube.errors import OptionError
from clearcube.methods.contract import Tiling
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

Progress = Callable[[int, int], None]
"""Gets the pixels done, and their total."""

DEFAULT_MEMORY = "1.5GiB"
RESERVE = 160 * 2**20  # the interpreter, the libraries and GDAL's cache
_LARGEST_TILE = 2**28  # bytes: longer reads are no faster
_TASKS_EACH = 32
_ALLOCATOR = 1.15  # freed memory is not all given back at once


@dataclass(frozen=True)
class Resources:
    workers: int
    memory: int
    progress: Progress | None = None
    cluster: Cluster | None = None

    @classmethod
    def parse(cls, workers: int | None, memory: int | str | None, progress: Progress | None = None) -> "Resources":
        if workers is None:
            workers = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if not isinstance(workers, Integral) or workers < 1:
            raise OptionError(f"--workers is {workers!r}; give a whole number, 1 or more")
        text = DEFAULT_MEMORY if memory is None else str(memory)
        size = re.fullmatch(r"(\d{1,18}(?:\.\d*)?)\s*(?:([kmgt])(i?)b?|b?)", text.strip().lower())
        if not size:
            raise OptionError(f"--memory is {text[:40]!r}; give a size such as 800MiB or 4GB")
        unit = (1024 if size[3] else 1000) ** " kmgt".index(size[2] or " ")
        return cls(int(workers), int(float(size[1]) * unit), progress)

    def share(self, before: int, count: int, total: int) -> "Resources":
        """For `count` of a run's `total` units, after `before` others: their progress counts as part of the whole's."""
        whole = self.progress
        return replace(self, progress=whole and (lambda done, all: whole(before * all + count * done, total * all)))


class Schedule(NamedTuple):
    tiles: list[list[Window]]
    """Each tile is a run of cells along a row, read and written in one piece."""
    workers: int
    memory: int
    """What it takes, besides the reserve."""
    cluster: Cluster | None = None

    def after(self, done: int) -> "Schedule":
        """Without the cells that make up the first `done` pixels."""
        ends = accumulate(cell.area for tile in self.tiles for cell in tile)
        tiles = [[cell for cell in tile if next(ends) > done] for tile in self.tiles]
        return self._replace(tiles=list(filter(None, tiles)))


def schedule(scenes: Sequence[Scene], tiling: Tiling, result_bytes: int, resources: Resources) -> Schedule:
    """As many workers, and then as long tiles, as the budget allows. `result_bytes` are for one pixel of the result."""
    whole = scenes[0].profile.grid.window
    rows = whole.split(tiling.cell)
    stored = sum((scene.profile.pixel_bytes + scene.gap_bands) * scene.profile.grid.window.area for scene in scenes)
    stored_bytes = -(-stored // whole.area)
    fixed = RESERVE + tiling.held_bytes + sum(scene.resident_bytes for scene in scenes)
    fixed += max(scene.decoding_bytes for scene in scenes)
    areas = [(cell.grown(tiling.halo, whole).area, cell.area * tiling.scale**2) for row in rows for cell in row]
    held = sorted((read * stored_bytes + made * result_bytes for read, made in areas), reverse=True)
    used = sorted((read * tiling.pixel_bytes + made * tiling.fine_bytes for read, made in areas), reverse=True)

    def need(workers: int, run: int) -> float:
        # Each worker has a cell waiting, and one tile each is being read, worked on and written.
        work = sum(used[:workers]) + sum(held[: 2 * workers]) + 3 * sum(held[:run])
        return fixed + _ALLOCATOR * max(work, tiling.fit_bytes)

    if need(1, 1) > resources.memory:
        raise OptionError(
            f"{scenes[0].name}: does not fit the memory budget; pass --memory {need(1, 1) // 2**20 + 1:.0f}MiB or more"
        )
    workers = run = 1
    while workers < min(resources.workers, len(areas)) and need(workers + 1, 1) <= resources.memory:
        workers += 1
    longest = min(len(rows[0]), _LARGEST_TILE // held[0])
    if resources.cluster:  # a tile is then one task, and there must be enough to share
        longest = min(longest, len(areas) // (_TASKS_EACH * resources.cluster.threads))
    while run < longest and need(workers, run + 1) <= resources.memory:
        run += 1
    tiles = [row[start : start + run] for row in rows for start in range(0, len(row), run)]
    return Schedule(tiles, workers, int(need(workers, run)) - RESERVE, resources.cluster)
