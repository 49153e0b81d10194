"""`demo`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from clearcube.api.denoise import denoise
from clearcube.api.fuse import fuse
from clearcube.api.shared import documented
from clearcube.api.sharpen import sharpen
from clearcube.api.upscale import upscale
from clearcube.io.staging import staged
from clearcube.io.target import Target, check_targets, make_folder
from clearcube.ops.resampling import resize
from clearcube.report.picture import before_and_after
from clearcube.sources.sample import CREDIT, DAYS, FINE_DAYS, SAMPLE, simulated_series, write_simulated
from clearcube.sources.scenes import load
from clearcube.sources.types import FilePath

_SHOWN = [1, 103, 199, 119]  # three noisy bands and a clean one
_COLOURS = [43, 28, 16]  # near infrared, red and green
_SMALL = 48  # pixels, for a ratio of about 3
_SERIES = {"simulated_fine": FINE_DAYS, "simulated_coarse": DAYS, "simulated_fused": DAYS}


@documented()
def demo(folder: FilePath = "clearcube-demo", *, overwrite: bool = False) -> list[Path]:
    """Run every job on the embedded Indian Pines scene, and on a pair and a series simulated from it.

    Args:
        folder: Where to write the scenes, the results and their reports.

    Returns:
        The new files.

    Example:
        >>> paths = clearcube.demo()  # doctest: +SKIP
    """
    names = ["indian_pines.tif", "indian_pines_denoised.tif", "indian_pines_x2.tif", "before_after.png"]
    names += [f"simulated_{kind}.tif" for kind in ("scene", "guide", "sharpened")]
    scene, clean, large, picture, small, guide, sharp = paths = [Path(folder, name) for name in names]
    pages = {job: Path(folder, f"{job}.html") for job in ("denoise", "upscale", "sharpen", "fuse")}
    fine, coarse, fused = ({day: Path(folder, f"{kind}_{day}.tif") for day in days} for kind, days in _SERIES.items())
    paths += [*pages.values(), *fine.values(), *coarse.values(), *fused.values()]
    make_folder(Path(folder))
    check_targets(list(map(Target, paths)), [str(SAMPLE)], overwrite=overwrite)

    denoise(SAMPLE, clean, report=pages["denoise"], overwrite=overwrite)
    source = load(SAMPLE)
    bands, grid = source.profile.bands, source.profile.grid
    before, after = source.floats(grid.window), load(clean).floats(grid.window)
    colours, series = tuple(bands[band] for band in _COLOURS), simulated_series(after[_COLOURS])
    inputs = {small: (resize(after, _SMALL, _SMALL), bands), guide: (after[_COLOURS], colours)}
    inputs |= {
        own[day]: (cubes[day], colours) for own, cubes in zip((fine, coarse), series, strict=True) for day in own
    }
    with staged(list(map(Target, [scene, picture, *inputs])), overwrite=overwrite) as (copy, drawing, *drafts):
        shutil.copyfile(SAMPLE, copy.data)
        titles = [f"band {band + 1}, {bands[band].wavelength:.0f} nm" for band in _SHOWN]
        before_and_after(before[_SHOWN], after[_SHOWN], titles, CREDIT).save(drawing.data)
        for draft, contents in zip(drafts, inputs.values(), strict=True):
            write_simulated(draft.data, *contents, grid)
    upscale(clean, large, scale=2, report=pages["upscale"], overwrite=overwrite)
    sharpen(small, sharp, guide=guide, report=pages["sharpen"], overwrite=overwrite)
    with TemporaryDirectory(dir=folder) as scratch:
        for day, path in fuse(fine, coarse, scratch, report=pages["fuse"], overwrite=overwrite).items():
            path.replace(fused[day])
    return paths
