"""The commands. Their docstrings are the help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import clearcube
from clearcube.cli import display
from clearcube.errors import OptionError

app = App(
    name="clearcube",
    help="Restore remote-sensing images.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

Paths = Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)]
Settings = Annotated[tuple[str, ...], Parameter(name="--set", show_default=False)]
Nodata = Annotated[float | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Common:
    mask: Annotated[tuple[Path, ...], Parameter(show_default=False)] = ()
    """A raster on the scene's grid, with one band or one for each. Where it is not 0, there is no data. Repeatable."""
    nodata: Nodata = None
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
    bands: str | None = None,
    guides: str | None = None,
    method: str = "auto",
    depth: int | None = None,
    connectivity: int | None = None,
    loss: str | None = None,
    residual: Path | None = None,
    dtype: str | None = None,
    overwrite: bool = False,
    common: Common = Common(),
) -> None:
    """Remove noise, stripes, dead lines and impulses from a scene.

    Args:
        scene: An ENVI scene (header or data file), a GeoTIFF, a .npy file, or any raster that GDAL opens.
        out: The file to write: .tif, .npy, or .hdr, .img, .bsq, .bil or .bip for ENVI.
        bands: Restore only these, and keep the others bit for bit: 104-108,150 or 1350-1450nm, or auto.
        guides: The bands to restore them from. The default is by signal-to-noise ratio.
        method: auto, or rtf, which restores only junk bands.
        depth: For rtf: of its trees, from 1 for a fixed field to 10. The default is 4.
        connectivity: For rtf: the neighbours that each pixel is linked to: 0, 4, 8 (the default) or 24.
        loss: For rtf: what it is trained for: psnr (the default), mse or mae.
        residual: Also write what was removed to this file.
        dtype: The result's type, such as float32, if not the scene's. Values are rounded and clipped, never rescaled.
        overwrite: Replace existing outputs.
    """
    with display.progress_bar("denoising") as progress:
        clearcube.denoise(
            scene,
            out,
            bands=bands,
            guides=guides,
            method=method,
            depth=depth,
            connectivity=connectivity,
            loss=loss,
            residual=residual,
            dtype=dtype,
            overwrite=overwrite,
            progress=progress,
            **vars(common),
        )


@app.command
def upscale(
    scene: Path,
    out: Path,
    /,
    *,
    scale: int,
    mtf: float | None = None,
    method: str = "auto",
    weights: Path | None = None,
    dtype: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    common: Common = Common(),
) -> None:
    """Give a scene or a photo smaller pixels, on the same ground and in the same units.

    Args:
        scene: Any scene that denoise takes, a PNG, JPEG or WebP photo, or a folder of them.
        out: The file to write: .tif, .npy, .png, .jpg, .webp, or .hdr for ENVI. For a folder, a folder.
        scale: 2, 3, 4 or 8.
        mtf: The sensor's modulation transfer at its Nyquist frequency, such as 0.3, for a blur that is then undone.
            Left out, the scene is taken to be as sharp as a bicubic reduction.
        method: auto, ssadfn, gfsrgan or bicubic. gfsrgan invents texture: it is for looking, not for measuring.
        weights: A file that train wrote, to use in place of the shipped weights.
        dtype: The result's type, such as float32, if not the scene's. Values are rounded and clipped, never rescaled.
        device: Where the network runs: cpu, cuda or cuda:1. The default is CUDA if there is one.
        overwrite: Replace existing outputs.
    """
    with display.progress_bar("upscaling") as progress:
        clearcube.upscale(
            scene,
            out,
            scale=scale,
            mtf=mtf,
            method=method,
            weights=weights,
            dtype=dtype,
            device=device,
            overwrite=overwrite,
            progress=progress,
            **vars(common),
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
    nodata: Nodata = None,
    device: str | None = None,
    workers: int | None = None,
    memory: str | None = None,
    overwrite: bool = False,
) -> None:
    """Predict a fine image for any date, from a few fine images and frequent coarse ones.

    Args:
        fine: Files, patterns or folders. Each file has one date, in its name or its metadata.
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
        nodata: A value that marks gaps, besides any that the files declare.
        device: Where stfmlp runs: cpu, cuda or cuda:1. The default is CUDA if there is one.
        workers: The number of threads. The default is one for each core, as far as the memory allows.
        memory: The budget for the whole process, such as 800MiB or 4GB. The default is 1.5GiB.
        overwrite: Replace existing outputs.
    """
    if out is None and (not validate or dates or uncertainty):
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
        "nodata": nodata,
        "device": device,
        "workers": workers,
        "memory": memory,
    }
    if out is not None:
        with display.progress_bar("fusing") as progress:
            clearcube.fuse(
                fine,
                coarse,
                out,
                dates=dates,
                uncertainty=uncertainty,
                overwrite=overwrite,
                progress=progress,
                **shared,
            )
    if validate:
        with display.progress_bar("validating") as progress:
            rows = clearcube.validate(fine, coarse, progress=progress, **shared)
        print(display.validation_text(rows, method))


def _band_numbers(text: str) -> list[int]:
    try:
        return [int(number) - 1 for number in text.replace(",", " ").split()]
    except ValueError:
        raise OptionError(f"--band-map is {text!r}; give band numbers from 1, such as 3,4,1,2") from None


