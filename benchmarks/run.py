"""Time every job and method through every interface, beside the machine's limit. Run it on an idle machine.

    python benchmarks/run.py [WORD ...]

Words narrow it down: jobs, methods, band counts and sizes, as in `upscale auto 3 large`.
"""

import json
import logging
import math
import os
import sys
import tempfile
import time
import timeit
from itertools import product
from pathlib import Path

from harness import ground, measure, write_tiff

METHODS = {
    "denoise": ["auto", "rtf"],
    "upscale": ["auto", "bicubic", "ssadfn", "gfsrgan"],
    "sharpen": ["auto", "glp"],
    "fuse": ["auto", "linear", "stfmlp"],
}
PUBLISHED = ("rtf", "ssadfn", "gfsrgan", "stfmlp")  # these get a tenth of the samples
BANDS = (3, 31, 224)
SIZES = {"tiny": 0, "usual": 5e6, "large": 5e7}  # samples; a tiny scene has 32 x 32 pixels
INTERFACES = ("command", "path", "array", "xarray")
GUIDE_RATIO = 4
RATIO, FINE_DAYS, DAYS = 16, (1, 7), range(1, 8)


def options(job: str, method: str) -> dict:
    dates = "2020-06-04" if method == "stfmlp" else "2020-06-02..2020-06-06"
    scale = 4 if method == "gfsrgan" else 2
    own = {"upscale": {"scale": scale}, "fuse": {"dates": dates}}.get(job, {})
    return {"method": method, **own, **({"bands": "2"} if method == "rtf" else {})}


