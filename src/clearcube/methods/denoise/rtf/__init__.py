"""Junk bands restored by a regression tree field that learns from the cube's own clean bands. See docs/bands.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import ClassVar

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.methods.contract import Input, Model, Tiling
from clearcube.methods.denoise.junk import BandRestorer, Refiner, Sample
from clearcube.methods.denoise.junk.leftovers import Run
from clearcube.methods.denoise.rtf.model import LOSSES, OFFSETS, Field, train
from clearcube.ops.filters import box_mean
from clearcube.ops.subspace import mix
from clearcube.raster import Array
from clearcube.raster.bands import Bands

_MOST_DEPTH = 10
_REHEARSALS = 6
_PATCHES, _SIDE = 15, 24  # from each rehearsal
_MOST_GAIN = 4
_TRIAL_PIXELS = 20_000
_LONGEST_RUN, _GUIDES = 12, 32


@dataclass(frozen=True)
class Rtf:
    physical: ClassVar = False
    bands: Bands | None = None
    guides: Bands | None = None
    depth: int = 4
    connectivity: int = 8
    loss: str = "psnr"

    def __post_init__(self) -> None:
        if self.depth not in range(1, _MOST_DEPTH + 1):
            raise OptionError(f"--depth is {self.depth}; give a whole number from 1 to {_MOST_DEPTH}")
        for option, value, choices in (
            ("connectivity", self.connectivity, OFFSETS),
            ("loss", self.loss.lower(), LOSSES),
        ):
            if value not in choices:
                raise OptionError(f"--{option} is {value!r}; choose from: {', '.join(map(str, choices))}")

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        return self._restorer(inputs[0].name).tiling(inputs)

    def fit(self, inputs: Sequence[Input]) -> Model:
        return self._restorer(inputs[0].name).fit(inputs)

    def _restorer(self, name: str) -> BandRestorer:
        learn = partial(_learn, name, self.depth, self.connectivity, self.loss.lower())
        return BandRestorer(self.bands, self.guides, learn)


@dataclass(frozen=True)
class FieldRefiner:
    field: Field
    runs: list[Run]
    spreads: Array
    """Of all bands."""
    trust: Array
    """For each junk band, the share of the field's estimate that is kept."""

    def __call__(self, leftovers: Array, cube: Array, usable: Array) -> Array:
        signal = np.zeros_like(leftovers)
        for run in self.runs:
            for member, (basis, cues) in zip(run.members, _channels(run, leftovers, cube, self.spreads), strict=True):
                signal[member] = self.field(basis[:, None], cues[:, None])[0] * self.trust[member]
        return signal


def no_signal(leftovers: Array, cube: Array, usable: Array) -> Array:
    """The refiner for leftovers that are only noise, which leaves the regression alone."""
    return np.zeros_like(leftovers)


def _channels(run: Run, leftovers: Array, cube: Array, spreads: Array) -> Iterator[tuple[Array, Array]]:
    """Each band's basis and cues. The basis holds the leftover, pooled over the run, and simple estimates."""

    def wide(images: Array) -> Array:
        return box_mean(box_mean(images), 2)

    guide = cube[run.guides[:2]].mean(axis=0) / spreads[run.guides[:2]].mean()
    relief = guide - wide(guide)
    roughness = wide(relief**2)
    joint = mix(run.axes * (run.power / (run.power + 1)) @ run.axes.T, leftovers[run.members])
    pooled = mix(run.axes * (run.power / (run.power + 0.05)) @ run.axes.T, leftovers[run.members])
    for pixelwise, shared in zip(joint, pooled, strict=True):
        smooth = wide(shared)
        guided = relief * wide(wide(relief * shared) / (roughness + 1e-4))
        basis = [shared, pixelwise, smooth, guided]
        energies = box_mean(box_mean(box_mean(shared) ** 2)), wide(wide(shared**2))
        yield np.array(basis), np.array([*energies, box_mean(shared), guide, roughness])


