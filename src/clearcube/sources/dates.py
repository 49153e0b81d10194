"""What callers pass as a series, turned into sources by date."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

from clearcube.errors import InputError, OptionError
from clearcube.io.dates import as_date, date_in, tagged_date
from clearcube.io.folders import expanded
from clearcube.io.location import Location
from clearcube.io.scenes import open_scene
from clearcube.sources.types import Dates, SeriesSource, Source, is_dataarray, is_path

MOST_DATES = 10_000


def by_date(given: SeriesSource, role: str) -> dict[date, Source]:
    """Sorted. `role` is the option's name."""
    pairs: list[tuple[date | None, Source]]
    if is_dataarray(given):
        from clearcube.sources.dataarrays import by_time

        pairs = [(as_date(time, f"{role}'s time"), image) for time, image in by_time(given, role)]
    elif isinstance(given, Mapping):
        pairs = [(as_date(key, f"{role}'s key"), source) for key, source in given.items()]
    else:
        pairs = [(date_of(path), path) for path in paths_in(given, role)]
    dated: dict[date, Source] = {}
    for day, source in pairs:
        name = Location.of(source) if is_path(source) else f"an array in {role}"
        if day is None:
            raise InputError(f"{name}: has no date in its name, metadata or folder's name; put YYYY-MM-DD in its name")
        if day in dated:
            other = Location.of(earlier) if is_path(earlier := dated[day]) else "another"
            raise InputError(f"{name}: is of {day}, and so is {other}; give one file with all bands for each date")
        dated[day] = source
    if not dated:
        raise OptionError(f"{role} is empty; give at least one image")
    return dict(sorted(dated.items()))


def paths_in(given: object, role: str) -> list[Location]:
    """The files that paths, folders and patterns stand for, each once."""
    items: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(map(is_path, items)):
        raise OptionError(f"{role} holds something other than paths; give arrays as a mapping from date to array")
    return expanded(items)


def date_of(path: Location) -> date | None:
    if found := date_in(path.name, str(path)):
        return found
    profile = open_scene(path, classes=True).profile
    tags = {**profile.domains.get("IMAGERY", {}), **profile.tags}
    return tagged_date(tags, str(path)) or date_in((path.path or path).parent.name, str(path))


def listed_dates(dates: Dates) -> list[date]:
    """Sorted. Text may list several with commas, and give every day of a span as FIRST..LAST."""
    given = [dates] if isinstance(dates, str) or not isinstance(dates, Iterable) else dates
    items = [part for each in given for part in (each.split(",") if isinstance(each, str) else [each])]
    days: set[date] = set()
    for item in (item for item in items if str(item).strip()):
        ends = str(item).partition("..")[::2] if ".." in str(item) else (item, item)
        first, last = (as_date(end, "--dates") for end in ends)
        if not 0 <= (last - first).days < MOST_DATES:
            raise OptionError(f"--dates has {item!r}; give the earlier date first, and at most {MOST_DATES:,} days")
        days.update(first + timedelta(step) for step in range((last - first).days + 1))
    if not days:
        raise OptionError("--dates is empty; leave it out to predict every coarse date")
    return sorted(days)
