"""Stored values that a file's metadata rules out, beside its one nodata value."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from clearcube.raster.encoding import holds, value_range
from clearcube.raster.gaps import with_valid
from clearcube.raster.profile import HISTORY
from clearcube.raster.scene import Scene

CF_GAPS = ("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max")
_BEYOND_MEASUREMENTS = 1e30
_ROUNDED_DIGITS = 6  # as C prints a float


def stored_nodata(dtype: np.dtype[Any], nodata: float | None) -> float | None:
    """What a file names as nodata, if its type can hold that. The largest float is often named rounded up."""
    if nodata is None or holds(dtype, nodata):
        return nodata
    return math.copysign(value_range(dtype)[1], nodata) if dtype.kind == "f" else None


def with_rounded_nodata(scene: Scene) -> Scene:
    """Files name a float with fewer digits than it has, or keep a single's value in doubles."""
    dtype, nodata = scene.profile.encoding.dtype, scene.profile.encoding.nodata
    if dtype.kind != "f" or nodata is None or not math.isfinite(nodata):
        return scene
    if abs(nodata) >= _BEYOND_MEASUREMENTS:
        return with_valid(scene, low=nodata / 2) if nodata < 0 else with_valid(scene, high=nodata / 2)
    named = Decimal(str(dtype.type(nodata))).normalize()
    if len(named.as_tuple().digits) >= _ROUNDED_DIGITS and not (nodata == int(nodata) and abs(nodata) < 2**24):
        leeway = max(0.5 * 10.0 ** int(named.as_tuple().exponent), abs(nodata) * float(np.finfo("f4").eps))
        return with_valid(scene, missing=[nodata], leeway=leeway)
    return with_valid(scene, missing=[float(np.float32(nodata))]) if dtype.itemsize == 8 else scene


def with_cf_gaps(scene: Scene, attributes: Mapping[str, Any]) -> Scene:
    """By the attributes of CF's conventions, which are in stored units."""
    numbers = {key: np.ravel(attributes[key]).astype(float).tolist() for key in CF_GAPS if key in attributes}
    limits = [*numbers.get("valid_min", [-math.inf])[:1], *numbers.get("valid_max", [math.inf])[:1]]
    low, high = span if len(span := numbers.get("valid_range", [])) == 2 else limits
    if not low < high:
        low, high = -math.inf, math.inf
    return with_valid(scene, low, high, [*numbers.get("_FillValue", []), *numbers.get("missing_value", [])])


def with_tagged_gaps(scene: Scene) -> Scene:
    """GDAL carries CF's attributes along as tags. They go, as a result has its one nodata value and may overshoot.

    Floats may have been unpacked since, so a range counts only for integers.
    """
    profile, attributes = scene.profile, {}
    keys = CF_GAPS if profile.encoding.dtype.kind != "f" and HISTORY not in profile.tags else CF_GAPS[:2]
    for key in keys:
        texts = {band.tags.get(key, profile.tags.get(key, "")) for band in profile.bands}
        with suppress(ValueError):
            if len(texts) == 1 and (items := re.findall(r"[^\s,{}\[\]]+", texts.pop())):
                attributes[key] = list(map(float, items))
    if not attributes:
        return scene

    def rest(tags: Mapping[str, str]) -> dict[str, str]:
        return {key: text for key, text in tags.items() if key.rpartition("#")[2] not in attributes}

    bands = tuple(replace(band, tags=rest(band.tags)) for band in profile.bands)
    return with_cf_gaps(replace(scene, profile=replace(profile, bands=bands, tags=rest(profile.tags))), attributes)
