"""The commands that train networks."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import clearcube
from clearcube.cli import display
from clearcube.cli.app import Reading, app

Settings = Annotated[tuple[str, ...], Parameter(name="--set", show_default=False)]


@app.command
def train(
    method: str,
    /,
    *data: str,
    out: Path,
    scale: int = 4,
    minutes: float | None = None,
    steps: int | None = None,
    weights: Path | None = None,
    scratch: bool = False,
    preset: str | None = None,
    settings: Settings = (),
    vgg: str | None = None,
    validation: float = 0.15,
    rate: float | None = None,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    reading: Reading = Reading(),
) -> None:
    """Fine-tune an upscaling network on your own scenes, or train it from scratch.

    A run that was stopped goes on from its checkpoint when the same command is given again.

    Args:
        method: auto, ssadfn or gfsrgan; mtf, which estimates blur; or polishing, the denoiser's network.
        data: Rasters, or folders of them. Each is drawn from equally often.
        out: The weights file to write, ending in .safetensors.
        scale: The factor to train for: 2, 3, 4, 6 or 8.
        minutes: The time budget. It is 30 unless --steps is given.
        steps: A budget in steps. A run that has only this one repeats exactly on the same CPU.
        weights: Weights to start from, of any scale. The default is the shipped ones.
        scratch: Start from random weights.
        preset: compact, or for the papers' methods paper, which has no shipped weights to start from.
        settings: A change to the preset, such as pixel_attention=0 or stage=1. Repeatable.
        vgg: For gfsrgan's second stage: vgg16 or vgg19, which are downloaded, or a safetensors file of either.
        validation: The share of the data that is held out. The weights that score best on it are kept.
        rate: The peak learning rate. The default is the preset's, and in fine-tuning less for little data.
        seed: Chooses the patches and the random weights.
        device: cpu, cuda, cuda:1 or mps. The default is CUDA if it starts.
        overwrite: Replace existing weights, and a checkpoint of another run.
    """
    with display.progress_bar("training") as progress:
        run = clearcube.train(
            method,
            data,
            out,
            scale=scale,
            minutes=minutes,
            steps=steps,
            weights=weights,
            scratch=scratch,
            preset=preset,
            settings=parse_settings(settings),
            vgg=vgg,
            validation=validation,
            rate=rate,
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
            **vars(reading),
        )
    print(display.training_text(run))


def parse_settings(pairs: tuple[str, ...]) -> dict[str, str]:
    split = (pair.lower().partition("=") for pair in pairs)
    return {key.strip().replace("-", "_"): value.strip() for key, _, value in split}
