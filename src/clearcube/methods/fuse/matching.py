"""Whether the coarse bands show what the fine ones do, and in which units.

The arguments are the coarse series' name, and the two series on the same blocks: (date, band, row, column).
"""

import numpy as np

from clearcube.errors import InputError, band_number
from clearcube.methods.fuse.outliers import SEED, some_blocks
from clearcube.ops.statistics import median, robust_deviation
from clearcube.raster import Array

_ENOUGH = 50  # blocks, for a correlation to mean something
KELVIN = 273.15
_MOST_DRIFT = 50  # between dates, of the fine values over the coarse ones
_MEND = "give --band-map, with the coarse band for each fine one"


def _common(fine: Array, coarse: Array) -> tuple[Array, Array]:
    """(date, band, block): some blocks of both, NaN where either has no data or what may be a cloud."""
    pair = np.array([some_blocks(fine), some_blocks(coarse)], np.float64)
    distances = abs(pair - median(pair)[..., None])
    limit = SEED * robust_deviation(distances)[..., None]
    pair[:, (np.isnan(pair) | ((distances > limit) & (limit > 0))).any(axis=0)] = np.nan
    return pair[0], pair[1]


def _mean(values: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """Without NaN, keeping the axes."""
    mean: Array = np.nansum(values, axis, keepdims=True) / np.maximum((values == values).sum(axis, keepdims=True), 1)
    return mean


def _correlations(first: Array, second: Array) -> Array:
    """Of each row of one with each row of the other. They have mean 0, and NaN counts as that."""
    first, second = np.nan_to_num(first), np.nan_to_num(second)
    lengths = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    correlations: Array = first @ second.T / np.where(lengths, lengths, np.inf)
    return correlations


def unit_gains(name: str, fine: Array, coarse: Array, *, check: bool) -> Array:
    """For each band, what a coarse change must be multiplied by. An offset between the units does no harm."""
    pair = _common(fine, coarse)
    if check:
        for band in np.flatnonzero(np.isnan(fine + coarse).all(axis=(0, 2, 3)) & ~np.isnan(fine).all(axis=(0, 2, 3))):
            raise InputError(
                f"{name}: has no data where fine band {band_number(band)} does; "
                "check its georeferencing, nodata value and masks"
            )
        _check_bands(name, pair)
    return _unit_gains(name, *pair)


def _check_bands(name: str, pair: tuple[Array, Array]) -> None:
    counts = (pair[0] == pair[0]).sum(axis=2)
    if counts.max() >= _ENOUGH:
        alike = _correlations(*((part - _mean(part, 2)).swapaxes(0, 1).reshape(part.shape[1], -1) for part in pair))
        for band, row in enumerate(alike):
            if row[band] < -0.3 or (row.max() > 0.6 and row.max() - row[band] > 0.3):
                raise InputError(
                    f"{name}: does not show fine band {band_number(band)} where it was matched "
                    f"(correlation {row[band]:.2f}); "
                    + (_MEND if len(row) > 1 else "give coarse images of the same quantity and ground")
                )
    elif len(counts[0]) > 2:
        spectra = [_mean(part, (0, 2))[..., 0] for part in pair]
        if _correlations(*(spectrum - spectrum.mean() for spectrum in spectra)).item() < 0.5:
            raise InputError(f"{name}: its mean spectrum is unlike the fine images'; {_MEND}")


def _unit_gains(name: str, fine: Array, coarse: Array) -> Array:
    sizes = np.array([np.sqrt(_mean(part**2, (1, 2))).ravel() for part in (fine, coarse)])
    factors = np.divide(*sizes[:, (sizes > 0).all(axis=0)])
    if len(factors) and factors.max() > _MOST_DRIFT * factors.min():
        raise InputError(f"{name}: this series or the fine one changes its units between dates; give each one unit")
    shared = _gain(fine, coarse)
    # Only a band whose level is far from that can have a unit of its own.
    levels = [np.sqrt(_mean(part**2, (0, 2))).ravel() + 1e-100 for part in (fine, shared * coarse)]
    odd = abs(np.log10(levels[0] / levels[1])) > 0.5
    own = np.array([_gain(fine[:, [band]], coarse[:, [band]]) if odd[band] else shared for band in range(len(odd))])
    gains: Array = np.where(abs(np.log10(own / shared)) > 1.5, own, shared)  # such as kelvin among reflectances
    return gains


def _gain(fine: Array, coarse: Array) -> float:
    """A power of ten if the levels or the slope allow one, and else the slope."""
    apart = abs(_mean(fine - coarse, (0, 2)))
    if (abs(apart - KELVIN) < 0.1 * KELVIN).all() and min(abs(_mean(fine)), abs(_mean(coarse))) < KELVIN / 4:
        coarse = coarse + KELVIN * np.sign(_mean(fine - coarse))  # degrees Celsius against kelvin
    sizes = [np.sqrt(_mean(part**2, (0, 2))).ravel() for part in (fine, coarse)]
    both = (sizes[0] > 0) & (sizes[1] > 0)
    levels = np.log10(sizes[0][both] / sizes[1][both]) if both.any() else np.zeros(1)
    power = float(np.median(levels).round())
    fine, coarse = ((part - _mean(part))[part == part][None] for part in (fine, coarse))
    if fine.size < _ENOUGH or _correlations(fine, coarse).item() < 0.5:
        return float(10**power)
    slope = float(np.log10(np.vdot(fine, coarse) / np.vdot(coarse, coarse)))
    # Blur and noise change the slope, so it has more leeway where the levels agree.
    if abs(slope - power) < (0.6 if np.median(abs(levels - power)) < 0.07 else 0.25):
        return float(10**power)
    return float(10 ** (round(slope) if abs(slope - round(slope)) < 0.2 else slope))
