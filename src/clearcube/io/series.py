"""A series as one cube with a time axis. Its dates are written like any others, and joined once all are there."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from clearcube.io.staging import staged
from clearcube.io.target import Target
from clearcube.io.writers import BY_SUFFIX, cubes
from clearcube.io.writers.cf import Cube, Variable
from clearcube.raster.profile import Profile


def names_cube(path: Path) -> bool:
    return bool((writer := BY_SUFFIX.get(path.suffix.lower())) and writer.store)


@dataclass(frozen=True)
class SeriesCube:
    folder: Path
    """For the dates' GeoTIFFs. Whatever is there may be replaced."""
    draft: Target
    profiles: Mapping[str, Profile]

    def join(self, files: Mapping[str, Mapping[date, Path]]) -> None:
        """`files` are by variable and date."""
        days, store = sorted(next(iter(files.values()))), self.draft.writer.store
        assert store
        variables = {
            name: Variable(profile, [files[name][day] for day in days], timed=True)
            for name, profile in self.profiles.items()
        }
        store(self.draft.data, Cube(variables, days))


@contextmanager
def series_cube(target: Target, profiles: Mapping[str, Profile], *, overwrite: bool) -> Iterator[SeriesCube]:
    """The cube appears if the block ends well, and otherwise the finished dates stay. `profiles` are by variable."""
    cubes.check(str(target.data), next(iter(profiles.values())))
    folder = target.scratch("dates")
    with staged([target], overwrite=overwrite) as (draft,):
        folder.mkdir(exist_ok=True)
        try:
            yield SeriesCube(folder, draft, profiles)
        finally:
            with suppress(OSError):
                folder.rmdir()
    shutil.rmtree(folder, ignore_errors=True)
