"""The default denoiser. docs/denoise.md describes it step by step."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from clearcube.errors import in_callers_terms
from clearcube.methods.contract import Input, Tiling
from clearcube.methods.denoise.auto import fitting
from clearcube.methods.denoise.auto.banding import scan_angle
from clearcube.methods.denoise.auto.diagnosis import findings
from clearcube.methods.denoise.auto.model import Denoiser, Unchanged, WholeCube
from clearcube.methods.denoise.auto.polishing import Polisher
from clearcube.methods.denoise.auto.reference import Reference
from clearcube.ops.bounds import Bounds
from clearcube.ops.patches import LARGEST_PATCH
from clearcube.raster import Array

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AutoDenoiser:
    """Blind denoising: repair faults, filter patches in the spectral subspace, polish, give back rare signal."""

    physical: ClassVar = False
    strength: float = 1
    noise: Reference | None = None
    polisher: Callable[[], Polisher] | None = None

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        bands, rows, columns = inputs[0].shape
        cell = 256 if bands <= 64 else 128 if bands <= 480 else 64 if bands <= 1600 else 32
        sample = min(_sample_size(bands), bands * rows * columns)
        # The byte counts are measured peaks, on scenes with every kind of fault.
        fit_bytes = 30 * sample + 400 * sample // bands + 64 * bands**2 + 900 * min(bands, 512) ** 2
        held = self.polisher().network.held_bytes if self.polisher else 0
        return Tiling(cell, LARGEST_PATCH - 1, 38 * bands + 700, fit_bytes, held_bytes=held)

    def fit(self, inputs: Sequence[Input]) -> WholeCube | Unchanged:
        windows = self.sample(inputs[0])
        return self.model(inputs[0], windows, self.denoiser(windows))

    def sample(self, scene: Input) -> Array:
        bands = scene.shape[0]
        return scene.sample(96 if bands <= 64 else 48 if bands <= 480 else 32, _sample_size(bands))

    def denoiser(self, windows: Array) -> Denoiser | None:
        denoiser = fitting.fit(windows, self.noise)
        return denoiser and replace(denoiser, strength=self.strength)

    def model(self, scene: Input, windows: Array, denoiser: Denoiser | None) -> WholeCube | Unchanged:
        """It also says what was found."""
        if denoiser:
            banding = scan_angle(denoiser.subspace, denoiser.screen, windows, denoiser.bands)
            denoiser = replace(denoiser, banding=banding, polisher=self.polisher() if self.polisher else None)
        found = findings(denoiser, scene.profile)
        logger.warning("%s: %s", scene.name, in_callers_terms("; ".join(found.values())))
        return WholeCube(denoiser, Bounds.of(windows, scene.profile.bands), found) if denoiser else Unchanged(found)


def _sample_size(bands: int) -> int:
    return min(10_000_000, 200_000 * bands)
