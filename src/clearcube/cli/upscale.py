"""The command `upscale`."""

from pathlib import Path

import clearcube
from clearcube.cli import display
from clearcube.cli.app import Masked, Running, app


@app.command
def upscale(
    scenes: list[str],
    out: Path,
    /,
    *,
    scale: int,
    mtf: str = "auto",
    method: str = "auto",
    weights: Path | None = None,
    reading: Masked = Masked(),
    running: Running = Running(),
) -> None:
    """Give a scene or a photo smaller pixels, on the same ground and in the same units.

    Args:
        scenes: Whatever denoise takes, or PNG, JPEG or WebP photos.
        out: The file to write: .tif, .npy, .png, .jpg, .webp, or .hdr for ENVI. For several scenes, a folder.
        scale: 2, 3, 4, 6 or 8.
        mtf: The sensor's blur, which is undone. auto estimates it from the scene, and bicubic takes the scene to be a
            bicubic reduction. Or give the modulation transfer at the Nyquist frequency: 0.3 for all, 0.25x0.16 for
            across and down, or 0.3,0.28,0.25 for each band.
        method: auto, ssadfn, gfsrgan or bicubic. gfsrgan invents texture: it is for looking, not for measuring.
        weights: A file that train wrote, to use in place of the shipped weights.
    """
    with display.progress_bar("upscaling") as progress:
        clearcube.upscale(
            scenes if len(scenes) > 1 else scenes[0],
            out,
            scale=scale,
            mtf=mtf,
            method=method,
            weights=weights,
            progress=progress,
            **vars(reading),
            **vars(running),
        )
