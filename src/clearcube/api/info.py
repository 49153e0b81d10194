"""`info`."""

from clearcube.api.shared import documented
from clearcube.engine.budget import Resources
from clearcube.run.inspection import SceneInfo, inspect
from clearcube.sources.scenes import Reading
from clearcube.sources.types import Masks, Scenes


@documented()
def info(
    scene: Scenes,
    *,
    mask: Masks = None,
    nodata: float | None = None,
    variable: str | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
) -> SceneInfo:
    """A scene's grid and encoding, and each band's noise and faults.

    Empty and constant bands are found in the whole scene, and the rest in the sample that `denoise` is fitted on.

    Args:
        nodata: A value that marks gaps, besides any that the scene declares.

    Example:
        >>> noisiest = clearcube.info("scene.hdr").bands[0]
    """
    return inspect(
        Reading(mask, nodata, variable, channel_axis=channel_axis).open(scene), Resources.parse(workers, memory)
    )
