"""The command `fuse`."""

from pathlib import Path
from typing import Any

import clearcube
from clearcube.cli import display
from clearcube.cli.app import Paths, Reading, Running, app
from clearcube.errors import OptionError


@app.command
def fuse(
    *,
    fine: Paths,
    coarse: Paths = (),
    out: Path | None = None,
    format: str = "tif",
    dates: str | None = None,
    ratio: float | None = None,
    band_map: str | None = None,
    method: str = "auto",
    validate: bool = False,
    uncertainty: bool = False,
    preset: str | None = None,
    patch: int | None = None,
    steps: int | None = None,
    consistency: float | None = None,
    seed: int = 0,
    mask: Paths = (),
    reading: Reading = Reading(),
    running: Running = Running(),
) -> None:
    """Predict a fine image for any date, from a few fine images and frequent coarse ones.

    Args:
        fine: Files, products, patterns or folders. Each scene has one date, in its name or its metadata.
        coarse: The same. They may have another CRS, grid, extent and unit. Without them, gaps are filled in time.
        out: The folder for fused_DATE.tif, or a name in .zarr or .nc for one cube of all dates.
        format: Of its files: tif, envi, bsq, bil, bip or npy.
        dates: The dates to predict, such as 2020-03-17,2020-04-01..2020-04-30. The default is every coarse date,
            or else every fine one.
        ratio: How many fine pixels span a coarse one, if the coarse images were resampled to the fine grid.
        band_map: The coarse band for each fine one, such as 3,4,1,2. The default is by wavelength, name or order.
        method: auto, stfmlp or linear.
        validate: Withhold each fine date in turn, and print its errors beside those of linear. It needs no --out.
        uncertainty: Also write each sample's standard deviation, as uncertainty_DATE.tif, and quality_DATE.tif:
            1 observed, 2 filled, 3 rejected.
        preset: For stfmlp: compact, the default, or paper.
        patch: For stfmlp: the side of its patches, an even number.
        steps: For stfmlp: the training steps for each date.
        consistency: For stfmlp: the weight of its loss of temporal consistency. The default is 1.
        seed: For stfmlp: chooses the random weights and the patches.
        mask: Files, patterns or folders. Where one is not 0, the image of its date and grid has no data.
    """
    if out is None and (
        not validate or dates or uncertainty or running.report or running.cog or running.dtype or running.scheduler
    ):
        raise OptionError("fuse has nowhere to write; give --out FOLDER, or --validate alone")
    shared: dict[str, Any] = {
        "ratio": ratio,
        "band_map": None if band_map is None else _band_numbers(band_map),
        "method": method,
        "preset": preset,
        "patch": patch,
        "steps": steps,
        "consistency": consistency,
        "seed": seed,
        "mask": mask,
        **vars(reading),
    }
    rows: list[Any] = []
    with display.progress_bar("validating" if out is None else "fusing") as progress:
        if out is None:
            shared |= {"window": running.window, "bounds": running.bounds, "device": running.device}
            rows = clearcube.validate(fine, coarse or None, progress=progress, **shared)
        else:
            shared |= {"dates": dates, "format": format, "validated": rows.extend if validate else None}
            clearcube.fuse(
                fine, coarse or None, out, uncertainty=uncertainty, progress=progress, **shared, **vars(running)
            )
    if validate:
        print(display.validation_text(rows, method) if rows else "no fine date can be predicted from the others")


def _band_numbers(text: str) -> list[int]:
    try:
        return [int(number) - 1 for number in text.replace(",", " ").split()]
    except ValueError:
        raise OptionError(f"--band-map is {text!r}; give band numbers from 1, such as 3,4,1,2") from None
