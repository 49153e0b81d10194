"""Bands as users name them."""

import re
from collections.abc import Iterable
from itertools import groupby
from numbers import Integral

import numpy as np

from clearcube.errors import OptionError
from clearcube.raster.profile import Profile

Bands = str | int | Iterable[int]

_NUMBER = r"(\d+(?:\.\d*)?)"
_ITEM = re.compile(rf"{_NUMBER}\s*(nm|[uµμ]m)?(?:\s*[-\u2013]\s*{_NUMBER})?\s*(nm|[uµμ]m)?")


def named_bands(given: Bands | None, name: str, profile: Profile, option: str) -> tuple[int, ...] | None:
    """Sorted and from 0, or None for "auto". Text counts from 1, as on the command line, and may give wavelengths."""
    if given is None or (isinstance(given, str) and given.strip().lower() == "auto"):
        return None
    count = len(profile.bands)
    if isinstance(given, str):
        bands = [
            band
            for item in given.lower().split(",")
            if item.strip()
            for band in _parse(item.strip(), name, profile, option)
        ]
    else:
        bands = list(given) if isinstance(given, Iterable) else [given]
        for band in bands:
            if not isinstance(band, Integral) or isinstance(band, bool) or not 0 <= band < count:
                raise OptionError(f"{name}: has no band {band!r}; give `{option[2:]}` from 0 to {count - 1}")
    if not bands:
        raise OptionError(f"{name}: {option} names no band; give numbers, wavelengths or auto")
    return tuple(sorted(set(map(int, bands))))


def spelt_bands(given: Bands | None) -> str | None:
    """As the command line would have them."""
    if given is None or isinstance(given, str):
        return given
    bands = given if isinstance(given, Iterable) else [given]
    return ",".join(str(band + 1) for band in bands if isinstance(band, Integral))


def band_ranges(numbers: Iterable[int]) -> str:
    """Sorted numbers as 1-3,7."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ",".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def _parse(item: str, name: str, profile: Profile, option: str) -> list[int]:
    count, match = len(profile.bands), _ITEM.fullmatch(item)
    unit = match and (match[4] or match[2])
    if not match or (not unit and "." in item):
        raise OptionError(
            f"{option} has {item!r}; give numbers, ranges or wavelengths, such as 104-108,150,1350-1450nm"
        )
    low, high = sorted(float(text) for text in (match[1], match[3] or match[1]))
    if not unit:
        if not 1 <= low <= high <= count:
            raise OptionError(f"{name}: has no band {high if low else low:.0f}; give {option} from 1 to {count}")
        return list(range(int(low) - 1, int(high)))
    if (wavelengths := profile.nanometres) is None:
        raise OptionError(f"{name}: does not give its wavelengths; give {option} as band numbers")
    low, high = (end * (1 if unit == "nm" else 1000) for end in (low, high))
    distances = abs(wavelengths - wavelengths.clip(low, high))
    # One wavelength stands for the nearest band, if it lies within the usual spacing of it.
    reach = np.ptp(wavelengths) / max(count - 1, 1) if match[3] is None else 1e-6
    if distances.min() > reach:
        span = f"{wavelengths.min():g} to {wavelengths.max():g} nm"
        raise OptionError(f"{name}: has no band at {item}; its bands lie from {span}, so correct {option}")
    return [int(distances.argmin())] if match[3] is None else np.flatnonzero(distances <= reach).tolist()
