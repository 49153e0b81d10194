"""Score and time each default on your own scenes, beside the peers that pip can install and the trivial baselines.

    pip install spectral bm3d hyde-images pytorch-wavelets "setuptools<80"    # BM3D is for non-commercial use
    python benchmarks/compare.py FOLDER [denoise] [upscale] [sharpen] [fuse] [--side 160] [--bands 48] [--ratio N]

Each raster in the folder is the truth: its middle, in evenly spaced bands that have no gap, each stretched to 0..1.

    denoise   Gaussian noise of deviation 0.05: white, and then shared by adjacent bands. BM3D is told that deviation.
    upscale   reduced by 4 with GDAL's average, which no network here was trained on.
    sharpen   the same, with the mean of the first half of the bands as the guide.
    fuse      each subfolder with fine*.tif and coarse*.tif; every fine date is withheld in turn.

Everything runs on one thread, and times are processor seconds. No code of clearcube computes the first three's scores.
"""

import argparse
import logging
import os
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))

import numpy as np
import rasterio
from rasterio.enums import Resampling
from scipy import ndimage

import clearcube
from clearcube.io.folders import rasters_in
from clearcube.raster.window import Window
from clearcube.sources.scenes import load

SIGMA, SCALE = 0.05, 4
OURS = {"workers": 1, "channel_axis": 0}


