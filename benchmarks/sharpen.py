"""The speed and memory of `sharpen`: python benchmarks/sharpen.py [pan] [network] [tile] [--side N]

pan:     four bands and a panchromatic one, from file to file, beside GDAL's pansharpening.
network: Sentinel-2's 20 m bands on arrays, beside a network of DSen2's size. It needs torch.
tile:    a whole Sentinel-2 product of JPEG 2000 files, with the default budget.
"""

import argparse
import resource
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from harness import ground, measure, write_tiff

_SENTINEL2 = {
    "01": 6,
    "02": 1,
    "03": 1,
    "04": 1,
    "05": 2,
    "06": 2,
    "07": 2,
    "08": 1,
    "8A": 2,
    "09": 6,
    "11": 2,
    "12": 2,
}
_PERIOD = 996  # pixels, after which the ground repeats
_VRT = """<VRTDataset subClass="VRTPansharpenedDataset"><PansharpeningOptions><Resampling>Cubic</Resampling>
<PanchroBand><SourceFilename>{folder}/guide.tif</SourceFilename><SourceBand>1</SourceBand></PanchroBand>
{bands}</PansharpeningOptions></VRTDataset>"""
_BAND = """<SpectralBand dstBand="{band}"><SourceFilename>{folder}/scene.tif</SourceFilename>
<SourceBand>{band}</SourceBand></SpectralBand>"""


def seen(cube, ratio: int, side: int):
    """The repeating ground through a sensor with an MTF of 0.3, over `side` fine pixels."""
    import numpy as np

    from clearcube.ops.sensor import Sensor

    small = Sensor(ratio, 0.3).observe(cube.astype("float32")) if ratio > 1 else cube
    places = np.arange(side // ratio) % small.shape[-1]
    return small.astype("int16")[:, places][:, :, places]


def make_pan(folder: Path, side: int) -> None:
    truth = ground(4, _PERIOD)
    write_tiff(folder / "scene.tif", seen(truth, 4, side), 4)
    write_tiff(folder / "guide.tif", seen(truth.mean(axis=0, keepdims=True), 1, side), 1)


def gdal(folder: Path, side: int) -> None:
    """Weighted Brovey, as gdal_pansharpen runs it."""
    import rasterio.shutil

    text = _VRT.format(folder=folder, bands="".join(_BAND.format(folder=folder, band=band) for band in range(1, 5)))
    rasterio.shutil.copy(text, folder / "gdal.tif", driver="GTiff", tiled=True)


def make_tile(folder: Path, side: int) -> None:
    import rasterio

    (images := folder / "S2A_MSIL1C.SAFE" / "GRANULE").mkdir(parents=True)
    listed = "<QUANTIFICATION_VALUE>10000</QUANTIFICATION_VALUE>"
    for (name, ratio), truth in zip(_SENTINEL2.items(), ground(12, _PERIOD), strict=True):
        image, stem = seen(truth[None], ratio, side).clip(1).astype("uint16"), f"T33UUU_20221005T115411_B{name}"
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10 * ratio, 0, 3e5, 0, -10 * ratio, 58e5)}
        layout = {"dtype": "uint16", "reversible": True, "quality": 100, "blockxsize": 1024, "blockysize": 1024}
        with rasterio.open(images / f"{stem}.jp2", "w", None, *image.shape[::-1], **place, **layout) as file:
            file.write(image)
        listed += f"<IMAGE_FILE>GRANULE/{stem}</IMAGE_FILE>"
    (images.parent / "MTD_MSIL1C.xml").write_text(f"<Product>{listed}</Product>")


def network(folder: Path, side: int) -> None:
    """CPU seconds for a million fine pixels, on one thread. The network's weights are random, and it runs no halo."""
    import numpy as np
    import torch
    from torch import nn

    import clearcube

    truth = ground(10, _PERIOD)
    scene, guide = seen(truth[4:], 2, side), seen(truth[:4], 1, side)
    clearcube.sharpen(scene[:, :64, :64], guide=guide[:, :128, :128])
    start = time.process_time()
    clearcube.sharpen(scene, guide=guide, workers=1)
    ours = (time.process_time() - start) * 1e6 / side**2

    torch.set_num_threads(1)
    widths = [10, *[128] * 13, 6]  # a first layer, six blocks of two, and a last one
    layers = [nn.Conv2d(*pair, 3, padding=1).to(memory_format=torch.channels_last) for pair in pairwise(widths)]
    patch, times = torch.randn(1, 10, 128, 128).contiguous(memory_format=torch.channels_last), []
    with torch.inference_mode():
        for _ in range(4):
            start, features = time.process_time(), layers[0](patch).relu_()
            for first, second in zip(layers[1:-1:2], layers[2:-1:2], strict=True):
                features = features.add_(second(first(features).relu_()), alpha=0.1)
            layers[-1](features)
            times.append((time.process_time() - start) * 1e6 / 128**2)
    print(f"auto {ours:.2f} s a megapixel, the network {np.min(times):.1f}: {np.min(times) / ours:.0f} times as fast")


def timed(title: str, *command: object) -> None:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, memory, _ = measure(*command)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"{title:24} {seconds:7.1f} s {cpu:7.1f} CPU s {memory:5.2f} GiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["pan", "network", "tile"])
    parser.add_argument("--side", type=int, help="of the result, in place of 6000, 4800 and 10980; a multiple of 12")
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as name:
            folder, side = Path(name), options.side or {"pan": 6000, "network": 4800, "tile": 10980}[part]
            step, sharpen = (__file__, "step", folder, side), ("-m", "clearcube", "sharpen")
            if part == "network":
                print(measure(*step, "network")[2], end="")
            elif part == "pan":
                measure(*step, "make_pan")
                timed("GDAL, weighted Brovey", *step, "gdal")
                for method in ("glp", "auto"):
                    files = folder / "scene.tif", folder / f"{method}.tif", "--guide", folder / "guide.tif"
                    timed(method, *sharpen, *files, "--method", method)
            else:
                measure(*step, "make_tile")
                timed(f"Sentinel-2, {side} x {side}", *sharpen, folder / "S2A_MSIL1C.SAFE", folder / "out.tif")


if __name__ == "__main__":
    if sys.argv[1:2] == ["step"]:  # in a process of its own, whose memory the others do not inherit
        globals()[sys.argv[4]](Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main()
