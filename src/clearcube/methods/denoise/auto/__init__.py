"""The default denoiser. docs/denoise.md describes it step by step."""

from collections.abc import Sequence

from clearcube.methods.contract import Input, Tiling
from clearcube.methods.denoise.auto import fitting
from clearcube.methods.denoise.auto.model import Denoiser, Unchanged
from clearcube.ops.patches import LARGEST_PATCH
from clearcube.raster import Array


class AutoDenoiser:
    """Blind denoising: repair faults, filter patches in the scene's spectral subspace, give back rare signal."""

    physical = False

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        bands, rows, columns = inputs[0].shape
        cell = 256 if bands <= 64 else 128 if bands <= 480 else 64 if bands <= 1600 else 32
        sample = min(_sample_size(bands), bands * rows * columns)
        # The byte counts are measured peaks, on scenes with every kind of fault.
        fit_bytes = 30 * sample + 400 * sample // bands + 48 * bands**2
        return Tiling(cell, LARGEST_PATCH - 1, 38 * bands + 700, fit_bytes)

    def fit(self, inputs: Sequence[Input]) -> Denoiser | Unchanged:
        return fitting.fit(self.sample(inputs[0]))

    def sample(self, scene: Input) -> Array:
        bands = scene.shape[0]
        return scene.sample(96 if bands <= 64 else 48 if bands <= 480 else 32, _sample_size(bands))


def _sample_size(bands: int) -> int:
    return min(10_000_000, 200_000 * bands)
