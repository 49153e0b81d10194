"""The resumable unit: a batch's scene or a series' date. What a stopped run had finished of them is kept."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from clearcube.engine.budget import Resources
from clearcube.io.staging import Journal, Resumption, create
from clearcube.io.target import Target, check_targets, make_folder
from clearcube.run.job import Job

logger = logging.getLogger(__name__)

Name = TypeVar("Name")


@dataclass(frozen=True)
class Unit:
    """Outputs that appear together."""

    targets: Mapping[str, Target]
    """By the names of the job's outputs."""
    key: str | None
    """The same only for the same inputs and options. None if they cannot be told."""
    page: Target | None = None
    """Its report, which is written after them."""

    @property
    def result(self) -> Path:
        return next(iter(self.targets.values())).data

    @property
    def files(self) -> list[Target]:
        return [*self.targets.values(), *filter(None, [self.page])]


def write(
    job: Job, units: Sequence[Unit], resources: Resources, journal: Journal | None = None, *, overwrite: bool
) -> None:
    """One pass of a job, whose outputs are those of the units."""
    targets = {name: target for unit in units for name, target in unit.targets.items()}
    ordered, keys = [targets[name] for name in job.outputs], [unit.key or "" for unit in units]
    resumption = Resumption(" ".join(keys) if all(keys) else None, journal)
    with create(ordered, list(job.outputs.values()), resumption, overwrite=overwrite) as destination:
        job.write(destination, resources)


def unfinished(
    units: Mapping[Name, Unit],
    journal: Journal,
    inputs: Iterable[str],
    *,
    pages: Sequence[Target] = (),
    overwrite: bool,
) -> list[Name]:
    """The units that are still to do. All their names are checked first, and those of any other pages."""
    missing, ours = [], []
    for name, unit in units.items():
        made = [target for target in unit.targets.values() if journal.has(target, unit.key)]
        if len(made) < len(unit.targets):
            missing.append(name)
        ours += made if len(made) < len(unit.targets) else unit.files
    targets = [target for unit in units.values() for target in unit.files]
    check_targets([*targets, *pages], inputs, overwrite=overwrite, ours=ours)
    if kept := len(units) - len(missing):
        logger.warning("%s: keeping the %d result(s) of an earlier run", journal.path.parent, kept)
    return missing


@contextmanager
def output_folders(folders: Iterable[Path]) -> Iterator[None]:
    """Makes them, and takes back the new ones that a failure leaves empty."""
    new: list[Path] = []
    try:
        for folder in folders:
            with suppress(OSError):  # making it will say what is wrong
                new += reversed([each for each in (folder, *folder.parents) if not each.exists()])
            make_folder(folder)
        yield
    except BaseException:
        for folder in reversed(new):
            with suppress(OSError):
                folder.rmdir()
        raise
