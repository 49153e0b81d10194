"""What clearcube raises. Each message is one line: the file, the cause and the mend."""

from collections.abc import Iterator
from contextlib import contextmanager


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


class MissingExtraError(ClearcubeError, ImportError):
    """An optional library is not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(f"{purpose} needs more libraries; run: pip install 'clearcube[{extra}]'")


@contextmanager
def needs_extra(purpose: str, extra: str) -> Iterator[None]:
    """Around the import of an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(purpose, extra) from error
