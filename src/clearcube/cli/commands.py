"""The commands. Their docstrings are the help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import clearcube
from clearcube.cli import display

app = App(
    name="clearcube",
    help="Restore remote-sensing images.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Common:
    mask: Annotated[tuple[Path, ...], Parameter(show_default=False)] = ()
    """A raster on the scene's grid, with one band or one for each. Where it is not 0, there is no data. Repeatable."""
    nodata: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None
    """A value that marks gaps, besides any that the file declares."""
    workers: int | None = None
    """The number of threads. The default is one for each core, as far as the memory allows."""
    memory: str | None = None
    """The budget for the whole process, such as 800MiB or 4GB. The default is 1.5GiB."""


@app.command
def denoise(
    scene: Path,
    out: Path,
    /,
    *,
    method: str = "auto",
    residual: Path | None = None,
    dtype: str | None = None,
    overwrite: bool = False,
    common: Common = Common(),
) -> None:
    """Remove noise, stripes, dead lines and impulses from a scene.

    Args:
        scene: An ENVI scene (header or data file), a GeoTIFF, a .npy file, or any raster that GDAL opens.
        out: The file to write: .tif, .npy, or .hdr, .img, .bsq, .bil or .bip for ENVI.
        method: The method's name.
        residual: Also write what was removed to this file.
        dtype: The result's type, such as float32, if not the scene's. Values are rounded and clipped, never rescaled.
        overwrite: Replace existing outputs.
    """
    with display.progress_bar("denoising") as progress:
        clearcube.denoise(
            scene,
            out,
            method=method,
            residual=residual,
            dtype=dtype,
            overwrite=overwrite,
            progress=progress,
            **vars(common),
        )


@app.command
def info(scene: Path, /, *, json: bool = False, common: Common = Common()) -> None:
    """Show a scene's grid, and each band's noise and faults, worst first.

    Args:
        scene: Any scene that denoise takes.
        json: Print JSON.
    """
    found = clearcube.info(scene, **vars(common))
    print(display.info_json(found) if json else display.info_text(found))


@app.command
def score(
    result: Path,
    truth: Path,
    /,
    *,
    peak: float | None = None,
    scale: float = 1,
    json: bool = False,
    common: Common = Common(),
) -> None:
    """Compare a result with the truth: PSNR, SSIM, SAM, CC, ERGAS and RMSE.

    Args:
        result: The scene to judge.
        truth: The reference, on the same grid.
        peak: The peak for PSNR and SSIM. The default is the truth's largest magnitude.
        scale: The factor by which the result was upscaled, which ERGAS is divided by.
        json: Print JSON.
    """
    scores = clearcube.score(result, truth, peak=peak, scale=scale, **vars(common))
    print(display.as_json(vars(scores)) if json else display.scores_text(scores))


@app.command
def demo(folder: Path = Path("clearcube-demo"), /, *, overwrite: bool = False) -> None:
    """Denoise the embedded Indian Pines scene, and draw it before and after.

    Args:
        folder: Where to write the scene, the result and the picture.
        overwrite: Replace the files of an earlier run.
    """
    for path in clearcube.demo(folder, overwrite=overwrite):
        print("wrote", path)
