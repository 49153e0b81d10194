"""All that `auto` learns from the pair itself."""

from dataclasses import replace

import numpy as np

from clearcube.methods.sharpen.auto.edges import Edges, locally_explained
from clearcube.methods.sharpen.auto.findings import LITTLE, Measures
from clearcube.methods.sharpen.auto.model import Conditioning, Sharpening
from clearcube.methods.sharpen.auto.noise import SceneNoise, guide_noise
from clearcube.methods.sharpen.auto.prediction import Prediction
from clearcube.methods.sharpen.auto.trust import Trust
from clearcube.methods.sharpen.pairs import Pair, Pairing, detail, gathered, principal_axes
from clearcube.methods.sharpen.registration import Registration, likely_blur, robust_regression
from clearcube.methods.upscale.auto import AutoUpscaler
from clearcube.ops.noise import cosine_basis
from clearcube.ops.observation import PointSpread
from clearcube.ops.subspace import mix
from clearcube.raster import Array

_MOST_BLUR = 0.25  # as an MTF: about that of a guide's own optics
_LEAST_SHIFT = 0.02  # of the guide's pixels
_AT_ONCE = 3  # images that the upscaler takes
_FEW, _COLOURED, _MOST = 8, 3, 0.5  # bands of the scene and of the guide, and the share of a band's detail
_STEPS = (4, 16)
_ENOUGH = 0.9  # of the residual's detail, for so few components to do


def fit(
    pairing: Pairing,
    pairs: list[Pair],
    found: Registration,
    mtf: float | None,
    follow_guide: bool,
    upscaler: AutoUpscaler,
) -> Sharpening:
    placement = pairing.placement
    blur = PointSpread(mtf) if mtf else likely_blur(found, placement.scale)
    down, across = (each * (abs(each) > _LEAST_SHIFT) for each in found.shift)
    # A guide that looks sharper than the sensor's blur explains is blurred by the difference, as at a ratio of 2.
    # At larger ones that would be a long extrapolation.
    excess = max(min(found.blur.mtf / blur.mtf, 1) ** 4, _MOST_BLUR) if not blur.boost else 1
    conditioning = Conditioning(guide_noise(pairs), (0, 0) if follow_guide else (down, across), excess)
    if follow_guide:
        pairing = replace(pairing, placement=placement.moved(down, across))
        pairs = [replace(pair, placement=pair.placement.moved(down, across)) for pair in pairs]
    pairs = list(map(conditioning, pairs))

    observations = [pair.observation(blur) for pair in pairs]
    seen = [observation.observe(pair.guide) for pair, observation in zip(pairs, observations, strict=True)]
    details = [detail(pair.scene) for pair in pairs]
    gains, weights = robust_regression(pairs, list(map(detail, seen)), details)
    trust = Trust.of(pairs, seen, gains)
    trusts = [trust(pair, images) for pair, images in zip(pairs, seen, strict=True)]
    trusted = np.maximum(gathered(pairs, [each[None] for each in trusts])[0], 1e-3)
    prediction = Prediction.of(pairs, observations, weights * trusted)

    residuals = []
    for pair, observation, levels in zip(pairs, observations, trusts, strict=True):
        predicted = mix(prediction.spectra, observation.observe(prediction.components(pair.guide)))
        residuals.append(pairing.unexplained(pair, np.where(levels < 0.5, np.nan, predicted)))
    whole, left = gathered(pairs, details) * trusted, gathered(pairs, list(map(detail, residuals))) * trusted
    explained = np.maximum(1 - _power(left) / _power(whole), locally_explained(pairs, seen, trusts)).clip(0, 1)
    explained *= pairing.scene_units.varies
    # Where a guide in colour explains most of a few bands, the upscaler and more steps would double the time for 1%.
    shares = explained[pairing.scene_units.varies]
    upscales = len(shares) > _FEW or len(pairing.guide_axes) < _COLOURED or bool((shares < _MOST).any())
    axes = _leading(left)
    others = whole - axes.T @ (axes @ whole) if upscales else whole
    spare_axes = _leading(others) if _power(others).sum() > 1e-3 * _power(whole).sum() else axes[:0]

    steps = int(np.clip(4 * (placement.scale - 1) * upscales, *_STEPS))
    edges = Edges.of(pairs, observations, [mix(axes, residual) for residual in residuals], steps)
    known = np.concatenate([each[~pair.scene_gaps.all(axis=0)] for pair, each in zip(pairs, trusts, strict=True)])
    measures = Measures((down, across), blur, tuple(explained.tolist()), float(1 - known.mean()))
    relevance = (2 * explained / LITTLE - 1).clip(0, 1)[:, None].astype(np.float32)
    prediction = replace(prediction, spectra=prediction.spectra * relevance)
    noise = SceneNoise.of(pairs, residuals, blur)
    return Sharpening(
        measures,
        pairing,
        conditioning,
        trust,
        prediction,
        noise,
        upscaler,
        axes,
        upscales,
        spare_axes,
        edges,
        relevance,
    )


def _leading(pixels: Array) -> Array:
    """The principal axes, turned so that the strongest is common to all, as brightness is in the upscaler's images."""
    axes, power = principal_axes(pixels)
    axes = axes[power >= 1e-6 * power[0]][: _AT_ONCE * (1 if power[:_AT_ONCE].sum() >= _ENOUGH * power.sum() else 2)]
    turned: Array = cosine_basis(len(axes)).T.astype(np.float32) @ axes
    return turned


def _power(pixels: Array) -> Array:
    power: Array = np.einsum("bn,bn->b", pixels, pixels) / pixels.shape[1] + 1e-30
    return power
