"""What a restored band rests on, in a line for each kind of band."""

import numpy as np

from clearcube.errors import band_number
from clearcube.methods.denoise.junk.sample import Sample
from clearcube.raster import Array
from clearcube.raster.bands import band_ranges

_ONLY_NOISE = -6  # decibels of signal over noise
_NAMED_GUIDES = 4


def notes(sample: Sample) -> dict[str, str]:
    own, predicted = sample.own_variance, sample.regression.explained
    snr = 10 * np.log10(own + predicted + 1e-4)
    share = 100 * own / (own + predicted + 1e-12)
    noise, distinct = snr < _ONLY_NOISE, (snr >= _ONLY_NOISE) & (own > 0)
    verdicts = {
        "Only noise": (noise, "little but noise was recorded, so the result is a prediction"),
        "Predicted": (
            ~noise & ~distinct,
            "the guides explain all that stands above the noise, so the result is a mix of them",
        ),
        "Own signal": (
            distinct,
            f"the guides lack {_span(share[distinct], '.2g')}% of the signal's variance, which is kept",
        ),
    }
    return {
        title: f"{_named(sample, chosen)} (SNR {_span(snr[chosen], 'z.0f')} dB), {_sources(sample, chosen)}: {verdict}"
        for title, (chosen, verdict) in verdicts.items()
        if chosen.any()
    }


def _named(sample: Sample, chosen: Array) -> str:
    return f"band{'s' * int(chosen.sum() > 1)} {band_ranges(map(band_number, sample.places[sample.junk[chosen]]))}"


def _sources(sample: Sample, chosen: Array) -> str:
    guides = sample.places[sample.regression.sources(chosen, _NAMED_GUIDES)]
    return f"restored chiefly from {band_ranges(map(band_number, guides))}"


def _span(values: Array, form: str) -> str:
    ends = (min(values, default=0), max(values, default=0))
    return " to ".join(dict.fromkeys(format(end, form) for end in ends))
