"""The shift and the blur between a guide and a scene: those with which the guide best explains the scene's detail."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from clearcube.methods.sharpen.pairs import USUAL, Pair, detail, gathered, local_energy, principal_axes, regression
from clearcube.ops.filters import box_mean
from clearcube.ops.observation import SQUARE, PointSpread
from clearcube.ops.subspace import mix
from clearcube.raster import Array

MOST_SHIFT = 3  # of the scene's pixels
_COMPONENTS = 8
_UNFIT = 0.4  # of the ground: so much of a guide may be cloud or change
_STEP = 0.01  # of an unknown, for its derivative
_LONGEST = np.array([0.4, 0.4, 0.5, 0.5, 1])  # of its moves
_LIMITS = np.log([[0.05, 0.5, 1], [0.9, 2, 16]])  # of the blur's unknowns
_CLEARLY = 0.97  # of the simpler blur's misfit
_SHARP = 0.45  # a Gaussian's MTF, from which the scene may hold block means
_MTF_SPREAD = 0.2  # of its logarithm among sensors
_SHARPNESS_SPREAD = 0.4  # the same for a guide's own MTF, against that which the result should have
_HALF_SURE = 0.02  # the unexplained share at which a low measurement is as likely the guide's fault as the sensor's
_SURPRISE = 10  # chance passes for a relation once in e^10 lags
_NEIGHBOURS = 2.5  # pixels of detail that are as good as one independent one
Lag = tuple[int, int]


class Registration(NamedTuple):
    shift: tuple[float, float]
    """How far on in the guide the scene's ground lies, in the guide's pixels."""
    blur: PointSpread
    """What makes the guide look as the scene does."""
    unexplained: float
    """The share of detail that is then left in the mixture of bands that the guide explains best."""


def register(pairs: Sequence[Pair], lag: Lag | None) -> Registration:
    """From a shift in whole pixels of the scene. The blur is a round Gaussian unless more is clearly better."""
    if lag is None:
        return Registration((0, 0), USUAL, 1)
    axes = _leading_axes(pairs)
    scenes = [mix(axes, pair.scene) for pair in pairs]
    inner = gathered(pairs, [_inner(pair, lag)[None] for pair in pairs])[0]
    finest, both = (_Misfit(pairs, scenes, inner, scales) for scales in ([detail], [detail, _broader_detail]))
    best = finest.minimised(np.array([*lag, math.log(USUAL.mtf)]), 4)
    skewed = finest.minimised(np.append(best, 0), 2, reweigh=False)
    best = skewed if finest.clearly_better(skewed, best) else best
    boosted = both.minimised(np.array([*skewed, 0.5]), 4)
    if both.clearly_better(boosted, both.minimised(skewed, 1, reweigh=False)):
        best = boosted
    if finest.blur(best).mtf > _SHARP:
        square = finest.minimised(best[:2], 2, reweigh=False)
        best = min(best, square, key=lambda unknowns: np.sum(finest(unknowns) ** 2))  # it has no more unknowns
    return Registration(finest.shift(best), finest.blur(best), finest.least_unexplained(best))


class _Misfit:
    """What a regression on the reduced guide leaves of the scene's details, at one scale or at two with equal gains.

    The unknowns are the shift in the scene's pixels, log(MTF) and, if there are more, the skew and log(1 + boost).
    With the shift alone, the scene's pixels are block means.
    """

    def __init__(
        self, pairs: Sequence[Pair], scenes: Sequence[Array], inner: Array, scales: Sequence[Callable[[Array], Array]]
    ) -> None:
        self.pairs, self.scenes, self.inner, self.scales = pairs, scenes, inner, scales
        self.targets = self._details(scenes)
        self.weights: Array = inner
        self.whitening: Array = np.eye(len(self.targets))

    def shift(self, unknowns: Array) -> tuple[float, float]:
        down, across = (unknowns[:2] * self.pairs[0].placement.ratio).tolist()
        return down, across

    def blur(self, unknowns: Array) -> PointSpread:
        if len(unknowns) == 2:
            return SQUARE
        mtf, skew, boost = [*unknowns[2:].tolist(), 0, 0][:3]
        return PointSpread(math.exp(mtf), math.expm1(boost), skew)

    def __call__(self, unknowns: Array) -> Array:
        misfit: Array = self.whitening @ self._left(self._seen(unknowns))
        return misfit.ravel()

    def minimised(self, unknowns: Array, steps: int, *, reweigh: bool = True) -> Array:
        """By Gauss and Newton's steps, damped and bounded."""
        for _ in range(steps):
            if reweigh:
                self.reweigh(unknowns)
            here = self(unknowns)
            slopes = np.array([self(unknowns + step) - here for step in _STEP * np.eye(len(unknowns))]) / _STEP
            move = -regression(slopes, here[None], 1e-5)[0]
            unknowns = unknowns + move / max(abs(move / _LONGEST[: len(move)]).max(), 1)
            unknowns[2:] = unknowns[2:].clip(*_LIMITS[:, : len(unknowns) - 2])
        return unknowns

    def clearly_better(self, unknowns: Array, simpler: Array) -> bool:
        """By more than a few pixels' chance could make it."""
        chance = _NEIGHBOURS * _SURPRISE / max(self.inner.sum(), 1)
        return bool(np.sum(self(unknowns) ** 2) < (_CLEARLY - chance) * np.sum(self(simpler) ** 2))

    def reweigh(self, unknowns: Array) -> None:
        """Each pixel, scale and mixture of bands counts by how exactly it is explained, as in the likelihood."""
        seen = self._seen(unknowns)
        robust = robust_regression(self.pairs, *(list(map(detail, each)) for each in (seen, self.scenes)))[1]
        self.weights = np.tile(robust * self.inner, len(self.scales))
        axes, power = principal_axes(left := self._left(seen))
        floor = 1e-3 * np.mean((self.targets * self.weights) ** 2) + 1e-30
        self.whitening = (axes / np.sqrt(power + floor)[:, None]).astype(np.float32)
        deviations = (self.whitening @ left).reshape(len(left), len(self.scales), -1).std(axis=(0, 2)) + 1e-15
        self.weights = np.outer(deviations[0] / deviations, robust * self.inner).ravel()

    def least_unexplained(self, unknowns: Array) -> float:
        whitening = _whitening(self.targets * self.weights)
        return min(float(principal_axes(whitening @ self._left(self._seen(unknowns)))[1][-1]), 1)

    def _seen(self, unknowns: Array) -> list[Array]:
        return [pair.observation(self.blur(unknowns), self.shift(unknowns)).observe(pair.guide) for pair in self.pairs]

    def _details(self, images: Sequence[Array]) -> Array:
        return np.hstack([gathered(self.pairs, list(map(scale, images))) for scale in self.scales])

    def _left(self, seen: Sequence[Array]) -> Array:
        source, target = self._details(seen) * self.weights, self.targets * self.weights
        left: Array = target - regression(source, target) @ source
        return left


