"""Offsets that hold along whole lines: columns, rows, or the oblique scan lines of an orthorectified scene."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.ops.filters import box_mean, median_of_three, running_median
from clearcube.ops.lines import COLUMNS, ROWS, SHORTEST, Lines, oblique_angle
from clearcube.ops.statistics import robust_deviation
from clearcube.ops.subspace import MANY_BANDS, Subspace, mix
from clearcube.raster import Array

_SIGNIFICANT = 4.5  # standard errors


@dataclass(frozen=True)
class SharedStripes:
    """Stripes that many bands share, so that the subspace takes them for signal. Both matrices are in scene units."""

    unmix: Array
    """(pattern, band): gives images in which the scene cancels and the stripes remain."""
    spectra: Array
    """(band, pattern): how each band shows those images."""
    pure: Array
    """Patterns that hold nothing but stripes and noise."""
    deviation: Array
    """The stripes' strength in each band."""

    @classmethod
    def fit(cls, subspace: Subspace, components: Sequence[Array], angle: float) -> "SharedStripes | None":
        """Discriminant analysis with the lines as classes."""
        lines = Lines(components[0].shape, angle)
        details = [_detail(images) for images in components]
        pixels = np.hstack([images.reshape(len(images), -1) for images in details]).astype(np.float64)
        thirds = np.concatenate([lines.means(images) for images in details], axis=2)
        weight = np.tile(lines.counts.sum(axis=0) * (lines.counts.min(axis=0) >= 3), len(details))
        # What one third of a line shares with the others is a stripe; the scene's part differs between them.
        lasting = sum((thirds[:, part] * weight) @ thirds[:, part - 1].T for part in range(3)) / 3 / weight.sum()
        total = pixels @ pixels.T / pixels.shape[1] + 1e-3 * np.eye(len(pixels))
        whitener = np.linalg.inv(np.linalg.cholesky(total))
        share, axes = np.linalg.eigh(whitener @ (lasting + np.transpose(lasting)) @ whitener.T / 2)
        unmix = axes.T @ whitener
        strong = share > 0.35
        profiles = mix(unmix[strong], thirds)[..., weight > 0]
        if not _crowded(_lasting(profiles - running_median(profiles, lines.per_pixel)), 0.6).any():
            return None
        unmix, share = unmix[share > 0.08], share[share > 0.08]
        remainders = [mix(unmix, images) for images in components]
        remainders = [images - lines.paint(_offsets(lines, images)) for images in remainders]
        rough, whole = (sum(part(images).var(axis=(1, 2)) for images in remainders) for part in (_detail, np.asarray))
        pure = (share > 0.25) & (rough > 0.2 * whole) & (not lines.axis) & (len(subspace.sigma) >= MANY_BANDS)
        spectra = subspace.sigma[:, None] * (subspace.basis @ total @ unmix.T)
        return cls(unmix @ subspace.basis.T / subspace.sigma, spectra, pure, np.sqrt(spectra**2 @ share))

    def whitened(self, subspace: Subspace) -> tuple[Array, Array]:
        return (self.unmix * subspace.sigma).astype("f4"), (self.spectra / subspace.sigma[:, None]).astype("f4")


@dataclass(frozen=True)
class Stripes:
    """The stripes of one direction."""

    angle: float
    striped: Array
    """Bands that have stripes of their own throughout the scene."""
    shared: SharedStripes | None

    def remove(self, subspace: Subspace, cube: Array, unknown: Array) -> None:
        """Level the lines of a whitened cube, in place."""
        lines = Lines(cube.shape, self.angle)
        if not _measurable(lines):
            return
        if self.shared:
            unmix, spectra = self.shared.whitened(subspace)
            cube -= lines.paint(spectra @ _offsets(lines, mix(unmix, cube)))
        offsets = self._own_offsets(subspace, *_measure(subspace, lines, cube, unknown))
        for band in np.flatnonzero(offsets.any(axis=1)):
            cube[band] -= lines.paint(offsets[band, None])[0] * ~unknown[band]

    def remove_remainder(self, subspace: Subspace, cube: Array) -> None:
        """Resampling leaves oblique stripes jagged, so what levelling missed of the pure patterns goes whole."""
        if self.shared and self.shared.pure.any():
            unmix, spectra = self.shared.whitened(subspace)
            cube -= mix(spectra[:, self.shared.pure], mix(unmix[self.shared.pure], cube))

    def _own_offsets(self, subspace: Subspace, thirds: Array, error: Array) -> Array:
        """(band, line). One band's stripe shows in the residuals of the others, so all are solved together."""
        offsets = np.zeros_like(error)
        significant = abs(_lasting(thirds)) > _SIGNIFICANT * error
        allowed = np.broadcast_to(self.striped[:, None], offsets.shape)
        if len(offsets) >= MANY_BANDS:
            # A line that stands out in many bands is a road, unless there are many like it.
            broad = significant.mean(axis=0) > 0.25
            allowed = np.where(broad, allowed & (broad.mean() > 0.04), True)
        if not (self.striped.any() or (significant & allowed).any()):
            return offsets
        spread = robust_deviation(thirds.mean(axis=1) / error)[:, None]
        dense = self.striped[:, None] * np.maximum(1 - 1.3 / np.maximum(spread, 1) ** 2, 0)
        for _ in range(6):
            own = thirds + (offsets - subspace.residual(offsets) / subspace.surprise[:, None])[:, None]
            lasting = _lasting(own)
            sparse = abs(lasting) > np.maximum(
                _SIGNIFICANT * error, abs(lasting - offsets).max(axis=0) * 0.3 * (offsets == 0)
            )
            offsets += 0.7 * (
                allowed * np.where(sparse, lasting, dense * median_of_three(*own.swapaxes(0, 1))) - offsets
            )
        return offsets


