"""The field's inputs, and its training on clean bands of the same cube to which noise is added."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from clearcube.methods.denoise.junk.residuals import Run
from clearcube.methods.denoise.junk.sample import Sample
from clearcube.methods.denoise.rtf.model import LOSSES, Field, train
from clearcube.ops.filters import box_mean
from clearcube.ops.subspace import mix
from clearcube.raster import Array

_SIMULATIONS = 6
_PATCHES, _SIDE = 15, 24  # from each simulation
_MOST_GAIN = 4
_RISK_PIXELS = 20_000
_LONGEST_RUN, _GUIDES = 12, 32
_FAINT = 0.002  # of the noise variance: the signal that a residual is taken to hold where none can be measured
_LEAST_SCALE = 0.1


@dataclass(frozen=True)
class FieldRefiner:
    field: Field
    runs: list[Run]
    spreads: Array
    """Of all bands."""
    scales: Array
    """For each junk band, the share of the field's estimate that is kept."""

    def __call__(self, residuals: Array, cube: Array, usable: Array) -> Array:
        signal = np.zeros_like(residuals)
        for run in self.runs:
            for member, (basis, features) in zip(run.members, _inputs(run, residuals, cube, self.spreads), strict=True):
                signal[member] = self.field(basis[:, None], features[:, None])[0] * self.scales[member]
        return signal


def learn(depth: int, connectivity: int, loss: str, sample: Sample) -> FieldRefiner:
    random, spreads = np.random.default_rng(0), sample.cubes.std(axis=(0, 2, 3)) + 1e-6
    runs = sorted(sample.runs, key=lambda run: -run.power.sum())
    examples: list[tuple[Array, Array, Array]] = []
    for turn in range(_SIMULATIONS):
        run = runs[turn * len(runs) // _SIMULATIONS]
        examples += _patches(*_simulated(sample, run, spreads, random), random)
    basis, features, truth = (np.stack(part, axis=-3) for part in zip(*examples, strict=True))
    images = truth.reshape(_SIMULATIONS, -1)  # a band has one PSNR, in which its flat patches count for little
    field = train(basis, features, images, depth, connectivity, LOSSES[loss])
    refiner = FieldRefiner(field, runs, spreads, np.ones(len(sample.junk), np.float32))
    return refiner if sample.plain else replace(refiner, scales=_scales(refiner, sample, random))


def _inputs(run: Run, residuals: Array, cube: Array, spreads: Array) -> Iterator[tuple[Array, Array]]:
    """Each band's basis and features. The basis holds the residual, simple estimates of it, and the guides."""

    def wide(images: Array) -> Array:
        return box_mean(box_mean(images), 2)

    nearest = run.guides[[0, min(1, len(run.guides) - 1)]]
    guides = cube[nearest] / spreads[nearest, None, None]
    guide = guides.mean(axis=0)
    detail = guide - wide(guide)
    roughness = wide(detail**2)
    signal = (run.axes * run.power) @ run.axes.T + _FAINT * np.eye(len(run.members))
    joint, pooled = (
        mix(np.linalg.solve(signal + noise * np.eye(len(signal)), signal).astype(np.float32), residuals[run.members])
        for noise in (1, 0.05)
    )
    for pixelwise, shared, power in zip(joint, pooled, signal.diagonal(), strict=True):
        guided = detail * wide(wide(detail * shared) / (roughness + 1e-4))
        basis = [shared, pixelwise, wide(shared), guided, *(guides * min(float(power), 1))]
        energies = box_mean(box_mean(box_mean(shared) ** 2)), wide(wide(shared**2))
        yield np.array(basis), np.array([*energies, box_mean(shared), guide, roughness])


def _scales(refiner: FieldRefiner, sample: Sample, random: np.random.Generator) -> Array:
    """The gains that minimise Stein's unbiased estimate of the error, as no simulation is quite like the real band."""
    gained, power = np.zeros((2, len(sample.junk)))
    windows = zip(sample.residuals, sample.cubes, sample.usable, strict=True)
    for residuals, cube, usable in islice(windows, max(_RISK_PIXELS // sample.usable[0].size, 1)):
        nudge = random.choice(np.array([-0.3, 0.3], np.float32), residuals.shape) * usable
        plain, nudged = (refiner(residuals * usable + shift, cube, usable) for shift in (0, nudge))
        gained += (residuals * usable * plain - nudge * (nudged - plain) / 0.3**2).sum(axis=(1, 2))
        power += (plain**2).sum(axis=(1, 2))
    # That estimate has a deviation of a few times 1 / sqrt(power), so a faint output is shrunk.
    scales: Array = (gained / (power + 10)).clip(_LEAST_SCALE, 1)
    return scales


def _simulated(sample: Sample, run: Run, spreads: Array, random: np.random.Generator) -> tuple[Sample, Array]:
    """The same job on clean bands near the run, with noise added, and that noise.

    Its level leaves them about as much signal of their own, above the noise, as the run has.
    """
    clean = np.array(sample.clean * (2 if len(sample.clean) == 1 else 1))  # a lone guide also plays the junk band
    length = min(len(run.members), _LONGEST_RUN, len(clean) // 2)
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
        simulated = Sample.of(cubes, sample.usable, places, junk, guides, plain=sample.plain)
        wanted, own = run.own_variance.mean(), simulated.own_variance.mean()
        gain = np.sqrt((wanted + 0.005) / (own + 0.005))
        if last or 0.6 < gain < 1.6:
            break
        truth *= gain.clip(0.3, _MOST_GAIN)
        # Clean bands may be too predictable for that. Then a clean band, turned round, stands in for the rest.
        unrelated = cubes[:, random.choice(guides), None, ::-1, ::-1] * simulated.usable[:, None, ::-1, ::-1]
        truth += unrelated / (unrelated.std() + 1e-6) * np.sqrt(max(wanted - own * _MOST_GAIN**2, 0))
    return simulated, noise


def _patches(sample: Sample, noise: Array, random: np.random.Generator) -> Iterator[tuple[Array, Array, Array]]:
    """The basis, the features and the truth, for one band in each."""
    spreads, shape = sample.cubes.std(axis=(0, 2, 3)) + 1e-6, sample.usable.shape
    for place in random.choice(np.flatnonzero(sample.usable), _PATCHES):
        window, *centre = np.unravel_index(place, shape)
        top, left = np.clip(np.subtract(centre, _SIDE // 2), 0, np.maximum(np.subtract(shape[1:], _SIDE), 0))
        patch = np.s_[window, ..., top : top + _SIDE, left : left + _SIDE]
        run, residuals = sample.runs[random.integers(len(sample.runs))], sample.residuals[patch] * sample.usable[patch]
        pick = int(random.integers(len(run.members)))
        basis, features = next(islice(_inputs(run, residuals, sample.cubes[patch], spreads), pick, None))
        yield basis, features, (residuals - noise[patch] * sample.usable[patch])[run.members[pick]]
