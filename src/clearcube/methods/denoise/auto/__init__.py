"""The default denoiser. docs/denoise.md describes it step by step."""

from clearcube.methods.contract import Footprint, Sampler
from clearcube.methods.denoise.auto import fitting
from clearcube.methods.denoise.auto.model import Denoiser, Unchanged
from clearcube.ops.patches import LARGEST_PATCH
from clearcube.raster import Array


class AutoDenoiser:
    """Blind denoising: repair faults, filter patches in the scene's spectral subspace, give back rare signal."""

    def footprint(self, shape: tuple[int, int, int]) -> Footprint:
        bands, rows, columns = shape
        cell = 256 if bands <= 64 else 128 if bands <= 480 else 64 if bands <= 1600 else 32
        sample = min(_sample_size(bands), bands * rows * columns)
        return Footprint(cell, LARGEST_PATCH - 1, 32 * bands + 1500, 16 * sample + 48 * bands**2)

    def fit(self, scene: Sampler) -> Denoiser | Unchanged:
        return fitting.fit(self.sample(scene))

    def sample(self, scene: Sampler) -> list[Array]:
        bands = scene.shape[0]
        return scene.sample(64 if bands <= 1000 else 32, _sample_size(bands))


def _sample_size(bands: int) -> int:
    return min(16_000_000, 250_000 * bands)
