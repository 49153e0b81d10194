"""Where the guide shows the scene's ground, and not a gap, a cloud or a change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.methods.sharpen.pairs import Pair, detail, gathered, local_energy, principal_axes
from clearcube.methods.sharpen.registration import usual
from clearcube.ops.filters import box_mean, box_sum, neighbour_mean
from clearcube.ops.matting import misfits
from clearcube.ops.observation import Observation
from clearcube.ops.subspace import mix
from clearcube.raster import Array

_COMPONENTS = 4
_STABILISER = 6  # usual misfits: less than that is no evidence against the guide
_GROSS = 30  # usual squares: a colour that misses the scene's by so much is not plausible, however flat the ground
_BETTER = 0.25  # of the misfit with a displaced guide
_RIDGE = 0.01
_LEAST_GAIN = 0.05  # of the prediction's
_DIFFUSIONS = 4
_MANY = 0.15  # of the pixels around
_NONE, _FULL = 0.25, 0.5  # the agreement from which there is any trust, and all


@dataclass(frozen=True)
class Trust:
    """It compares the scene's leading components with a linear prediction of them from the guide."""

    axes: Array
    gains: Array
    offset: Array
    misfit: float
    """The usual local energy of the difference's detail."""
    distance: float
    """The usual square of the difference itself."""

    @classmethod
    def of(cls, pairs: Sequence[Pair], seen: Sequence[Array], gains: Array) -> "Trust":
        axes = principal_axes(gains @ gathered(pairs, [detail(images) for images in seen]))[0]
        axes = axes[: min(_COMPONENTS, gains.shape[1])]
        gains = axes @ gains
        differences = [mix(axes, pair.scene) - mix(gains, images) for pair, images in zip(pairs, seen, strict=True)]
        pixels = gathered(pairs, differences)
        misfits = gathered(pairs, [local_energy(detail(images))[None] for images in differences])[0]
        kept = np.ones(len(misfits), bool)
        for _ in range(3):  # what is usual is learnt anew from the ground that is still trusted
            offset = np.median(pixels[:, kept], axis=1, keepdims=True)
            distance = float(np.median(((pixels[:, kept] - offset) ** 2).sum(axis=0)))
            trust = cls(axes, gains, offset[..., None], usual(misfits[kept]), distance)
            levels = gathered(pairs, [trust(pair, images)[None] for pair, images in zip(pairs, seen, strict=True)])[0]
            kept = levels >= min(np.median(levels), 1)
        return trust

    def __call__(self, pair: Pair, seen: Array) -> Array:
        """From 0 to 1 on the scene's grid. The agreement is like SSIM's: twice the covariance over both variances."""
        scene, predicted = mix(self.axes, pair.scene), mix(self.gains, seen) + self.offset
        plausible = local_energy(scene - predicted) < _GROSS * (self.distance + self.misfit)
        bands, scene, predicted = scene, detail(scene), detail(predicted)
        known = ~pair.scene_gaps.all(axis=0)
        covariance = box_mean(np.einsum("bij,bij->ij", scene, predicted))
        stabiliser = np.float32(_STABILISER * self.misfit)
        # Detail that only the scene has is no false edge, so it counts no more than the guide's.
        expected = local_energy(predicted)
        agreement = (2 * covariance + stabiliser * plausible) / (
            expected + np.minimum(local_energy(scene), expected) + stabiliser
        )
        distrust = ((_FULL - agreement) / (_FULL - _NONE)).clip(0, 1) * known * (pair.guide_lack < 0.5)
        if distrust.any():
            # But the later local fit cannot undo a prediction that is all wrong.
            gain = box_mean(covariance, 2) / (box_mean(expected, 2) + stabiliser)
            distrust *= np.maximum(_unrelated(seen[:_COMPONENTS], bands), (2 - gain / _LEAST_GAIN).clip(0, 1))
        # A pixel beside a false edge is distrusted too, and so is one that agrees by chance among many that do not.
        around = box_mean(box_mean(distrust), 3)
        trust: Array = 1 - np.minimum(box_sum(distrust) / 2 + np.maximum(around / _MANY - 1, 0), 1)
        trust *= 1 - pair.guide_lack
        return trust


def _unrelated(guide: Array, scene: Array) -> Array:
    """0 where local gains fit far better than with a displaced guide: that is a rare material, and no change."""
    right, wrong = (
        box_mean(box_mean(np.roll(misfits(each, scene, _RIDGE).sum(axis=0), (1, 1), (0, 1))), 2)
        for each in (guide, np.roll(guide, (2, 2), (1, 2)))
    )
    unrelated: Array = ((right + 2e-9) / (_BETTER * wrong + 1e-9) - 1).clip(0, 1)
    return unrelated


def without_false_edges(pair: Pair, seen: Array, trust: Array, observation: Observation) -> tuple[Array, Array]:
    """The guide, smooth wherever it is not trusted. And the trust on the guide's grid."""
    fine = observation.interpolate(trust[None])[0].clip(0, 1)
    smooth = seen + (1 - trust) * (neighbour_mean(seen, trust) - seen)
    for _ in range(_DIFFUSIONS):  # any crease that is left would be sharpened as an edge of the residual
        smooth += (1 - trust) * (box_mean(smooth) - smooth)
    guide = observation.interpolate(smooth)
    guide += fine * (pair.guide - guide)
    return guide, fine
