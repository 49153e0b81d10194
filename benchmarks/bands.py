"""Measure the restoring of junk bands.

python benchmarks/bands.py ablation SCENE...    # what the regression, a fixed field and the trees each give
python benchmarks/bands.py classifier           # Indian Pines' junk bands before and after; needs tensorly
"""

import logging
import sys
from pathlib import Path

import numpy as np

FIELDS = {
    "trees, no pairs": {"connectivity": 0},
    "fixed field": {"depth": 1},
    "full trees": {},
    "paper, fixed field": {"preset": "paper", "depth": 1},
    "paper": {"preset": "paper"},
}


def ablation(paths: list[str]) -> None:
    """The middle ten bands of at most 200 x 200 pixels, each stretched to 0..1, get Gaussian noise."""
    import clearcube
    from clearcube.engine.budget import Resources
    from clearcube.methods.denoise.auto import AutoDenoiser
    from clearcube.methods.denoise.junk import BandRestorer
    from clearcube.run.job import Job
    from clearcube.sources.scenes import load

    print("| Scene | Noise | regression alone |", " | ".join(FIELDS), "| auto |\n" + "|---" * (len(FIELDS) + 4) + "|")
    for path in paths:
        scene = load(path)
        truth = scene.floats(scene.profile.grid.window)[:, :200, :200]
        truth = truth[truth.std(axis=(1, 2)) > 0]
        truth = (truth - truth.min(axis=(1, 2), keepdims=True)) / np.ptp(truth, axis=(1, 2), keepdims=True)
        bands = list(range(len(truth) // 2 - 5, len(truth) // 2 + 5))
        for sigma in (5, 25):
            noisy = truth.copy()
            noisy[bands] += np.random.default_rng(0).normal(0, sigma / 255, truth[bands].shape)
            alone = BandRestorer(bands, None, lambda _: lambda residuals, *_: 0 * residuals, AutoDenoiser())
            job = Job([load(noisy)], alone, {"result": load(noisy).profile})
            results = [job.arrays(Resources.parse(None, None))["result"]]
            results += [clearcube.denoise(noisy, bands=bands, method="rtf", **options) for options in FIELDS.values()]
            results.append(clearcube.denoise(noisy, bands=bands))
            scores = (clearcube.score(result[bands], truth[bands], peak=1).psnr for result in results)
            print(
                f"| {Path(path).stem} | {sigma}/255 |", " | ".join(f"{score:.2f}" for score in scores), "|", flush=True
            )


def classifier() -> None:
    """Linear discriminants on the junk bands alone. Each class's fields go in turn to one half and the other."""
    from importlib import resources

    from scipy import ndimage
    from tensorly.datasets import load_indian_pines

    import clearcube
    from clearcube.sources.scenes import load

    labels, halves = np.asarray(load_indian_pines().ticks[0]), np.full((145, 145), -1)
    for label in range(1, labels.max() + 1):
        fields, count = ndimage.label(labels == label)
        if count > 1:
            halves[fields > 0] = np.argsort(np.argsort(-np.bincount(fields.ravel())[1:]))[fields[fields > 0] - 1] % 2
    scene = load(resources.files("clearcube") / "data" / "indian_pines.tif")
    cubes = {"as recorded": scene.floats(scene.profile.grid.window)}
    cubes |= {
        method: clearcube.denoise(cubes["as recorded"], bands="auto", method=method) for method in ("auto", "rtf")
    }
    junk = (cubes["auto"] != cubes["as recorded"]).any(axis=(1, 2))
    classes = np.unique(labels[halves >= 0])
    print(f"{junk.sum()} junk bands, {len(classes)} classes with more than one field")
    for name, cube in cubes.items():
        right = 0
        for half in (0, 1):
            (known, given), (unknown, truth) = (
                (cube[junk][:, halves == h].T, labels[halves == h]) for h in (half, 1 - half)
            )
            means = np.array([known[given == label].mean(axis=0, dtype=float) for label in classes])
            within = np.cov((known - means[classes.searchsorted(given)]).T)
            weights = np.linalg.solve(within + 1e-3 * np.diag(within.diagonal()), means.T)
            scores = unknown @ weights - (means.T * weights).sum(axis=0) / 2 + np.log(np.bincount(given)[classes])
            right += (classes[scores.argmax(axis=1)] == truth).sum()
        print(f"{name}: {right / (halves >= 0).sum():.1%}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    match sys.argv[1:]:
        case ["ablation", *paths]:
            ablation(paths)
        case ["classifier"]:
            classifier()
        case _:
            sys.exit(__doc__)
