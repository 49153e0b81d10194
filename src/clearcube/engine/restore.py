"""Fit once, then map every cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearcube.engine.budget import Resources, schedule
from clearcube.engine.lazy import lazily
from clearcube.engine.sampling import SceneSampler
from clearcube.engine.stream import tuned_for_cells, write_out
from clearcube.methods.contract import Method, Model
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Destination, Scene
from clearcube.raster.window import Window


def restore(scene: Scene, method: Method, destination: Destination, resources: Resources) -> None:
    """Write the method's result to the first sink, and the scene minus that result to the second, if there is one."""
    profile, profiles = scene.profile, [sink.profile for sink in destination.sinks]
    footprint = method.footprint(profile.shape)
    if np.result_type(profile.encoding.dtype, np.float32).itemsize > 4:
        footprint = footprint._replace(fine_bytes=footprint.fine_bytes + 12 * len(profile.bands))
    plan = schedule([scene], footprint, sum(each.pixel_bytes for each in profiles), resources)
    write_out([scene], _fitted(scene, method, profiles), plan, footprint, destination, resources.progress)


def restore_lazily(scene: Scene, method: Method, profile: Profile) -> Any:
    """The result as a Dask array. Only the fit is done now."""
    return lazily([scene], _fitted(scene, method, [profile]), method.footprint(scene.profile.shape), [profile])[0]


def _fitted(scene: Scene, method: Method, profiles: Sequence[Profile]) -> "_MapCell":
    with tuned_for_cells():
        model = method.fit(SceneSampler(scene))
    return _MapCell(model, scene.profile.encoding, [profile.encoding for profile in profiles])


def residual_profile(profile: Profile) -> Profile:
    """A residual is signed and small, and a difference has a scale but no offset."""
    bands = tuple(replace(band, offset=0.0, colour="undefined") for band in profile.bands)
    return replace(profile, bands=bands, encoding=Encoding(np.dtype("float32"), np.nan))


@dataclass(frozen=True)
class _MapCell:
    model: Model
    source: Encoding
    encodings: list[Encoding]

    def __call__(self, blocks: list[Block], _: Window, core: Window) -> list[Block]:
        floats = self.source.decode(blocks[0])
        before, after = floats[core.slices], self.model.map(floats, core)
        gaps = np.isnan(before)
        result = self.encodings[0].encode(after, gaps, blocks[0].values[core.slices])
        changed = getattr(self.model, "changed", None)
        if changed is not None and result.values.dtype == blocks[0].values.dtype:
            # Only where the result marks its gaps in another way than the scene must they be written anew.
            same = self.encodings[0] == self.source and blocks[0].hidden is None
            for band in np.setdiff1d(range(len(before)), changed).astype(int):
                np.copyto(result.values[band], blocks[0].values[core.slices][band], where=same or ~gaps[band])
        return [result, *(encoding.encode(before - result.values, gaps, before) for encoding in self.encodings[1:])]
