"""Which bands are junk, and which guide them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from clearcube.errors import InputError, OptionError, band_number
from clearcube.methods.contract import Input
from clearcube.methods.denoise.auto.diagnosis import Diagnosis
from clearcube.raster.bands import Bands, named_bands

# Signal-to-noise ratios, in decibels.
_NEVER_JUNK = 20
_BELOW_USUAL = 10
_LEAST_FOR_A_GUIDE = 6

_WIDEST_FAULT = 4  # bands


class Named(NamedTuple):
    """What the user and the scene's metadata say of its bands, counted from 0."""

    name: str
    bands: tuple[int, ...] | None
    guides: tuple[int, ...] | None
    """None leaves the choice to the noise estimate."""
    marked_bad: tuple[int, ...]

    @classmethod
    def of(cls, scene: Input, bands: Bands | None, guides: Bands | None) -> "Named":
        junk = named_bands(bands, scene.name, scene.profile, "--bands")
        clean = named_bands(guides, scene.name, scene.profile, "--guides")
        for band in sorted(set(junk or ()) & set(clean or ())):
            raise OptionError(
                f"{scene.name}: --bands and --guides both name band {band_number(band)}; leave it out of one"
            )
        marked = tuple(index for index, band in enumerate(scene.profile.bands) if band.good is False)
        return cls(scene.name, junk, clean, marked)


def choose(options: Named, findings: dict[int, Diagnosis]) -> tuple[list[int], list[int]]:
    """The bands to restore and their guides, among those that were measured."""
    snr = {band: found.snr or 0.0 for band, found in findings.items()}
    usual = float(np.median(list(snr.values()))) if snr else 0.0
    poor = {
        band
        for band, found in findings.items()
        if band in options.marked_bad or snr[band] < min(_NEVER_JUNK, np.inf if found.faults else usual - _BELOW_USUAL)
    }
    # Neighbours with the same fault predict each other, and so pass for clean. They lie between faulty bands.
    faulty = sorted(band for band in poor if findings[band].faults)
    poor |= {band for low, high in pairwise(faulty) if high - low <= _WIDEST_FAULT for band in range(low, high)} & set(
        snr
    )
    junk = (poor - set(options.guides or ())) if options.bands is None else set(options.bands) & set(snr)
    if options.guides is None:
        guides = set(snr) - junk - set(options.marked_bad)
        guides = {band for band in guides if "striped" not in findings[band].faults or band not in poor} or guides
        guides = guides if any(snr[band] >= _LEAST_FOR_A_GUIDE for band in guides) else set()
    else:
        guides = set(options.guides) & set(snr)
    if not guides and (junk or options.bands is None):
        raise InputError(
            f"{options.name}: has no clean band to learn from; denoise all bands, with auto and no --bands"
        )
    return sorted(junk), sorted(guides)
