"""Wavelengths as files spell them."""

import re
from dataclasses import replace

from clearcube.raster.profile import Profile

_UNITS = {"Nanometers": r"nm|nanomet(?:er|re)s?", "Micrometers": r"[uµμ]m|microns?|micromet(?:er|re)s?"}
_IN_NAME = re.compile(rf"(?:^|[(\s])(\d+(?:\.\d+)?)\s*({'|'.join(_UNITS.values())})\)?$", re.IGNORECASE)


def standard_units(text: str | None) -> str | None:
    """ENVI's spelling of a unit of length. Other units stay as they are."""
    return next((name for name, form in _UNITS.items() if re.fullmatch(form, text or "", re.IGNORECASE)), text or None)


def with_named_wavelengths(profile: Profile) -> Profile:
    """GDAL keeps an ENVI scene's wavelengths only in band names, such as `376.44 Nanometers`."""
    found = [match for band in profile.bands if band.wavelength is None and (match := _IN_NAME.search(band.name or ""))]
    units = {standard_units(match[2]) for match in found}
    if len(found) < len(profile.bands) or len(units) != 1:
        return profile
    bands = tuple(replace(band, wavelength=float(match[1])) for band, match in zip(profile.bands, found, strict=True))
    return replace(profile, bands=bands, wavelength_units=units.pop())
