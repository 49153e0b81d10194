"""Noise in the guide, which would be copied, and in the scene, which undoing the blur would make a chequer of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from clearcube.methods.sharpen.pairs import Pair, detail, gathered
from clearcube.ops.blocks import block_means
from clearcube.ops.filters import box_mean
from clearcube.ops.noise import cosine_basis
from clearcube.ops.observation import PointSpread
from clearcube.raster import Array

_QUIETEST, _SURE = 0.1, 0.5  # of a guide's blocks, and of their variance: the rest may be texture
_SLOPES = (1, 2, 3, 4)
_KINDS = list(product(_SLOPES, (0, 1), (0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3)))
"""How fast the ground's power falls with the frequency, the noise's shape, and its power against the ground's."""
_FITTED = (0.03, 1.1)  # squares of frequencies, against Nyquist's. Beyond them, resampling has dulled all
_MISMATCH, _CHANCE = (
    0.02,
    10,
)  # what noise must add to the likelihood of each cosine, and of all: no ground fits exactly
_DEVIATIONS = 3


def guide_noise(pairs: Sequence[Pair]) -> Array:
    """(component, 1, 1): the variance at the highest frequency in the quietest blocks."""
    blocks = []
    for pair in pairs:
        finest = np.diff(np.diff(np.where(pair.guide_gaps, np.nan, pair.guide), 2, 1), 2, 2) / 6
        blocks.append(block_means(finest**2, 8)[0].reshape(len(finest), -1))
    variances = np.hstack(blocks)
    return _SURE * np.nanquantile(variances, _QUIETEST, axis=1).astype(np.float32)[:, None, None]


def denoised(guide: Array, variance: Array) -> Array:
    """Lee's filter, which leaves alone whatever stands out of the noise."""
    fine = detail(guide)
    power = box_mean(fine * fine)
    fine *= np.divide(variance, np.maximum(power, variance + 1e-30, out=power), out=power)
    return np.subtract(guide, fine, out=fine)


@dataclass(frozen=True)
class SceneNoise:
    """The residual's power at high frequencies beyond what any ground has after the sensor's blur.

    Part is white. Part is aliasing: a product is resampled, so its aliases are not those of the reduced guide.
    """

    blur: PointSpread
    kept: float
    """How much of it stays, without being sharpened. At a small ratio it is grain, and at a large one ripples."""
    kinds: Array
    """Each band's place in `_KINDS`."""
    strength: Array
    """(band, 1, 1): its variance, as a share of the power of the scene's detail."""
    floor: Array
    """The variance itself, which holds on flat ground too."""

    @classmethod
    def of(cls, pairs: Sequence[Pair], residuals: Sequence[Array], blur: PointSpread) -> "SceneNoise":
        """By Whittle's likelihood."""
        levels, volumes, count = np.zeros((len(residuals[0]), len(_KINDS))), np.zeros(len(_KINDS)), 0
        for images in residuals:
            upper, grounds, noises, _ = _spectra(*images.shape[1:], blur)
            powers = np.array([grounds[slope][upper] + level * noises[shape][upper] for slope, shape, level in _KINDS])
            levels += _cosines(images)[:, upper] ** 2 @ (1 / powers).T
            volumes, count = volumes + np.log(powers).sum(axis=1), count + upper.sum()
        noise = np.array(_KINDS)[:, 2]
        best = (np.log(levels + 1e-30) + volumes / count + (noise > 0) * (_MISMATCH + _CHANCE / count)).argmin(axis=1)
        variance = np.take_along_axis(levels, best[:, None], 1)[:, 0] / count * noise[best]
        power = np.mean(gathered(pairs, [detail(pair.scene) for pair in pairs]) ** 2, axis=1) + 1e-30
        kept = min(2 / pairs[0].placement.scale, 1) ** 2
        return cls(blur, kept, best, *(each.astype(np.float32)[:, None, None] for each in (variance / power, variance)))

    def removed(self, residual: Array, scene: Array, trust: Array) -> Array:
        """Wiener's filter, in place. No pixel changes by more than the noise around it could explain.

        Where the guide is not trusted, the residual holds far more ground than the filter was made for.
        """
        if len(bands := np.flatnonzero(self.floor)):
            _, grounds, noises, transfer = _spectra(*residual.shape[1:], self.blur)
            spectra = _cosines(residual[bands])
            for spectrum, (slope, shape, level) in zip(
                spectra, (_KINDS[kind] for kind in self.kinds[bands]), strict=True
            ):
                spectrum *= (
                    (1 - self.kept * transfer) * level * noises[shape] / (grounds[slope] + level * noises[shape])
                )
            down, across = (cosine_basis(size).astype(np.float32) for size in residual.shape[1:])
            variance = np.maximum(self.floor[bands], self.strength[bands] * box_mean(detail(scene[bands]) ** 2))
            limit = _DEVIATIONS * np.sqrt(variance)
            residual[bands] -= np.minimum(np.maximum(down.T @ spectra @ across, -limit), limit) * np.maximum(
                trust, 0.25
            )
        return residual


def _cosines(images: Array) -> Array:
    down, across = (cosine_basis(size).astype(np.float32) for size in images.shape[1:])
    return down @ images @ across.T


@lru_cache(maxsize=16)
def _spectra(rows: int, columns: int, blur: PointSpread) -> tuple[Array, dict[int, Array], list[Array], Array]:
    """Over the cosines: which are the upper ones, each ground's and each noise's power, and the transfer."""
    down, across = np.arange(rows, dtype=np.float32)[:, None] / rows, np.arange(columns, dtype=np.float32) / columns
    frequencies = product((down, 2 - down), (across, 2 - across))
    own, *aliases = [(y**2 + x**2, blur.axes[0].transfer(y) * blur.axes[1].transfer(x)) for y, x in frequencies]
    upper = (own[0] > _FITTED[0]) & (own[0] < _FITTED[1])

    def power(slope: float, waves: list[tuple[Array, Array]]) -> Array:
        total: Array = np.sum([transfer**2 * (square + 0.003) ** (-slope / 2) for square, transfer in waves], axis=0)
        return total / float(total[upper].mean())

    grounds = {slope: power(slope, [own, *aliases]) for slope in _SLOPES}
    return upper, grounds, [np.ones_like(own[0]), power(2, aliases)], np.minimum(own[1], 1)
