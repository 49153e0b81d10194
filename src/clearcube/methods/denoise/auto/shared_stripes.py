"""Stripes that many bands share, so that the subspace takes them for signal."""

from dataclasses import dataclass

import numpy as np

from clearcube.ops.filters import box_mean, median_filter, median_of_three, running_median
from clearcube.ops.lines import Lines, crowded, largest_offsets, lasting
from clearcube.ops.statistics import robust_deviation
from clearcube.ops.subspace import MANY_BANDS, Subspace, mix
from clearcube.raster import Array

# Shares of a pattern's detail that last along whole lines.
_PROOF = 0.4  # more than bridges and runways reach, whose edges the optics blur
_PURE = 0.25
_TRACE = 0.08
_EVEN = 0.15  # of the lines' mean energy, which most of the scene must have. An orchard's rows lie in one place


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
    def fit(cls, subspace: Subspace, components: Array, lines: Lines) -> "SharedStripes | None":
        details = _detail(components)
        # A pattern must cancel the scene's broad shapes too, or they would go with the stripes.
        pixels = _pixels(components)
        share, unmix, _ = _discriminate(details, lines, 0.1 * pixels @ pixels.T / pixels.shape[1])
        unmix, share = unmix[share > _TRACE], share[share > _TRACE]
        if not len(share):
            return None
        patterns = [mix(unmix, images) for images in components]
        remainders = np.stack([images - lines.paint(_offsets(lines, images)) for images in patterns])
        rough = 5 * _detail(remainders).var(axis=(0, 2, 3)) > remainders.var(axis=(0, 2, 3))
        pure = (share > _PURE) & rough  # a smooth remainder would be scene
        pure &= not lines.axis and len(subspace.sigma) >= MANY_BANDS
        spectra = subspace.sigma[:, None] * _regress(subspace, details, unmix, lines)
        return cls(unmix @ subspace.basis.T / subspace.sigma, spectra, pure, np.sqrt(spectra**2 @ share))

    def patterns(self, subspace: Subspace, cube: Array) -> Array:
        """The patterns of a whitened cube, the clearest last."""
        return mix((self.unmix * subspace.sigma).astype(np.float32), cube)

    def level(self, subspace: Subspace, cube: Array, lines: Lines) -> None:
        """Take each line's offset out of a whitened cube, in place."""
        limit = largest_offsets(lines, lines.means(cube))
        offsets = self._spectra(subspace) @ _offsets(lines, self.patterns(subspace, cube))
        cube -= lines.paint(offsets.clip(-limit, limit))

    def remove_pure(self, subspace: Subspace, cube: Array, share: float) -> None:
        """Resampling leaves oblique stripes jagged, so what levelling missed of the pure patterns goes as noise."""
        if not self.pure.any():
            return
        patterns = self.patterns(subspace, cube)[self.pure]
        # What is left of a stripe is thin. A strong patch is rare signal that happens to share its spectrum.
        patches = median_filter(patterns, 1)
        scale = robust_deviation(patches.reshape(len(patches), -1))[:, None, None] + 1e-6
        energy = ((patches / scale) ** 2).sum(axis=0)
        patterns -= patches * (1 - 1 / np.maximum(energy / (3 * len(patches) + 24), 1) ** 2)
        limit = (10 * self.deviation / subspace.sigma).astype(np.float32)[:, None, None]
        cube -= mix(share * self._spectra(subspace)[:, self.pure], patterns).clip(-limit, limit)

    def _spectra(self, subspace: Subspace) -> Array:
        spectra: Array = self.spectra / subspace.sigma[:, None]
        return spectra.astype(np.float32)


def show_stripes(components: Array, lines: Lines) -> bool:
    """Whether the components' finest detail has a pattern of many sharp lines, lying all across the scene."""
    share, _, profiles = _discriminate(components - box_mean(components), lines)
    profiles = profiles[share > _PROOF]
    offsets = lasting(profiles - running_median(profiles, lines.per_pixel))
    if not crowded(offsets, 0.6).any():
        return False
    energy = [part.mean() for part in np.array_split((offsets**2).sum(axis=0), 6)]
    return bool(np.median(energy) > _EVEN * np.mean(energy))


def _discriminate(details: Array, lines: Lines, penalty: Array | float = 0) -> tuple[Array, Array, Array]:
    """Discriminant analysis with the lines as classes: each pattern's lasting share, blend and line means."""
    pixels = _pixels(details)
    thirds = np.concatenate([lines.means(images) for images in details], axis=2).astype(np.float64)
    weight = np.tile(lines.counts.sum(axis=0) * (lines.counts.min(axis=0) >= 3), len(details))
    # What one third of a line shares with the others is a stripe; the scene's part differs between them.
    common = np.mean([(thirds[:, part] * weight) @ thirds[:, part - 1].T for part in range(3)], axis=0) / weight.sum()
    total = pixels @ pixels.T / pixels.shape[1] + penalty + 1e-3 * np.eye(len(pixels))
    whitener = np.linalg.inv(np.linalg.cholesky(total))
    share, axes = np.linalg.eigh(whitener @ (common + common.T) @ whitener.T / 2)
    unmix = axes.T @ whitener
    return share, unmix, mix(unmix, thirds)[..., weight > 0]


def _regress(subspace: Subspace, details: Array, unmix: Array, lines: Lines) -> Array:
    """Each band's regression on the patterns, as far as the two ends of the lines agree on it.

    In a band with a strong scene, chance alone gives a large coefficient, which would print stripes into it.
    """
    pixels = _pixels(details)
    busy = box_mean((details**2).sum(axis=1)).ravel()
    pixels /= np.sqrt(busy + np.quantile(busy, 0.25) + 1e-6)  # stripes are measured best where the scene is calm
    patterns, first = unmix @ pixels, np.tile(lines.first_half.ravel(), len(details))
    spectra, one, other = (
        subspace.basis @ np.linalg.lstsq(patterns[:, part].T, pixels[:, part].T)[0].T
        for part in (slice(None), first, ~first)
    )
    detail = np.vecdot(subspace.basis @ (pixels @ pixels.T), subspace.basis) / (patterns**2).sum(axis=1).mean()
    error = np.maximum(((one - other) ** 2).sum(axis=1), 0.004 * (len(unmix) + 1) * detail)
    shrunk: Array = spectra * np.maximum(1 - (error / ((spectra**2).sum(axis=1) + 1e-20)) ** 2, 0)[:, None]
    return shrunk


def _pixels(samples: Array) -> Array:
    return samples.swapaxes(0, 1).astype(np.float64, order="C").reshape(samples.shape[1], -1)


def _detail(images: Array) -> Array:
    detail: Array = images - box_mean(box_mean(images), 2)
    return detail


def _offsets(lines: Lines, images: Array) -> Array:
    """(image, line): how far each line stands from the lines around it."""
    thirds = lines.means(images)
    profile = np.where(lines.counts.min(axis=0) > 0, median_of_three(*thirds.swapaxes(0, 1)), thirds[:, 0])
    offsets = lines.relief(profile)
    # Where few lines are striped, the others are left alone, with the scene that they hold.
    contrast = thirds[:, 0] - thirds[:, 2]
    error = robust_deviation(contrast - running_median(contrast, lines.per_pixel))[:, None] / 2
    signal = np.maximum(robust_deviation(offsets)[:, None], abs(offsets) / 2.5)
    shrunk: Array = offsets * np.maximum(1 - (error / (signal + 1e-9)) ** 4, 0)
    return shrunk
