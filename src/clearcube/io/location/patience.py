"""How long to wait for a server. GDAL's environment variables set it, for GDAL's requests and for ours."""

import os

from clearcube.errors import OptionError

PASSING = (408, 429, 500, 502, 503, 504)  # the answers that are worth another try
MEND = "check the connection, and the same command goes on from what was finished"
_DEFAULTS = {"GDAL_HTTP_MAX_RETRY": 3, "GDAL_HTTP_RETRY_DELAY": 0.5, "GDAL_HTTP_LOW_SPEED_TIME": 15}
GDAL_DEFAULTS = {
    **_DEFAULTS,
    "GDAL_HTTP_CONNECTTIMEOUT": _DEFAULTS["GDAL_HTTP_LOW_SPEED_TIME"],
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
}


def attempts() -> int:
    return 1 + int(_setting("GDAL_HTTP_MAX_RETRY"))


def delay(attempt: int) -> float:
    """The seconds before an attempt, counted from 0."""
    return _setting("GDAL_HTTP_RETRY_DELAY") * ((1 << attempt) // 2)


def seconds() -> float | None:
    """Of silence that count as a failure."""
    return _setting("GDAL_HTTP_LOW_SPEED_TIME") or None


def _setting(name: str) -> float:
    text = os.environ.get(name) or str(_DEFAULTS[name])
    if not text.replace(".", "", 1).isdecimal():
        raise OptionError(f"{name} is {text!r}; set it to a number, 0 or more")
    return float(text)
