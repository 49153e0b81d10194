"""What the regression leaves of junk bands: unit noise, and whatever signal the guides do not hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.ops.filters import box_sum
from clearcube.ops.spatial_noise import patch_covariance
from clearcube.raster import Array

_WIDEST_GAP = 3  # bands, within one run
_LEAST_POWER = 0.02
_GUIDES = 12


@dataclass(frozen=True)
class Run:
    """Junk bands that lie together, and so share what the guides miss."""

    members: Array
    """Places among the junk bands."""
    axes: Array
    """(member, component): the spectral shapes of that signal, strongest first."""
    power: Array
    guides: Array
    """The clean bands nearest to it."""

    @property
    def own_variance(self) -> Array:
        variance: Array = self.axes**2 @ self.power
        return variance


def find_runs(
    residuals: Array,
    usable: Array,
    junk: Array,
    clean: Sequence[int],
    places: Array,
    correlation: Array,
    *,
    apart: bool,
) -> list[Run]:
    """From (window, junk band, row, column). Signal is what neighbouring pixels share, beyond what noise does."""
    runs, pool, count = [], np.array(clean), max(int(usable.sum()), 1)
    of_noise = max((patch_covariance(correlation, (3, 3))[4].sum() - 1) / 8, 0)
    for members in np.split(np.arange(len(junk)), np.flatnonzero(apart | (np.diff(places[junk]) > _WIDEST_GAP)) + 1):
        images = (residuals[:, members] * usable[:, None]).swapaxes(0, 1)
        shared = images.reshape(len(members), -1) @ (box_sum(images) - images).reshape(len(members), -1).T / (8 * count)
        power, axes = np.linalg.eigh((shared + shared.T) / 2)
        # A junk band's noise may be whiter than the scene's. No noise reaches three pixels, as signal does.
        components = np.tensordot(axes.T, images, 1)
        further = (components * (box_sum(components, 3) - components)).sum(axis=(1, 2, 3)) / (8 * count)
        power = np.maximum(power - of_noise, np.minimum(power, 2 * further))
        real = np.flatnonzero(power > max(_LEAST_POWER, 1.5 * np.sqrt(len(members) / count)))[::-1]
        guides = pool[np.argsort(abs(places[pool] - places[junk[members]].mean()), kind="stable")[:_GUIDES]]
        runs.append(Run(members, axes[:, real], power[real], guides))
    return runs
