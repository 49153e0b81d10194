"""Full-reference quality measures, as sums that can be gathered cell by cell."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from datetime import date
from statistics import fmean
from typing import NamedTuple

import numpy as np

from clearcube.metrics.ssim import ssim_sums
from clearcube.raster import Array
from clearcube.raster.window import Window


@dataclass(frozen=True)
class Scores:
    """How close a result is to the truth, over the samples that are valid in both."""

    psnr: float
    """Decibels, the mean over the bands that differ. Infinite if none does."""
    ssim: float
    sam: float
    """Degrees."""
    cc: float
    ergas: float
    rmse: float
    peak: float
    """The peak that PSNR and SSIM used."""

    def __repr__(self) -> str:
        return scores_table([("", self)])


@dataclass(frozen=True, repr=False)
class PerceptualScores(Scores):
    lpips: float


def mean_scores(several: Sequence[Scores]) -> Scores:
    return type(several[0])(*map(fmean, zip(*map(astuple, several), strict=True)))


def scores_table(rows: Iterable[tuple[str, Scores]], title: str = "") -> str:
    forms = {"psnr": ".2f", "ssim": ".4f", "sam": ".3f", "cc": ".4f", "ergas": ".4g", "rmse": ".4g", "lpips": ".4f"}
    lines = [
        [name, *(format(value, forms[key]) for key, value in vars(row).items() if key in forms)] for name, row in rows
    ]
    lines.insert(0, [title, *map(str.upper, forms)][: len(lines[0])])
    width = max(len(line[0]) for line in lines)
    return "\n".join(name.ljust(width) + "".join(cell.rjust(10) for cell in cells) for name, *cells in lines)


class Moments(NamedTuple):
    """Per band, for the result and then the truth. Moments about the mean merge without losing precision."""

    samples: Array
    mean: Array
    square: Array
    product: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, pair: Array) -> "Moments":
        """From (2, band, row, column) values that are NaN in the same places."""
        values = pair.reshape(2, pair.shape[1], -1)
        valid = ~np.isnan(values[0])
        count = valid.sum(axis=1)
        mean = values.sum(axis=2, where=valid) / np.maximum(count, 1)
        centred = np.where(valid, values - mean[..., None], 0)
        low, high = np.fmin.reduce(values, axis=2), np.fmax.reduce(values, axis=2)
        return cls(count, mean, np.vecdot(centred, centred), np.vecdot(*centred), low, high)

    def merge(self, other: "Moments") -> "Moments":
        count, step = self.samples + other.samples, other.mean - self.mean
        share = other.samples / np.maximum(count, 1)
        return Moments(
            count,
            self.mean + share * step,
            self.square + other.square + self.samples * share * step**2,
            self.product + other.product + self.samples * share * step[0] * step[1],
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
        )

    @property
    def peak(self) -> float:
        """The truth's largest magnitude."""
        return float(np.nanmax(abs(np.array([self.low[1], self.high[1]])))) or 1.0


class Errors(NamedTuple):
    squared: Array
    similarity: Array
    """(2, band): the sum of SSIM over windows, and their number."""
    angle: Array
    """The sum of spectral angles, and their number."""

    @classmethod
    def of(cls, pair: Array, core: Window, whole: Window, peak: float) -> "Errors":
        """From a cell with its halo, as for `Moments.of`, the cell's place in that, and the scene's extent."""
        result, truth = (np.nan_to_num(cube[core.slices]).reshape(len(cube), -1) for cube in pair)
        lengths = np.sqrt(np.einsum("bp,bp->p", result, result) * np.einsum("bp,bp->p", truth, truth))
        cosines = np.einsum("bp,bp->p", result, truth)[lengths > 0] / lengths[lengths > 0]
        result -= truth
        angle = np.array([np.degrees(np.arccos(cosines.clip(-1, 1))).sum(), len(cosines)])
        return cls(np.vecdot(result, result), ssim_sums(pair, core, whole, peak), angle)

    def merge(self, other: "Errors") -> "Errors":
        return Errors(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


def scores(moments: Moments, errors: Errors, peak: float, scale: float) -> Scores:
    def mean(values: Array, otherwise: float) -> float:
        return float(values.mean()) if len(values) else otherwise

    bands = moments.samples > 0
    squared, level = errors.squared[bands] / moments.samples[bands], moments.mean[1, bands]
    varying = (moments.high > moments.low)[:, bands]
    spread = np.sqrt(moments.square[:, bands].prod(axis=0))
    # A constant band follows another constant one perfectly, and a varying one not at all.
    correlation = np.divide(
        moments.product[bands], spread, out=np.where(varying.any(axis=0), 0.0, 1.0), where=varying.all(axis=0)
    )
    similarity, windows = errors.similarity[:, errors.similarity[1] > 0]
    return Scores(
        psnr=mean(10 * np.log10(peak**2 / squared[squared > 0]), np.inf),
        ssim=mean(similarity / windows, 0),
        sam=float(errors.angle[0] / max(errors.angle[1], 1)),
        cc=mean(correlation, 0),
        ergas=100 / scale * mean(squared[level != 0] / level[level != 0] ** 2, 0) ** 0.5,
        rmse=float(np.sqrt(errors.squared.sum() / moments.samples.sum())),
        peak=peak,
    )


@dataclass(frozen=True)
class Validation:
    """How well one fine image was predicted from the others."""

    date: date
    scores: Scores
    linear: Scores
    """Those of plain interpolation in time."""
    coverage: float | None
    """The share of the truth within the 90% interval, for a method that gives one."""

    def __repr__(self) -> str:
        return f"Validation({self.date}, rmse={self.scores.rmse:.4g}, linear.rmse={self.linear.rmse:.4g})"