@app.command
def train(
    method: str,
    /,
    *data: Path,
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
    nodata: Nodata = None,
    device: str | None = None,
    workers: int | None = None,
    memory: str | None = None,
    overwrite: bool = False,
) -> None:
    """Fine-tune an upscaling network on your own scenes, or train it from scratch.

    A run that was stopped goes on from its checkpoint when the same command is given again.

    Args:
        method: auto, ssadfn or gfsrgan.
        data: Rasters, or folders of them. Each is drawn from equally often.
        out: The weights file to write, ending in .safetensors.
        scale: The factor to train for: 2, 3, 4 or 8.
        minutes: The time budget. It is 30 unless --steps is given.
        steps: A budget in steps. A run that has only this one repeats exactly on the same hardware.
        weights: Weights to start from, of any scale. The default is the shipped ones.
        scratch: Start from random weights.
        preset: compact, or for the papers' methods paper, which has no shipped weights to start from.
        settings: A change to the preset, such as pixel_attention=0 or stage=1. Repeatable.
        vgg: For gfsrgan's second stage: vgg16 or vgg19, which are downloaded, or a safetensors file of either.
        validation: The share of the data that is held out. The weights that score best on it are kept.
        rate: The peak learning rate. The default is the preset's, and in fine-tuning less for little data.
        seed: Chooses the patches and the random weights.
        nodata: A value that marks gaps, besides any that the files declare.
        device: cpu, cuda or cuda:1. The default is CUDA if there is one.
        workers: The number of threads. The default is one for each core.
        memory: The budget for the whole process. The default is 1.5GiB. Data that does not fit is sampled.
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
            settings=_settings(settings),
            vgg=vgg,
            validation=validation,
            rate=rate,
            seed=seed,
            nodata=nodata,
            device=device,
            workers=workers,
            memory=memory,
            overwrite=overwrite,
            progress=progress,
        )
    print(display.training_text(run))


def _settings(pairs: tuple[str, ...]) -> dict[str, str]:
    split = (pair.lower().partition("=") for pair in pairs)
    return {key.strip().replace("-", "_"): value.strip() for key, _, value in split}


@app.command
def reproduce(
    scene: Path,
    /,
    *,
    out: Path,
    scale: int = 4,
    epochs: int = 300,
    minutes: float | None = None,
    preset: str = "paper",
    settings: Settings = (),
    seed: int = 0,
    device: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> None:
    """Run the experiment of SSADFN's paper on Chikusei or Pavia Centre, and print its table's rows.

    Args:
        scene: The whole scene as published, such as Pavia.mat.
        out: The weights file to write, ending in .safetensors.
        scale: 2, 4 or 8.
        epochs: The passes over the training patches.
        minutes: A time budget that may end the run sooner.
        preset: paper or compact.
        settings: A change to the preset, such as adjacent_patches=0. Repeatable.
        seed: Chooses the random weights and the patches' order.
        device: cpu, cuda or cuda:1. The default is CUDA if there is one.
        workers: The number of threads. The default is one for each core.
        overwrite: Replace existing weights, and a checkpoint of another run.
    """
    with display.progress_bar("training") as progress:
        found = clearcube.reproduce(
            scene,
            out,
            scale=scale,
            epochs=epochs,
            minutes=minutes,
            preset=preset,
            settings=_settings(settings),
            seed=seed,
            device=device,
            workers=workers,
            overwrite=overwrite,
            progress=progress,
        )
    print(display.training_text(found.training))
    print(display.scores_table([("ssadfn", found.ssadfn), ("bicubic", found.bicubic)], found.dataset))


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
    luma: bool = False,
    lpips: bool = False,
    vgg: Path | None = None,
    json: bool = False,
    common: Common = Common(),
) -> None:
    """Compare a result with the truth: PSNR, SSIM, SAM, CC, ERGAS and RMSE.

    Args:
        result: The scene to judge, or a folder of them.
        truth: The reference on the same grid, or a folder of them with the same names.
        peak: The peak for PSNR and SSIM. The default is the truth's largest magnitude.
        scale: The factor by which the result was upscaled, which ERGAS is divided by.
        luma: Score as the tables for Set5 and Urban100 do: the luma of 8-bit images, less a border of --scale pixels.
        lpips: Add LPIPS, for grey or colour images. It downloads VGG16 (553 MB) once.
        vgg: A safetensors file of VGG16, to use in place of the download.
        json: Print JSON.
    """
    scores = clearcube.score(result, truth, peak=peak, scale=scale, luma=luma, lpips=lpips, vgg=vgg, **vars(common))
    print(display.scores_json(scores) if json else display.scores_text(scores))


@app.command
def demo(folder: Path = Path("clearcube-demo"), /, *, overwrite: bool = False) -> None:
    """Denoise and upscale the embedded Indian Pines scene, and fuse a series simulated from it.

    Args:
        folder: Where to write the scenes, the results and a picture.
        overwrite: Replace the files of an earlier run.
    """
    for path in clearcube.demo(folder, overwrite=overwrite):
        print("wrote", path)
