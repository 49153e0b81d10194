"""From what users type to a location."""

import os
import re
from pathlib import Path

from clearcube.io.location.archive import SUFFIXES
from clearcube.io.location.base import Location, Where
from clearcube.io.location.local import Local

_WITHIN_ARCHIVE = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})[/\\].", re.IGNORECASE)


def parsed(where: Where) -> Location:
    return _through_archives(Local(Path(os.fspath(where))))


def _through_archives(location: Location) -> Location:
    """`a.zip` is the folder within that archive, and `a.zip/b.tif` a member."""
    if _WITHIN_ARCHIVE.search(location.text) and (folder := _through_archives(location.parent)) != location.parent:
        return folder / location.name
    return location.entered()
