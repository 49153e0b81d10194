"""From a cell of the guide and of the scene to its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from clearcube.methods.contract import Cell
from clearcube.methods.sharpen.auto.edges import Edges
from clearcube.methods.sharpen.auto.findings import Measures
from clearcube.methods.sharpen.auto.noise import SceneNoise, denoised
from clearcube.methods.sharpen.auto.prediction import Prediction
from clearcube.methods.sharpen.auto.trust import Trust, without_false_edges
from clearcube.methods.sharpen.auto.upscaling import upscaled_detail
from clearcube.methods.sharpen.pairs import Pair, Pairing
from clearcube.methods.upscale.auto import AutoUpscaler
from clearcube.ops.bounds import Bounds
from clearcube.ops.filters import box_mean
from clearcube.ops.observation import Observation, displaced
from clearcube.ops.subspace import mix
from clearcube.raster import Array
from clearcube.raster.window import Window

REACH = 10  # of the scene's pixels
_RETURNS, _TOLERANCE = 4, 0.01  # contrasts


@dataclass(frozen=True)
class Conditioning:
    """What makes the guide lie and look as the result should."""

    noise: Array
    shift: tuple[float, float]
    mtf: float

    def __call__(self, pair: Pair) -> Pair:
        guide, gaps = displaced(denoised(pair.guide, self.noise), self.shift, self.mtf), pair.guide_gaps
        if any(steps := [round(each) for each in self.shift]):  # what comes from beyond the border is unknown
            gaps = np.pad(gaps, [(max(-step, 0), max(step, 0)) for step in steps], constant_values=True)
            top, left = (max(step, 0) for step in steps)
            gaps = gaps[top : top + guide.shape[1], left : left + guide.shape[2]]
        return replace(pair, guide=guide, guide_gaps=gaps)


@dataclass(frozen=True)
class Sharpening:
    measures: Measures
    pairing: Pairing
    conditioning: Conditioning
    trust: Trust
    prediction: Prediction
    noise: SceneNoise
    upscaler: AutoUpscaler
    axes: Array
    """(component, band): where the prediction leaves most."""
    upscales: bool
    """Whether the upscaler runs on those, everywhere."""
    spare_axes: Array
    """What else it runs on where there is no guide."""
    edges: Edges
    relevance: Array
    """(band, 1): how far the guide's edges are the band's."""
    findings: Mapping[str, str] = field(default_factory=dict)

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        pair = self.conditioning(self.pairing(*cells))
        if pair.scene_gaps.all():
            return [np.full((len(pair.scene), *core.shape), np.nan, np.float32)]
        observation = pair.observation(self.measures.blur)
        spectra, images, residual = self._parts(pair, observation)

        def rendered(bands: Array | slice, window: Window) -> Array:
            return observation.enlarge(residual[bands], window, onto=mix(spectra[bands], images[window.slices]))

        units, bounds = self.pairing.scene_units, self.pairing.bounds.admitting(cells[1].values)
        limits = Bounds(*(((each - units.centre) / units.contrast).astype("f") for each in (bounds.low, bounds.high)))
        result = rendered(slice(None), core)
        beyond = (result.min(axis=(1, 2)) < limits.low.ravel()) | (result.max(axis=(1, 2)) > limits.high.ravel())
        for band in np.flatnonzero(beyond)[:, None]:
            within = Bounds(limits.low[band], limits.high[band])
            result[band] = _bounded(rendered(band, observation.fine), within, observation)[core.slices]
        return [self.pairing.marked(bounds.clip(units.undo(result)), pair, observation, core)]

    def _parts(self, pair: Pair, observation: Observation) -> tuple[Array, Array, Array]:
        """Spectra, a fine image for each, and what the sensor's view of their sum leaves of the scene."""
        guide, seen = pair.guide, observation.observe(pair.guide)
        coarse_trust = self.trust(pair, seen)
        trust: Array | float = 1.0
        if coarse_trust.min() < 1:
            guide, trust = without_false_edges(pair, seen, coarse_trust, observation)
        predicted = self.prediction.components(guide)
        residual = self.pairing.unexplained(pair, mix(self.prediction.spectra, observation.observe(predicted)))
        residual = self.noise.removed(residual, pair.scene, coarse_trust)

        coarse = mix(self.axes, residual)
        rest = observation.enlarge(
            coarse, onto=upscaled_detail(self.upscaler, coarse, observation) if self.upscales else None
        )
        parts = [
            (self.prediction.spectra, predicted),
            (self.axes.T, rest),
            (self.axes.T * self.relevance, self.edges.change(rest, guide, trust, observation)),
        ]
        # A speck of distrust is not worth a run of the upscaler.
        unguided = (3 * box_mean(box_mean(1 - coarse_trust), 3) - 1).clip(0, 1)
        if len(self.spare_axes) and unguided.any():
            spare = upscaled_detail(self.upscaler, mix(self.spare_axes, residual), observation)
            spare *= (1 - trust) * observation.interpolate(unguided[None]).clip(0, 1)
            parts.append((self.spare_axes.T, spare))
            residual -= mix(self.spare_axes.T, observation.observe(spare))
        residual -= mix(self.axes.T, coarse)
        spectra, images = zip(*parts, strict=True)
        return np.hstack(spectra), np.concatenate(images), residual


def _bounded(images: Array, bounds: Bounds, observation: Observation) -> Array:
    """In place, by turns: clip, and give what the sensor would then miss to the pixels around."""
    wanted = observation.observe(images)
    for _ in range(_RETURNS):
        missed = wanted - observation.observe(bounds.clip(images))
        if abs(missed).max() < _TOLERANCE:
            break
        observation.enlarge(missed, onto=images)
    return images
