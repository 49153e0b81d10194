"""The fitted denoiser, and what it does to one cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clearcube.methods.contract import Cell
from clearcube.methods.denoise.auto.banding import banding_in
from clearcube.methods.denoise.auto.impulses import Impulses
from clearcube.methods.denoise.auto.polishing import Polisher
from clearcube.methods.denoise.auto.rare import spare_signal
from clearcube.methods.denoise.auto.screening import Screen
from clearcube.methods.denoise.auto.stripes import Stripes
from clearcube.ops.bounds import Bounds
from clearcube.ops.patches import WHITE, filter_patches
from clearcube.ops.spatial_noise import average_repeats, noise_level, pixel_correlation
from clearcube.ops.subspace import Subspace, mix
from clearcube.raster import Array
from clearcube.raster.window import Window

_LEAST_LEVEL = 0.1


class SpatialNoise(NamedTuple):
    """How noise lies across a scene in which no cell can measure that for itself, or which the user has told."""

    growth: Array
    """A pixel's noise variance is 1 + growth @ its components."""
    correlation: Array = WHITE


@dataclass(frozen=True)
class Denoiser:
    bands: Array
    """The bands that are denoised. The others are empty or constant, and pass unchanged."""
    screen: Screen
    subspace: Subspace
    impulses: Impulses
    stripes: tuple[Stripes, ...]
    dead: Array
    """Bands with dead lines in the sample."""
    streaked: Array
    """Bands whose noise is mostly streaks."""
    spatial: SpatialNoise | None
    kept: float
    """The share of the noise that stays, with whatever signal is too faint to be told from it."""
    excerpt: Array
    """(band, row, column): bits of the whitened sample from all over the scene, without faults. NaN is nodata."""
    strength: float = 1
    banding: float | None = None
    """Its angle."""
    polisher: Polisher | None = None

    def repair(self, values: Array, unknown: Array) -> Array:
        """Its bands, whitened, without gaps, impulses and stripes. The impulses are added to `unknown`."""
        cube = self.subspace.whiten(values)
        self.subspace.fill(cube, unknown)
        if self.impulses.treated.any():
            self.impulses.remove(cube, unknown)
        for stripes in self.stripes:
            stripes.remove(self.subspace, cube, unknown)
        return cube

    def remove_pure_stripes(self, cube: Array) -> None:
        for stripes in self.stripes:
            if stripes.shared:
                stripes.shared.remove_pure(self.subspace, cube, 1 - self.kept)

    def spatial_noise(self, components: Array, probes: Array, known: Array) -> tuple[Array, Array]:
        """Each pixel's noise variance, which is 0 without any `known` share of its bands, and its correlation."""
        if self.spatial:
            level = np.maximum(1 + np.tensordot(self.spatial.growth, components, 1), _LEAST_LEVEL)
            return level * (known > 0), self.spatial.correlation
        level = noise_level(probes, known)
        return level, pixel_correlation(probes, level)

    def remove_noise(self, cube: Array, unknown: Array) -> None:
        """From a repaired cube, in place."""
        components, probes = self.subspace.rotation(cube)
        known = 1 - unknown.sum(axis=0, dtype=np.uint16) / np.float32(len(cube))
        level, correlation = self.spatial_noise(components, probes, known)
        level *= max(self.strength, 1) ** 2
        filtered = filter_patches(components, level, correlation)
        if self.polisher:
            self.polisher(filtered, components, level, correlation)
        average_repeats(filtered, components)
        removed = mix(self.subspace.rotation.inverse, filtered)
        if known.min() < 1:
            np.copyto(cube, removed, where=unknown)
        np.subtract(cube, removed, out=removed)
        spare_signal(removed, level)
        removed *= (1 - self.kept) * min(self.strength, 1)
        if self.banding is not None:
            removed += mix(self.subspace.rotation.inverse, banding_in(filtered, level, self.banding))
        cube -= removed

    def __call__(self, cell: Array) -> Array:
        values = cell if len(self.bands) == len(cell) else cell[self.bands]
        held, unknown = self.screen(values)
        if unknown.all():
            return cell.copy()
        cube = self.repair(values, unknown)
        self.remove_noise(cube, unknown)
        self.remove_pure_stripes(cube)
        restored = self.subspace.unwhiten(cube, values.dtype)
        if held.any():
            np.copyto(restored, values, where=held)
        if values is cell:
            return restored
        result = cell.copy()
        result[self.bands] = restored
        return result


@dataclass(frozen=True)
class WholeCube:
    denoiser: Denoiser
    bounds: Bounds
    findings: Mapping[str, str]

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        cell = cells[0].values
        return [self.bounds.admitting(cell).clip(self.denoiser(cell)[core.slices])]


@dataclass(frozen=True)
class Unchanged:
    """The model of a scene in which noise cannot be told from signal: a few pixels, or only constant bands."""

    findings: Mapping[str, str] = field(default_factory=dict)
    changed = ()

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        return [cells[0].values[core.slices]]