def find_stripes(
    subspace: Subspace, cubes: Sequence[Array], unknown: Sequence[Array], known: Sequence[Stripes]
) -> tuple[Stripes, ...]:
    """The stripes of whitened samples, in each direction, added to those already known."""
    components = [subspace.project(cube) for cube in cubes]
    stripes = {each.angle: each for each in known}
    angles = list(stripes) or [COLUMNS, ROWS, *_oblique(subspace, cubes, components)]
    for angle in angles:
        lines = Lines(cubes[0].shape, angle)
        earlier = stripes.setdefault(angle, Stripes(angle, np.zeros(len(cubes[0]), bool), None))
        if not _measurable(lines):
            continue
        measured = [_measure(subspace, lines, *pair) for pair in zip(cubes, unknown, strict=True)]
        scores = np.concatenate([thirds / error[:, None] for thirds, error in measured], axis=2)
        means = scores.mean(axis=1)
        dense = robust_deviation(np.where(means == 0, np.nan, means)) > 1.6 + 6 / np.sqrt(means.shape[1])
        striped = earlier.striped | dense | _crowded(_lasting(scores), _SIGNIFICANT)
        stripes[angle] = Stripes(angle, striped, earlier.shared or SharedStripes.fit(subspace, components, angle))
    return tuple(
        each for each in stripes.values() if each.angle in (ROWS, COLUMNS) or each.shared or each.striped.any()
    )


def _oblique(subspace: Subspace, cubes: Sequence[Array], components: Sequence[Array]) -> list[float]:
    """The direction of any oblique lines, sought in the components and in some blends of the residuals."""
    blends = np.random.default_rng(0).standard_normal((len(subspace.sigma), 4), np.float32)
    blends = subspace.residual(blends).T
    samples = [
        _detail(np.vstack([images[:24, :128, :128], mix(blends, cube)[:, :128, :128]]))
        for cube, images in zip(cubes[:6], components, strict=False)
    ]
    angle = oblique_angle([images / (images.std(axis=(1, 2), keepdims=True) + 1e-6) for images in samples])
    return [] if angle is None else [angle]


def _measurable(lines: Lines) -> bool:
    return bool(lines.counts.sum(axis=0).max() >= SHORTEST and lines.counts.shape[1] >= 8)


def _detail(images: Array) -> Array:
    detail: Array = images - box_mean(box_mean(images), 2)
    return detail


def _offsets(lines: Lines, images: Array) -> Array:
    """(image, line): how far each line stands from the lines around it."""
    thirds = lines.means(images)
    profile = np.where(lines.counts.min(axis=0) > 0, median_of_three(*thirds.swapaxes(0, 1)), thirds[:, 0])
    offsets: Array = profile - running_median(running_median(profile, lines.per_pixel), 3 * lines.per_pixel)
    return offsets


def _measure(subspace: Subspace, lines: Lines, cube: Array, unknown: Array) -> tuple[Array, Array]:
    """Each third of each line's offset from what other bands and lines predict, and the whole line's standard error."""
    thirds = subspace.residual(lines.means(cube)) / subspace.surprise[:, None, None]
    thirds -= running_median(thirds, lines.per_pixel)
    counts = np.broadcast_to(lines.counts, thirds.shape).copy()
    bands = np.flatnonzero(unknown.any(axis=(1, 2)))
    if len(bands):
        counts[bands] -= lines.sums(unknown[bands])
    seen = counts >= 3
    thirds *= seen * lines.counts / np.maximum(counts, 1)  # filled samples carry no stripe
    # A third without data takes the word of the other two.
    parts = seen.sum(axis=1, keepdims=True)
    thirds = np.where(seen, thirds, thirds.sum(axis=1, keepdims=True) / 2) * (parts >= 2)
    length = np.sqrt(np.maximum(counts.sum(axis=1), 1))
    contrast = np.where(parts[:, 0] >= 2, (thirds[:, 0] - thirds[:, 2]) * length / np.sqrt(6), np.nan)
    return thirds, ((robust_deviation(contrast)[:, None] + 1e-3) / length).astype(np.float32)


def _lasting(thirds: Array) -> Array:
    """The mean of the thirds where each has much of it, and else 0."""
    mean = thirds.mean(axis=1)
    return np.where((thirds * mean[:, None]).min(axis=1) > 0.45 * mean**2, mean, 0)


def _crowded(profiles: Array, threshold: float) -> Array:
    """Which profiles look like a sensor's doing: many separate lines, both brighter and darker. Roads are few."""
    bright, dark = (
        (flags[:, 1:] & ~flags[:, :-1]).sum(axis=1) for flags in (profiles > threshold, profiles < -threshold)
    )
    crowded: Array = (bright + dark >= max(5, 0.025 * profiles.shape[1])) & (
        5 * np.minimum(bright, dark) >= bright + dark
    )
    return crowded
