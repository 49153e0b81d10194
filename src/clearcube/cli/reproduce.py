"""The command `reproduce`."""

from pathlib import Path

import clearcube
from clearcube.cli import display
from clearcube.cli.app import app
from clearcube.cli.learning import Settings, parse_settings


@app.command
def reproduce(
    data: str,
    /,
    *,
    method: str = "ssadfn",
    out: Path | None = None,
    scale: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    ablations: bool = False,
    preset: str = "paper",
    settings: Settings = (),
    vgg: str | None = None,
    ratio: float | None = None,
    seed: int = 0,
    device: str | None = None,
    workers: int | None = None,
    memory: str | None = None,
    overwrite: bool = False,
) -> None:
    """Run a paper's experiment and its ablations, and print our rows beside the published ones.

    Args:
        data: For ssadfn, Chikusei or Pavia Centre as published. For rtf, Purdue Campus or any cube. For gfsrgan, a
            folder with DIV2K, Flickr2K, Set5, Set14, BSD100 and Urban100. For stfmlp, the folder of CIA or LGC.
        method: ssadfn, rtf, gfsrgan or stfmlp.
        out: For ssadfn and gfsrgan, the weights to write, ending in .safetensors; the ablations' go beside them.
            For rtf, a raster for the experiment on real noise, if that is wanted.
        scale: For ssadfn: 2, 4 (the default) or 8.
        epochs: For ssadfn: the passes over the training patches. The default is 300.
        steps: In place of the paper's schedule: for gfsrgan those of each stage, and for stfmlp of each date.
        minutes: For ssadfn and gfsrgan: a time budget that may end each training sooner.
        ablations: For ssadfn: train its nine ablations too. The other papers' always run.
        preset: paper, or the method's other preset.
        settings: A change to the preset, such as adjacent_patches=0, depth=6, rcab=1 or patch=50. Repeatable.
        vgg: For gfsrgan's second stage: vgg16 or vgg19, which are downloaded, or a safetensors file of either.
        ratio: For stfmlp: how many fine pixels span a coarse one, in place of the estimate.
        seed: Chooses the random weights, the patches' order and the noise.
        device: cpu, cuda, cuda:1 or mps. The default is CUDA if it starts.
        workers: The number of threads. The default is one for each core.
        memory: The budget, such as 16GB. For gfsrgan it sets how much of the photos is trained on.
        overwrite: Replace outputs. Without it, weights that the same experiment finished are kept.
    """
    with display.progress_bar("reproducing") as progress:
        found = clearcube.reproduce(
            data,
            out,
            method=method,
            scale=scale,
            epochs=epochs,
            steps=steps,
            minutes=minutes,
            ablations=ablations,
            preset=preset,
            settings=parse_settings(settings),
            vgg=vgg,
            ratio=ratio,
            seed=seed,
            device=device,
            workers=workers,
            memory=memory,
            overwrite=overwrite,
            progress=progress,
        )
    if training := getattr(found, "training", None):
        print(display.training_text(training))
    print(found)
