"""PSNR and LPIPS at x4 on a folder of 8-bit photos, which are first reduced with antialiased bicubic.

python benchmarks/perceptual.py FOLDER METHOD[:WEIGHTS] ...
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import clearcube
from clearcube.ops.sensor import Sensor


def main(folder: str, *methods: str) -> None:
    truths = [
        np.array(Image.open(path).convert("RGB")).transpose(2, 0, 1) for path in sorted(Path(folder).glob("*.png"))
    ]
    truths = [truth[:, : truth.shape[1] // 4 * 4, : truth.shape[2] // 4 * 4] for truth in truths]
    smalls = [Sensor(4).observe(truth.astype("float32")).round().clip(0, 255).astype("uint8") for truth in truths]
    for spec in methods:
        method, _, weights = spec.partition(":")
        options = {"mtf": "bicubic"} if method in ("auto", "ssadfn") else {}
        results = (
            clearcube.upscale(small, scale=4, method=method, weights=weights or None, **options) for small in smalls
        )
        scores = [clearcube.score(*pair, scale=4, luma=True, lpips=True) for pair in zip(results, truths, strict=True)]
        psnr, lpips = np.mean([(each.psnr, each.lpips) for each in scores], axis=0)
        print(f"| {spec} | {psnr:.2f} | {lpips:.3f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
