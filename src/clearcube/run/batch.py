"""Many scenes in one call. A scene that fails does not stop the others."""

import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from clearcube.engine.budget import RESERVE, Progress, Resources, schedule
from clearcube.errors import BatchError, ClearcubeError, ClusterError, OptionError
from clearcube.io.folders import SUFFIXES, expanded, result_name
from clearcube.io.location import Location
from clearcube.io.staging import Journal
from clearcube.run.scenes import Paths, Restoration
from clearcube.run.units import Unit, output_folders, unfinished, write
from clearcube.sources.types import FilePath

_STEPS = 1000  # of progress, for each scene


class _Planned(NamedTuple):
    """It keeps no file open."""

    unit: Unit
    memory: int | None
    """What it takes on one thread, if it has too few cells for all of them."""


def run_batch(restoration: Restoration, given: list[FilePath], folders: Paths, resources: Resources) -> list[Path]:
    """All names are checked before any work is done."""
    if folders.out is None:
        raise OptionError(f"{Location.of(given[0])}: several scenes need a folder out; give `out`")
    for folder in map(Path, filter(None, folders)):
        if folder.suffix.lower() in (*SUFFIXES, ".html") and not folder.is_dir():
            raise OptionError(f"{folder}: names a file, but there are several scenes; give a folder to write to")
    sources = expanded(given, strict=False)
    failures: dict[Location, ClearcubeError] = {}
    planned: dict[Location, _Planned] = {}
    inputs = list(map(str, sources))

    def attempt(step: Callable[[Location, Resources], None], source: Location, share: Resources) -> None:
        try:
            step(source, share)
        except ClusterError:
            raise
        except ClearcubeError as error:
            failures[source] = error

    def plan(source: Location, share: Resources) -> None:
        scene = restoration.reading.open(source)
        inputs.extend(scene.files)
        job, name = restoration.job(scene), Path(result_name(source, scene))
        inputs.extend(job.files)
        name = name.with_suffix(".tif") if restoration.writing.cog else name
        names = name, name.with_suffix(".tif"), name.with_suffix(".html")
        paths = Paths(*(folder and Path(folder, own) for folder, own in zip(folders, names, strict=True)))
        widest = 12 * len(job.inputs[-1].profile.bands)  # a result in doubles, and a residual
        alone = schedule(job.inputs, job.tiling, widest, replace(share, workers=1, memory=sys.maxsize))
        small = sum(map(len, alone.tiles)) < 2 * share.workers and not share.cluster
        planned[source] = _Planned(restoration.unit(source, job, paths), alone.memory if small else None)

    def restore(source: Location, share: Resources) -> None:
        scene, unit = restoration.reading.open(source), planned[source].unit
        job = restoration.job(scene)
        if source in missing:
            write(restoration.to_files(job, unit), [unit], share, journal, overwrite=restoration.writing.overwrite)
        if unit.page:
            with one_report:
                restoration.report(unit.page.data, scene, job, unit.result, share, again=source not in missing)

    with output_folders(map(Path, filter(None, folders))):
        for source in sources:
            attempt(plan, source, resources)
        journal, one_report = Journal(Path(folders.out)), threading.Lock()
        units = {source: each.unit for source, each in planned.items()}
        missing = set(unfinished(units, journal, inputs, overwrite=restoration.writing.overwrite))
        tally = _Tally(resources.progress, len(planned))
        small = {source: each.memory for source, each in planned.items() if each.memory}
        threads = min(resources.workers, len(small), (resources.memory - RESERVE) // max(small.values(), default=1))
        if threads > 1:
            alone = replace(resources, workers=1)
            _side_by_side(lambda source: attempt(restore, source, tally.share(alone)), list(small), threads)
        for source in (source for source in planned if threads < 2 or source not in small):
            attempt(restore, source, tally.share(resources))
        results = [unit.result for source, unit in units.items() if source not in failures]
        if failures:
            raise BatchError({source.given: failures[source] for source in sources if source in failures}, results)
    journal.close()
    return results


def _side_by_side(work: Callable[[Location], None], sources: Sequence[Location], threads: int) -> None:
    pool = ThreadPoolExecutor(threads)
    try:
        for future in [pool.submit(copy_context().run, work, source) for source in sources]:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)


class _Tally:
    """The progress of scenes that may run at once. A scene counts as done once a later one begins on its thread."""

    def __init__(self, progress: Progress | None, scenes: int) -> None:
        self.progress, self.total, self.done, self.lock = progress, _STEPS * scenes, 0, threading.Lock()
        self.current: dict[int, int] = {}

    def share(self, resources: Resources) -> Resources:
        thread = threading.get_ident()
        with self.lock:
            self.done += _STEPS - self.current.get(thread, _STEPS)
            self.current[thread] = 0

        def progress(done: int, total: int) -> None:
            with self.lock:
                self.done += (steps := _STEPS * done // total) - self.current[thread]
                self.current[thread] = steps
                if self.progress:
                    self.progress(self.done, self.total)

        return replace(resources, progress=progress)
