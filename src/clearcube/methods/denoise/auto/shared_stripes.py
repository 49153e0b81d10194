"""Stripes that many bands share, so that the subspace takes them for signal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.ops.filters import box_mean, median_of_three, running_median
from clearcube.ops.lines import Lines, crowded, lasting
from clearcube.ops.statistics import robust_deviation
from clearcube.ops.subspace import MANY_BANDS, Subspace, mix
from clearcube.raster import Array

# Shares of a pattern's detail that last along whole lines.
_PROOF = 0.4  # more than bridges and runways reach, whose edges the optics blur
_PURE = 0.25
_TRACE = 0.08


@dataclass(frozen=True)
class SharedStripes:
    """Blends of bands, called patterns, in which the scene cancels and the stripes remain. All in scene units."""

    unmix: Array
    """(pattern, band)."""
    spectra: Array
    """(band, pattern): how each band shows the patterns."""
    pure: Array
    """Patterns that hold nothing but stripes and noise."""
    deviation: Array
    """The stripes' strength in each band."""

    @classmethod
    def fit(cls, subspace: Subspace, components: Sequence[Array], lines: Lines) -> "SharedStripes | None":
        details = [_detail(images) for images in components]
        share, unmix, _ = _discriminate(details, lines)
        unmix, share = unmix[share > _TRACE], share[share > _TRACE]
        if not len(share):
            return None
        remainders = [mix(unmix, images) for images in components]
        remainders = [images - lines.paint(_offsets(lines, images)) for images in remainders]
        rough = sum(_detail(images).var(axis=(1, 2)) for images in remainders)
        pure = (share > _PURE) & (5 * rough > sum(images.var(axis=(1, 2)) for images in remainders))
        pure &= not lines.axis and len(subspace.sigma) >= MANY_BANDS
        spectra = subspace.sigma[:, None] * _regress(subspace, details, unmix, lines)
        return cls(unmix @ subspace.basis.T / subspace.sigma, spectra, pure, np.sqrt(spectra**2 @ share))

    def patterns(self, subspace: Subspace, cube: Array) -> Array:
        """The patterns of a whitened cube, the clearest last."""
        return mix((self.unmix * subspace.sigma).astype(np.float32), cube)

    def level(self, subspace: Subspace, cube: Array, lines: Lines) -> None:
        """Take each line's offset out of a whitened cube, in place."""
        cube -= lines.paint(self._spectra(subspace) @ _offsets(lines, self.patterns(subspace, cube)))

    def remove_pure(self, subspace: Subspace, cube: Array) -> None:
        """Resampling leaves oblique stripes jagged, so what levelling missed of the pure patterns goes whole."""
        if self.pure.any():
            cube -= mix(self._spectra(subspace) * self.pure, self.patterns(subspace, cube))

    def _spectra(self, subspace: Subspace) -> Array:
        spectra: Array = self.spectra / subspace.sigma[:, None]
        return spectra.astype(np.float32)


def show_stripes(details: Sequence[Array], lines: Lines) -> bool:
    """Whether the components' finest detail has a pattern of many sharp lines, lying all across the scene."""
    share, _, profiles = _discriminate(details, lines)
    profiles = profiles[share > _PROOF]
    offsets = lasting(profiles - running_median(profiles, lines.per_pixel))
    if not crowded(offsets, 0.6).any():
        return False
    energy = [part.mean() for part in np.array_split((offsets**2).sum(axis=0), 6)]
    return bool(np.median(energy) > 0.15 * np.mean(energy))


def _discriminate(details: Sequence[Array], lines: Lines) -> tuple[Array, Array, Array]:
    """Discriminant analysis with the lines as classes: each pattern's lasting share, blend and line means."""
    pixels = np.hstack([images.reshape(len(images), -1) for images in details]).astype(np.float64)
    thirds = np.concatenate([lines.means(images) for images in details], axis=2).astype(np.float64)
    weight = np.tile(lines.counts.sum(axis=0) * (lines.counts.min(axis=0) >= 3), len(details))
    # What one third of a line shares with the others is a stripe; the scene's part differs between them.
    common = np.mean([(thirds[:, part] * weight) @ thirds[:, part - 1].T for part in range(3)], axis=0) / weight.sum()
    total = pixels @ pixels.T / pixels.shape[1] + 1e-3 * np.eye(len(pixels))
    whitener = np.linalg.inv(np.linalg.cholesky(total))
    share, axes = np.linalg.eigh(whitener @ (common + common.T) @ whitener.T / 2)
    unmix = axes.T @ whitener
    return share, unmix, mix(unmix, thirds)[..., weight > 0]


def _regress(subspace: Subspace, details: Sequence[Array], unmix: Array, lines: Lines) -> Array:
    """Each band's regression on the patterns, as far as the two ends of the lines agree on it.

    In a band with a strong scene, chance alone gives a large coefficient, which would print stripes into it.
    """
    pixels = np.hstack([images.reshape(len(images), -1) for images in details]).astype(np.float64)
    patterns, first = unmix @ pixels, np.tile(lines.first_half.ravel(), len(details))
    one, other = (
        subspace.basis @ np.linalg.lstsq(patterns[:, half].T, pixels[:, half].T)[0].T for half in (first, ~first)
    )
    spectra = subspace.basis @ (pixels @ patterns.T) / pixels.shape[1]
    detail = np.vecdot(subspace.basis @ (pixels @ pixels.T), subspace.basis) / pixels.shape[1]
    doubt = np.maximum(((one - other) ** 2).sum(axis=1) / 2, 0.003 * detail)
    trusted: Array = spectra * np.maximum(1 - (doubt / ((spectra**2).sum(axis=1) + 1e-20)) ** 2, 0)[:, None]
    return trusted


def _detail(images: Array) -> Array:
    detail: Array = images - box_mean(box_mean(images), 2)
    return detail


def _offsets(lines: Lines, images: Array) -> Array:
    """(image, line): how far each line stands from the lines around it."""
    thirds = lines.means(images)
    profile = np.where(lines.counts.min(axis=0) > 0, median_of_three(*thirds.swapaxes(0, 1)), thirds[:, 0])
    offsets = profile - running_median(running_median(profile, lines.per_pixel), 3 * lines.per_pixel)
    # Where few lines are striped, the others are left alone, with the scene that they hold.
    contrast = thirds[:, 0] - thirds[:, 2]
    error = robust_deviation(contrast - running_median(contrast, lines.per_pixel))[:, None] / 2
    signal = np.maximum(robust_deviation(offsets)[:, None], abs(offsets) / 2.5)
    shrunk: Array = offsets * np.maximum(1 - (error / (signal + 1e-9)) ** 4, 0)
    return shrunk
