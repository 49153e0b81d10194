"""`validate_sharpening`."""

from clearcube.api.shared import documented
from clearcube.api.sharpen import sharpen
from clearcube.engine.budget import Resources
from clearcube.metrics import Scores
from clearcube.run.sharpening import GuidedReading, Guides, SharpenerChoice
from clearcube.run.wald import wald
from clearcube.sources.types import Box, Masks, Scenes


@documented(sharpen)
def validate_sharpening(
    scene: Scenes,
    *,
    guide: Guides = None,
    mtf: float | None = None,
    method: str = "auto",
    mask: Masks = None,
    nodata: float | None = None,
    variable: str | None = None,
    channel_axis: int | None = None,
    window: Box = None,
    bounds: Box = None,
    device: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
) -> dict[str, Scores]:
    """Wald's protocol: reduce a scene and its guide by their ratio, sharpen, and compare with the scene.

    Args:
        scene: One scene or product, as for `sharpen`.

    Returns:
        The scores of the method, of "glp" and of "bicubic", on a part of at most 600 x 600 pixels. For Sentinel-2
        the keys end in ", 20 m" or ", 60 m".

    Example:
        >>> ergas = clearcube.validate_sharpening(array[:, ::2, ::2], guide=array.mean(axis=0))["auto"].ergas
    """
    sharpening, resources = SharpenerChoice(method, mtf, device).checked(), Resources.parse(workers, memory)
    reading = GuidedReading(mask, nodata, variable, window, bounds, channel_axis, guide=guide)
    return wald(reading.open(scene), sharpening, resources)
