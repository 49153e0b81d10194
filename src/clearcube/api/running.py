"""From a scene and a method to an array or a file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clearcube.api.inputs import FilePath, Source
from clearcube.engine.budget import Resources
from clearcube.engine.restore import residual_profile, restore
from clearcube.errors import InputError, OptionError, UnsuitedError
from clearcube.methods.contract import Method
from clearcube.raster import Array
from clearcube.raster.encoding import repeated
from clearcube.raster.gaps import result_encoding
from clearcube.raster.profile import Profile
from clearcube.raster.scene import ArraySink, Scene
from clearcube.raster.views import scaled_profile

_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64")


@dataclass(frozen=True)
class Run:
    scene: Scene
    method: Method
    resources: Resources
    dtype: DTypeLike | None
    nodata: float | None

    def to_array(self, given: Source) -> Array:
        """The result as the same kind of array as the one that was given."""
        if not isinstance(given, np.ndarray):
            raise OptionError(f"{self.scene.name}: a file in needs a file out; give `out`")
        # An integer array cannot mark what a mask hides, so those samples come back as they were.
        sink = ArraySink(self._profile(replace(self.scene, gap_bands=0), masks=False))
        restore(self.scene, self.method, [sink], self.resources)
        values = sink.values if given.ndim == 3 else sink.values[0]
        if isinstance(given, np.ma.MaskedArray):
            return np.ma.array(values, mask=repeated(np.ma.getmaskarray(given).copy(), values.shape))
        return values

    def to_files(self, out: FilePath, residual: FilePath | None = None, *, overwrite: bool) -> Path:
        from clearcube.io.target import Target, check_targets, create  # arrays need not wait for GDAL to load

        targets = [Target.for_scene(Path(path)) for path in (out, residual) if path is not None]
        check_targets(targets, self.scene.files, overwrite=overwrite)
        profiles = [self._profile(self.scene, masks=targets[0].holds_masks), residual_profile(self.scene.profile)]
        with create(targets, profiles[: len(targets)]) as sinks:
            restore(self.scene, self.method, sinks, self.resources)
        return targets[0].data

    def _profile(self, scene: Scene, *, masks: bool) -> Profile:
        try:
            scale = self.method.footprint(scene.profile.shape).scale
        except UnsuitedError as error:
            raise InputError(f"{scene.name}: {error}") from None
        profile = scene.profile if scale == 1 else scaled_profile(scene.profile, scale)
        return replace(profile, encoding=result_encoding(scene, _parse_dtype(self.dtype), self.nodata, masks=masks))


def _parse_dtype(dtype: DTypeLike | None) -> np.dtype[Any] | None:
    try:
        parsed = None if dtype is None else np.dtype(dtype.lower() if isinstance(dtype, str) else dtype)
        if parsed is None or parsed.name in _TYPES:
            return parsed if parsed is None else np.dtype(parsed.name)
    except (TypeError, SyntaxError):
        pass
    raise OptionError(f"--dtype is {dtype!r}; choose from: {', '.join(_TYPES)}")
