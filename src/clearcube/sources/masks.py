"""What callers pass as masks: rasters, quality layers by their classes or bits, and areas of interest."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clearcube.errors import OptionError
from clearcube.io.assembled import Assembled
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.quality import KNOWN, NONZERO, Rule, known_rule
from clearcube.raster import Array
from clearcube.raster.gaps import laid_on, with_masks
from clearcube.raster.scene import Scene
from clearcube.sources.opening import opened
from clearcube.sources.types import is_dataarray, is_geojson, is_path, is_xarray

if TYPE_CHECKING:
    from clearcube.io.areas import Area

logger = logging.getLogger(__name__)

CLOUDS = "clouds"
_ENDING = re.compile(r"(.{2,}?)(?::([a-z]\w*))?(?::([a-z]+)=([^:/\\]*))?", re.IGNORECASE | re.DOTALL)
_LAYERED = (".json", ".nc", ".nc4", ".zarr", ".mat")


class Spelling(NamedTuple):
    """A mask as it is typed: FILE[:LAYER][:classes=3,8-10], or with keep= or bits= in place of classes=."""

    source: Any
    layer: str | None = None
    rule: Rule | None = None
    ending: str = ""

    @classmethod
    def of(cls, given: Any) -> "Spelling":
        if not is_path(given):
            return cls(given)
        match = None if isinstance(given, Location) else _ENDING.fullmatch(str(given))
        if not match or match[1] == str(given) or ("://" not in match[1] and Location.of(given).exists()):
            return cls(Location.of(given))
        source = Location.of(match[1])
        rule = _rule(source, match[3].lower(), match[4]) if match[3] else None
        return cls(source, match[2], rule, str(given)[match.end(1) :])

    @property
    def text(self) -> str:
        """For a history."""
        if is_path(self.source):
            return Location.of(self.source).name + self.ending
        return "array" if hasattr(self.source, "dims") or isinstance(self.source, np.ndarray) else "area"

    @property
    def is_area(self) -> bool:
        if is_path(self.source):
            return Location.of(self.source).suffix.lower() in (".geojson", ".json") and not self.layer
        return is_geojson(self.source) or hasattr(type(self.source), "__geo_interface__")

    def open(self, channel_axis: int | None = None) -> "Mask":
        if self.is_area:
            from clearcube.io.areas import Area  # arrays need not wait for GDAL to load

            return Mask(self.source, Area.of(self.source))
        source, layer, rule = self.source, self.layer, self.rule
        if layer and not _is_layered(Location.of(source)):
            if layer.lower() not in KNOWN:
                kinds = ", ".join(f":{kind}" for kind in KNOWN)
                raise OptionError(f"{source}: is followed by :{layer}; give {kinds}, :classes=, :keep= or :bits=")
            rule, layer = rule or KNOWN[layer.lower()], None
        if is_xarray(source):
            source = source.compute()
        if getattr(source, "dtype", None) == np.dtype(bool):
            source, rule = source.astype(np.uint8) if is_dataarray(source) else source.view(np.uint8), NONZERO
        scene = opened(source, "the mask", Request(layer), channel_axis, classes=True)
        rule = rule or known_rule(layer or "") or _implied_rule(source, scene)
        if rule:
            return Mask(self.source, rule.applied(scene), self.ending)
        return Mask(self.source, scene, notes=_doubts(scene))


@dataclass(frozen=True, eq=False)
class Mask:
    source: Any
    shape: "Scene | Area"
    ending: str = ""
    """What was typed after its name."""
    day: date | None = None
    """In a series. One that has none is for every date."""
    notes: list[str] = field(default_factory=list)
    """To log once, when it has proved to fit."""

    @property
    def name(self) -> str:
        return self.shape.name

    @property
    def files(self) -> tuple[str, ...]:
        return self.shape.files

    def fits(self, scene: Scene, *, exactly: bool = False) -> bool:
        """An area fits every scene."""
        if not isinstance(self.shape, Scene):
            return True
        grid = scene.profile.grid
        return grid.matches(self.shape.profile.grid) if exactly else laid_on(self.shape, grid) is not None

    def applied(self, scene: Scene, *, among_others: bool = False) -> Scene:
        shape = self.shape
        scene = with_masks(
            scene, [shape if isinstance(shape, Scene) else shape.outside(scene, must_touch=not among_others)]
        )
        while self.notes:
            logger.warning("%s: %s", self.name, self.notes.pop())
        return scene

    def on(self, day: date | None) -> "Mask":
        return replace(self, day=day)


def is_clouds(given: object) -> bool:
    """The word for a scene's own quality layer."""
    return is_path(given) and str(given).lower() == CLOUDS and not Location.of(given).exists()


def _is_layered(source: Location) -> bool:
    return source.suffix.lower() in _LAYERED or isinstance(source, Assembled) or source.is_dir()


def _rule(source: Location, kind: str, text: str) -> Rule:
    spans = [re.fullmatch(r"\s*(-?\d{1,5})\s*(?:-\s*(\d{1,5})\s*)?", item) for item in text.split(",")]
    ends = [sorted([int(span[1]), int(span[2] or span[1])]) for span in spans if span]
    if kind not in ("classes", "keep", "bits") or len(ends) < len(spans):
        raise OptionError(
            f"{source}: is followed by :{kind}={text}; write it as :classes=3,8-10, :keep=4,5 or :bits=1,3"
        )
    numbers = sorted({number for low, high in ends for number in range(low, high + 1)})
    if kind == "bits" and not 0 <= numbers[0] <= numbers[-1] < 32:
        raise OptionError(f"{source}: is followed by :{kind}={text}; give bits from 0 to 31")
    rule = Rule.any_of(*numbers) if kind == "bits" else Rule(tuple(numbers), kind == "keep")
    return replace(rule, nan_hides=kind == "keep")  # openEO writes NaN for a flag's 0


def _implied_rule(source: Any, scene: Scene) -> Rule | None:
    """A layer goes by its name, unless its values show that it has been made into a plain mask."""
    names = [band.name for band in scene.profile.bands[:1]]
    if is_path(source):
        names.append(Location.of(source).name)
    elif is_dataarray(source):
        names += [
            source.name,
            *(coord.item() for key, coord in source.coords.items() if key == "band" and not coord.ndim),
        ]
    rule = next(filter(None, (known_rule(name) for name in names if isinstance(name, str))), None)
    if rule and any(np.isin(values, (0, 1, 255), invert=True).any() for values in _values(scene)):
        return rule
    return None


def _doubts(scene: Scene) -> list[str]:
    if len(values := next(_values(scene))) <= 3:
        return []
    span = f"has values from {values[0]:g} to {values[-1]:g}"
    return [f"{span}, and all but 0 hide a pixel; to choose among them, write FILE:classes=3,8 or FILE:bits=1,3"]


def _values(scene: Scene) -> Iterator[Array]:
    """The distinct ones of each tile, from the middle on."""
    tiles = [
        tile for row in scene.profile.grid.window.split(1024 if len(scene.profile.bands) < 8 else 256) for tile in row
    ]
    for tile in tiles[len(tiles) // 2 :] + tiles[: len(tiles) // 2]:
        values = np.unique(scene.read(tile).values)
        yield values[np.isfinite(values)]
