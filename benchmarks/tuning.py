"""Five minutes of fine-tuning at x4 on a scene's left half, scored on its right half.

python benchmarks/tuning.py SCENE
"""

import sys
import tempfile
from pathlib import Path

import rasterio

import clearcube
from clearcube.ops.sensor import Sensor

if __name__ == "__main__":
    with rasterio.open(sys.argv[1]) as raster:
        cube = raster.read().astype("float32")
    width = cube.shape[2] // 8 * 4
    truth = cube[:, : cube.shape[1] // 4 * 4, -width:]
    with tempfile.TemporaryDirectory() as folder:
        run = clearcube.train("auto", cube[..., :width], Path(folder, "tuned.safetensors"), minutes=5)
        told = {"mtf": "bicubic"}
        rows = {"bicubic": {"method": "bicubic"}, "shipped": told, "tuned": told | {"weights": run.path}}
        for name, options in rows.items():
            result = clearcube.upscale(Sensor(4).observe(truth), scale=4, **options)
            print(f"{name}: {clearcube.score(result, truth).psnr:.3f} dB")
    print(run)
