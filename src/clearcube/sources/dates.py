"""The dates that callers ask for."""

from collections.abc import Iterable
from datetime import date, timedelta

from clearcube.errors import OptionError
from clearcube.io.dates import as_date
from clearcube.sources.types import Dates

MOST_DATES = 10_000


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
