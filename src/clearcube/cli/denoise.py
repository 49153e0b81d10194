"""The command `denoise`."""

from pathlib import Path

import clearcube
from clearcube.cli import display
from clearcube.cli.app import Masked, Running, app


@app.command
def denoise(
    scenes: list[str],
    out: Path,
    /,
    *,
    bands: str | None = None,
    guides: str | None = None,
    whole: bool = False,
    strength: float | None = None,
    noise: str | None = None,
    method: str = "auto",
    preset: str | None = None,
    depth: int | None = None,
    connectivity: int | None = None,
    loss: str | None = None,
    residual: Path | None = None,
    reading: Masked = Masked(),
    running: Running = Running(),
) -> None:
    """Remove noise, stripes, dead lines and impulses from a scene.

    Args:
        scenes: A GeoTIFF, an ENVI header, a product's file or folder, or another raster; or several, or their folder.
        out: The file to write: .tif, .npy, or .hdr, .img, .bsq, .bil or .bip for ENVI. For several scenes, a folder.
        bands: Restore only these, and keep the others bit for bit: 104-108,150 or 1350-1450nm, or auto.
        guides: The bands to restore them from. The default is all the sound ones.
        whole: With --bands, denoise all the other bands too.
        strength: Under 1, remove only that share of the noise. Over 1, take the noise for that many times as strong.
        noise: Measure the noise in this dark frame, or in a uniform region: COLUMN,ROW,WIDTH,HEIGHT, counted from 0.
        method: auto, or rtf, which restores only junk bands.
        preset: For rtf: robust, the default, or paper, which has no repair and no regression before the field.
        depth: For rtf: of its trees, from 1 for a fixed field to 10. The default is 4.
        connectivity: For rtf: the neighbours that each pixel is linked to: 0, 4, 8 (the default) or 24.
        loss: For rtf: what it is trained for: psnr (the default), mse or mae.
        residual: Also write what was removed to this file.
    """
    with display.progress_bar("denoising") as progress:
        clearcube.denoise(
            scenes if len(scenes) > 1 else scenes[0],
            out,
            bands=bands,
            guides=guides,
            whole=whole,
            strength=strength,
            noise=noise,
            method=method,
            preset=preset,
            depth=depth,
            connectivity=connectivity,
            loss=loss,
            residual=residual,
            progress=progress,
            **vars(reading),
            **vars(running),
        )
