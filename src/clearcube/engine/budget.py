"""How much may run at once."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from clearcube.engine.cluster import Cluster
from clearcube.errors import OptionError
from clearcube.methods.contract import Footprint
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

Progress = Callable[[int, int], None]
"""Gets the pixels done, and their total."""

DEFAULT_MEMORY = "1.5GiB"
_RESERVE = 160 * 2**20  # the interpreter, the libraries and GDAL's cache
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
        if workers < 1:
            raise OptionError(f"--workers is {workers}; give 1 or more")
        text = DEFAULT_MEMORY if memory is None else str(memory)
        size = re.fullmatch(r"(\d+(?:\.\d*)?)\s*(?:([kmgt])(i?)b?|b?)", text.strip().lower())
        if not size:
            raise OptionError(f"--memory is {text!r}; give a size such as 800MiB or 4GB")
        unit = (1024 if size[3] else 1000) ** " kmgt".index(size[2] or " ")
        return cls(workers, int(float(size[1]) * unit), progress)


class Schedule(NamedTuple):
    tiles: list[list[Window]]
    """Each tile is a run of cells along a row, read and written in one piece."""
    workers: int
    cluster: Cluster | None = None

    def after(self, done: int) -> "Schedule":
        """Without the cells that make up the first `done` pixels."""
        ends = accumulate(cell.area for tile in self.tiles for cell in tile)
        tiles = [[cell for cell in tile if next(ends) > done] for tile in self.tiles]
        return self._replace(tiles=list(filter(None, tiles)))


def schedule(scenes: Sequence[Scene], footprint: Footprint, result_bytes: int, resources: Resources) -> Schedule:
    """As many workers, and then as long tiles, as the budget allows. `result_bytes` are for one pixel of the result."""
    whole = scenes[0].profile.grid.window
    rows = whole.split(footprint.cell)
    stored_bytes = sum(scene.profile.pixel_bytes + scene.gap_bands for scene in scenes)
    fixed = _RESERVE + footprint.held_bytes + sum(scene.resident_bytes for scene in scenes)
    areas = [(cell.grown(footprint.halo, whole).area, cell.area * footprint.scale**2) for row in rows for cell in row]
    held = sorted((read * stored_bytes + made * result_bytes for read, made in areas), reverse=True)
    used = sorted((read * footprint.pixel_bytes + made * footprint.fine_bytes for read, made in areas), reverse=True)

    def need(workers: int, run: int) -> float:
        # Each worker has a cell waiting, and one tile each is being read, worked on and written.
        work = sum(used[:workers]) + sum(held[: 2 * workers]) + 3 * sum(held[:run])
        return fixed + _ALLOCATOR * max(work, footprint.fit_bytes)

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
    return Schedule(tiles, workers, resources.cluster)
