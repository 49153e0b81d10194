"""One pass over each fine image when it is first needed, for what a fusion method is fitted on."""

import pickle
import weakref
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from tempfile import SpooledTemporaryFile

import numpy as np

from clearcube.engine.budget import Resources, schedule
from clearcube.engine.stream import stream
from clearcube.errors import OutputError
from clearcube.methods.contract import Tiling
from clearcube.methods.fuse.survey import Part, Survey, Totals
from clearcube.ops.blocks import Blocks
from clearcube.raster.encoding import Block
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window

IN_MEMORY = 2**25  # bytes of surveys; more go to a temporary file
_CELL = 512


class Surveys:
    """By day. `held` is the memory that the rest of the run holds meanwhile."""

    def __init__(self, scenes: Mapping[int, Scene], blocks: Blocks, resources: Resources, held: int) -> None:
        self._scenes, self._blocks, self._resources, self._held = (
            scenes,
            blocks,
            replace(resources, progress=None),
            held,
        )
        self._store = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._places: dict[int, int] = {}
        weakref.finalize(self, self._store.close)

    def __call__(self, day: int) -> Survey:
        if day in self._places:
            self._store.seek(self._places[day])
            survey: Survey = pickle.load(self._store)
            return survey
        survey, place = self._take(self._scenes[day]), self._store.seek(0, 2)
        try:
            pickle.dump(survey, self._store)
        except OSError as error:
            raise OutputError(
                f"the temporary folder cannot be written ({error.strerror}); make room, or set TMPDIR"
            ) from error
        self._places[day] = place
        return survey

    def _take(self, scene: Scene) -> Survey:
        profile, dtype = scene.profile, np.result_type(scene.profile.encoding.dtype, np.float32)
        totals = Totals(len(profile.bands), dtype, self._blocks, profile.grid.window)
        tiling = Tiling(_CELL, 0, 4 * dtype.itemsize * (len(profile.bands) + 1), held_bytes=self._held)
        plan = schedule([scene], tiling, 0, self._resources)
        stream(
            [scene], partial(_part, profile, self._blocks), plan, 0, lambda _, parts: [*map(totals.add, parts)], None
        )
        return totals.survey


def _part(profile: Profile, blocks: Blocks, cell: list[Block], context: Window, _: Window) -> Part:
    return Part.of(profile.physical(cell[0]), context, blocks, profile.grid.window)
