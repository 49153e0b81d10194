"""The commands that describe and score scenes."""

from pathlib import Path

import clearcube
from clearcube.cli import display
from clearcube.cli.app import Masked, app


@app.command
def info(scene: str, /, *, json: bool = False, reading: Masked = Masked()) -> None:
    """Show a scene's grid, and each band's noise and faults, worst first.

    Args:
        scene: Any scene that denoise takes.
        json: Print JSON.
    """
    from clearcube.run.tables import info_text

    found = clearcube.info(scene, **vars(reading))
    print(display.info_json(found) if json else info_text(found))


@app.command
def score(
    result: str,
    truth: str,
    /,
    *,
    peak: float | None = None,
    scale: float = 1,
    luma: bool = False,
    lpips: bool = False,
    vgg: Path | None = None,
    json: bool = False,
    reading: Masked = Masked(),
) -> None:
    """Compare a result with the truth: PSNR, SSIM, SAM, CC, ERGAS and RMSE.

    Args:
        result: The scene to judge, or a folder of them.
        truth: The reference on the same grid, or a folder of them with the same names.
        peak: The peak for PSNR and SSIM. The default is the truth's largest magnitude.
        scale: The factor by which the result was upscaled, which ERGAS is divided by.
        luma: Score as the tables for Set5 and Urban100 do: the luma of 8-bit images, less a border of --scale pixels.
        lpips: Add LPIPS, for grey or colour images. It downloads VGG16 (553 MB) once.
        vgg: A safetensors file of VGG16, to use in place of the download.
        json: Print JSON.
    """
    scores = clearcube.score(result, truth, peak=peak, scale=scale, luma=luma, lpips=lpips, vgg=vgg, **vars(reading))
    print(display.scores_json(scores) if json else display.scores_text(scores))
