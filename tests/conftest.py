from pathlib import Path

import pytest
from hypothesis import settings

from clearcube.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def shared():
    """Real scenes and vendors' files, which are not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real scenes in ../shared/data")
    return folder


@pytest.fixture
def run(capfd):
    """Runs the command line, and returns its status, output and error output."""

    def command(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return command


@pytest.fixture
def refused(run, tmp_path):
    """Asserts that a command fails with one line that has the given words, and changes no file."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def check(*arguments, saying):
        before = files()
        status, out, error = run(*arguments)
        assert status != 0
        assert not out
        assert len(error.splitlines()) == 1, error
        for words in saying:
            assert str(words) in error
        assert files() == before

    return check
