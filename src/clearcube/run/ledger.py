"""What each date in a series' folder was made from, so that a later run redoes only the dates that would change."""

from pathlib import Path

from clearcube.io.staging import Journal
from clearcube.io.target import Target
from clearcube.run.dependence import Dependence


class Ledger(Journal):
    """A journal that outlasts its run. A line has an output's entry under the run's options, and then its inputs."""

    def __init__(self, folder: Path, options: str, dependence: Dependence) -> None:
        super().__init__(folder)
        self.path, self._dependence = folder / ".clearcube-series", dependence
        self.options = options if dependence.is_known else None
        lines = self.path.read_text("ascii", "replace").splitlines() if self.path.is_file() else []
        self._made = dict(line.partition(" ")[::2] for line in lines)
        self.inputs: dict[str, str] = {}
        """The `Dependence` lines of the outputs that are being written, by their names."""

    def has(self, target: Target, key: str | None = None) -> bool:
        """Whether the output may be replaced: it is untouched, and this run has its options and all its inputs."""
        return self._dependence.includes(self._inputs_of(target))

    def is_current(self, target: Target) -> bool:
        return self._dependence.is_current(self._inputs_of(target))

    def add(self, draft: Target, key: str | None) -> None:
        if self.options:
            with self.lock, self.path.open("a", encoding="ascii") as stream:
                stream.write(f"\n{self._entry(draft, self.options).decode()} {self.inputs[draft.data.name]}")

    def _inputs_of(self, target: Target) -> str:
        if not self.options or not all(map(Path.is_file, target.files)):
            return ""
        return self._made.get(self._entry(target, self.options).decode(), "")