def truth_of(path, side, bands):
    scene = load(path)
    _, rows, columns = scene.profile.shape
    height, width = (min(size, side) // SCALE * SCALE for size in (rows, columns))
    top, left = (rows - height) // 2, (columns - width) // 2
    cube = scene.floats(Window(top, left, top + height, left + width))
    cube = cube[cube.std(axis=(1, 2)) > 0]
    cube = cube[np.unique(np.linspace(0, len(cube) - 1, min(bands, len(cube))).astype(int))]
    return ((cube - cube.min(axis=(1, 2), keepdims=True)) / np.ptp(cube, axis=(1, 2), keepdims=True)).astype("float32")


def mnf(cube):
    import spectral

    pixels = cube.transpose(1, 2, 0)
    transform = spectral.mnf(spectral.calc_stats(pixels), spectral.noise_from_diffs(pixels))
    return transform.denoise(pixels, num=max(transform.num_with_snr(0.5), 1)).real.transpose(2, 0, 1)


def bm3d(cube):
    from bm3d import bm3d

    return np.stack([bm3d(band, SIGMA) for band in cube])


def fast_hyde(cube):
    import hyde
    import torch

    pixels = torch.from_numpy(cube.transpose(1, 2, 0).copy())
    return hyde.FastHyDe()(pixels, k_subspace=min(10, len(cube))).numpy().transpose(2, 0, 1)


def as_tiff(path, cube, pixel=1):
    place = {"transform": rasterio.Affine(pixel, 0, 0, 0, -pixel, 0), "crs": "EPSG:32633", "dtype": "float32"}
    with rasterio.open(path, "w", "GTiff", *cube.shape[:0:-1], len(cube), **place) as file:
        file.write(cube)
    return path


def gdal_resized(cube, factor, resampling):
    with rasterio.MemoryFile() as memory, rasterio.open(as_tiff(memory.name, cube)) as file:
        shape = [len(cube), *(round(size * factor) for size in cube.shape[1:])]
        return file.read(out_shape=shape, resampling=Resampling[resampling])


def gdal_pansharpened(scene, guide):
    """Its weighted Brovey transform, told which bands make up the guide."""
    with tempfile.TemporaryDirectory() as folder:
        coarse, fine = as_tiff(Path(folder, "scene.tif"), scene, SCALE), as_tiff(Path(folder, "guide.tif"), guide[None])
        weights = ",".join(str((band < -(-len(scene) // 2)) / -(-len(scene) // 2)) for band in range(len(scene)))
        source = "<SourceFilename>{}</SourceFilename><SourceBand>{}</SourceBand>".format
        bands = (f'<SpectralBand dstBand="{n}">{source(coarse, n)}</SpectralBand>' for n in range(1, len(scene) + 1))
        with rasterio.open(
            '<VRTDataset subClass="VRTPansharpenedDataset"><PansharpeningOptions>'
            f"<AlgorithmOptions><Weights>{weights}</Weights></AlgorithmOptions>"
            f"<PanchroBand>{source(fine, 1)}</PanchroBand>{''.join(bands)}</PansharpeningOptions></VRTDataset>"
        ) as file:
            return file.read()


METHODS = {
    "denoise": {
        "clearcube": lambda cube: clearcube.denoise(cube, **OURS),
        "MNF (spectral)": mnf,
        "BM3D, band by band": bm3d,
        "FastHyDe (HyDe)": fast_hyde,
        "Gaussian blur": lambda cube: ndimage.gaussian_filter(cube, 0.7),
        "the input": np.copy,
    },
    "upscale": {
        "clearcube": lambda cube: clearcube.upscale(cube, scale=SCALE, **OURS),
        **{f"GDAL {name}": lambda cube, name=name: gdal_resized(cube, SCALE, name) for name in ("lanczos", "cubic")},
        "the input": lambda cube: gdal_resized(cube, SCALE, "nearest"),
    },
    "sharpen": {
        "clearcube": lambda cube, guide: clearcube.sharpen(cube, guide=guide, **OURS),
        "clearcube glp": lambda cube, guide: clearcube.sharpen(cube, guide=guide, method="glp", **OURS),
        "GDAL pansharpening": gdal_pansharpened,
        "GDAL cubic": lambda cube, guide: gdal_resized(cube, SCALE, "cubic"),
    },
}


def cases(job, truth):
    """Each one's name and inputs."""
    if job == "denoise":
        white = np.random.default_rng(0).standard_normal((len(truth) + 2, *truth.shape[1:]), "float32")
        shared = (white[:-2] + 2 * white[1:-1] + white[2:]) / 6**0.5
        return {"denoise, white": [truth + SIGMA * white[2:]], "denoise, shared": [truth + SIGMA * shared]}
    small = gdal_resized(truth, 1 / SCALE, "average")
    return {job: [small, truth[: -(-len(truth) // 2)].mean(axis=0)] if job == "sharpen" else [small]}


def timed(call, *arguments, **options):
    start = time.process_time()
    return call(*arguments, **options), time.process_time() - start


def scores(result, truth):
    """The mean PSNR over bands, and the mean spectral angle in degrees."""
    cosines = (result * truth).sum(axis=0) / (np.linalg.norm(result, axis=0) * np.linalg.norm(truth, axis=0) + 1e-12)
    errors = ((result - truth) ** 2).mean(axis=(1, 2), dtype=float)
    return np.mean(-10 * np.log10(errors)), np.degrees(np.arccos(cosines.clip(-1, 1))).mean()


def compare_scenes(job, truths):
    rows = defaultdict(list)
    for name, method in METHODS[job].items():
        try:
            method(*next(iter(cases(job, truths[0][:12, :48, :48]).values())))  # imports stay out of the timing
            for truth in truths:
                for case, inputs in cases(job, truth).items():
                    result, seconds = timed(method, *inputs)
                    if not np.isfinite(result).all():
                        raise ValueError("its result has NaN")
                    rows[case, name].append([*scores(result, truth), seconds])
        except Exception as error:  # a peer that is missing, or fails on these scenes, must not stop the others
            if name.startswith("clearcube"):
                raise
            rows = defaultdict(list, {key: found for key, found in rows.items() if key[1] != name})
            print(f"| {job} | {name} | left out: {' '.join(str(error).split())[:80]} | | | |")
    for (case, name), found in sorted(rows.items(), key=lambda row: row[0][0]):
        (psnr, angle, _), seconds = np.mean(found, axis=0), np.sum(found, axis=0)[2]
        ahead = sum(ours[0] > theirs[0] for ours, theirs in zip(rows[case, "clearcube"], found, strict=False))
        ahead = "" if name == "clearcube" else f"{ahead} of {len(found)}"
        print(f"| {case} | {name} | {psnr:.2f} | {angle:.2f} | {seconds:.2f} | {ahead} |", flush=True)


def compare_series(sites, ratio):
    print(
        "\n| Series | Dates | RMSE, clearcube | RMSE, interpolation in time | Seconds for both |\n" + "|---" * 5 + "|"
    )
    for site in sites:
        try:
            rows, seconds = timed(clearcube.validate, site / "fine*.tif", site / "coarse*.tif", ratio=ratio, workers=1)
        except clearcube.ClearcubeError as error:
            print(f"| {site.name} | left out: {str(error).partition(': ')[2]} | | | |")
            continue
        ours, linear = np.mean([(row.scores.rmse, row.linear.rmse) for row in rows], axis=0)
        print(f"| {site.name} | {len(rows)} | {ours:.4g} | {linear:.4g} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--side", type=int, default=160)
    parser.add_argument("--bands", type=int, default=48)
    parser.add_argument("--ratio", type=float, help="as for fuse")
    given = parser.parse_args()
    if unknown := set(given.jobs) - {*METHODS, "fuse"}:
        parser.error(f"there is no job {unknown.pop()}")
    logging.disable()
    warnings.simplefilter("ignore")
    sites = sorted({path.parent for path in given.folder.glob("*/fine*.tif")})
    if jobs := [job for job in METHODS if job in (given.jobs or METHODS)]:
        truths = [truth_of(path, given.side, given.bands) for path in rasters_in(given.folder)]
        truths = [truth for truth in truths if len(truth) > 1 and min(truth.shape[1:]) >= 48]
        if not truths:
            parser.error("no scene has two bands of 48 x 48 pixels without a gap")
        print(
            f"{len(truths)} scene(s)\n\n| Case | Method | PSNR | SAM | Seconds | clearcube ahead on |\n"
            + "|---" * 6
            + "|"
        )
        for job in jobs:
            compare_scenes(job, truths)
    if sites and "fuse" in (given.jobs or ["fuse"]):
        compare_series(sites, given.ratio)
