"""What a writer is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from clearcube.io.location import Location
from clearcube.raster.profile import Profile


class Draft(NamedTuple):
    """An output while it is written. It has a folder to itself, where its writer may keep other files."""

    data: Path
    profile: Profile
    name: str
    """What messages call it."""
    header: Path | None = None


@contextmanager
def named(path: Path) -> Iterator[str]:
    """A name by which C libraries can write the file."""
    location = Location.of(path)
    yield str(location.on_disk)
