"""Writing outputs. Each appears whole or not at all, and what a stopped run had finished is not done again."""

import hashlib
import json
import logging
import os
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from clearcube.errors import ClearcubeError, OutputError
from clearcube.io.target import Target, check_place
from clearcube.io.writers.draft import Draft
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Destination

logger = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 5
_LOCK, _PROGRESS, _JOURNAL = ".lock", ".checkpoint", ".clearcube-unfinished"


class Journal:
    """The outputs that an unfinished run has put into a folder. Several threads may share it."""

    def __init__(self, folder: Path) -> None:
        self.path, self.lock = folder / _JOURNAL, threading.Lock()
        self.entries = set(self.path.read_bytes().split()) if self.path.is_file() else set()

    def has(self, target: Target, key: str | None) -> bool:
        """Whether the target was made with that key, and has not been touched since."""
        return bool(key) and all(map(Path.exists, target.files)) and self._entry(target, key) in self.entries

    def add(self, draft: Target, key: str | None) -> None:
        entry = self._entry(draft, key)
        with self.lock, self.path.open("ab") as stream:
            stream.write(b"\n" + entry)

    def close(self) -> None:
        """The run is complete, so its outputs are now like any other files."""
        self.path.unlink(missing_ok=True)

    @staticmethod
    def _entry(target: Target, key: str | None) -> bytes:
        files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in _files_in(target.files)]
        return hashlib.sha256(repr((key, files)).encode()).hexdigest().encode()


@dataclass(frozen=True)
class Resumption:
    key: str | None = None
    """The same only for the same inputs and options. None if they cannot be told."""
    journal: Journal | None = None


@contextmanager
def staged(
    targets: Sequence[Target], resumption: Resumption = Resumption(), *, overwrite: bool = False
) -> Iterator[list[Target]]:
    """Stand-ins to write to. They take the targets' places if the block ends well, and those are still free."""
    key, journal = resumption.key, resumption.journal

    def check() -> None:
        for target in targets:
            check_place(target, overwrite=overwrite or bool(journal and journal.has(target, key)))

    try:
        with ExitStack() as stack:
            drafts = [stack.enter_context(_draft(target, key)) for target in targets]
            check()
            yield drafts
            for draft in drafts:
                _sync(_files_in(draft.files))
                if journal:  # first, so that no output is ever there without its entry
                    journal.add(draft, key)
            check()
            for draft, target in zip(drafts, targets, strict=True):
                _publish(draft, target)
    except OSError as error:
        if isinstance(error, ClearcubeError):
            raise
        outputs = " and ".join(str(target.data) for target in targets)
        raise OutputError(
            f"{outputs}: cannot be written ({error.strerror or error}); check the folder's free space and permissions"
        ) from error


@contextmanager
def create(
    targets: Sequence[Target],
    profiles: Sequence[Profile],
    resumption: Resumption = Resumption(),
    *,
    overwrite: bool = False,
) -> Iterator[Destination]:
    """Sinks for scenes that appear together once all are complete."""
    with staged(targets, resumption, overwrite=overwrite) as drafts, ExitStack() as stack:
        folders, key = [draft.data.parent for draft in drafts], resumption.key
        done, saved = min(_done(folder, key) for folder in folders), time.monotonic()
        if done:
            logger.warning("%s: going on from where an earlier run stopped", targets[0].data)
        else:
            for folder in folders:
                _clear(folder)
            _check_space(targets, profiles)
        sinks = [
            stack.enter_context(target.writer.write(Draft(draft.data, profile, str(target.data), draft.header)))
            for draft, profile, target in zip(drafts, profiles, targets, strict=True)
        ]

        def reached(pixels: int) -> None:
            nonlocal saved
            if key and time.monotonic() - saved >= _CHECKPOINT_SECONDS:
                for sink, folder in zip(sinks, folders, strict=True):
                    sink.flush()
                    _checkpoint(folder, key, pixels)
                saved = time.monotonic()

        yield Destination(sinks, done, reached)


@contextmanager
def _draft(target: Target, key: str | None) -> Iterator[Target]:
    """In a folder beside the target, which outlives only a run that ended early after a checkpoint."""
    folder = target.scratch("partial")
    folder.mkdir(exist_ok=True)
    lock, keep = FileLock(folder / _LOCK), False
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise OutputError(f"{target.data}: another run is writing it; wait for that, or choose another name") from None
    try:
        if not _done(folder, key):
            _clear(folder)
        yield replace(target, data=folder / target.data.name, header=target.header and folder / target.header.name)
    except BaseException:
        keep = _done(folder, key) > 0
        raise
    finally:
        lock.release()
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


def _contents(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name != _LOCK]


def _clear(folder: Path) -> None:
    for path in sorted(_contents(folder), key=lambda path: path.name != _PROGRESS):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _files_in(paths: Sequence[Path]) -> list[Path]:
    """With a folder's files in its place."""
    return [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file()]


def _checkpoint(folder: Path, key: str, done: int) -> None:
    files = [path for path in _contents(folder) if path.is_file() and not path.name.startswith(_PROGRESS)]
    _sync(files)
    note = folder / f"{_PROGRESS}.new"
    note.write_text(json.dumps({"key": key, "done": done, "sizes": {path.name: path.stat().st_size for path in files}}))
    note.replace(folder / _PROGRESS)


def _done(folder: Path, key: str | None) -> int:
    """The pixels that the folder's draft holds from a run with that key."""
    with suppress(OSError, ValueError, KeyError):
        note = json.loads((folder / _PROGRESS).read_text())
        if note["key"] == key and all((folder / name).stat().st_size >= size for name, size in note["sizes"].items()):
            return int(note["done"])
    return 0


def _sync(paths: Sequence[Path]) -> None:
    for path in paths:
        with path.open("r+b") as stream:
            os.fsync(stream.fileno())


def _check_space(targets: Sequence[Target], profiles: Sequence[Profile]) -> None:
    needed: dict[int, float] = {}
    for target, profile in zip(targets, profiles, strict=True):
        device, free = target.data.parent.stat().st_dev, shutil.disk_usage(target.data.parent).free
        needed[device] = needed.get(device, 0) + target.writer.needed_bytes(profile)
        if needed[device] > free:
            raise OutputError(
                f"{target.data}: needs {needed[device] / 2**20:,.1f} MiB, "
                f"and the disk has {free / 2**20:,.1f} MiB free; make room or write elsewhere"
            )


def _publish(draft: Target, target: Target) -> None:
    draft.data.with_name(_PROGRESS).unlink(missing_ok=True)
    # An ENVI scene exists only with its header, so the old one goes first and the new one comes last.
    for stale in (*target.sidecars, *target.files[1:]):
        if os.path.lexists(stale):
            stale.unlink()
    old = draft.data.with_name(".replaced")
    try:
        if draft.data.is_dir() and os.path.lexists(target.data):  # a folder cannot replace anything in one step
            target.data.rename(old)
        for source, path in zip(draft.files, target.files, strict=True):
            source.replace(path)
    except BaseException:
        if os.path.lexists(old) and not os.path.lexists(target.data):
            old.rename(target.data)
        raise