def _broader_detail(images: Array) -> Array:
    """About an octave below the finest."""
    smooth = box_mean(images)
    return smooth - box_mean(smooth, 2)


def likely_blur(found: Registration, ratio: float) -> PointSpread:
    """The measurement is relative to the guide, so it is weighed against what sensors usually have.

    The guide's own blur counts in it with the power 1 / ratio^2. And whatever the guide has that the scene lacks
    lowers it, because more blur hides that.
    """
    if found.blur.square:
        return found.blur
    mtf, variance = found.blur.mtf, (_SHARPNESS_SPREAD / ratio**2) ** 2
    if mtf < USUAL.mtf:
        variance += _MTF_SPREAD**2 * found.unexplained / _HALF_SURE
    return found.blur._replace(mtf=mtf * (USUAL.mtf / mtf) ** (variance / (variance + _MTF_SPREAD**2)))


def best_lag(pairs: Sequence[Pair]) -> Lag | None:
    """The shift in whole pixels of the scene at which the two have most in common. None if that may be chance."""
    guides = _levelled(pairs, [detail(pair.observation(USUAL).observe(pair.guide)) for pair in pairs])
    axes = _leading_axes(pairs)
    scenes = _levelled(pairs, [detail(mix(axes, pair.scene)) for pair in pairs])
    count, freedom = sum(int(pair.usable.sum()) for pair in pairs), len(guides[0]) * len(scenes[0])
    lags, scores = range(-MOST_SHIFT, MOST_SHIFT + 1), {}
    padded = [np.pad(images, ((0, 0), (MOST_SHIFT,) * 2, (MOST_SHIFT,) * 2)) for images in guides]
    for lag in product(lags, lags):
        top, left = (MOST_SHIFT + each for each in lag)
        correlations = sum(
            np.tensordot(ours, theirs[:, top : top + ours.shape[1], left : left + ours.shape[2]], ((1, 2), (1, 2)))
            for ours, theirs in zip(scenes, padded, strict=True)
        )
        # Regular ground, like an orchard, matches at many lags: the shortest wins.
        scores[lag] = float(np.sum((correlations / count) ** 2)) / (1 + 0.05 * (lag[0] ** 2 + lag[1] ** 2))
    best = max(scores, key=scores.__getitem__)
    # The tail of chi-squared (Laurent and Massart, 2000). A few pixels can prove nothing, and need not.
    chance = _NEIGHBOURS * (freedom + 2 * np.sqrt(freedom * _SURPRISE) + 2 * _SURPRISE) / count
    related = scores[best] > min(chance, 0.3 * min(len(guides[0]), len(scenes[0])))
    return (best[0], best[1]) if related else None


