"""One scene, or many in one call."""

import logging
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from clearcube.api.inputs import FilePath, is_folder_of_scenes, is_path, listed
from clearcube.api.running import Job, Outputs
from clearcube.engine.budget import Progress, Resources
from clearcube.engine.cluster import find_cluster
from clearcube.errors import BatchError, ClearcubeError, OptionError
from clearcube.io.location import Location

logger = logging.getLogger(__name__)

_STEPS = 1000  # of progress, for each scene


def run_job(job: Job, scene: Any, outputs: Outputs, resources: Resources, scheduler: str | None) -> Any:
    with find_cluster(scheduler) as cluster:
        resources = replace(resources, cluster=cluster)
        if _is_batch(scene):
            return _run_batch(job, listed(scene), outputs, resources)
        return job.run(scene, outputs, resources)


def _is_batch(scene: object) -> bool:
    if is_path(scene):
        return is_folder_of_scenes(scene) or Location.of(scene).is_pattern
    return isinstance(scene, list | tuple) and bool(scene) and all(map(is_path, scene))


def _run_batch(job: Job, given: list[FilePath], folders: Outputs, resources: Resources) -> list[Path]:
    """A scene that fails does not stop the others. All names are checked before any work is done."""
    from clearcube.io.folders import SUFFIXES, expanded, result_name  # arrays need not wait for GDAL to load
    from clearcube.io.staging import Journal
    from clearcube.io.target import Target, check_targets, make_folder

    if folders.out is None:
        raise OptionError(f"{given[0]}: several scenes need a folder out; give `out`")
    for folder in map(Path, filter(None, astuple(folders))):
        if folder.suffix.lower() in (*SUFFIXES, ".html") and not folder.is_dir():
            raise OptionError(f"{folder}: names a file, but there are several scenes; give a folder to write to")
    sources, inputs = list(map(Path, expanded(given, strict=False))), []
    failures: dict[Path, ClearcubeError] = {}
    planned: dict[Path, tuple[Outputs, str | None]] = {}
    for source in sources:
        try:
            scene = job.open(source)
        except ClearcubeError as error:
            failures[source] = error
            inputs.append(str(source))
            continue
        name = Path(result_name(source, scene))
        name = name.with_suffix(".tif") if job.cog else name
        names = name, name.with_suffix(".tif"), name.with_suffix(".html")
        outputs = Outputs(*(each and Path(each, own) for each, own in zip(astuple(folders), names, strict=True)))
        planned[source] = outputs, job.key(source, scene, outputs)
        inputs += scene.files
    for folder in map(Path, filter(None, astuple(folders))) if planned else ():
        make_folder(folder)

    journal, targets, ours, finished = Journal(Path(folders.out)), [], [], set()
    for source, (outputs, key) in planned.items():
        scenes, pages = job.targets(outputs), [Target.for_page(Path(outputs.report))] if outputs.report else []
        made = [target for target in scenes if journal.has(target, key)]
        if made == scenes:
            finished.add(source)
            made += pages
        targets += scenes + pages
        ours += made
    check_targets(targets, inputs, overwrite=job.overwrite, ours=ours)
    if finished:
        logger.warning("%s: keeping the %d result(s) of an earlier run", folders.out, len(finished))

    results = []
    for index, (source, (outputs, _)) in enumerate(planned.items()):
        try:
            scene, result = job.open(source), job.targets(outputs)[0].data
            if source not in finished:
                share = replace(resources, progress=_share_of(resources.progress, index, len(planned)))
                job.to_files(source, scene, outputs, share, journal)
            job.report(scene, result, outputs, again=source in finished)
            results.append(result)
        except ClearcubeError as error:
            failures[source] = error
    if failures:
        raise BatchError(failures, results)
    journal.close()
    return results


def _share_of(progress: Progress | None, before: int, scenes: int) -> Progress | None:
    return progress and (lambda done, total: progress(_STEPS * before + _STEPS * done // total, _STEPS * scenes))
