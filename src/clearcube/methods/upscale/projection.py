"""From a network's detail to a result that agrees with the scene."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clearcube.errors import OptionError, in_callers_terms
from clearcube.methods.contract import Cell, Input
from clearcube.methods.upscale import TrainedUpscaler
from clearcube.methods.upscale.guides import Guides
from clearcube.methods.upscale.mtf import Mtf, estimate_mtf, parse_mtf
from clearcube.ops.bounds import Bounds
from clearcube.ops.noise import fine_noise_variance
from clearcube.ops.resampling import enlarge
from clearcube.ops.sensor import BandSensors, Blur
from clearcube.ops.subspace import MANY_BANDS, mix
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.raster.window import Window
from clearcube.weights import Weights

logger = logging.getLogger(__name__)

_SAMPLES = 2_000_000
_LEAST_NOISE = 0.01  # contrasts: no sensor's blur is known more exactly
_PLAIN_NOISE = 0.45  # contrasts: more than the texture of a few bands passes for
_TOLERANCE = 0.1  # contrasts, besides the noise: what staying within bounds may change of any coarse pixel
_MARGIN = 4  # pixels around a cell that take part in that
_BLUR_IMAGES = 6


class Sample(NamedTuple):
    """What a fit sees of a scene, without its outliers."""

    name: str
    windows: Array
    units: Units
    bounds: Bounds

    @classmethod
    def of(cls, scene: Input, units_of: Callable[[Array], Units] = Units.of) -> "Sample":
        windows = scene.sample(64, _SAMPLES)
        units = units_of(windows)
        if (outliers := units.outliers(windows)) is not None:
            windows = np.where(outliers, np.nan, windows)
        return cls(scene.name, windows, units, Bounds.of(windows, scene.profile.bands))

    def noise(self, *, blurred: bool) -> Array | None:
        """Each band's, as a share of its contrast. Undoing the blur would otherwise make a chequer of it."""
        windows, units = self.windows, self.units
        if not blurred and units.varies.sum() < 3:  # no other bands tell its texture from noise
            return None
        usable = np.asarray(~np.isnan(windows[:, units.varies]).any(axis=1))
        variance = fine_noise_variance(np.stack([units.apply(window) for window in windows]), usable)
        if blurred:
            variance += _LEAST_NOISE**2
        elif windows.shape[1] < MANY_BANDS:  # the blur is slight, and texture can pass for a little noise
            variance *= variance > _PLAIN_NOISE**2
        return np.sqrt(variance, dtype=np.float32) if variance.any() else None

    def band_means(self) -> Array:
        """A few images of each window, in contrasts: means over runs of bands, which have less noise than one band."""
        live = np.flatnonzero(self.units.varies)
        runs = np.array_split(live, _BLUR_IMAGES)[: len(live)]
        means = np.empty((len(self.windows), len(runs), *self.windows.shape[2:]), np.float32)
        for place, run in enumerate(runs):
            means[:, place] = ((self.windows[:, run] - self.units.centre[run]) / self.units.contrast[run]).mean(axis=1)
        return means


@dataclass(frozen=True)
class Projection:
    """The detail, plus the smooth enlargement with which the sensor would see the sum as the scene."""

    detail: Callable[[Array], Array]
    """From images as sharp as a bicubic reduction to fine ones, whose smooth part does not matter."""
    sensor: BandSensors
    units: Units
    bounds: Bounds
    tolerance: float = _TOLERANCE
    guides: Guides | None = None
    findings: Mapping[str, str] = field(default_factory=dict)

    def map(self, cells: Sequence[Cell], core: Window) -> list[Array]:
        values, scale = cells[0].values, self.sensor.scale
        outliers = self.units.outliers(values)
        ordinary = values if outliers is None else np.where(outliers, np.nan, values)
        part = core.grown(_MARGIN, Window(0, 0, *values.shape[1:]))
        fine = self._enlarged(self.units.apply(ordinary), self.bounds.admitting(ordinary), part)
        fine = fine[core.within(part).scaled(scale).slices]
        if outliers is not None:  # each keeps its value, and its own pixel
            where, kept = (image[core.slices].repeat(scale, 1).repeat(scale, 2) for image in (outliers, values))
            np.copyto(fine, kept, where=where)
        return [fine]

    def _enlarged(self, coarse: Array, bounds: Bounds, part: Window) -> Array:
        guides, sharp = self.guides, np.empty_like(coarse)
        for bands, sensor in self.sensor.parts:
            sharp[bands] = sensor.as_bicubic(coarse[bands])
        detail = self.detail(mix(guides.gather, sharp) if guides else sharp)
        for bands, sensor in self.sensor.parts:
            seen = mix(guides.spread[bands], sensor.observe(detail)) if guides else sensor.observe(detail[bands])
            sharp[bands] = sensor.deblur(coarse[bands] - seen)
        detail = detail[part.scaled(sensor.scale).slices]
        fine = self.units.undo(enlarge(sharp, sensor.scale, part, mix(guides.spread, detail) if guides else detail))
        for bands, sensor in self.sensor.parts:
            tolerance = self.units.contrast[bands].ravel() * (
                self.tolerance + (0 if sensor.noise is None else sensor.noise)
            )
            for band, allowed in zip(np.arange(len(fine))[bands], tolerance, strict=True):
                sensor.confine(fine[band], bounds.low.item(band), bounds.high.item(band), allowed)
        return fine


@dataclass(frozen=True)
class Deblurring(TrainedUpscaler):
    """An upscaler that also undoes the sensor's blur."""

    mtf: Mtf = "auto"
    classifier: Callable[[], Weights] | None = None
    """Gives the network that estimates the blur."""

    def __post_init__(self) -> None:
        parse_mtf(self.mtf)
        super().__post_init__()

    def projection(self, detail: Callable[[Array], Array], sample: Sample, guides: Guides | None = None) -> Projection:
        blurs, findings, bands = parse_mtf(self.mtf), {}, sample.windows.shape[1]
        if blurs == "auto":
            assert self.classifier
            blurs = (found := estimate_mtf(sample.band_means(), self.classifier()),)
            findings["Blur"] = _finding(found)
            logger.warning("%s: %s", sample.name, findings["Blur"])
        if len(blurs) not in (1, bands):
            raise OptionError(
                f"{sample.name}: has {bands} band(s), and --mtf has {len(blurs)} values; "
                "give one, one for each band, or ACROSSxDOWN for the two axes"
            )
        sensor = BandSensors.of(self.scale, blurs, sample.noise(blurred=any(blurs)))
        return Projection(detail, sensor, sample.units, sample.bounds, guides=guides, findings=findings)


def _finding(mtf: Blur) -> str:
    if mtf is None:
        return in_callers_terms("it shows no more blur than a bicubic reduction, so none is undone; --mtf sets one")
    return in_callers_terms(f"its blur looks like an MTF of {mtf:.2f}, which is undone; --mtf sets another")


def fit_bytes(bands: int) -> int:
    return 40 * _SAMPLES + 200_000 * bands
