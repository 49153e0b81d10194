"""A report as one web page. It holds values, not pictures, and the browser draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib import resources
from typing import Any

import jinja2

_SCRIPTS = ("patches", "charts", "viewer", "page")


@dataclass(frozen=True)
class BandLabel:
    title: str
    wavelength: float | None
    """In nanometres."""
    low: float
    high: float
    """The values that are shown as black and white."""
    remark: str = ""


@dataclass(frozen=True)
class Colours:
    title: str
    bands: Sequence[int]
    """Shown as red, green and blue."""
    lows: Sequence[float]
    highs: Sequence[float]
    gamma: float = 1.0


@dataclass(frozen=True)
class Frame:
    """Two layers to compare: a scene and its result, or one date's."""

    left: int | None
    right: int
    labels: tuple[str, str]
    date: str = ""
    remark: str = ""


@dataclass(frozen=True)
class Curve:
    label: str
    values: Sequence[float | None]
    """For each band."""
    dots: bool = False


@dataclass(frozen=True)
class History:
    """A pixel's values through time."""

    label: str
    layers: Mapping[str, int]
    """By date."""
    dots: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Sequence[str]]
    """The first is the heading."""
    bands: Sequence[int] = ()
    """The band that each of the others leads to."""


@dataclass(frozen=True, kw_only=True)
class Page:
    title: str
    findings: Mapping[str, str]
    """What tells whether the result can be trusted."""
    facts: Mapping[str, str]
    shape: tuple[int, int]
    origin: tuple[int, int]
    """The numbers of the first row and column."""
    unit: str
    bands: Sequence[BandLabel]
    colours: Colours | None
    first: int | None
    """The band to show at first, if not the colours."""
    frames: Sequence[Frame]
    patches: Sequence[Mapping[str, Any]]
    """The whole scene, and perhaps parts of it at full resolution, as `packed` gives them."""
    difference: str = ""
    """What the left layer less the right one is called, if that means anything."""
    histories: Sequence[History] = ()
    chart: tuple[str, str] = ("", "")
    """The title and the unit of the curves."""
    curves: Sequence[Curve] = ()
    tables: Sequence[Table] = field(default_factory=list)

    def html(self) -> str:
        folder = resources.files(__package__)
        template, style = (folder.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css"))
        script = "".join((folder / "scripts" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
        data = {key: value for key, value in asdict(self).items() if key not in ("findings", "facts", "tables")}
        environment = jinja2.Environment(autoescape=True)
        return environment.from_string(template).render(page=self, data=data, script=script, style=style)
