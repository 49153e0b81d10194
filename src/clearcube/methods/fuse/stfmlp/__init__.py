"""StfMLP: two networks, trained for each date on the five images around it. docs/methods.md has the departures."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from clearcube.errors import OptionError
from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import Preparation, cell_side
from clearcube.methods.fuse.layers import Layers
from clearcube.methods.fuse.series import Series
from clearcube.methods.fuse.stfmlp.network import Networks
from clearcube.methods.fuse.stfmlp.prediction import SMALLER, Images, Prediction
from clearcube.methods.fuse.stfmlp.presets import PRESETS, Preset
from clearcube.methods.networks import TORCH_BYTES, device_memory, find_device, seeded
from clearcube.ops.filters import box_mean, filled
from clearcube.raster import Array

_PATCHES = range(8, 65, 2)  # even, as they overlap by half
_MOST_CONSISTENCY = 10
_PART_BYTES = 4_000_000  # of a thread's activations, for each channel of the networks' width
_THRESHOLD = 0.2  # the paper's beta, in reflectance
_COMPACT_PIXELS = 2**19  # to train on
_PAPER_PIXELS = 2**23  # more than the largest of the paper's scenes


class Example(NamedTuple):
    images: Array
    """(image, band, row, column): F1, F3, C1, C2 and C3."""
    known: Array
    """(band, row, column): where both fine images have data."""


NetworkTrainer = Callable[[Networks, list[Example], Preset, int, int], None]
"""Trains the networks, given a seed and a number of threads."""


@dataclass(frozen=True)
class StfMLP:
    outputs: ClassVar = ("fused",)
    train_networks: NetworkTrainer
    preset: str = "compact"
    patch: int | None = None
    steps: int | None = None
    consistency: float | None = None
    seed: int = 0
    device: str | None = None
    workers: int = 1

    def __post_init__(self) -> None:
        if self.preset.lower() not in PRESETS:
            raise OptionError(f"--preset is {self.preset!r}; choose from: {', '.join(PRESETS)}")
        if self.patch is not None and self.patch not in _PATCHES:
            raise OptionError(f"--patch is {self.patch}; give an even number from {_PATCHES[0]} to {_PATCHES[-1]}")
        if self.steps is not None and self.steps < 0:
            raise OptionError(f"--steps is {self.steps}; give 0 or more")
        if self.consistency is not None and not 0 <= self.consistency <= _MOST_CONSISTENCY:
            raise OptionError(f"--consistency is {self.consistency:g}; give a weight from 0 to {_MOST_CONSISTENCY}")
        find_device(self.device)

    @property
    def settings(self) -> Preset:
        """The preset with the user's changes."""
        changes: dict[str, Any] = {"patch": self.patch, "steps": self.steps, "consistency": self.consistency}
        return replace(PRESETS[self.preset.lower()], **{key: each for key, each in changes.items() if each is not None})

    def reaches(self, series: Series, day: int) -> bool:
        return bool(series.days[0] <= day <= series.days[-1])

    def tiling(self, series: Series) -> Tiling:
        (held, fitting), preset = series.cubes, self.settings
        weights = 36 * preset.patch**4  # of both networks, nearly all in their transitions
        examples = 42 * series.bands * min(series.window.area, self.most_pixels)
        training = 5 * weights + self.threads * (2 * weights + _PART_BYTES * preset.width)
        return Tiling(
            cell_side(series.bands),
            preset.patch,
            series.bands * (16 * series.most_neighbours + 300) + 1500,
            fit_bytes=series.block_bytes * fitting + examples + training,
            held_bytes=TORCH_BYTES + series.block_bytes * held,
            date_bytes=weights + series.block_bytes * 4,
        )

    @property
    def threads(self) -> int:
        """For training, which has no use for more than a step has parts."""
        return min(self.workers, math.ceil(self.settings.batch / self.settings.part))

    @property
    def most_pixels(self) -> int:
        return _COMPACT_PIXELS if self.settings.improved else _PAPER_PIXELS

    def fit(self, series: Series, days: tuple[int, ...]) -> "_Fitted":
        if not series.timeline:
            raise OptionError("stfmlp needs coarse images; give --coarse, or use --method auto")
        return _Fitted(self, series, Layers(series, days))


@dataclass(frozen=True)
class _Fitted:
    method: StfMLP
    series: Series
    layers: Layers

    @property
    def prepare(self) -> Preparation:
        return self.layers.details

    def at(self, day: int) -> Prediction:
        method, series, layers, preset = self.method, self.series, self.layers, self.method.settings
        # Past the last image with data, that image stands on both sides.
        places = layers.days.searchsorted(day, "right") - 1, layers.days.searchsorted(day)
        pair = np.clip(places, 0, len(layers.days) - 1).tolist()
        assert layers.partners is not None
        coarse = np.stack([layers.partners[pair[0]], layers.coarse(day), layers.partners[pair[1]]])
        coarse = filled(coarse.reshape(-1, *coarse.shape[2:])).reshape(coarse.shape)
        surfaces = np.vstack([layers.details.surfaces[pair], series.blocks.through(coarse)])
        # The paper's networks see reflectance: the values over the power of ten above them.
        centre, spread = layers.units
        unit = 10 ** np.ceil(np.log10((abs(centre) + spread).max()))
        gain, offset = np.array((1, 0) if preset.improved else (spread / unit, centre / unit), np.float32)
        images = Images(series.blocks, layers.units, pair, surfaces, gain, offset)
        bounds = layers.bounds(coarse[1])
        if pair[0] == pair[1]:
            return Prediction(images, None, preset, np.ones(coarse.shape[2:], np.float32), bounds)
        with seeded(method.seed), device_memory(SMALLER):
            networks = Networks(series.bands, preset).to(find_device(method.device))
        if preset.steps != 0:
            method.train_networks(networks, self._examples(images), preset, method.seed, method.threads)
        networks.requires_grad_(False)
        return Prediction(
            images, networks, preset, _alpha(np.diff(coarse * images.gain, axis=0), local=preset.improved), bounds
        )

    def _examples(self, images: Images) -> list[Example]:
        """The whole scene, or else those parts of it that both fine images show best."""
        series, patch = self.series, self.method.settings.patch
        windows = [window for row in series.window.split(patch * (240 // patch)) for window in row]
        shares = self.layers.shares[images.pair].min(axis=0)
        windows.sort(key=lambda window: (-round(shares[series.blocks.under(window).slices].mean(), 1), hash(window)))
        examples = []
        for window in windows[: max(self.method.most_pixels * len(windows) // series.window.area, 1)]:
            details, rejected = self.prepare(stack := series.stack(self.layers.days.tolist(), window), window)
            known = ~np.isnan(stack[images.pair].sum(axis=0)) & ~rejected[images.pair].any(axis=0)
            examples.append(Example(images.of(details, window), known))
        return examples


def _alpha(changes: Array, *, local: bool) -> Array:
    """For each block, the weight of the forward prediction: the less an interval has changed, the more it counts."""
    if local:
        early, late = box_mean(box_mean(abs(changes).mean(axis=1)), 2) + 1e-6
    else:
        early, late = np.broadcast_to(abs(changes.mean(axis=(1, 2, 3)))[:, None, None], (2, *changes.shape[2:])) + 1e-9
        if abs(late - early).max() > _THRESHOLD:
            early, late = early > late, late > early
    return np.asarray(late / (early + late), np.float32)
