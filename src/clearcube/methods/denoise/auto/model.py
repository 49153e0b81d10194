"""The fitted denoiser, and what it does to one cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.methods.contract import Cell
from clearcube.methods.denoise.auto.impulses import Impulses
from clearcube.methods.denoise.auto.rare import spare_signal
from clearcube.methods.denoise.auto.screening import Screen
from clearcube.methods.denoise.auto.stripes import Stripes
from clearcube.ops.patches import filter_patches
from clearcube.ops.subspace import Subspace
from clearcube.raster import Array
from clearcube.raster.window import Window

_LEAST_VARIANCE = 0.1  # of a band's mean noise variance


@dataclass(frozen=True)
class Denoiser:
    bands: Array
    """The bands that are denoised. The others are empty or constant, and pass unchanged."""
    screen: Screen
    subspace: Subspace
    impulses: Impulses
    stripes: tuple[Stripes, ...]
    growth: Array
    """A whitened sample's noise variance is 1 + growth * its signal."""

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        return [self._denoise(cells[0].values)[core.slices]]

    def repair(self, values: Array, unknown: Array) -> Array:
        """Its bands, whitened, without gaps, impulses and stripes. The impulses are added to `unknown`."""
        cube = self.subspace.whiten(values)
        self.subspace.fill(cube, unknown)
        self.impulses.remove(cube, unknown)
        for stripes in self.stripes:
            stripes.remove(self.subspace, cube, unknown)
        return cube

    def remove_pure_stripes(self, cube: Array) -> None:
        for stripes in self.stripes:
            if stripes.shared:
                stripes.shared.remove_pure(self.subspace, cube)

    def _denoise(self, cell: Array) -> Array:
        values = cell if len(self.bands) == len(cell) else cell[self.bands]
        held, unknown = self.screen(values)
        if unknown.all():
            return cell
        subspace, cube = self.subspace, self.repair(values, unknown)
        components = subspace.project(cube)
        level = 1 + np.tensordot(self.growth @ subspace.basis / len(cube), components, 1)
        level = np.maximum(level, _LEAST_VARIANCE) * ~unknown.all(axis=0)
        clean = subspace.expand(filter_patches(components, level))

        removed = cube - clean
        if unknown.any():
            removed *= ~unknown
            np.add(clean, removed, out=cube)
        spare_signal(removed, self._deviation(clean))
        cube -= removed
        self.remove_pure_stripes(cube)

        restored = cube.astype(values.dtype, copy=False)
        restored *= subspace.sigma.astype(values.dtype)[:, None, None]
        restored += subspace.mean.astype(values.dtype)[:, None, None]
        if held.any():
            np.copyto(restored, values, where=held)
        if values is cell:
            return restored
        result = cell.copy()
        result[self.bands] = restored
        return result

    def _deviation(self, clean: Array) -> Array | None:
        """Each sample's noise deviation, made in the memory of `clean`."""
        if not self.growth.any():
            return None
        clean *= self.growth[:, None, None]
        clean += 1
        return np.sqrt(np.maximum(clean, 0.5, out=clean), out=clean)


class Unchanged:
    """The model of a scene in which noise cannot be told from signal: a few pixels, or only constant bands."""

    changed = ()

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        return [cells[0].values[core.slices]]
