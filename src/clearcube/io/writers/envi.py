"""Writing ENVI scenes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np

from clearcube.errors import OptionError
from clearcube.io.envi import BAND_LISTS, LAYOUT_CHANGES, TYPES, place
from clearcube.io.envi.header import braced, compose, safe_key
from clearcube.io.picture import picture_for
from clearcube.io.raw import INTERLEAVES, Layout
from clearcube.io.spectral import reflectance_scaling
from clearcube.io.writers.draft import Draft
from clearcube.raster.profile import Band
from clearcube.raster.scene import Sink


def write(draft: Draft) -> AbstractContextManager[Sink]:
    data, profile, name, header = draft
    assert header
    count, rows, columns = profile.shape
    dtype = profile.encoding.dtype
    code = next((code for code, kind in TYPES.items() if dtype == kind), None)
    if code is None:
        raise OptionError(f"{name}: ENVI cannot hold {dtype}; choose another --dtype")
    interleave = suffix if (suffix := data.suffix[1:].lower()) in INTERLEAVES else profile.interleave
    entries: dict[str, object] = {
        "samples": columns,
        "lines": rows,
        "bands": count,
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": code,
        "interleave": interleave,
        "byte order": int(profile.big_endian),
        "data ignore value": profile.encoding.nodata,
        **place.grid_entries(name, profile.grid),
        "wavelength units": profile.wavelength_units,
        **{key: _listed(profile.bands, field) for field, key in BAND_LISTS.items()},
    }
    if reflectance_scaling(profile) == [(band.scale, band.offset) for band in profile.bands]:
        entries |= dict.fromkeys([BAND_LISTS["scale"], BAND_LISTS["offset"]])  # a reader might apply both
    picture_for(profile, name, None)
    reserved = {*entries, *place.KEYS, *LAYOUT_CHANGES}
    tags = {key: text for key, text in profile.tags.items() if safe_key(key).lower().replace("_", " ") not in reserved}
    header.write_text(compose(entries | tags), "utf-8")
    stored = dtype.newbyteorder(">" if profile.big_endian else "<")
    return Layout(profile.shape, stored, INTERLEAVES[interleave]).sink(data, profile)


def _listed(bands: Sequence[Band], field: str) -> str | None:
    values = [getattr(band, field) for band in bands]
    if all(value == getattr(Band(), field) for value in values):
        return None
    if field == "name":
        return braced(name or f"Band {number}" for number, name in enumerate(values, 1))
    return braced(
        int(value is not False) if field == "good" else np.nan if value is None else value for value in values
    )
