"""What clearcube raises. Each message is one line: the file, the cause and the mend."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any


class ClearcubeError(Exception):
    """The base of every error that the user can mend."""


class InputError(ClearcubeError, ValueError):
    """An input is damaged, or is not a scene that the job can take."""


class NoDataError(InputError):
    """A scene has no valid pixel."""


class UnsuitedError(InputError):
    """A method cannot take a scene. It does not know the scene's name, which its caller puts in front."""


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