def _learn(name: str, depth: int, connectivity: int, loss: str, sample: Sample) -> Refiner:
    if len(sample.clean) < 2:
        raise InputError(f"{name}: rtf needs two clean bands to learn from; name more --guides, or use --method auto")
    random, spreads = np.random.default_rng(0), sample.cubes.std(axis=(0, 2, 3)) + 1e-6
    runs = sorted((run for run in sample.runs if len(run.power)), key=lambda run: -run.power.sum())
    if not runs:
        return no_signal
    examples: list[tuple[Array, Array, Array]] = []
    for turn in range(_REHEARSALS):
        run = runs[turn * len(runs) // _REHEARSALS]
        examples += _patches(*_rehearsal(sample, run, spreads, random), random)
    basis, cues, truth = (np.stack(part, axis=-3) for part in zip(*examples, strict=True))
    images = truth.reshape(_REHEARSALS, -1)  # a band has one PSNR, in which its flat patches count for little
    field = train(basis, cues, images, depth, connectivity, LOSSES[loss])
    refiner = FieldRefiner(field, runs, spreads, np.ones(len(sample.junk), np.float32))
    return replace(refiner, trust=_trust(refiner, sample, random))


def _trust(refiner: FieldRefiner, sample: Sample, random: np.random.Generator) -> Array:
    """The gains that minimise Stein's unbiased estimate of the error, as no rehearsal is quite like the real band."""
    gained, power = np.zeros((2, len(sample.junk)))
    windows = zip(sample.leftovers, sample.cubes, sample.usable, strict=True)
    for leftovers, cube, usable in islice(windows, max(_TRIAL_PIXELS // sample.usable[0].size, 1)):
        nudge = random.choice(np.array([-0.3, 0.3], np.float32), leftovers.shape) * usable
        plain, nudged = (refiner(leftovers * usable + shift, cube, usable) for shift in (0, nudge))
        gained += (leftovers * usable * plain - nudge * (nudged - plain) / 0.3**2).sum(axis=(1, 2))
        power += (plain**2).sum(axis=(1, 2))
    trust: Array = (gained / (power + 1e-9)).clip(0, 1)
    return trust


def _rehearsal(sample: Sample, run: Run, spreads: Array, random: np.random.Generator) -> tuple[Sample, Array]:
    """The same job on clean bands near the run, with noise added, and that noise.

    Its level leaves them about as much signal of their own, above the noise, as the run has.
    """
    clean, length = np.array(sample.clean), min(len(run.members), _LONGEST_RUN, len(sample.clean) // 2)
    distance = abs(sample.places[clean[: len(clean) - length + 1]] - sample.places[sample.junk[run.members[0]]])
    start = random.choice(len(distance), p=1 / (distance + 5) / (1 / (distance + 5)).sum())
    near = np.sort(np.argsort(abs(np.arange(len(clean)) - start), kind="stable")[: length + _GUIDES])
    chosen = (near >= start) & (near < start + length)
    junk, guides = np.flatnonzero(chosen).tolist(), np.flatnonzero(~chosen).tolist()
    cubes, places = sample.cubes[:, clean[near]], sample.places[clean[near]]
    noise = random.standard_normal(cubes[:, junk].shape, np.float32)
    signal = np.sqrt(sample.regression.explained[run.members] + run.own_variance + 1e-4)
    truth = cubes[:, junk] * (random.choice(signal, length) / spreads[clean[near][junk]])[:, None, None]
    for last in (False, True):
        cubes[:, junk] = truth + noise
        mock = Sample.of(cubes, sample.usable, places, junk, guides)
        wanted, own = run.own_variance.mean(), np.hstack([each.own_variance for each in mock.runs]).mean()
        gain = np.sqrt((wanted + 0.05) / (own + 0.005))
        if last or 0.6 < gain < 1.6:
            break
        truth *= gain.clip(0.3, _MOST_GAIN)
        # Clean bands may be too predictable for that. Then a clean band, turned round, stands in for the rest.
        stranger = cubes[:, random.choice(guides), None, ::-1, ::-1] * mock.usable[:, None, ::-1, ::-1]
        truth += stranger / (stranger.std() + 1e-6) * np.sqrt(max(wanted - own * _MOST_GAIN**2, 0))
    return mock, noise


def _patches(mock: Sample, noise: Array, random: np.random.Generator) -> Iterator[tuple[Array, Array, Array]]:
    """The basis, the cues and the truth, for one band in each."""
    spreads, shape = mock.cubes.std(axis=(0, 2, 3)) + 1e-6, mock.usable.shape
    for place in random.choice(np.flatnonzero(mock.usable), _PATCHES):
        window, *centre = np.unravel_index(place, shape)
        top, left = np.clip(np.subtract(centre, _SIDE // 2), 0, np.maximum(np.subtract(shape[1:], _SIDE), 0))
        patch = np.s_[window, ..., top : top + _SIDE, left : left + _SIDE]
        run, leftovers = mock.runs[random.integers(len(mock.runs))], mock.leftovers[patch] * mock.usable[patch]
        pick = int(random.integers(len(run.members)))
        basis, cues = next(islice(_channels(run, leftovers, mock.cubes[patch], spreads), pick, None))
        yield basis, cues, (leftovers - noise[patch] * mock.usable[patch])[run.members[pick]]
