"""The command `demo`."""

from pathlib import Path

import clearcube
from clearcube.cli.app import app


@app.command
def demo(folder: Path = Path("clearcube-demo"), /, *, overwrite: bool = False) -> None:
    """Denoise and upscale the embedded Indian Pines scene, and sharpen and fuse images simulated from it.

    Args:
        folder: Where to write the scenes, the results and their reports.
        overwrite: Replace the files of an earlier run.
    """
    for path in clearcube.demo(folder, overwrite=overwrite):
        print("wrote", path)
    print(f"open {folder / 'denoise.html'}, upscale.html, sharpen.html or fuse.html in a browser")
