"""`demo`."""

import shutil
from pathlib import Path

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
    names += ["denoise.html", "upscale.html", "sharpen.html", "fuse.html"]
    names += [f"simulated_{kind}.tif" for kind in ("scene", "guide", "sharpened")]
    names += [f"{kind}_{day}.tif" for kind, days in _SERIES.items() for day in days]
    targets = [Target(Path(folder, name)) for name in names]
    make_folder(Path(folder))
    check_targets(targets, [str(SAMPLE)], overwrite=overwrite)
    with staged(targets, overwrite=overwrite) as drafts:
        scene, clean, large, picture, denoising, upscaling, sharpening, fusing, *simulated = (
            draft.data for draft in drafts
        )
        small, guide, sharp, *series = simulated
        shutil.copyfile(SAMPLE, scene)
        denoise(SAMPLE, clean, report=denoising)
        source, restored = load(SAMPLE), load(clean)
        upscale(clean, large, scale=2, report=upscaling)
        before, after = (each.floats(source.profile.grid.window) for each in (source, restored))
        titles = [f"band {band + 1}, {source.profile.bands[band].wavelength:.0f} nm" for band in _SHOWN]
        before_and_after(before[_SHOWN], after[_SHOWN], titles, CREDIT).save(picture)
        bands, grid = source.profile.bands, source.profile.grid
        write_simulated(small, resize(after, _SMALL, _SMALL), bands, grid)
        write_simulated(guide, after[_COLOURS], colours := tuple(bands[band] for band in _COLOURS), grid)
        sharpen(small, sharp, guide=guide, report=sharpening)
        fine, coarse = simulated_series(after[_COLOURS])
        cubes = [*fine.values(), *coarse.values(), *fuse(fine, coarse, report=fusing).values()]
        for path, cube in zip(series, cubes, strict=True):
            write_simulated(path, cube, colours, grid)
    return [target.data for target in targets]
