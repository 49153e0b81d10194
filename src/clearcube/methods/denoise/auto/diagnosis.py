"""What the fitted denoiser knows about each band, and about the scene's noise."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clearcube.methods.denoise.auto.model import Denoiser
from clearcube.ops.spatial_noise import adjacent_correlation
from clearcube.raster import Array
from clearcube.raster.profile import Profile

_NOTABLE = 0.2  # a correlation
_UNEVEN = 1.5  # the noisiest tenth of the scene over the quietest, in deviations
_LITTLE = 0.3  # of the noise's deviation
_NEGLIGIBLE = 70  # decibels of signal over noise


class Diagnosis(NamedTuple):
    noise: float | None = None
    snr: float | None = None
    faults: tuple[str, ...] = ()


def diagnose(model: Denoiser | None) -> dict[int, Diagnosis]:
    """By band, for those that can be measured."""
    if not model:
        return {}
    subspace, count = model.subspace, len(model.bands)
    signal = subspace.basis**2 @ subspace.power
    striped = model.streaked.copy()
    for stripes in model.stripes:
        striped |= stripes.striped
        if stripes.shared:
            # Stripes show where they rival the noise, and are not lost in the scene's own contrast.
            striped |= (stripes.shared.deviation / subspace.sigma) ** 2 > np.maximum(0.5, signal / 400)
    stuck = np.array([len(model.screen.stuck.get(place, ())) for place in range(count)])
    # A dead line's value is a stuck one too.
    faults = {"striped": striped, "dead lines": model.dead, "impulses": model.impulses.prone | (stuck > model.dead)}
    return {
        int(band): Diagnosis(
            float(subspace.sigma[place]),
            float(10 * np.log10(max(signal[place], 1e-4))),
            tuple(fault for fault, bands in faults.items() if bands[place]),
        )
        for place, band in enumerate(model.bands)
    }


class SceneNoise(NamedTuple):
    band_correlation: float
    """Between adjacent bands: the median."""
    pixel_correlation: float
    """Between adjacent pixels: the mean of rows and columns."""
    noise_ratio: float
    """The deviation in the scene's noisiest tenth over that in its quietest."""


def pixel_noise(model: Denoiser) -> tuple[Array, Array]:
    """The noise variance at each pixel of the model's excerpt, and its correlation by lag."""
    cube, known = np.nan_to_num(model.excerpt), np.isfinite(model.excerpt[0]).astype(np.float32)
    return model.spatial_noise(*model.subspace.rotation(cube), known)


def scene_noise(model: Denoiser) -> SceneNoise:
    level, correlation = pixel_noise(model)
    low, high = np.quantile(level[level > 0], [0.1, 0.9]) if level.any() else (1, 1)
    adjacent = model.subspace.correlation.diagonal(1)
    return SceneNoise(
        float(np.median(adjacent)) if len(adjacent) else 0, adjacent_correlation(correlation), float(high / low) ** 0.5
    )


def findings(model: Denoiser | None, profile: Profile) -> dict[str, str]:
    """What was found and what goes, by title, in words that can be joined into one line."""
    if not model:
        return {"Noise": "has no noise, or too few pixels to measure it, so nothing is changed"}
    bands, shape = diagnose(model), scene_noise(model)
    noise = np.median([(found.noise or 0) * abs(profile.bands[band].scale) for band, found in bands.items()])
    snr = float(np.median([found.snr or 0 for found in bands.values()]))
    traits = {
        f"correlated {shape.band_correlation:.1f} between bands": shape.band_correlation > _NOTABLE,
        f"correlated {shape.pixel_correlation:.1f} between pixels": shape.pixel_correlation > _NOTABLE,
        f"{shape.noise_ratio:.1f} times as strong in some parts as in others": shape.noise_ratio > _UNEVEN,
    }
    level = f"noise of {noise:.3g} (SNR {snr:.0f} dB){' in the median band' * (len(bands) > 1)}"
    words = {"Noise": ", ".join([level, *(trait for trait, holds in traits.items() if holds)])}
    removed = _share_removed(model)
    if snr > _NEGLIGIBLE:
        words["Removed"] = "that is next to none, so the result is nearly the input"
    elif removed < _LITTLE:
        words["Removed"] = f"only about {removed:.0%} of it is removed; for more, raise --strength or give --noise"
    else:
        words["Removed"] = f"about {removed:.0%} of it is removed"
    faults = Counter(fault for found in bands.values() for fault in found.faults)
    if faults:
        counts = (f"{fault.replace('striped', 'stripes')} in {count}" for fault, count in faults.items())
        words["Faults"] = f"repaired {', '.join(counts)} of {len(profile.bands)} band{'s' * (len(profile.bands) > 1)}"
    if model.banding is not None:
        words["Banding"] = f"levelled faint banding at {model.banding:.0f} degrees clockwise from the rows"
    return words


def _share_removed(model: Denoiser) -> float:
    """The deviation of what goes from the excerpt, over the noise's, in the median band."""
    bands, rank = model.subspace.basis.shape
    if rank < bands / 3 and not model.spatial:  # what the patch filter adds to the projection hardly counts then
        removed = (1 - model.subspace.gain.sum() / bands) ** 0.5 * (1 - model.kept) * min(model.strength, 1)
    else:
        result = np.nan_to_num(model.excerpt)
        replace(model, banding=None).remove_noise(result, np.isnan(model.excerpt))
        energy = np.nansum((model.excerpt - result) ** 2, axis=(1, 2))
        removed = np.median(energy / (pixel_noise(model)[0].sum() + 1e-20)) ** 0.5
    return round(min(float(removed), 1) * 20) / 20
