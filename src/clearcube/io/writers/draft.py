"""What a writer is asked for."""

from pathlib import Path
from typing import NamedTuple

from clearcube.raster.profile import Profile


class Draft(NamedTuple):
    """An output while it is written. It has a folder to itself, where its writer may keep other files."""

    data: Path
    profile: Profile
    name: str
    """What messages call it."""
    header: Path | None = None
