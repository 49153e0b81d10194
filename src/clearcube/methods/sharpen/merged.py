"""A scene whose own finest bands guide its others, which come with their pixels repeated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from clearcube.methods.contract import Cell, Input, Model, Tiling
from clearcube.methods.sharpen import Sharpener
from clearcube.methods.sharpen.pairs import stacked
from clearcube.ops.observation import Placement
from clearcube.raster import Array
from clearcube.raster.profile import Grid, Profile
from clearcube.raster.window import Window


class Group(NamedTuple):
    """Bands that share their pixels."""

    name: str
    bands: tuple[int, ...]
    placement: Placement
    """Among the scene's, the first of which lies in the group's first."""

    def of(self, cell: Cell, window: Window) -> Cell:
        """A window of the group's own pixels, each of which the cell touches."""
        back, own = self.placement.between(cell.window, window).inverse(), window.within(window)
        return Cell(np.stack([back.nearest(cell.values[band], own) for band in self.bands]), window)


@dataclass(frozen=True)
class GroupInput:
    """A group in its own pixels."""

    merged: Input
    group: Group

    @property
    def name(self) -> str:
        return f"{self.merged.name}, {self.group.name}"

    @property
    def profile(self) -> Profile:
        whole = self.merged.profile
        _, _, rows, columns = self.group.placement.centred_in(whole.grid.window)
        return replace(whole, grid=Grid(rows, columns), bands=tuple(whole.bands[band] for band in self.group.bands))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.profile.shape

    def read(self, window: Window) -> Array:
        fine = self.group.placement.inverse().centred_in(window).grown(0, self.merged.profile.grid.window)
        return self.group.of(Cell(self.merged.read(fine), fine), window).values

    def sample(self, side: int, samples: int) -> Array:
        return stacked([self.read(window) for window in self.windows(side, samples)])

    def windows(self, side: int, samples: int) -> list[Window]:
        more = self.group.placement.scale**2 * self.merged.shape[0] / len(self.group.bands)
        found = self.merged.windows(round(side * self.group.placement.scale), round(samples * more))
        return [self.group.placement.centred_in(window) for window in found]


@dataclass(frozen=True)
class MergedSharpener:
    """The guiding bands keep their bits, and the others come to lie as those do."""

    physical: ClassVar = False
    guide: Group
    sharpeners: Mapping[Group, Sharpener]

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        tilings = [sharpener.tiling(pair) for sharpener, pair in self._jobs(inputs[0])]
        most, bands = Tiling(*map(max, zip(*tilings, strict=True))), inputs[0].shape[0]
        return most._replace(pixel_bytes=most.pixel_bytes + 8 * bands, fine_bytes=most.fine_bytes + 12 * bands)

    def fit(self, inputs: Sequence[Input]) -> "MergedSharpening":
        fitted = [(sharpener.fit(pair), sharpener.tiling(pair).halo) for sharpener, pair in self._jobs(inputs[0])]
        return MergedSharpening(self.guide, dict(zip(self.sharpeners, fitted, strict=True)))

    def _jobs(self, merged: Input) -> list[tuple[Sharpener, list[GroupInput]]]:
        return [
            (
                replace(sharpener, placement=group.placement, physical=False, own_guide=True, follow_guide=True),
                [GroupInput(merged, self.guide), GroupInput(merged, group)],
            )
            for group, sharpener in self.sharpeners.items()
        ]


@dataclass(frozen=True)
class MergedSharpening:
    guide: Group
    models: Mapping[Group, tuple[Model, int]]
    """Each with its halo."""

    @property
    def changed(self) -> list[int]:
        return sorted(band for group in self.models for band in group.bands)

    @property
    def findings(self) -> Mapping[str, str]:
        return {
            f"{title}, {group.name}": text
            for group, (model, _) in self.models.items()
            for title, text in getattr(model, "findings", {}).items()
        }

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        (cell,) = cells
        result, corner = cell.values[core.slices].copy(), Window(-cell.window.top, -cell.window.left, 0, 0)
        for group, (model, halo) in self.models.items():
            near = core.grown(halo, cell.window.within(cell.window))
            guide = Cell(cell.values[near.slices][list(self.guide.bands)], near.within(corner))
            scene = group.of(cell, group.placement.centred_in(guide.window))
            sharp = model.map([guide, scene], core.within(near))[0]
            for band, image in zip(group.bands, sharp, strict=True):  # the gaps stay exactly the scene's
                np.copyto(result[band], image, where=~np.isnan(image))
        return [result]
