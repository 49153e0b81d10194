"""The one task of every job: from the inputs' stored values, through a fitted method, to the outputs' stored values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clearcube.methods.contract import Cell, Model
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Profile
from clearcube.raster.window import Window

RESIDUAL = "residual"
"""The output that no method gives: the first input minus the result, as that is stored."""


def difference_profile(profile: Profile) -> Profile:
    """A residual or a deviation is small and may be signed, and it has a scale but no offset."""
    bands = tuple(replace(band, offset=0.0, colour="undefined") for band in profile.bands)
    return replace(profile, bands=bands, encoding=Encoding(np.dtype("float32"), np.nan))


@dataclass(frozen=True)
class MapCell:
    """It carries no pixels to a worker."""

    model: Model
    physical: bool
    inputs: Sequence[Profile]
    outputs: Mapping[str, Profile]

    def __call__(self, blocks: list[Block], context: Window, core: Window) -> list[Block]:
        cells = self.cells(blocks, context)
        images = self.model.map(cells, core)
        if self.physical:
            pairs = zip(self.outputs.values(), images, strict=True)
            return [profile.stored(image, np.isnan(image)) for profile, image in pairs]
        before, encoding = cells[0].values[core.slices], next(iter(self.outputs.values())).encoding
        gaps = np.isnan(before)
        result = self._restored(images[0], gaps, blocks[0].crop(core), encoding)
        if RESIDUAL not in self.outputs:
            return [result]
        return [result, self.outputs[RESIDUAL].encoding.encode(before - result.values, gaps, before)]

    def cells(self, blocks: Sequence[Block], context: Window) -> list[Cell]:
        whole = self.inputs[0].grid.window
        return [
            Cell(profile.floats(block, physical=self.physical), context.covering(whole, profile.grid.window))
            for profile, block in zip(self.inputs, blocks, strict=True)
        ]

    def _restored(self, image: Array, gaps: Array, source: Block, encoding: Encoding) -> Block:
        result = encoding.encode(image, gaps, source.values)
        changed = getattr(self.model, "changed", None)
        if changed is not None and result.values.dtype == source.values.dtype:
            # Only where the result marks its gaps in another way than the scene must they be written anew.
            same = encoding == self.inputs[0].encoding and source.hidden is None
            for band in np.setdiff1d(range(len(gaps)), changed).astype(int):
                np.copyto(result.values[band], source.values[band], where=same or ~gaps[band])
        return result
