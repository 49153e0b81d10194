"""The papers' experiments. Each paper has a module of its method's name, with one class, `Experiment`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

from clearcube.engine.budget import Resources
from clearcube.errors import InputError, OptionError, needs_extra
from clearcube.io.location import Location
from clearcube.raster.scene import Scene
from clearcube.run.reproduction.tables import Reproduction
from clearcube.sources.types import Source, is_path

_PAPERS = ("ssadfn", "rtf", "gfsrgan", "stfmlp")


class Jobs(NamedTuple):
    """The public functions. The experiments go through them, so that they measure what users get."""

    denoise: Callable[..., Any]
    upscale: Callable[..., Any]
    validate: Callable[..., Any]
    score: Callable[..., Any]


@dataclass(frozen=True)
class Paper(ABC):
    """A subclass's further fields are the options that only it takes."""

    method: ClassVar[str]
    jobs: Jobs
    resources: Resources
    preset: str
    settings: Mapping[str, Any]
    seed: int
    device: str | None
    overwrite: bool

    @abstractmethod
    def run(self, data: Source) -> Reproduction: ...

    @property
    def budget(self) -> dict[str, int]:
        return {"workers": self.resources.workers, "memory": self.resources.memory}

    def report(self, done: int, total: int) -> None:
        if self.resources.progress:
            self.resources.progress(done, total)

    def typed_settings(self, **kinds: Callable[[Any], Any]) -> dict[str, Any]:
        """The user's settings, of which `kinds` names and reads all that there may be."""
        found = {}
        for key, value in self.settings.items():
            if key not in kinds:
                raise OptionError(f"--set has {key!r}; choose from: {', '.join(kinds)}")
            try:
                found[key] = kinds[key](value)
            except (TypeError, ValueError):
                raise OptionError(f"--set has {key}={value}; give a number") from None
        return found


def make_experiment(method: str, options: Mapping[str, Any], **shared: Any) -> Paper:
    """Among the options, None stands for a default."""
    if method not in _PAPERS:
        raise OptionError(f"reproduce has no method {method!r}; choose from: {', '.join(_PAPERS)}")
    with needs_extra("training", "train"):
        kind: type[Paper] = import_module(f"{__name__}.{method}").Experiment
    chosen = {key: value for key, value in options.items() if value is not None}
    for option in sorted(chosen.keys() - {field.name for field in fields(kind)}):
        raise OptionError(f"the experiment of {method} has no use for --{option}; leave it out")
    if not 0 <= shared["seed"] < 2**63:
        raise OptionError(f"--seed is {shared['seed']}; give a whole number from 0 to 2^63 - 1")
    return kind(**shared, **chosen)


def folder_of(data: Source, contents: str) -> Location:
    if not is_path(data):
        raise OptionError(f"this experiment reads files; give a folder that holds {contents}")
    (folder := Location.of(data)).require()
    if not folder.is_dir():
        raise InputError(f"{folder}: is no folder; give one that holds {contents}")
    return folder


def centre(scene: Scene, columns: int, rows: int) -> tuple[int, int, int, int]:
    """As the jobs take a window. The papers do not say where their crops lie."""
    _, height, width = scene.profile.shape
    columns, rows = min(columns, width), min(rows, height)
    return (width - columns) // 2, (height - rows) // 2, columns, rows
