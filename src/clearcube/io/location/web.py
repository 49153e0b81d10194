"""Files on an HTTP server, read by ranges."""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from http.client import responses
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple, Self, TypeVar
from urllib.parse import SplitResult, quote, unquote

import requests

from clearcube.errors import ClearcubeError, InputError, MissingInputError
from clearcube.io.location import patience
from clearcube.io.location.archive import SUFFIXES, Member
from clearcube.io.location.base import Location, Status
from clearcube.io.location.ranges import ranged

logger = logging.getLogger(__name__)

T = TypeVar("T")

_HEAD = 2**15  # bytes that come with the first answer
_SIDECARS = ("{name}.aux.xml", "{name}.msk", "{stem}.{short}w", "{stem}.wld")
_sessions = threading.local()


class _Answer(NamedTuple):
    """To the first request."""

    code: int
    size: int = 0
    version: object = None
    head: bytes = b""


@dataclass(frozen=True, repr=False)
class Url(Location):
    """Its user, password and query all count as credentials, as there is no telling which parameter is a token."""

    parts: SplitResult = field(repr=False)

    @property
    def text(self) -> str:
        return f"{self.parts.scheme}://{self.parts.netloc.rpartition('@')[2]}{self.parts.path}"

    @property
    def identity(self) -> Hashable:
        return self.text

    @property
    def name(self) -> str:
        return unquote(PurePosixPath(self.parts.path).name)

    @property
    def parent(self) -> Self:
        return self._at(f"{self.parts.path.rstrip('/').rpartition('/')[0]}/")

    def __truediv__(self, name: str) -> Self:
        return self._at(f"{self.parts.path.rstrip('/')}/{quote(name, errors='replace')}")

    def _at(self, path: str) -> Self:
        return replace(self, parts=self.parts._replace(path=path))

    @property
    def is_remote(self) -> bool:
        return True

    def address(self) -> str:
        """What is requested."""
        return self.parts.geturl()

    def status(self) -> Status | None:
        code, size, version, head = self._answer
        # Its query is no part of its identity, so its first bytes tell it from others at the same path.
        return Status(size, (version, hashlib.sha256(head).hexdigest())) if code < 400 else None

    def is_dir(self) -> bool:
        return False

    def require(self) -> Status:
        if status := self.status():
            return status
        raise self._refusal(self._answer.code)

    def _refusal(self, code: int) -> Exception:
        told = f"{self}: the server answers {code} {responses.get(code, '')}"
        if code in (404, 410):
            return MissingInputError(f"{told}; check the address")
        return InputError(f"{told}; check the address and the credentials, which may have expired")

    def _check_unchanged(self) -> None:
        if (now := replace(self)).require() != self.require():
            raise InputError(f"{now}: has changed on the server during the run; start again")

    def siblings(self, prefix: str = "") -> list[Location]:
        return []

    def entered(self) -> Location:
        """By its name alone, so that parsing asks no server."""
        return Member(self._at(self.parts.path.rstrip("/"))) if self.name.lower().endswith(SUFFIXES) else self

    def open(self) -> BinaryIO:
        size = self.size
        return ranged(self._fetch, size, self._answer.head) if self._has_ranges else self.on_disk.open("rb")

    def companions(self) -> list[str] | None:
        if self.suffix.lower() not in (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".vrt"):
            return None
        return [self.name, *self._sidecars]

    @cached_property
    def _sidecars(self) -> list[str]:
        words = {"name": self.name, "stem": self.stem, "short": self.suffix[1] + self.suffix[-1]}
        return [name for form in _SIDECARS if self.sibling(name := form.format(**words))]

    @cached_property
    def on_disk(self) -> Path:
        copy = self._scratch() / "copy"

        def save(response: requests.Response) -> None:
            if not response.ok:
                raise self._refusal(response.status_code)
            with copy.open("wb") as file:
                file.writelines(response.iter_content(2**20))

        self._ask(self.address(), save)
        return copy

    @property
    def _has_ranges(self) -> bool:
        return self._answer.code == 206

    @cached_property
    def _answer(self) -> _Answer:
        """From a GET, because a signed URL is not valid for HEAD."""

        def take(response: requests.Response) -> _Answer:
            if (code := response.status_code) == 416:  # an empty file has no first byte
                return _Answer(200)
            if not response.ok:
                return _Answer(code)
            if code == 206:
                total, head = response.headers.get("Content-Range", "").rpartition("/")[2], response.content
                return _Answer(
                    code if total.isdigit() else 200, int(total) if total.isdigit() else 0, _version(response), head
                )
            size, head = int(response.headers.get("Content-Length", 0)), next(response.iter_content(_HEAD), b"")
            if size > 2**24:
                logger.warning("%s: its server gives no parts of files, so all of it is downloaded", self)
            return _Answer(200, size, _version(response), head)

        return self._ask(self.address(), take, (0, _HEAD))

    @property
    def size(self) -> int:
        return self.require().size or self.on_disk.stat().st_size  # a server need not tell

    def _fetch(self, start: int, count: int) -> bytes:
        def take(response: requests.Response) -> bytes:
            if not response.ok:
                raise self._refusal(response.status_code)
            if (
                response.status_code != 206
                or len(response.content) != count
                or _version(response) != self._answer.version
            ):
                self._check_unchanged()
                raise requests.ConnectionError
            return response.content

        return self._ask(self.address(), take, (start, count))

    def _ask(self, address: str, take: Callable[[requests.Response], T], part: tuple[int, int] | None = None) -> T:
        """The errors of `requests` hold the whole address, so none is passed on."""
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={part[0]}-{sum(part) - 1}"} if part else {})
        for attempt in range(attempts := patience.attempts()):
            time.sleep(patience.delay(attempt))
            try:
                with closing(
                    _session().get(address, headers=headers, timeout=patience.seconds(), stream=True)
                ) as response:
                    if response.status_code not in patience.PASSING:
                        return take(response)
                    cause = f"answers {response.status_code} {responses[response.status_code]}"
            except requests.exceptions.SSLError:
                raise InputError(f"{self}: the server's certificate is not trusted; check the address") from None
            except ClearcubeError:
                raise
            except (ValueError, requests.TooManyRedirects):
                raise InputError(f"{self}: is no valid address, or leads to none; check it") from None
            except requests.RequestException as error:
                cause = "stalls" if "timed out" in str(error) else "cannot be reached, or breaks off"
        raise InputError(f"{self}: the server {cause} ({attempts} tries); {patience.MEND}")


def _version(response: requests.Response) -> object:
    return response.headers.get("ETag") or response.headers.get("Last-Modified")


def _session() -> requests.Session:
    """Neither threads nor forked processes can share connections."""
    sessions: dict[str, requests.Session] = vars(_sessions)
    if (process := str(os.getpid())) not in sessions:
        sessions[process] = requests.Session()
    return sessions[process]
