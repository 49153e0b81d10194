"""The commands that restore images."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import clearcube
from clearcube.cli import display
from clearcube.cli.app import Masked, Reading, Running, app
from clearcube.errors import OptionError

Paths = Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)]


@app.command
def denoise(
    scenes: list[Path],
    out: Path,
    /,
    *,
    bands: str | None = None,
    guides: str | None = None,
    method: str = "auto",
    depth: int | None = None,
    connectivity: int | None = None,
    loss: str | None = None,
    residual: Path | None = None,
    dtype: str | None = None,
    reading: Masked = Masked(),
    running: Running = Running(),
) -> None:
    """Remove noise, stripes, dead lines and impulses from a scene.

    Args:
        scenes: A GeoTIFF, an ENVI header, a product's file or folder, or another raster; or several, or their folder.
        out: The file to write: .tif, .npy, or .hdr, .img, .bsq, .bil or .bip for ENVI. For several scenes, a folder.
        bands: Restore only these, and keep the others bit for bit: 104-108,150 or 1350-1450nm, or auto.
        guides: The bands to restore them from. The default is by signal-to-noise ratio.
        method: auto, or rtf, which restores only junk bands.
        depth: For rtf: of its trees, from 1 for a fixed field to 10. The default is 4.
        connectivity: For rtf: the neighbours that each pixel is linked to: 0, 4, 8 (the default) or 24.
        loss: For rtf: what it is trained for: psnr (the default), mse or mae.
        residual: Also write what was removed to this file.
        dtype: The result's type, such as float32, if not the scene's. Values are rounded and clipped, never rescaled.
    """
    with display.progress_bar("denoising") as progress:
        clearcube.denoise(
            scenes if len(scenes) > 1 else scenes[0],
            out,
            bands=bands,
            guides=guides,
            method=method,
            depth=depth,
            connectivity=connectivity,
            loss=loss,
            residual=residual,
            dtype=dtype,
            progress=progress,
            **vars(reading),
            **vars(running),
        )


@app.command
def upscale(
    scenes: list[Path],
    out: Path,
    /,
    *,
    scale: int,
    mtf: float | None = None,
    method: str = "auto",
    weights: Path | None = None,
    dtype: str | None = None,
    reading: Masked = Masked(),
    running: Running = Running(),
) -> None:
    """Give a scene or a photo smaller pixels, on the same ground and in the same units.

    Args:
        scenes: Whatever denoise takes, or PNG, JPEG or WebP photos.
        out: The file to write: .tif, .npy, .png, .jpg, .webp, or .hdr for ENVI. For several scenes, a folder.
        scale: 2, 3, 4 or 8.
        mtf: The sensor's modulation transfer at its Nyquist frequency, such as 0.3, for a blur that is then undone.
            Left out, the scene is taken to be as sharp as a bicubic reduction.
        method: auto, ssadfn, gfsrgan or bicubic. gfsrgan invents texture: it is for looking, not for measuring.
        weights: A file that train wrote, to use in place of the shipped weights.
        dtype: The result's type, such as float32, if not the scene's. Values are rounded and clipped, never rescaled.
    """
    with display.progress_bar("upscaling") as progress:
        clearcube.upscale(
            scenes if len(scenes) > 1 else scenes[0],
            out,
            scale=scale,
            mtf=mtf,
            method=method,
            weights=weights,
            dtype=dtype,
            progress=progress,
            **vars(reading),
            **vars(running),
        )


@app.command
def fuse(
    *,
    fine: Paths,
    coarse: Paths,
    out: Path | None = None,
    dates: str | None = None,
    ratio: float | None = None,
    band_map: str | None = None,
    method: str = "auto",
    validate: bool = False,
    uncertainty: bool = False,
    preset: str | None = None,
    patch: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    mask: Paths = (),
    reading: Reading = Reading(),
    running: Running = Running(),
) -> None:
    """Predict a fine image for any date, from a few fine images and frequent coarse ones.

    Args:
        fine: Files, products, patterns or folders. Each scene has one date, in its name or its metadata.
        coarse: The same. They may have another CRS, grid, extent and unit.
        out: The folder for fused_DATE.tif.
        dates: The dates to predict, such as 2020-03-17,2020-04-01..2020-04-30. The default is every coarse date.
        ratio: How many fine pixels span a coarse one, if the coarse images were resampled to the fine grid.
        band_map: The coarse band for each fine one, such as 3,4,1,2. The default is by wavelength, else by order.
        method: auto, stfmlp or linear.
        validate: Withhold each fine date in turn, and print its errors beside those of linear. It needs no --out.
        uncertainty: Also write each sample's standard deviation, as uncertainty_DATE.tif.
        preset: For stfmlp: compact, the default, or paper.
        patch: For stfmlp: the side of its patches, a multiple of 4.
        steps: For stfmlp: the training steps for each date.
        seed: For stfmlp: chooses the random weights and the patches.
        mask: Files, patterns or folders. Where one is not 0, the image of its date and grid has no data.
    """
    if out is None and (not validate or dates or uncertainty or running.report or running.cog or running.scheduler):
        raise OptionError("fuse has nowhere to write; give --out FOLDER, or --validate alone")
    shared: dict[str, Any] = {
        "ratio": ratio,
        "band_map": None if band_map is None else _band_numbers(band_map),
        "method": method,
        "preset": preset,
        "patch": patch,
        "steps": steps,
        "seed": seed,
        "mask": mask,
        **vars(reading),
    }
    if out is not None:
        with display.progress_bar("fusing") as progress:
            clearcube.fuse(
                fine, coarse, out, dates=dates, uncertainty=uncertainty, progress=progress, **shared, **vars(running)
            )
    if validate:
        with display.progress_bar("validating") as progress:
            shared |= {"window": running.window, "bounds": running.bounds, "device": running.device}
            rows = clearcube.validate(fine, coarse, progress=progress, **shared)
        print(display.validation_text(rows, method))


def _band_numbers(text: str) -> list[int]:
    try:
        return [int(number) - 1 for number in text.replace(",", " ").split()]
    except ValueError:
        raise OptionError(f"--band-map is {text!r}; give band numbers from 1, such as 3,4,1,2") from None


@app.command
def demo(folder: Path = Path("clearcube-demo"), /, *, overwrite: bool = False) -> None:
    """Denoise and upscale the embedded Indian Pines scene, and fuse a series simulated from it.

    Args:
        folder: Where to write the scenes, the results and their reports.
        overwrite: Replace the files of an earlier run.
    """
    for path in clearcube.demo(folder, overwrite=overwrite):
        print("wrote", path)
    print(f"open {folder / 'denoise.html'}, upscale.html or fuse.html in a browser")