def prepare(folder: Path, job: str, bands: int, side: int) -> None:
    import numpy as np

    def reduced(cube, ratio):
        return cube.reshape(bands, side // ratio, ratio, -1, ratio).mean(axis=(2, 4))

    if job == "sharpen":
        cube = ground(bands, side)
        write_tiff(folder / "guide.tif", cube[: bands // 2 + 1].mean(axis=0, keepdims=True).astype("int16"))
        write_tiff(folder / "scene.tif", reduced(cube, GUIDE_RATIO).astype("int16"), 30 * GUIDE_RATIO)
    elif job != "fuse":
        write_tiff(folder / "scene.tif", ground(bands, side))
    else:
        ends = ground(bands, side), ground(bands, side, 1)
        early, late = (reduced(end, RATIO) for end in ends)
        for day in DAYS:
            coarse = (
                early + (late - early) * ((day - 1) / 6) ** 2 + np.random.default_rng(day).normal(0, 10, early.shape)
            )
            write_tiff(folder / f"coarse_2020-06-0{day}.tif", coarse.astype("int16"), 30 * RATIO)
        ends[1][:, side // 4 : side // 2, side // 4 : side // 2] = -9999
        for day, end in zip(FINE_DAYS, ends, strict=True):
            write_tiff(folder / f"fine_2020-06-0{day}.tif", end)
    os.sync()


def call(folder: Path, job: str, method: str, interface: str) -> float:
    """The seconds of one call, with the libraries loaded and any arrays in memory."""
    import numpy as np
    import rasterio

    import clearcube
    from clearcube.methods import find_method

    find_method(job, method)
    function, given = getattr(clearcube, job), options(job, method)
    names = {"fuse": ("fine", "coarse"), "sharpen": ("scene", "guide")}.get(job, ("scene",))
    groups = [sorted(folder.glob(f"{name}*.tif")) for name in names]
    out = folder / "out" / "x.tif"
    if interface == "path":
        arguments = [*groups, out.parent] if job == "fuse" else [*(paths[0] for paths in groups), out]
    elif interface == "array":
        arguments = [{path.stem[-10:]: rasterio.open(path).read() for path in paths} for paths in groups]
        arguments = arguments if job == "fuse" else [next(iter(each.values())) for each in arguments]
        given = given | {"nodata": -9999}
    else:
        import rioxarray
        import xarray

        arguments = [[rioxarray.open_rasterio(path).load() for path in paths] for paths in groups]
        if job == "fuse":
            days = ([np.datetime64(path.stem[-10:], "ns") for path in paths] for paths in groups)
            arguments = [[xarray.concat(images, "time").assign_coords(time=next(days))] for images in arguments]
        arguments = [images[0].chunk() for images in arguments]
    if job == "sharpen":
        given["guide"] = arguments.pop(1)
    start = time.perf_counter()
    result = function(*arguments, **given)
    if interface == "xarray":
        result.compute()
    return time.perf_counter() - start


def copy(folder: Path) -> float:
    """The seconds to read the inputs, and to write and flush as many bytes as the outputs have."""
    size, piece, start = (
        sum(path.stat().st_size for path in folder.glob("out/*")),
        memoryview(os.urandom(2**22)),
        time.perf_counter(),
    )
    for path in folder.glob("*.tif"):
        with path.open("rb", 0) as stream:
            while stream.read(2**22):
                pass
    with (folder / "out" / "copy").open("wb", 0) as stream:
        for done in range(0, size, len(piece)):
            stream.write(piece[: size - done])
        os.fsync(stream.fileno())
    return time.perf_counter() - start


def arithmetic() -> dict:
    """The machine's peaks, from wide convolutions, and the methods' seconds at them for a pixel of the input."""
    from dataclasses import replace

    import torch
    from operations import denoise_operations
    from torch.utils.flop_counter import FlopCounterMode

    from clearcube.engine.budget import Resources
    from clearcube.engine.sampling import SceneInput
    from clearcube.methods.contract import Cell
    from clearcube.methods.runtime import runner
    from clearcube.methods.upscale.auto.network import DetailNetwork
    from clearcube.raster.scene import array_scene
    from clearcube.run.upscaling import make_upscaler
    from clearcube.training.export import export
    from clearcube.weights import Weights

    wide, image = DetailNetwork(2, 3, 64, 8, envelope_reach=4), torch.rand(1, 3, 128, 128)
    work = Resources.parse(None, None).workers * 2 * sum(each.numel() for each in wide.parameters()) * 128**2
    found = {}
    for precision, calibration in {"int8": [image], "float32": []}.items():
        run = runner("", Weights("", "auto", {}, {}, {}, {}, export(wide, *calibration)), "cpu")
        found[precision] = work / min(timeit.repeat(lambda run=run: run("factors", image.numpy()), number=1, repeat=9))
    for bands in BANDS:
        found[f"denoise auto {bands}"] = (
            denoise_operations(ground(bands, 256).astype("float32")) / 256**2 / found["float32"]
        )
    for method, bands in [*product(("auto", "ssadfn"), BANDS), ("gfsrgan", 3)]:
        upscaler = make_upscaler(method, options("upscale", method)["scale"], None, None, "cpu")
        scene = array_scene(ground(bands, 32))
        model = replace(upscaler, weights=replace(upscaler.weights, graphs={})).fit([SceneInput(scene)])
        window = scene.profile.grid.window
        with FlopCounterMode(display=False) as counter:  # without its graphs the network runs in torch, which counts
            model.map([Cell(scene.floats(window), window)], window)
        peak = found["int8" if method == "auto" else "float32"]
        found[f"upscale {method} {bands}"] = counter.get_total_flops() / 32**2 / peak
    return found


def row(job: str, method: str, bands: int, size: str, counts: dict) -> list[str]:
    side = max(
        math.isqrt(int(SIZES[size] / bands / (10 if method in PUBLISHED else 1))) // RATIO * RATIO,
        48 if SIZES[size] else 32,
    )
    with tempfile.TemporaryDirectory() as name:
        folder, cells = Path(name), []
        measure(__file__, "--", "prepare", folder, job, bands, side)
        (out := folder / "out").mkdir()
        for interface in INTERFACES:
            if interface == "command":
                series = ["--fine", folder / "fine*", "--coarse", folder / "coarse*", "--out", out]
                flags = [word for key, value in options(job, method).items() for word in (f"--{key}", value)]
                paths = series if job == "fuse" else [folder / "scene.tif", out / "x.tif"]
                flags += ["--guide", folder / "guide.tif"] * (job == "sharpen")
                seconds, memory, _ = measure("-m", "clearcube", job, *paths, *flags)
                limits = {
                    "copy": copy(folder),
                    "arithmetic": counts.get(f"{job} {method} {bands}", 0) * side**2,
                }
            else:
                _, memory, text = measure(__file__, "--", "call", folder, job, method, interface)
                seconds = float(text)
            cells.append((seconds, memory))
            for path in out.iterdir():
                path.unlink()
    kind = max(limits, key=limits.get)
    timings = ["{:.2f} s, {:.2f}".format(*cell) for cell in cells]
    return [
        f"{job} `{method}`",
        f"{bands}x{side}x{side}",
        *timings,
        f"{limits[kind]:.2g} s, {kind}",
        f"{cells[1][0] / limits[kind]:.1f}",
    ]


def main(words: set[str]) -> None:
    def wanted(choices):
        return [choice for choice in choices if str(choice) in words] or choices

    counts = json.loads(measure(__file__, "--", "arithmetic")[2])
    with tempfile.TemporaryDirectory() as folder:
        measure(__file__, "--", "prepare", folder, "denoise", 31, 32)
        tiny = measure("-m", "clearcube", "info", Path(folder, "scene.tif"))[0]
    print(f"The peak is {counts['int8'] / 1e9:.0f} GOP/s in 8 bits and {counts['float32'] / 1e9:.0f} in float32.")
    print(f"A tiny `info` takes {tiny:.2f} s. Memory is in GiB.\n")
    print("| Job | Scene | Command | Path | Array | xarray | Limit | Path over limit |\n" + "|---" * 8 + "|")
    methods = wanted([method for each in METHODS.values() for method in each])
    for job in wanted(list(METHODS)):
        for method, bands, size in product(METHODS[job], wanted(BANDS), wanted(list(SIZES))):
            if method in methods and bands <= (3 if method == "gfsrgan" else 40 if job == "fuse" else 224):
                print("|", " | ".join(row(job, method, bands, size, counts)), "|", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--", "prepare", folder, job, bands, side]:
            prepare(Path(folder), job, int(bands), int(side))
        case ["--", "call", folder, *case]:
            logging.disable()
            print(call(Path(folder), *case))
        case ["--", "arithmetic"]:
            logging.disable()
            print(json.dumps(arithmetic()))
        case words:
            main(set(words))
