"""Keeping what a URL carries beside its address out of messages."""

import logging
import re

_USER = re.compile(r"(?<=:/)(/?)[^/\s]*(@|%40)")
_QUERY = re.compile(r"((?:https?:/|GET /|\.\w{2,5}(?=\?|%3F))(?:(?!%3F)[^\s?])*)(?:\?|%3F)[^\s'\"]*")
_LOGGERS = (
    "rasterio._base",
    "rasterio._env",
    "rasterio._err",
    "rasterio._io",
    "rasterio.env",
    "urllib3.connectionpool",
)


def without_credentials(text: str) -> str:
    """Any text, without the users, passwords and queries of its URLs, also as GDAL's names encode them."""
    return _QUERY.sub(r"\1", _USER.sub(r"\1", text))


def guard_logs() -> None:
    """The libraries that fetch a URL log it whole."""
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_cleaned)


def _cleaned(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_credentials(record.getMessage()), ()
    return True
