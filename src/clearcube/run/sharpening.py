"""From the user's scene and options to a job of sharpening."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

from clearcube.errors import OptionError
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.methods import find_method, make_method, takes
from clearcube.methods.contract import Method
from clearcube.methods.sharpen import Sharpener
from clearcube.methods.sharpen.merged import MergedSharpener
from clearcube.methods.upscale import SCALES, check_mtf
from clearcube.ops.observation import Placement
from clearcube.raster.scene import Scene
from clearcube.run.upscaling import make_upscaler
from clearcube.sources.guides import Guided, guided
from clearcube.sources.own_guides import Merged, is_sentinel2, own_guide, twelve_bands
from clearcube.sources.scenes import Reading, listed, load, part_of, refuse_part
from clearcube.sources.types import Scenes, Source, is_path, located

Guides = Source | Sequence[Source] | None


@dataclass(frozen=True, kw_only=True)
class SceneWithGuides(Scene):
    pairing: Guided | Merged
    own: bool
    """Whether the guide is the product's own."""


@dataclass(frozen=True)
class GuidedReading(Reading):
    """It opens a scene together with its guides, since a part of one is a part of the others."""

    guide: Guides = None

    @cached_property
    def guides(self) -> list[Any]:
        return listed(located(self.guide))

    @property
    def options(self) -> dict[str, object]:
        return super().options | {"guide": [Location.of(each) if is_path(each) else "array" for each in self.guides]}

    def open(self, source: Scenes) -> SceneWithGuides:
        refuse_part(source, self.window, self.bounds)
        scene = load(source, self.mask, self.nodata, request=self.request, channel_axis=self.channel_axis)
        part = part_of(scene, self.window, self.bounds)
        guides = [load(each, None, self.nodata, "the guide", channel_axis=self.channel_axis) for each in self.guides]

        def bands(variable: str) -> Scene:
            return load(source, None, self.nodata, request=Request(variable))

        pairing: Guided | Merged
        if not guides and self.variable is None and is_sentinel2(scene, finest=True):
            pairing = twelve_bands(scene, part, bands)
        else:
            chosen = None if self.window is None and self.bounds is None else part
            pairing = guided(scene, guides or [own_guide(scene, bands)], chosen)
        return SceneWithGuides(**vars(pairing.scene), pairing=pairing, own=not guides)


class SharpenerChoice(NamedTuple):
    """The user's choice of a method, whose upscaler depends on each scene's ratio."""

    method: str
    mtf: float | None
    device: str | None

    def checked(self) -> "SharpenerChoice":
        find_method("sharpen", self.method)
        if self.mtf is not None and not isinstance(self.mtf, Real):
            raise OptionError(f"--mtf is {self.mtf!r}; give one number, such as 0.3, or leave it out")
        check_mtf(self.mtf)
        return self

    def at(self, placement: Placement) -> Sharpener:
        upscaler = None
        if takes(find_method("sharpen", self.method), "upscaler"):
            scale = min(SCALES, key=lambda each: abs(math.log(each / placement.scale)))
            upscaler = make_upscaler("auto", scale, None, None, self.device)
        sharpener: Sharpener = make_method(
            "sharpen", self.method, {"mtf": self.mtf}, placement=placement, upscaler=upscaler
        )
        return sharpener

    def prepare(self, scene: Scene) -> tuple[list[Scene], Method]:
        assert isinstance(scene, SceneWithGuides)
        if isinstance(pairing := scene.pairing, Merged):
            finest, *others = pairing.groups
            return [pairing.scene], MergedSharpener(finest, {group: self.at(group.placement) for group in others})
        # Sentinel-2's bands are used together with those that guide them.
        sharpener = replace(
            self.at(pairing.placement), own_guide=scene.own, follow_guide=scene.own and is_sentinel2(scene)
        )
        return [pairing.guide, pairing.scene], sharpener
