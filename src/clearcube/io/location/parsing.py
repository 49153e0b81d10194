"""From what users type to a location."""

import os
import re
from pathlib import Path
from urllib.parse import SplitResult, parse_qs, urlsplit

from clearcube.errors import InputError
from clearcube.io.location.archive import SUFFIXES
from clearcube.io.location.base import Location, Where
from clearcube.io.location.credentials import guard_logs, without_credentials
from clearcube.io.location.local import Local
from clearcube.io.location.virtual import Virtual

_WITHIN_ARCHIVE = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})[/\\].", re.IGNORECASE)
_URL = re.compile(r"(https?|s3|gs|az|ftp|file)://?(.*)", re.IGNORECASE | re.DOTALL)  # `Path` leaves one of the slashes
_SPELLINGS = (  # GDAL's and rasterio's, and ours
    (r"/vsi(?:zip|tar)/\{(.*)\}", r"\1"),
    (r"/vsi(?:zip|tar)/(vsi.*)", r"/\1"),
    (r"/vsi(?:zip|tar)/(.*)", r"\1"),
    (r"(?:zip|tar)(?:\+|://)(.*)!/?(.*)", r"\1/\2"),
    (r"(?:zip|tar)(?:\+|://)(.*)", r"\1"),
    (r"/vsicurl(?:_streaming)?/(.*)", r"\1"),
    (r"/vsis3(?:_streaming)?/(.*)", r"s3://\1"),
)
_MEMBER_AFTER_QUERY = re.compile(r"/vsi(?:zip|tar)/\{(.*)\}/(.*)|(?:zip|tar)\+(.*)!/?(.*)")


def parsed(where: Where) -> Location:
    text = os.fspath(where)
    if match := _MEMBER_AFTER_QUERY.fullmatch(text):
        return parsed(match[1] or match[3]) / (match[2] or match[4] or "")
    for pattern, ours in _SPELLINGS:
        if match := re.fullmatch(pattern, text, re.DOTALL):
            return parsed(match.expand(ours))
    if text.startswith("/vsicurl?") and (urls := parse_qs(text.partition("?")[2]).get("url")):
        return parsed(urls[0])
    if match := _URL.fullmatch(text):
        return _through_archives(_from_url(match[1].lower(), match[2]))
    if re.match(r"/vsi\w+[/?]", text) and not Path(*Path(text).parts[:2]).exists():
        guard_logs()
        return Virtual(text)
    return _through_archives(Local(Path(text)))


def _from_url(scheme: str, rest: str) -> Location:
    if scheme == "file":
        from urllib.request import url2pathname

        return Local(Path(url2pathname(f"/{rest.removeprefix('localhost/').lstrip('/')}")))
    guard_logs()
    if scheme in ("gs", "az", "ftp"):
        return Virtual(f"/vsicurl/ftp://{rest}" if scheme == "ftp" else f"/vsi{scheme}/{rest}")
    from clearcube.io.location.s3 import S3  # local files need not wait for `requests` to load
    from clearcube.io.location.web import Url

    if scheme == "s3":
        bucket, _, key = rest.partition("/")
        return S3(SplitResult(scheme, bucket, f"/{key}", "", ""))
    try:
        parts = urlsplit(f"{scheme}://{rest}")._replace(fragment="")
        parts.port  # noqa: B018 (it is no number if a password holds / ? or #)
    except ValueError:
        shown = without_credentials(f"{scheme}://{rest.rpartition('@')[2]}")
        raise InputError(f"{shown}: is no valid address; write a password's signs as %2F and the like") from None
    return Url(parts)


def _through_archives(location: Location) -> Location:
    """`a.zip` is the folder within that archive, and `a.zip/b.tif` a member."""
    if _WITHIN_ARCHIVE.search(location.text):
        parent = location.parent
        if (folder := _through_archives(parent)) != parent:
            return folder / location.name
    return location.entered()
