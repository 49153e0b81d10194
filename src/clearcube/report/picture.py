"""Bands before and after a job, side by side."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from clearcube.raster import Array

_ZOOM, _GAP, _TEXT = 2, 8, 14


def before_and_after(before: Array, after: Array, titles: Sequence[str], caption: str) -> Image.Image:
    """A column for each band, in which both images have the same stretch."""
    line = _TEXT + _GAP
    width, height = _ZOOM * before.shape[2] + _GAP, _ZOOM * before.shape[1] + _GAP + line
    page = Image.new("L", (_GAP + len(titles) * width, _GAP + 2 * height + line), "white")
    pen = ImageDraw.Draw(page)
    for column, title in enumerate(titles):
        low, high = np.nanpercentile(after[column], [1, 99])
        for row, (stage, cube) in enumerate((("before", before), ("after", after))):
            grey = np.interp(np.nan_to_num(cube[column], nan=low), [low, high], [0, 255]).astype(np.uint8)
            left, top = _GAP + column * width, _GAP + row * height
            pen.text((left, top), f"{title}: {stage}", "black", font_size=_TEXT)
            page.paste(Image.fromarray(grey.repeat(_ZOOM, 0).repeat(_ZOOM, 1)), (left, top + line))
    pen.text((_GAP, _GAP + 2 * height), caption, "black", font_size=_TEXT)
    return page
