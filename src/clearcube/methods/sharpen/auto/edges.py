"""What no one function of the guide predicts still has its edges where the guide has them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.methods.sharpen.pairs import Pair, gathered
from clearcube.methods.sharpen.registration import usual
from clearcube.ops.filters import box_mean
from clearcube.ops.matting import Laplacian, misfits
from clearcube.ops.observation import Observation
from clearcube.raster import Array

_GUIDES = 4
_RIDGE = 0.02  # of the guide's usual energy in a window
_MARGIN = 0.9  # of the longest step that is stable
_LIGHTEST = 1  # for the four or five windows on a pixel, each of which usually weighs 1


@dataclass(frozen=True)
class Edges:
    """Of all fine images that the sensor would see alike, those that are locally affine in the guide."""

    guide_energy: float
    misfit: float
    """Both as is usual in a window."""
    steps: int

    @classmethod
    def of(
        cls, pairs: Sequence[Pair], observations: Sequence[Observation], images: Sequence[Array], steps: int
    ) -> "Edges":
        """`images` are on the scene's grid."""
        usable = [each.nearest(pair.usable) for each, pair in zip(observations, pairs, strict=True)]
        smooth = [each.enlarge(coarse) for each, coarse in zip(observations, images, strict=True)]
        guides = [pair.guide[:_GUIDES] for pair in pairs]
        return cls(_window_energy(guides, usable), _window_energy(smooth, usable), steps)

    def change(self, images: Array, guide: Array, trust: Array | float, observation: Observation) -> Array:
        """Chebyshev's iteration of the fourth kind. Unlike conjugate gradients, it steps alike in all cells."""
        laplacian = Laplacian(guide[:_GUIDES], images, _RIDGE * self.guide_energy, self._weigh)
        # The projection spreads a step, so one among far heavier windows must be as short as theirs.
        around = observation.interpolate(box_mean(observation.observe(laplacian.bound[None])))[0]
        reach = _MARGIN * trust / np.maximum(np.maximum(laplacian.bound, around), _LIGHTEST)
        moved, velocity = images.copy(), np.zeros_like(images)
        for step in range(self.steps):
            descent = observation.unseen(laplacian(moved))
            descent *= reach * np.float32((8 * step + 4) / (2 * step + 3))
            velocity *= (2 * step - 1) / (2 * step + 3)
            velocity -= observation.unseen(descent)
            moved += velocity
        moved -= images
        return moved

    def _weigh(self, energy: Array, misfit: Array) -> Array:
        """A window counts for less where more is to be expected, so that an edge which the guide lacks stays sharp."""
        weight: Array = 1 / np.sqrt(np.sqrt(energy / self.guide_energy + 0.1) * (misfit / self.misfit + 0.1))
        return weight


def locally_explained(pairs: Sequence[Pair], seen: Sequence[Array], trusts: Sequence[Array]) -> Array:
    """By gains that differ from window to window. Those fit some of anything: as much as of a guide upside down."""
    guides = [images[:_GUIDES] for images in seen]
    ridge, left = _RIDGE * _window_energy(guides, [pair.usable for pair in pairs]), []
    for step in (1, -1):
        energies = [
            np.roll(misfits(guide[:, ::step, ::step], pair.scene, ridge), (1, 1), (1, 2)) * trust
            for pair, guide, trust in zip(pairs, guides, trusts, strict=True)
        ]
        left.append(gathered(pairs, energies).mean(axis=1))
    share: Array = 1 - left[0] / (left[1] + 1e-30)
    return share


def _window_energy(images: Sequence[Array], usable: Sequence[Array]) -> float:
    """The usual one, of a window of 3 x 3 pixels about its mean."""
    energies = (misfits(np.zeros_like(each[:1]), each, 1).sum(axis=0) for each in images)
    return usual(np.concatenate([each[where] for each, where in zip(energies, usable, strict=True)]))
