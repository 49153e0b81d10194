"""Make the README's pictures from the demo. It needs the extra `test`, and Chromium on the path.

python tools/make_pictures.py
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright

import clearcube

DOCS, SIDE, GAP, LINE = Path(__file__).parents[1] / "docs", 290, 8, 22
DAY = "1992-06-28"
JOBS = {  # the files before and after, the bands to show, and the share of the scene
    "denoise: band 104": ("indian_pines", "indian_pines_denoised", [104], 1),
    "upscale x2: a part": ("indian_pines_denoised", "indian_pines_x2", [44, 29, 17], 0.4),
    "sharpen x3, simulated": ("simulated_scene", "simulated_sharpened", [120, 44, 29], 1),
    "fuse: a date, simulated": (f"simulated_coarse_{DAY}", f"simulated_fused_{DAY}", [1, 2, 3], 1),
}
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def jobs_picture(demo: Path) -> Image.Image:
    page = Image.new("RGB", (GAP + len(JOBS) * (SIDE + GAP), GAP + 2 * (SIDE + GAP + LINE)), "white")
    pen = ImageDraw.Draw(page)
    for column, (title, (*names, bands, share)) in enumerate(JOBS.items()):
        cubes = [rasterio.open(demo / f"{name}.tif").read(bands) for name in names]
        low, high = np.percentile(cubes[1], [1, 99], axis=(1, 2), keepdims=True)
        left = GAP + column * (SIDE + GAP)
        pen.text((left, GAP), title, "black", font_size=16)
        for row, cube in enumerate(cubes):
            side = round(share * cube.shape[1])
            levels = np.broadcast_to(((cube - low) / (high - low)).clip(0, 1)[:, :side, :side], (3, side, side))
            image = Image.fromarray((255 * levels).astype("uint8").transpose(1, 2, 0))
            page.paste(image.resize((SIDE, SIDE), Image.Resampling.NEAREST), (left, GAP + LINE + row * (SIDE + GAP)))
    credit = "Above: the input. Below: the result. Indian Pines (AVIRIS): Baumgardner, Biehl and Landgrebe, CC BY 3.0"
    pen.text((GAP, page.height - LINE), credit, "black", font_size=14)
    return page


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        clearcube.demo(folder)
        jobs_picture(Path(folder)).save(DOCS / "jobs.webp", quality=90)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_context(offline=True, viewport={"width": 1200, "height": 700}).new_page()
        page.goto(Path(folder, "denoise.html").as_uri())
        page.evaluate("ready")
        page.select_option("#view", "103")
        page.evaluate("viewer.pick(100, 20)")
        page.screenshot(path=Path(folder, "page.png"))
        Image.open(Path(folder, "page.png")).save(DOCS / "report.webp", quality=90)
