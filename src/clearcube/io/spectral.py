"""Wavelengths and the scale of reflectance, wherever files keep them and however they spell them."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from clearcube.raster.profile import Profile

_LENGTHS = {"Nanometers": r"nm|nanomet(?:er|re)s?", "Micrometers": r"[uµμ]m|microns?|micromet(?:er|re)s?"}
_UNITS = _LENGTHS | {"Wavenumber": r"wave ?numbers?|cm ?\^?\(?-1\)?|cm⁻¹|1 ?/ ?cm"}
_IN_NAME = re.compile(rf"(?:^|[(\s_])(\d+(?:\.\d+)?)\s*({'|'.join(_UNITS.values())})\)?$", re.IGNORECASE)
_IN_XMP = r"""Camera:{}(?:\s*=\s*["']|>)(?:\s|</?rdf:\w+>)*([\d.]+(?:(?:[\s,]|</?rdf:li>)+[\d.]+)*)"""


def standard_units(text: str | None) -> str | None:
    """ENVI's spelling of a unit of length or of wavenumber. Other units stay as they are."""
    text = (text or "").strip()
    return next((name for name, form in _UNITS.items() if re.fullmatch(form, text, re.IGNORECASE)), text or None)


def with_spectral_tags(profile: Profile) -> Profile:
    """With what only its tags or its bands' names say. What the bands say themselves comes first."""
    if not any(band.wavelength for band in profile.bands):
        profile = _with_listed_wavelengths(profile) or _with_named_wavelengths(profile) or profile
    scaling = reflectance_scaling(profile)
    if scaling and all((band.scale, band.offset) == (1, 0) for band in profile.bands):
        pairs = zip(profile.bands, scaling, strict=True)
        profile = replace(profile, bands=tuple(replace(b, scale=scale, offset=offset) for b, (scale, offset) in pairs))
    return profile


def reflectance_scaling(profile: Profile) -> list[tuple[float, float]] | None:
    """Each band's scale and offset, by ENVI's keys for reflectance."""
    keys, count = _envi_keys(profile), len(profile.bands)
    gains, offsets = (_numbers(keys.get(f"data reflectance {term} values"), count) for term in ("gain", "offset"))
    if gains and all(gains):
        return list(zip(gains, offsets or [0.0] * count, strict=True))
    factor = _numbers(keys.get("reflectance scale factor"), 1)
    return [(1 / factor[0], 0.0)] * count if factor and factor[0] > 0 else None


def _envi_keys(profile: Profile) -> dict[str, str]:
    """GDAL keeps them in a domain of their own, with underscores."""
    tags: Mapping[str, str] = {**profile.domains.get("ENVI", {}), **profile.tags}
    return {key.lower().replace("_", " "): text for key, text in tags.items()}


def _numbers(text: str | None, count: int) -> list[float] | None:
    """A list of just so many."""
    with suppress(ValueError):
        numbers = [float(item) for item in re.split(r"[\s,{}\[\]]+", text or "") if item]
        if len(numbers) == count and all(map(math.isfinite, numbers)):
            return numbers
    return None


def _with_listed_wavelengths(profile: Profile) -> Profile | None:
    keys, count = _envi_keys(profile), len(profile.bands)
    for key, name in (("wavelength", "CentralWavelength"), ("fwhm", "WavelengthFWHM")):
        if profile.picture and (match := re.search(_IN_XMP.format(name), profile.picture.xmp)):
            keys = {key: re.sub("<.*?>", " ", match[1]), "wavelength units": "nm"} | keys
    if not (centres := _numbers(keys.get("wavelength", keys.get("wavelengths")), count)):
        return None
    widths, flags = (_numbers(keys.get(key), count) for key in ("fwhm", "bbl"))
    bands = tuple(
        replace(
            band,
            wavelength=centres[index],
            fwhm=widths[index] if widths else band.fwhm,
            good=bool(flags[index]) if flags else band.good,
        )
        for index, band in enumerate(profile.bands)
    )
    units = profile.wavelength_units or standard_units(keys.get("wavelength units"))
    return replace(profile, bands=bands, wavelength_units=units)


def _with_named_wavelengths(profile: Profile) -> Profile | None:
    """GDAL keeps an ENVI scene's wavelengths only in band names, such as `376.44 Nanometers`."""
    found = [match for band in profile.bands if (match := _IN_NAME.search(band.name or ""))]
    units = {standard_units(match[2]) for match in found}
    if len(found) < len(profile.bands) or len(units) != 1:
        return None
    bands = tuple(replace(band, wavelength=float(match[1])) for band, match in zip(profile.bands, found, strict=True))
    return replace(profile, bands=bands, wavelength_units=units.pop())
