"""What the fit measured, and the sentences that tell the user."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearcube.errors import band_number
from clearcube.ops.observation import PointSpread
from clearcube.raster.profile import Band

LITTLE = 0.1  # of a band's detail
_SHARPEST = 0.7  # a square detector alone has 0.64
_LISTED = 12  # bands


class Measures(NamedTuple):
    shift: tuple[float, float]
    """How far on in the guide the scene's ground lies, down and across, in the guide's pixels."""
    blur: PointSpread
    explained: tuple[float, ...]
    """The share of each band's finest detail that the guide explains."""
    distrusted: float
    """The share of the ground where the guide has a gap or disagrees with the scene."""


def described(measures: Measures, bands: Sequence[Band], source: str, follow_guide: bool) -> dict[str, str]:
    """`source` says whether the blur was "given", "measured" or "assumed"."""
    (down, across), shares = measures.shift, np.array(measures.explained)
    names = [
        " ".join((band.name or "").split())[:24] or f"band {band_number(index)}" for index, band in enumerate(bands)
    ]
    shift = "The guide and the scene are not shifted."
    if down or across:
        shift = (
            f"The guide lies {abs(down):.2f} of its pixels {'up' if down < 0 else 'down'} and {abs(across):.2f} "
            f"{'left' if across < 0 else 'right'} of the scene; the result lies as the "
            f"{'guide' if follow_guide else 'scene'} does."
        )
    if len(shares) <= _LISTED:
        explained = ", ".join(f"{name} {share:.0%}" for name, share in zip(names, shares, strict=True))
    else:
        least = int(np.nanargmin(shares))
        explained = f"{np.median(shares):.0%} in the median band, from {shares[least]:.0%} in {names[least]} "
        explained += f"to {shares.max():.0%}"
    blur = f"{measures.blur.mtf:.2f}"
    if measures.blur.skew:
        blur = "{:.2f} down and {:.2f} across".format(*(axis.mtf for axis in measures.blur.axes))
    findings = {
        "Blur": f"The MTF at Nyquist is {blur}, as {source}.",
        "Shift": shift,
        "Explained": f"Of the finest detail, the guide explains: {explained}.",
    }
    if measures.blur.square:
        findings["Blur"] += " The scene's pixels are plain means over their ground."
    if measures.blur.boost:
        half = measures.blur.transfer(np.array(0.5))
        findings["Blur"] += f" At half that frequency it is {half:.2f}: the scene was sharpened or resampled."
    if measures.blur.mtf > _SHARPEST and source == "measured":
        findings["Blur"] += " No sensor is that sharp: the guide is blurred, or was enlarged, and so adds little."
    if weak := np.count_nonzero(shares < LITTLE):
        findings["Explained"] += f" For {weak} band(s) that is under {LITTLE:.0%}: they are little more than upscaled."
    if measures.distrusted >= 0.02:
        findings["Fallback"] = (
            f"On about {measures.distrusted:.0%} of the ground the guide has a gap or disagrees with the scene, "
            "which is upscaled there."
        )
    return findings
