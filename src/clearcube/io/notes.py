"""Notes on how a file is read, for the user who is to have its pixels."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from clearcube.errors import in_callers_terms

_QUIET = ContextVar("quiet", default=False)


def note(name: object, text: str) -> None:
    if not _QUIET.get():
        logging.getLogger(__name__).warning("%s: %s", name, in_callers_terms(text))


@contextmanager
def quietly() -> Iterator[None]:
    """Around a look at a scene that will be opened again."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)
