"""What every verb comes down to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from clearcube.engine.budget import Resources, Schedule, schedule
from clearcube.engine.lazy import is_lazy, lazily
from clearcube.engine.sampling import SceneInput
from clearcube.engine.stream import tuned_for_cells, write_out
from clearcube.engine.task import MapCell
from clearcube.methods.contract import Method, Model, Tiling
from clearcube.raster.profile import Profile
from clearcube.raster.scene import ArraySink, Destination, Scene


@dataclass(frozen=True)
class Job:
    inputs: Sequence[Scene]
    method: Method
    outputs: Mapping[str, Profile]
    """In the order in which the method gives them."""
    _fitted: list[Model] = field(default_factory=list, repr=False)
    """A copy with other outputs shares it."""

    @cached_property
    def tiling(self) -> Tiling:
        tiling, first = self.method.tiling(self._seen), self.inputs[0].profile
        if self.method.physical or np.result_type(first.encoding.dtype, np.float32).itemsize == 4:
            return tiling
        return tiling._replace(fine_bytes=tiling.fine_bytes + 12 * len(first.bands))  # for a result in doubles

    @property
    def files(self) -> list[str]:
        """Those that no output may replace."""
        return [name for scene in self.inputs for name in scene.files]

    def schedule(self, resources: Resources) -> Schedule:
        """It refuses a budget that is too small."""
        return schedule(self.inputs, self.tiling, sum(each.pixel_bytes for each in self.outputs.values()), resources)

    def fit(self) -> MapCell:
        """Only the first call does the work."""
        if not self._fitted:
            with tuned_for_cells():
                self._fitted.append(self.method.fit(self._seen))
        return MapCell(self._fitted[0], self.method.physical, [scene.profile for scene in self.inputs], self.outputs)

    def write(self, destination: Destination, resources: Resources) -> None:
        """Fit once, and map the cells that the destination lacks. It has a sink for each output."""
        plan = self.schedule(resources)
        write_out(self.inputs, self.fit(), plan, self.tiling, destination, resources.progress)

    def arrays(self, resources: Resources) -> dict[str, Any]:
        """Each output. If an input is a Dask array, so are they, and only the fit is done now."""
        if any(map(is_lazy, self.inputs)):
            values = lazily(self.inputs, self.fit(), self.tiling, list(self.outputs.values()))
        else:
            self.write(Destination(sinks := list(map(ArraySink, self.outputs.values()))), resources)
            values = [sink.values for sink in sinks]
        return dict(zip(self.outputs, values, strict=True))

    @property
    def _seen(self) -> list[SceneInput]:
        return [SceneInput(scene, self.method.physical) for scene in self.inputs]
