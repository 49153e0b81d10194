"""What clearcube raises. Each message is one line: the file, the cause and the mend.

Messages are written with the command line's options. A caller in Python reads keywords, and bands counted from 0.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from os import PathLike
from typing import Any, SupportsInt

COMMAND_LINE = ContextVar("command_line", default=False)
_OPTION = re.compile(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)(?![\w/-]|\.\w)(?:(?<=--method) (\w+))?")
_FLAGS = ("overwrite", "cog", "scratch", "lpips", "luma", "uncertainty")


def in_callers_terms(text: str) -> str:
    def keyword(match: re.Match[str]) -> str:
        name = "settings" if match[1] == "set" else match[1].replace("-", "_")
        return f'`{name}="{match[2]}"`' if match[2] else f"`{name}=True`" if name in _FLAGS else f"`{name}`"

    return text if COMMAND_LINE.get() else _OPTION.sub(keyword, text)


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def band_number(index: SupportsInt) -> int:
    """What the caller calls the band of that index."""
    return int(index) + COMMAND_LINE.get()


def for_page(findings: Callable[[], dict[str, str]]) -> dict[str, str]:
    """With bands counted from 1, as a report counts them whoever asked for it."""
    context = copy_context()
    context.run(COMMAND_LINE.set, True)
    return context.run(findings)


class ClearcubeError(Exception):
    """The base of every error that the user can mend."""

    def __str__(self) -> str:
        return in_callers_terms(super().__str__())


class InputError(ClearcubeError, ValueError):
    """An input is damaged, or is not a scene that the job can take."""


class NoDataError(InputError):
    """A scene has no valid pixel."""


class MissingInputError(ClearcubeError, FileNotFoundError):
    """An input does not exist."""


class OptionError(ClearcubeError, ValueError):
    """An option's value cannot be used."""


class OutputError(ClearcubeError, OSError):
    """An output cannot be written."""


class OutputExistsError(OutputError, FileExistsError):
    """An output exists, and overwriting was not allowed."""


class ClusterError(ClearcubeError, RuntimeError):
    """A Dask cluster cannot be reached, or cannot do the work."""


class BatchError(InputError):
    """Some scenes of a batch failed. `failures` has each one's error, and `results` the others' outputs."""

    def __init__(self, failures: Mapping[Any, ClearcubeError], results: Sequence[PathLike[str]]) -> None:
        super().__init__(failures, results)
        self.failures, self.results = failures, results

    @property
    def tally(self) -> str:
        count = len(self.failures)
        return f"{count} of {count + len(self.results)} scenes failed; mend those, and the same command does only them"

    def __str__(self) -> str:
        return "\n".join([*map(str, self.failures.values()), self.tally])


class MissingExtraError(ClearcubeError, ImportError):
    """An optional library is not installed."""

    @classmethod
    def of(cls, purpose: str, extra: str) -> "MissingExtraError":
        return cls(f"{purpose} needs more libraries; run: pip install 'clearcube[{extra}]'")


@contextmanager
def needs_extra(purpose: str, extra: str) -> Iterator[None]:
    """Around the import of an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError.of(purpose, extra) from error
