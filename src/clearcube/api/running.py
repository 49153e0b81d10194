"""From a scene and a method to an array or a file: what `denoise` and `upscale` share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from clearcube.api.inputs import Box, FilePath, Source, is_path, load, part_of, refuse_part
from clearcube.api.recipe import Recipe
from clearcube.engine.budget import Resources
from clearcube.engine.lazy import is_lazy
from clearcube.engine.restore import residual_profile, restore, restore_lazily
from clearcube.errors import InputError, OptionError, UnsuitedError
from clearcube.io.products import Request
from clearcube.methods.contract import Method
from clearcube.raster.encoding import repeated
from clearcube.raster.gaps import result_encoding
from clearcube.raster.profile import Profile
from clearcube.raster.scene import ArraySink, Destination, Scene
from clearcube.raster.views import cropped, scaled_profile

if TYPE_CHECKING:
    from clearcube.io.staging import Journal
    from clearcube.io.target import Target

_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64")


@dataclass(frozen=True)
class Outputs:
    out: FilePath | None
    residual: FilePath | None
    report: FilePath | None


@dataclass(frozen=True, kw_only=True)
class Job:
    recipe: Recipe
    """With the method's options. Those below are added to it."""
    prepare: Callable[[Scene], tuple[Scene, Method]]
    masks: Sequence[Source]
    nodata: float | None
    variable: str | None
    window: Box
    bounds: Box
    dtype: DTypeLike | None
    cog: bool
    overwrite: bool

    def __post_init__(self) -> None:
        options = {
            "mask": [Path(mask) if is_path(mask) else mask for mask in self.masks],
            **{key: getattr(self, key) for key in ("nodata", "variable", "window", "bounds")},
            "dtype": _parse_dtype(self.dtype),
        }
        object.__setattr__(self, "recipe", replace(self.recipe, options={**self.recipe.options, **options}))

    def open(self, source: Source) -> Scene:
        refuse_part(source, self.window, self.bounds)
        scene = load(source, self.masks, self.nodata, request=Request(self.variable))
        return cropped(scene, part_of(scene, self.window, self.bounds))

    def key(self, source: Source, scene: Scene, outputs: Outputs) -> str | None:
        key = self.recipe.key([source, *self.masks], scene.files)
        return key and f"{key} {Path(outputs.out or '').resolve()} {self.cog}"

    def targets(self, outputs: Outputs) -> list["Target"]:
        """Of the result and the residual."""
        from clearcube.io.target import Target  # arrays need not wait for GDAL to load

        paths = (outputs.out, outputs.residual)
        return [Target.for_scene(Path(path), cog=self.cog) for path in paths if path is not None]

    def run(self, source: Source, outputs: Outputs, resources: Resources) -> Any:
        scene = self.open(source)
        if outputs.out is None and (is_path(source) or outputs.residual is not None or self.cog):
            needy = "a file in" if is_path(source) else "a COG" if self.cog else "a residual"
            raise OptionError(f"{scene.name}: {needy} needs a file out; give `out`")
        if outputs.out is not None or outputs.report is not None:
            from clearcube.io.target import Target, check_targets

            pages = [] if outputs.report is None else [Target.for_page(Path(outputs.report))]
            check_targets([*self.targets(outputs), *pages], scene.files, overwrite=self.overwrite)
        if outputs.out is None:
            result = self._to_array(source, scene, resources)
        else:
            result = self.to_files(source, scene, outputs, resources)
        self.report(scene, result, outputs)
        return result

    def to_files(
        self, source: Source, scene: Scene, outputs: Outputs, resources: Resources, journal: "Journal | None" = None
    ) -> Path:
        from clearcube.io.staging import Resumption, create

        targets, (prepared, method) = self.targets(outputs), self.prepare(scene)
        profiles = self._profile(prepared, method, masks=targets[0].holds_masks), residual_profile(prepared.profile)
        stamped = [self.recipe.stamped(profile) for profile in profiles[: len(targets)]]
        with create(
            targets, stamped, Resumption(self.key(source, scene, outputs), journal), overwrite=self.overwrite
        ) as destination:
            restore(prepared, method, destination, resources)
        return targets[0].data

    def report(self, scene: Scene, result: Source, outputs: Outputs, *, again: bool = False) -> None:
        if outputs.report is not None:
            from clearcube.api.reporting import report_scene

            report_scene(
                Path(outputs.report),
                self.recipe,
                scene,
                load(result, nodata=self.nodata),
                overwrite=self.overwrite or again,
            )

    def _to_array(self, given: Source, scene: Scene, resources: Resources) -> Any:
        """The result as the same kind of array as the one that was given."""
        prepared, method = self.prepare(scene)
        # An integer array cannot mark what a mask hides, so those samples come back as they were.
        profile = self._profile(replace(prepared, gap_bands=0), method, masks=False)
        if is_lazy(prepared):
            values = restore_lazily(prepared, method, profile)
        else:
            restore(prepared, method, Destination([sink := ArraySink(profile)]), resources)
            values = sink.values
        if not isinstance(given, np.ndarray):
            from clearcube.api.labelled import Labelled

            return Labelled.of(given, scene.name).dressed(values, profile)
        values = values if given.ndim == 3 else values[0]
        if isinstance(given, np.ma.MaskedArray):
            part = part_of(load(given), self.window, self.bounds)
            return np.ma.array(
                values, mask=repeated(np.ma.getmaskarray(given)[..., *part.slices[1:]].copy(), values.shape)
            )
        return values

    def _profile(self, scene: Scene, method: Method, *, masks: bool) -> Profile:
        try:
            scale = method.footprint(scene.profile.shape).scale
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
