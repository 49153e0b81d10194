"""Offsets that some of a series' files add to their values without saying so."""

from collections.abc import Callable

import numpy as np

from clearcube.methods.fuse.matching import KELVIN
from clearcube.methods.fuse.outliers import some_blocks
from clearcube.methods.fuse.survey import Survey
from clearcube.raster import Array

_REFLECTANCE = 1000, 0.1  # Sentinel-2's since 2022, as it is stored and as reflectance
_LEEWAY = 0.3  # of an offset, for what else has changed


def hidden_offset(survey: Survey, first: Survey, coarse: Callable[[], tuple[Array, Array]] | None) -> float:
    """The customary offset, if any, by which a fine image lies above the series' first one in every band.

    `coarse` gives the coarse images of both dates. They tell what the ground has done meanwhile. Without them the
    darkest pixels tell, which change the least.
    """
    own, other = (_quantiles(each.samples[:, 0]) for each in (survey, first))
    darkest, middle = (own - other).T
    if np.isnan(middle).any():
        return 0
    for step in (KELVIN, -KELVIN):
        if (abs(middle / step - 1) < _LEEWAY).all() and (abs(other if step > 0 else own) < KELVIN / 4).all():
            return step
    for step in (sign * step for step in _REFLECTANCE for sign in (1, -1) if len(middle) > 2):
        lowest = (other if step > 0 else own)[:, 0].min() / abs(step)
        if abs(np.median(darkest) / step - 1) < _LEEWAY and (darkest / step > _LEEWAY).all() and abs(lowest) < 1:
            change = some_blocks(survey.means) - some_blocks(first.means)
            even = np.ptp(_quantiles(change, (0.1, 0.9)), axis=1).min() < abs(step) / 2  # which thin cloud never is
            if even and (
                coarse is None or (abs(_unexplained(survey, first, *coarse()) / step - 1) < _LEEWAY).mean() > 0.8
            ):
                return step
    return 0


def _quantiles(values: Array, shares: tuple[float, float] = (0.02, 0.5)) -> Array:
    """(band, 2), without NaN."""
    ordered = np.sort(values, axis=1)
    places = (ordered == ordered).sum(axis=1, keepdims=True) * np.array(shares)
    return np.take_along_axis(ordered, places.astype(int), 1)


def _unexplained(survey: Survey, first: Survey, coarse: Array, first_coarse: Array) -> Array:
    """Each band's change in the fine images, less that in the coarse ones."""
    images = np.array([some_blocks(each) for each in (survey.means, first.means, coarse, first_coarse)])
    images[:, np.isnan(images).any(axis=0)] = np.nan
    own, other, theirs, their_other = (_quantiles(each)[:, 1] for each in images)
    with np.errstate(divide="ignore", invalid="ignore"):
        gain = 10 ** np.round(np.log10(abs(np.minimum(own, other).sum() / their_other.sum())))
        shift: Array = own - other - gain * (theirs - their_other)
    return shift
