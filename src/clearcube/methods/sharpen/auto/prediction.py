"""The scene's bands as one function of the guide's, the same everywhere."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clearcube.methods.sharpen.pairs import Pair, detail, gathered, principal_axes, regression
from clearcube.ops.observation import Observation
from clearcube.ops.subspace import mix
from clearcube.raster import Array

_KINKS = 3  # for each guide and each step of the ratio: more colours then hide in one of the scene's pixels
_KINKED_GUIDES, _KINKED_RATIO = 4, 4
_ROUNDING = 0.5  # of a kink, in deviations of the guide
_RIDGE = 0.3
_MOST_COMPONENTS = 14
_RUN = 4096  # pixels


@dataclass(frozen=True)
class Kinks:
    """Rounded creases along random planes through the guide's colours: a hidden layer that needs no training."""

    normals: Array
    offsets: Array

    @classmethod
    def of(cls, colours: Array, ratio: float) -> "Kinks":
        """From (component, pixel)."""
        random, some = np.random.default_rng(0), colours[:_KINKED_GUIDES]
        count = round(_KINKS * len(some) * min(ratio, _KINKED_RATIO))
        normals = np.zeros((count, len(colours)), np.float32)
        normals[:, : len(some)] = random.standard_normal((count, len(some))) / (some.std(axis=1) + 1e-12)
        heights = normals @ colours
        spread = heights.std(axis=1, keepdims=True) + 1e-12
        shares = (np.arange(count) + 0.5) / count
        offsets = np.array([[np.quantile(line, share)] for line, share in zip(heights, shares, strict=True)])
        return cls(normals / spread, (offsets / spread).astype(np.float32))

    def __call__(self, colours: Array) -> Array:
        heights: Array = self.normals @ colours
        heights -= self.offsets
        heights *= heights
        heights += _ROUNDING**2
        return np.sqrt(heights, out=heights)


@dataclass(frozen=True)
class Prediction:
    kinks: Kinks
    linear: Array
    """(component, guide component)."""
    curved: Array
    """(component, kink)."""
    spectra: Array
    """(band, component)."""

    @classmethod
    def of(cls, pairs: Sequence[Pair], observations: Sequence[Observation], weights: Array) -> "Prediction":
        """The function acts on the fine pixels, and it is the sensor's view of its values that must fit the scene."""
        colours = np.hstack([pair.guide[:, ::3, ::3][:, ~pair.guide_gaps[::3, ::3]] for pair in pairs])
        kinks, seen = Kinks.of(colours[:, :: colours.shape[1] // 8192 + 1], pairs[0].placement.scale), []
        for pair, observation in zip(pairs, observations, strict=True):
            layers = (Kinks(*one) for one in zip(kinks.normals[:, None], kinks.offsets[:, None], strict=True))
            flat = pair.guide.reshape(len(pair.guide), -1)
            each = [observation.observe(layer(flat).reshape(1, *pair.guide.shape[1:])) for layer in layers]
            seen.append(detail(np.concatenate([observation.observe(pair.guide), *each])))
        guide, curves = np.split(gathered(pairs, seen) * weights, [len(colours)])
        scene = gathered(pairs, [detail(pair.scene) for pair in pairs]) * weights
        # Only what the kinks add to a linear function is held back by the ridge.
        gains, straight = regression(guide, scene), regression(guide, curves)
        curved = regression(curves - straight @ guide, scene - gains @ guide, _RIDGE)
        linear = gains - curved @ straight
        axes = principal_axes(linear @ guide + curved @ curves)[0][:_MOST_COMPONENTS]
        return cls(kinks, axes @ linear, axes @ curved, axes.T)

    def components(self, guide: Array) -> Array:
        found = mix(self.linear, guide)
        colours, flat = guide.reshape(len(guide), -1), found.reshape(len(found), -1)
        for run in (slice(start, start + _RUN) for start in range(0, flat.shape[1], _RUN)):
            flat[:, run] += self.curved @ self.kinks(colours[:, run])
        return found
