"""Each paper's ablations at the compact size, with equal budgets and several seeds.

python benchmarks/papers.py ssadfn  RESULTS --train CUBES... --test CUBES... --steps N
python benchmarks/papers.py gfsrgan RESULTS --train PHOTOS... --test PHOTOS... --steps FIRST SECOND
python benchmarks/papers.py stfmlp  RESULTS --test SERIES... --steps N
python benchmarks/papers.py rtf     RESULTS --test CUBES...

RESULTS is a folder for each run's scores and weights. Runs that it already has are not done again.
"""

import argparse
import json
import logging
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import clearcube
from clearcube.io.folders import expanded
from clearcube.ops.sensor import Sensor
from clearcube.run.reproduction import gfsrgan as gfsrgan_paper
from clearcube.run.reproduction import ssadfn as ssadfn_paper
from clearcube.sources.scenes import load
from clearcube.training.upscaling import find_task

# The paper's patches of 40, 50 and 60 are to its size as 16, 20 and 24 are to the compact one.
STFMLP = {
    "patch-16": {"patch": 16},
    **{f"patch-{side}": {"patch": side} for side in (20, 24, 40, 50, 60)},
    "no-consistency": {"patch": 16, "consistency": 0},
}
VARIANTS = {
    "ssadfn": {"full": {}, **ssadfn_paper.variants(find_task("ssadfn").presets["compact"].sizes)},
    "gfsrgan": {"rcab": 1, "no-rcab": 0},
    "stfmlp": STFMLP,
    "rtf": {"paper": None, "robust": None},
}


def train(given, name, seed, steps, settings, **options):
    out = given.results / f"{given.method}-{name}-{seed}.safetensors"
    options |= {"steps": steps, "seed": seed, "validation": 0, "settings": given.settings | settings}
    clearcube.train(given.method, given.train, out, memory="3GiB", workers=1, overwrite=True, **options)
    return out


def scores(given, keys, options, *, photos=False):
    """The means over each test set, at x4."""
    found = {}
    for test in given.test:
        rows = []
        for scene in map(load, expanded([test])):
            truth = scene.floats(scene.profile.grid.window).astype("float32")
            truth = truth[:, : truth.shape[1] // 4 * 4, : truth.shape[2] // 4 * 4]
            small = Sensor(4).observe(truth)
            if photos:
                truth, small = (np.resize(each, (3, *each.shape[1:])).round().clip(0, 255) for each in (truth, small))
                truth, small = truth.astype("uint8"), small.astype("uint8")
            result = clearcube.upscale(small, scale=4, method=given.method, workers=1, **options)
            how = {"luma": True, "lpips": True, "vgg": given.vgg} if photos else {}
            rows.append(clearcube.score(result, truth, scale=4, workers=1, **how))
        found |= {f"{test.stem} {key}": np.mean([getattr(row, key.lower()) for row in rows]) for key in keys}
    return found


def ssadfn(given, name, seed):
    weights = train(given, name, seed, given.steps[0], VARIANTS["ssadfn"][name], scratch=True)
    return {name: scores(given, ("PSNR", "SAM"), {"weights": weights, "mtf": "bicubic"})}


def gfsrgan(given, name, seed):
    """The groups without a GAN go on with stage 1 for as many steps, so that all have the same budget."""
    rcab, found = VARIANTS["gfsrgan"][name], {}
    first = train(given, f"first-{name}", seed, given.steps[0], {"rcab": rcab}, scratch=True)
    groups = gfsrgan_paper.GROUPS.items()
    seconds = {key: {"gan": each.gan} if each.gan else {"stage": 1} for key, each in groups if each.rcab == rcab}
    for key, settings in seconds.items():
        weights = train(given, key, seed, given.steps[1], settings, weights=first, rate=0.002, vgg=given.vgg)
        found[key] = scores(given, ("PSNR", "LPIPS"), {"weights": weights}, photos=True)
    return found


def stfmlp(given, name, seed):
    options = {"preset": "compact", "steps": given.steps[0], "settings": given.settings | STFMLP[name], "seed": seed}
    found = {}
    for test in given.test:
        tables = clearcube.reproduce(
            test, method="stfmlp", ratio=given.ratio, workers=1, memory="16GiB", **options
        ).tables
        (rows,) = tables.values()
        found[f"{test.stem} RMSE"] = next(iter(rows.values())).ours["RMSE"]
    return {name: found}


def rtf(given, name, seed):
    found = {f"{name}, {field}": {} for field in ("rtf", "fixed field")}
    for test in given.test:
        for title, rows in clearcube.reproduce(test, method="rtf", preset=name, seed=seed, workers=1).tables.items():
            for key, row in found.items():
                row[f"{test.stem}, {title.split()[-1]}"] = rows[key.partition(", ")[2]].ours["mean"]
    return found


def run(given, name, seed):
    logging.disable(logging.WARNING)
    if not (path := given.results / f"{given.method}-{name}-{seed}.json").exists():
        path.write_text(json.dumps(globals()[given.method](given, name, seed)))
    return json.loads(path.read_text())


def table(runs):
    """Each entry is the mean over the seeds, and their standard deviation."""
    seeds = {}
    for name, row in (item for each in runs for item in each.items()):
        seeds.setdefault(name, []).append(row)
    columns = list(next(iter(seeds.values()))[0])
    print("| |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name, rows in seeds.items():
        values = [([row[key] for row in rows], 4 if "LPIPS" in key else 3) for key in columns]
        cells = (f"{np.mean(each):.{places}f} ± {np.std(each, ddof=1):.{places}f}" for each, places in values)
        print(f"| {name} |", " | ".join(cells), "|")


def arguments(words=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("method", choices=VARIANTS)
    parser.add_argument("results", type=Path)
    parser.add_argument("--train", nargs="+", type=Path)
    parser.add_argument("--test", nargs="+", type=Path, required=True)
    parser.add_argument("--steps", nargs="+", type=int)
    parser.add_argument("--only", nargs="+", help="the variants to run; the default is all")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="for every variant")
    parser.add_argument("--vgg", help="a safetensors file of VGG16, in place of the download")
    parser.add_argument("--ratio", type=float, help="of the series, in place of the estimate")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--processes", type=int, default=1)
    given = parser.parse_args(words)
    given.settings = dict(pair.split("=") for pair in given.set)
    return given


if __name__ == "__main__":
    given = arguments()
    given.results.mkdir(parents=True, exist_ok=True)
    jobs = [(name, seed) for seed in range(given.seeds) for name in given.only or VARIANTS[given.method]]
    with get_context("spawn").Pool(given.processes) as pool:
        table(pool.starmap(partial(run, given), jobs, 1))
