"""Dates as people type them, and as file names and metadata carry them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta

from clearcube.errors import InputError

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_YEAR, _SEP = r"(?P<year>(?:19[7-9]|20\d)\d)", r"[-_./ ]"
_MONTH_NAME = rf"(?<![a-z])(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])\.?"
_PRODUCTS = (  # these also carry the day on which they were processed
    rf"L[COTEM]0\d_(?:\w{{4}}|CU|AK|HI)_\d{{6}}_{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"ENMAP.*?-DT\d+_{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"S2[A-D]_MSIL\w\w_{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"S2[A-D]_OPER_\w+?_V{_YEAR}(?P<month>\d\d)(?P<day>\d\d)T",
    rf"(?:S[13][A-D]_\w{{11,12}}|PRS_L\w\w?_STD(?:_OFFL)?)_{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?<![a-z])AV[35]{_YEAR}(?P<month>\d\d)(?P<day>\d\d)t\d{{6}}",
    r"(?<![a-z])f(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)t\d\dp\d\d",  # the first AVIRIS
    rf"HLS\.[LS]30\.T\w{{5}}\.{_YEAR}(?P<ordinal>\d{{3}})",
    rf"(?<![a-z])doy{_YEAR}(?P<ordinal>\d{{3}})(?:\d{{6}})?(?!\d)",
    rf"(?:(?<![a-z])A|L[COTEM]\d{{7}}){_YEAR}(?P<ordinal>\d{{3}})(?!\d)",
)
_PLAIN = (
    rf"(?<!\d){_YEAR}{_SEP}(?P<month>\d\d?){_SEP}(?P<day>\d\d?)(?!\d)",
    rf"(?<!\d){_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:\d{{4}}|\d{{6}})?(?!\d)",
    rf"(?<!\d){_YEAR}{_SEP}?{_MONTH_NAME}{_SEP}?(?P<day>\d\d?)(?!\d)",
    rf"(?<!\d)(?P<day>\d\d?){_SEP}?{_MONTH_NAME}{_SEP}?{_YEAR}(?!\d)",
    rf"{_MONTH_NAME}{_SEP}?(?P<day>\d\d?),?{_SEP}{_YEAR}(?!\d)",
)
_LAST_RESORTS = (
    rf"(?<!\d)(?P<day>\d\d?){_SEP}(?P<month>\d\d?){_SEP}{_YEAR}(?!\d)",
    rf"(?<!\d)(?P<month>\d\d?){_SEP}(?P<day>\d\d?){_SEP}{_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}[-_]?(?P<ordinal>\d{{3}})(?!\d)",
)
_DATE_TAGS = re.compile(
    r"acquisition_?(date|time|date_?time)|date_acquired|sensing_time|product_start_time|rangebeginningdate|"
    r"date(time)?|(nc_global#)?time_coverage_start"
)
TAG = "ACQUISITION_DATE"


def date_in(text: str, name: str) -> date | None:
    """The one date in the text, if it has any. `name` is what a message calls the text's source."""
    for patterns in (_PRODUCTS, _PLAIN, _LAST_RESORTS):
        if len(found := sorted({day for pattern in patterns for day in _matches(pattern, text)})) > 1:
            raise InputError(f"{name}: may mean {found[0]} or {found[1]}; write its one date as YYYY-MM-DD")
        if found:
            return found[0]
    return None


def _matches(pattern: str, text: str) -> Iterator[date]:
    for match in re.finditer(pattern, text, re.IGNORECASE):
        with suppress(ValueError):  # digits that only look like a date
            year = datetime.strptime(match["year"], "%Y" if match["year"][2:] else "%y").year
            if "ordinal" in match.groupdict():
                if (day := date(year, 1, 1) + timedelta(int(match["ordinal"]) - 1)).year == year:
                    yield day
            else:
                month = int(match["month"]) if match["month"].isdigit() else _MONTHS.index(match["month"].lower()) + 1
                yield date(year, month, int(match["day"]))


def as_date(value: object, name: str) -> date:
    """A date, a datetime, a NumPy or pandas one, or text."""
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    if not (found := date_in(str(value), f"{name} {str(value)!r}")):
        raise InputError(f"{name} {str(value)!r}: is no date; write it as YYYY-MM-DD")
    return found


def is_date_tag(key: str) -> bool:
    return bool(_DATE_TAGS.fullmatch(key.lower().replace(" ", "_")))


def tagged_date(tags: Mapping[str, str], name: str) -> date | None:
    """The day of acquisition. TIFF's own date tag is left out, because it tells when the file was written."""
    found = {key.rpartition("#")[2].lower(): text for key, text in tags.items()}
    if TAG not in tags and re.match("(MCD|VNP|VJ.)43", found.get("shortname", "")):  # fitted to a window of 16 days
        first = date_in(found.get("rangebeginningdate", ""), name)
        return date_in(found.get("localgranuleid", ""), name) or (first and first + timedelta(8))
    return date_in(" ; ".join(text for key, text in tags.items() if is_date_tag(key)), name)
