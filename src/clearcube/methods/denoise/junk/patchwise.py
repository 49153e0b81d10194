"""The default way to keep a junk band's own signal: patches that are grouped with the guides' help."""

from dataclasses import dataclass

import numpy as np

from clearcube.methods.denoise.junk.residuals import Run
from clearcube.methods.denoise.junk.sample import Sample
from clearcube.ops.patches import filter_patches
from clearcube.ops.statistics import some_pixels
from clearcube.ops.subspace import mix
from clearcube.raster import Array

_GUIDE_COMPONENTS = 4
_GUIDE_STRENGTH = 2  # of the leading one, over the residual's
_LEAK = 0.05  # the noise that the filter lets through, which a weaker signal is not worth


@dataclass(frozen=True)
class PatchRefiner:
    runs: list[tuple[Run, Array]]
    """Each with the (component, guide) matrix that gives its guide images."""
    correlation: Array

    @classmethod
    def fit(cls, sample: Sample) -> "PatchRefiner":
        def guiding(run: Run) -> Array:
            pixels = some_pixels(sample.cubes[:, run.guides], 4000).astype(np.float64)
            spread = pixels.std(axis=1) + 1e-9
            power, axes = np.linalg.eigh(np.atleast_2d(np.cov(pixels / spread[:, None])))
            power = np.maximum(power[::-1][:_GUIDE_COMPONENTS], 1e-9)
            # Weaker components are raised, though not to the level of the first.
            gains = _GUIDE_STRENGTH * np.sqrt((1 + run.power[0]) / power[0]) * (power[0] / power) ** 0.35
            return np.asarray((axes[:, ::-1][:, : len(power)] * gains).T / spread, np.float32)

        return cls([(run, guiding(run)) for run in sample.runs if len(run.power)], sample.correlation)

    def __call__(self, residuals: Array, cube: Array, usable: Array) -> Array:
        signal = np.zeros_like(residuals)
        for run, guiding in self.runs:
            components = np.vstack([mix(guiding, cube[run.guides]), mix(run.axes.T, residuals[run.members])])
            filtered = filter_patches(components, usable.astype(np.float32), self.correlation)[len(guiding) :]
            signal[run.members] = mix(run.axes * run.power / (run.power + _LEAK), filtered)
        return signal
