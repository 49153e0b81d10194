"""From one scene to an array or a file: what `denoise`, `upscale` and `sharpen` share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from clearcube.engine.budget import Resources
from clearcube.engine.cluster import find_cluster
from clearcube.engine.task import RESIDUAL, difference_profile
from clearcube.errors import OptionError
from clearcube.methods.contract import Method
from clearcube.raster import Array
from clearcube.raster.gaps import result_encoding
from clearcube.raster.scene import Scene
from clearcube.raster.views import scaled_profile
from clearcube.run.job import Job
from clearcube.run.provenance import Provenance
from clearcube.run.writing import Writing
from clearcube.sources.arrays import like, require_xarray
from clearcube.sources.opening import as_one, may_be_several
from clearcube.sources.scenes import Reading, listed, load
from clearcube.sources.types import DataArray, Dataset, FilePath, Scenes, Source, is_path, located

if TYPE_CHECKING:
    from clearcube.run.units import Unit

RESULT = "result"
Result = Array | DataArray | Dataset | Path | list[Path]


class Paths(NamedTuple):
    """Of one scene's outputs, or of a batch's folders."""

    out: FilePath | None
    residual: FilePath | None
    report: FilePath | None


@dataclass(frozen=True)
class Restoration:
    provenance: Provenance
    """With the method's options."""
    prepare: Callable[[Scene], tuple[Sequence[Scene], Method]]
    """From the user's scene to a job's inputs and method.

    The result has the first input's grid, at the method's scale, and the last one's bands, metadata and encoding.
    """
    reading: Reading
    writing: Writing
    others: Sequence[Source] = ()
    """Any further sources that `prepare` reads."""

    def run(self, scenes: Scenes, paths: Paths, resources: Resources, scheduler: str | None) -> Result:
        """Files that can be one scene's bands are that, unless they go to a folder."""
        with find_cluster(scheduler) as cluster:
            resources, source = replace(resources, cluster=cluster), located(scenes)
            if may_be_several(source):
                from clearcube.run.batch import run_batch  # arrays need not wait for GDAL to load

                if _is_folder(paths.out) or not (one := as_one(source)):
                    return run_batch(self, listed(source), paths, resources)
                source = one
            return self._run(source, paths, resources)

    def job(self, scene: Scene) -> Job:
        """Without outputs, whose encoding depends on where they go."""
        return Job(*self.prepare(scene), {})

    def unit(self, source: Source, job: Job, paths: Paths) -> "Unit":
        from clearcube.io.target import Target
        from clearcube.run.units import Unit

        named = {RESULT: paths.out, RESIDUAL: paths.residual}
        targets = {name: Target.for_scene(Path(path), cog=self.writing.cog) for name, path in named.items() if path}
        key = self.history.key([source, *self.others, *self.reading.masks], job.files)
        key = key and f"{key} {Path(paths.out or '').resolve()} {self.writing.cog}"
        return Unit(targets, key, Target.for_page(Path(paths.report)) if paths.report else None)

    def to_files(self, job: Job, unit: "Unit") -> Job:
        """The job with the unit's outputs."""
        result = self._with_result(job, job.inputs[-1], masks=unit.targets[RESULT].holds_masks).outputs[RESULT]
        profiles = {RESULT: result, RESIDUAL: difference_profile(job.inputs[-1].profile)}
        return replace(job, outputs={name: self.history.stamped(profiles[name]) for name in unit.targets})

    def report(
        self, page: FilePath, scene: Scene, job: Job, result: Source, resources: Resources, *, again: bool = False
    ) -> None:
        from clearcube.run.reporting.common import write_page
        from clearcube.run.reporting.scene import scene_page

        restored = load(result, nodata=self.reading.nodata, channel_axis=scene.profile.channel_axis)
        part = self.reading.window is not None or self.reading.bounds is not None
        found = scene_page(
            self.history, scene, job, restored, replace(resources, progress=None, cluster=None), part=part
        )
        write_page(Path(page), found, overwrite=self.writing.overwrite or again)

    @cached_property
    def history(self) -> Provenance:
        return self.provenance.adding(self.reading.options | {"dtype": self.writing.type})

    def _run(self, source: Any, paths: Paths, resources: Resources) -> Result:
        scene = self.reading.open(source)
        if paths.out is None and (paths.residual is not None or self.writing.cog):
            needy = "a COG" if self.writing.cog else "a residual"
            raise OptionError(f"{scene.name}: {needy} needs a file out; give `out`")
        if paths.out is None and is_path(source):
            require_xarray(scene.name)
        job = self.job(scene)
        if any(path is not None for path in paths):
            from clearcube.io.target import check_targets
            from clearcube.run.units import write

            unit = self.unit(source, job, paths)
            check_targets(unit.files, job.files, overwrite=self.writing.overwrite)
        if paths.out is None:
            # An integer array cannot mark what a mask hides, so those samples come back as they were.
            last = job.inputs[-1] if is_path(source) else replace(job.inputs[-1], gap_bands=0)
            job = self._with_result(job, last, masks=False)
            result: Array | DataArray | Dataset | Path = like(
                source, job.arrays(resources)[RESULT], job.outputs[RESULT], self.reading
            )
        else:
            write(self.to_files(job, unit), [unit], resources, overwrite=self.writing.overwrite)
            result = unit.result
        if paths.report is not None:
            self.report(paths.report, scene, job, result, resources)
        return result

    def _with_result(self, job: Job, scene: Scene, *, masks: bool) -> Job:
        profile, scale = replace(scene.profile, grid=job.inputs[0].profile.grid), job.tiling.scale
        profile = profile if scale == 1 else scaled_profile(profile, scale)
        encoding = result_encoding(scene, self.writing.type, self.reading.nodata, masks=masks)
        return replace(job, outputs={RESULT: replace(profile, encoding=encoding)})


def _is_folder(out: FilePath | None) -> bool:
    from clearcube.io.writers import BY_SUFFIX

    return out is not None and Path(out).suffix.lower() not in BY_SUFFIX.keys() - {""}
