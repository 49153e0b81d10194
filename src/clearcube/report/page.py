"""A report as one web page. Its size is bounded, because it holds some pictures and a lattice of pixels' values."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import numpy as np
from PIL import Image

from clearcube.raster import Array

_PROBED_SAMPLES = 700_000
_GAP = 65535


class View(NamedTuple):
    """One band, or three as colours, with the values that are shown as black and white."""

    title: str
    bands: list[int]
    low: Array
    high: Array

    @classmethod
    def of(cls, title: str, bands: list[int], cube: Array) -> "View":
        known = [image[np.isfinite(image)] for image in cube[bands]]
        low, high = np.array([np.percentile(values, [1, 99]) if len(values) else [0, 1] for values in known]).T
        return cls(title, bands, low, high)

    def about_zero(self, cube: Array) -> "View":
        """The same bands of a difference."""
        reach = View.of(self.title, self.bands, abs(cube)).high
        return self._replace(low=-reach, high=reach)

    def picture(self, cube: Array, *, exact: bool = True) -> str:
        """As a data URL. Gaps are transparent."""
        low, span = self.low[:, None, None], (self.high - self.low)[:, None, None]
        shares = np.where(span > 0, (cube[self.bands] - low) / np.where(span > 0, span, 1), 0.5)
        known = np.isfinite(cube[self.bands]).all(axis=0)
        planes = [*np.broadcast_to(np.nan_to_num(shares).clip(0, 1), (3, *known.shape)), known]
        stream = io.BytesIO()
        Image.fromarray((np.dstack(planes) * 255).round().astype(np.uint8)).save(
            stream, "WEBP", lossless=exact, quality=20 if exact else 90, method=2
        )
        return "data:image/webp;base64," + base64.b64encode(stream.getvalue()).decode()


class Lattice(NamedTuple):
    """The pixels whose values a click can show."""

    rows: Array
    columns: Array

    @classmethod
    def of(cls, shape: tuple[int, ...], samples_each: int) -> "Lattice":
        step = math.ceil(math.sqrt(math.prod(shape) * samples_each / _PROBED_SAMPLES))
        return cls(*(np.arange(min(step, size) // 2, size, step) for size in shape))

    def values(self, cube: Array, scale: int = 1) -> Array:
        """(band, pixel), from a cube whose pixels are `scale` times as large."""
        picked: Array = cube[:, self.rows[:, None] // scale, self.columns // scale]
        return picked.reshape(len(cube), -1)


@dataclass(frozen=True)
class Page:
    title: str
    facts: Mapping[str, str]
    labels: tuple[str, str]
    """Of the two sides of the slider."""
    bands: Sequence[str]
    wavelengths: Array | None
    views: Sequence[View]
    frames: Mapping[str, Sequence[Sequence[str]]]
    """For each date, and for each view: the pictures before, after, and perhaps of a difference."""
    shape: tuple[int, ...]
    corner: tuple[int, int]
    """The pictures' size, and their first row and column in the result."""
    lattice: Lattice
    probes: Mapping[str, Mapping[str, Array]]
    """By label and date: (band, pixel of the lattice)."""
    difference: str = ""
    """What the third picture shows."""
    chart: str = ""
    curves: Mapping[str, Array] = field(default_factory=dict)
    """A value for each band."""
    table: Sequence[Sequence[str]] = ()

    def html(self) -> str:
        data = {
            "labels": self.labels,
            "bands": self.bands,
            "wavelengths": None if self.wavelengths is None else self.wavelengths.tolist(),
            "views": [view.bands for view in self.views],
            "frames": list(self.frames.items()),
            "shape": self.shape,
            "corner": self.corner,
            "rows": self.lattice.rows.tolist(),
            "columns": self.lattice.columns.tolist(),
            "probes": [{"label": label, **_packed(dated)} for label, dated in self.probes.items()],
            "curves": [
                [label, [float(v) if np.isfinite(v) else None for v in each]] for label, each in self.curves.items()
            ],
        }
        folder = resources.files(__package__)
        template, script, style = (folder.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "js", "css"))
        environment = jinja2.Environment(autoescape=True)
        return environment.from_string(template).render(page=self, data=data, script=script, style=style)


def _packed(dated: Mapping[str, Array]) -> dict[str, Any]:
    """In 16 bits, each band with its own range."""
    values = np.array(list(dated.values()), np.float64)
    low, high = (np.nan_to_num(end.reduce(values, axis=(0, 2))) for end in (np.fmin, np.fmax))
    step = np.where(high > low, (high - low) / (_GAP - 1), 1)
    codes = np.nan_to_num(((values - low[:, None]) / step[:, None]).round(), nan=_GAP).astype("<u2")
    return {
        "dates": list(dated),
        "low": low.tolist(),
        "step": step.tolist(),
        "codes": base64.b64encode(codes.tobytes()).decode(),
    }
