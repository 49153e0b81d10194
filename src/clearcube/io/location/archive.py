"""Members of ZIP and tar archives, read where they lie."""

import struct
import tarfile
import zipfile
import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple, cast

from clearcube.errors import ClearcubeError, InputError
from clearcube.io.location.base import Location, Status
from clearcube.io.location.local import unreadable
from clearcube.io.location.ranges import ranged

_GZIPPED = (".tar.gz", ".tgz")
SUFFIXES = (".zip", ".tar", *_GZIPPED)
_ZIP_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the name and of the extra field that follow it
_TAR_NAME = 98  # longer names, and those beyond ASCII, stand in extended headers, which GDAL does not read
_TOP = PurePosixPath()


class _Entry(NamedTuple):
    name: str
    size: int
    place: int | None
    """Where it begins in the archive, unless it is compressed."""


class _Index(NamedTuple):
    files: dict[PurePosixPath, _Entry]
    folders: dict[PurePosixPath, set[str]]


@dataclass(frozen=True, repr=False)
class Member(Location):
    """It is named as if the archive were a folder: `product.zip/band.tif`."""

    archive: Location
    inner: PurePosixPath = _TOP

    @property
    def text(self) -> str:
        return self.archive.text if self.is_archive else f"{self.archive.text}/{self.inner}"

    @property
    def identity(self) -> Hashable:
        return self.archive.identity, str(self.inner)

    @property
    def name(self) -> str:
        return self.inner.name or self.archive.name

    @property
    def parent(self) -> Location:
        return self.archive.parent if self.is_archive else Member(self.archive, self.inner.parent)

    def __truediv__(self, name: str) -> "Member":
        return Member(self.archive, self.inner / name)

    @property
    def given(self) -> Path | str:
        return Path(self.text) if self.archive.path else str(self)

    @property
    def is_remote(self) -> bool:
        return self.archive.is_remote

    @property
    def is_archive(self) -> bool:
        return self.inner == _TOP

    def status(self) -> Status | None:
        if not (whole := self.archive.status()):
            return None
        if self.is_archive or self.inner in self._index.folders:
            return whole._replace(is_dir=True)
        return Status(entry.size, whole) if (entry := self._index.files.get(self.inner)) else None

    def require(self) -> Status:
        self.archive.require()
        return super().require()

    def recheck(self) -> None:
        self.archive.recheck()

    def children(self) -> list[Location]:
        return [self / name for name in sorted(self._index.folders.get(self.inner, ()))]

    @property
    def gdal_name(self) -> str:
        name = str(self.inner)
        if self.is_remote or not name.isascii() or (len(name) > _TAR_NAME and not _is_zip(self.archive)):
            return ""
        return f"/vsi{'zip' if _is_zip(self.archive) else 'tar'}/{{{self.archive.gdal_name}}}/{name}"

    def open(self) -> BinaryIO:
        self.require()
        _, size, place = self._index.files[self.inner]
        if place is None:  # it can be unpacked only from its start, so that is done once
            return self.on_disk.open("rb")
        if _is_zip(self.archive):
            with _unpacking(self.archive):
                place += _ZIP_HEADER.size + sum(_ZIP_HEADER.unpack(self._fetch(place, 0, _ZIP_HEADER.size)))
        return ranged(partial(self._fetch, place), size)

    @cached_property
    def on_disk(self) -> Path:
        self.require()
        name = self._index.files[self.inner].name
        with _unpacking(self.archive), self.archive.open() as stream:
            if _is_zip(self.archive):
                return self._copied(cast(BinaryIO, zipfile.ZipFile(stream).open(name)))
            with tarfile.open(fileobj=stream) as tar:
                return self._copied(cast(BinaryIO, tar.extractfile(next(each for each in tar if each.name == name))))

    def _fetch(self, place: int, start: int, count: int) -> bytes:
        with self.archive.open() as stream:
            stream.seek(place + start)
            return stream.read(count)

    @property
    def _index(self) -> _Index:
        return _indexed(self.archive, self.archive.fingerprint())


def _is_zip(archive: Location) -> bool:
    return archive.suffix.lower() == ".zip"


@lru_cache(64)
def _indexed(archive: Location, _fingerprint: str) -> _Index:
    with _unpacking(archive), archive.open() as stream:
        if _is_zip(archive):
            entries = [
                _Entry(
                    each.filename,
                    each.file_size,
                    None if each.compress_type or each.flag_bits & 1 else each.header_offset,
                )
                for each in zipfile.ZipFile(stream).infolist()
                if not each.is_dir()
            ]
        else:
            with tarfile.open(fileobj=stream) as tar:
                packed = tar.fileobj is not stream
                entries = [
                    _Entry(each.name, each.size, None if packed or each.issparse() else each.offset_data)
                    for each in tar
                    if each.isfile()
                ]
                tar.fileobj.seek(tar.offset)
                if not tar.fileobj.read(1):  # tarfile takes a cut between two members for the end
                    raise EOFError("it ends early")
    index = _Index({}, {})
    for entry in entries:
        inner = PurePosixPath(entry.name.lstrip("/"))
        if inner.name and inner.parts[0] != "__MACOSX":
            index.files[inner] = entry
            for part in (inner, *inner.parents[:-1]):
                index.folders.setdefault(part.parent, set()).add(part.name)
    return index


@contextmanager
def _unpacking(archive: Location) -> Iterator[None]:
    try:
        yield
    except ClearcubeError:
        raise
    except RuntimeError as error:
        raise InputError(f"{archive}: is encrypted, or packed in an unknown way; unpack it first") from error
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, struct.error, EOFError, ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise unreadable(archive, error) from error
        raise InputError(f"{archive}: is no whole archive ({str(error).splitlines()[0]}); download it again") from error
