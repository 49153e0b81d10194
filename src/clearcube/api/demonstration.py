"""`demo`."""

import shutil
from importlib import resources
from pathlib import Path

from clearcube.api.denoising import denoise
from clearcube.api.inputs import FilePath, load
from clearcube.api.inspection import info
from clearcube.errors import OutputError
from clearcube.io.target import Target, check_targets, staged
from clearcube.report.picture import before_and_after

_CREDIT = "Indian Pines (AVIRIS): Baumgardner, Biehl and Landgrebe, doi:10.4231/R7RX991C, CC BY 3.0"


def demo(folder: FilePath = "clearcube-demo", *, overwrite: bool = False) -> list[Path]:
    """Denoise the embedded Indian Pines scene. Returns the files written: the scene, the result and a picture."""
    paths = [Path(folder, name) for name in ("indian_pines.tif", "indian_pines_denoised.tif", "before_after.png")]
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: cannot be made a folder ({error.strerror}); choose another") from error
    targets = [Target(path) for path in paths]
    with resources.as_file(resources.files("clearcube") / "data" / "indian_pines.tif") as sample:
        check_targets(targets, [str(sample)], overwrite=overwrite)
        with staged(targets) as (scene, result, picture):
            shutil.copyfile(sample, scene.data)
            denoise(sample, result.data)
            ranked = info(sample).bands
            shown = [ranked[int(len(ranked) * place)] for place in (0.03, 0.06, 0.1, 0.6)]
            whole = load(sample).profile.grid.window
            before, after = (load(path).floats(whole)[[band.index for band in shown]] for path in (sample, result.data))
            titles = [f"band {band.index + 1}, {band.wavelength:.0f} nm" for band in shown]
            before_and_after(before, after, titles, _CREDIT).save(picture.data)
    return paths
