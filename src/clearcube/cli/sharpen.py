"""The command `sharpen`."""

from pathlib import Path
from typing import Any

import clearcube
from clearcube.cli import display
from clearcube.cli.app import Masked, Paths, Running, app
from clearcube.errors import OptionError


@app.command
def sharpen(
    scenes: list[str],
    /,
    *,
    guide: Paths = (),
    mtf: float | None = None,
    method: str = "auto",
    validate: bool = False,
    reading: Masked = Masked(),
    running: Running = Running(),
) -> None:
    """Give a scene the pixels of a finer image of the same ground.

    Args:
        scenes: Whatever denoise takes, and then the file to write: .tif, .npy, or .hdr for ENVI. For several, a folder.
        guide: One or more images, 1.5 to 16 times as fine, with any bands, units and CRS. A Sentinel-2, Landsat level 1
            or PRISMA product is its own guide.
        mtf: The scene's modulation transfer at its Nyquist frequency. Left out, auto measures it and glp takes 0.3.
        method: auto, or glp, the classical MTF-GLP.
        validate: Print the errors by Wald's protocol, beside those of glp and bicubic. It needs no file to write.
    """
    *given, out = scenes
    if not given and (not validate or running.report or running.cog or running.dtype or running.scheduler):
        raise OptionError("sharpen needs a scene and then an output, both before --guide, or a scene and --validate")
    scene: Any = given if len(given) > 1 else scenes[0]
    shared: dict[str, Any] = {"guide": guide, "mtf": mtf, "method": method, **vars(reading)}
    if validate:
        part: dict[str, Any] = {"window": running.window, "bounds": running.bounds, "device": running.device}
        print(display.scores_table(clearcube.validate_sharpening(scene, **shared, **part).items()))
    if given:
        with display.progress_bar("sharpening") as progress:
            clearcube.sharpen(scene, Path(out), progress=progress, **shared, **vars(running))