def robust_regression(pairs: Sequence[Pair], sources: Sequence[Array], targets: Sequence[Array]) -> tuple[Array, Array]:
    """The gains, and each usable pixel's weight. That is low where they fit badly, as on a cloud or a change."""
    source, target, misfit = gathered(pairs, sources), gathered(pairs, targets), sources
    for _ in range(3):  # at first it is the guide's strongest edges that must not decide alone
        energy = gathered(pairs, [local_energy(images)[None] for images in misfit])[0]
        weights = (0.3 + energy / usual(energy, _UNFIT)) ** np.float32(-0.75)
        gains = regression(source * weights, target * weights)
        misfit = [wanted - mix(gains, given) for given, wanted in zip(sources, targets, strict=True)]
    return gains, weights


def usual(energies: Array, outliers: float = 0.1) -> float:
    """A positive mean that this share of outliers cannot raise."""
    some = energies[energies > 0]
    return float(np.minimum(some, np.quantile(some, 1 - outliers)).mean()) if len(some) else 1.0


def _leading_axes(pairs: Sequence[Pair]) -> Array:
    return principal_axes(gathered(pairs, [detail(pair.scene) for pair in pairs]))[0][:_COMPONENTS]


def _inner(pair: Pair, lag: Lag) -> Array:
    """Where the shifted guide is not its own mirror image."""
    inner = np.zeros(pair.usable.shape, np.float32)
    down, across = np.minimum(np.abs(lag) + 2, np.array(inner.shape) // 4)
    inner[down:-down, across:-across] = 1
    return inner


def _whitening(pixels: Array) -> Array:
    axes, power = principal_axes(pixels)
    kept = max(np.count_nonzero(power > 1e-5 * power[0]), 1)
    return (axes[:kept] / np.sqrt(power[:kept, None] + 1e-30)).astype(np.float32)


def _levelled(pairs: Sequence[Pair], details: Sequence[Array]) -> list[Array]:
    """Uncorrelated components, about as strong everywhere, and 0 where they are not usable."""
    energies = [local_energy(images) for images in details]
    floor = 0.1 * usual(gathered(pairs, [energy[None] for energy in energies]))
    levelled = [each / np.sqrt(energy + floor) for each, energy in zip(details, energies, strict=True)]
    whitening = _whitening(gathered(pairs, levelled))
    return [mix(whitening, images) * pair.usable for pair, images in zip(pairs, levelled, strict=True)]
