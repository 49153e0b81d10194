"""The command line: the only layer that prints or exits."""

import errno
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import CycloptsError

from clearcube.cli import demo, denoise, fuse, judging, learning, reproduce, sharpen, upscale  # noqa: F401 (each adds commands)
from clearcube.cli.app import app
from clearcube.errors import COMMAND_LINE, BatchError, ClearcubeError, printable

_OPEN_FILES = 4096


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar stands in for standard error, and puts such lines above itself.
        with suppress(OSError):
            print("clearcube: note:", printable(record.getMessage()), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0, or 1 for a refusal, 2 for wrong usage and 130 for an interruption."""
    logger, handler = logging.getLogger("clearcube"), _Notes()
    logger.addHandler(handler)
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a kill tidies up like Ctrl-C
    _allow_many_files()
    caller = COMMAND_LINE.set(True)
    try:
        app(arguments, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        # With one path given, the parser takes it for the output, and would ask for the scene.
        text = str(error).replace("parameter SCENES requires an argument", "needs a scene and then an output")
        return _fail(f"{text} See clearcube --help.", 2)
    except BatchError as error:
        for failure in error.failures.values():
            _fail(str(failure), 1)
        return _fail(error.tally, 1)
    except ClearcubeError as error:
        return _fail(str(error), 1)
    except MemoryError:
        return _fail("out of memory; close other programs, or pass a smaller --memory", 1)
    except KeyboardInterrupt:
        return _fail("interrupted; the same command goes on from what was finished", 130)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            return _fail(
                f"{error.filename or 'the system'}: {error.strerror or error}; check the name and its permissions", 1
            )
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python would flush it again on leaving
        if error.errno != errno.EPIPE:  # else the reader, such as `head`, has seen enough
            return _fail(f"standard output: cannot be written ({error.strerror}); make room, or send it elsewhere", 1)
    finally:
        COMMAND_LINE.reset(caller)
        signal.signal(signal.SIGTERM, on_terminate)
        logger.removeHandler(handler)
    return 0


def _allow_many_files() -> None:
    """A series of products keeps each band's file open, and macOS starts with a limit of 256."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard), hard))


def _fail(message: str, status: int) -> int:
    print("clearcube: error:", " ".join(message.splitlines()), file=sys.stderr)
    return status
