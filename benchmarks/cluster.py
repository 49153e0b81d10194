"""One Dask worker against two, and how many one writer could feed. Run it on an idle machine.

python benchmarks/cluster.py
"""

import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster
from harness import ground, write_tiff

import clearcube

CASES = [("denoise", 31, 2800, {}), ("denoise", 224, 1280, {}), ("upscale", 3, 4096, {"scale": 2})]


def timed(workers: int, job: str, scene: Path, options: dict) -> tuple[float, float, float, int]:
    """The seconds in all; and from the first tile on: the seconds, those of this process's CPU, and the tiles."""
    function, out, marks = getattr(clearcube, job), scene.with_name("out.tif"), []
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **loopback) as cluster, Client(cluster):
        function(scene, out, window=(0, 0, 600, 300), overwrite=True, **options)  # the workers load their libraries
        start = time.perf_counter()
        function(
            scene,
            out,
            overwrite=True,
            progress=lambda *_: marks.append((time.perf_counter(), time.process_time())),
            **options,
        )
        seconds = time.perf_counter() - start
    return seconds, marks[-1][0] - marks[0][0], marks[-1][1] - marks[0][1], len(marks) - 1


if __name__ == "__main__":
    print(
        "| Job | Scene | One worker | Two | Speed-up | A tile on a worker | In the writer | Workers fed |\n"
        + "|---" * 8
        + "|"
    )
    for job, bands, side, options in CASES:
        with tempfile.TemporaryDirectory() as folder:
            write_tiff(scene := Path(folder, "scene.tif"), ground(bands, side))
            (one, working, serving, tiles), (two, *_) = (timed(workers, job, scene, options) for workers in (1, 2))
        each = (f"{1000 * seconds / tiles:.0f} ms" for seconds in (working, serving))
        cells = job, f"{bands}x{side}x{side}", f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}", *each
        print("|", " | ".join(cells), f"| {working / serving:.0f} |", flush=True)
