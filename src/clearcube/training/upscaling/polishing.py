"""The task of the denoiser's network: the patch filter's errors, on components to which noise was added."""

import zlib
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from clearcube.methods.denoise.auto.network import PolishingNetwork
from clearcube.methods.denoise.auto.polishing import inputs
from clearcube.methods.networks import mixed_precision
from clearcube.ops.filters import sum_of_three
from clearcube.ops.patches import filter_patches
from clearcube.ops.subspace import mix
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.training.gradients import Batch
from clearcube.training.optimisers import Soap
from clearcube.training.upscaling import Preset, UpscalingTask
from clearcube.training.upscaling.patches import Augmentation, Patches

_SIDE, _CELL = 64, 160
_LEVELS = 0.25, 16  # the noise's deviation in each band, in contrasts
_MIXED, _CORRELATED = 0.35, 0.4  # shares of the windows
_MOST_COMPONENTS = 18


class Task(UpscalingTask):
    kind = PolishingNetwork
    optimiser = Soap
    growth = 6
    presets: ClassVar = {"compact": Preset({"channels": 3, "width": 32, "blocks": 2}, {"batch": 24}, 0.005)}
    network: PolishingNetwork

    def prepare(self, windows: Array) -> list[Array]:
        """Each crop holds the network's arguments, and then its aims."""
        units = Units.of(windows)
        cubes = [units.apply(window)[units.varies] for window in windows if units.varies.any()]
        cubes += [cube[:, ::2, ::2] for cube in cubes]  # a satellite's pixels differ more than a photograph's
        cells = (cell for cube in cubes for row in _cut(cube, 1) for cell in _cut(row, 2))
        return [crop for cell in cells for crop in _examples(cell, self.network.channels)]

    def batches(self, random: np.random.Generator, step: int) -> list[Batch]:
        counts = self.micro_batches(self.settings["batch"], 8)
        return [self.training.draw(random, count, self._images, _SIDE, Augmentation()) for count in counts]

    def losses(self, *batch: Tensor) -> list[Tensor]:
        return [(self._errors(self.training.cut(_SIDE, *batch))[1] + 1e-4).sqrt().mean()]

    def errors(self, patches: Patches, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """They are the filter's, and what the network leaves of them."""
        return self._errors(self.held_out(patches, random, 8, self._images, _SIDE))

    def calibration(self) -> list[Tensor]:
        return self._parts(self.held_out(self.training, np.random.default_rng(0), 128, self._images, _SIDE))[:-1]

    @property
    def _images(self) -> int:
        return 3 * self.network.channels + 3

    def _parts(self, patches: Tensor) -> list[Tensor]:
        channels = self.network.channels
        return list(torch.split(patches, [channels + 1, channels + 1, 1, channels], dim=1))

    def _errors(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        *arguments, aims = self._parts(patches)
        with mixed_precision(self.device):
            predicted = self.network(*arguments) * (aims != 0)  # spare channels have no aim
        return aims.square().mean(dim=(1, 2, 3)), (predicted - aims).square().mean(dim=(1, 2, 3))


def _cut(cube: Array, axis: int) -> list[Array]:
    return np.array_split(cube, max(round(cube.shape[axis] / _CELL), 1), axis)


def _examples(cube: Array, channels: int) -> Iterator[Array]:
    random = np.random.default_rng(zlib.crc32(cube.tobytes()))
    clean = _components(cube, random)
    noise, correlation = _noise(clean.shape, random)
    deviation = np.exp(random.normal(0, 0.08)) * np.ones(clean.shape[1:], np.float32)  # it is never known exactly
    noisy = clean + noise
    filtered = filter_patches(noisy, deviation**2, correlation)
    for some, arguments in inputs(filtered, noisy, deviation, correlation, channels):
        images = np.hstack(arguments)[0, :, : clean.shape[1], : clean.shape[2]]
        aims = np.zeros_like(images[:channels])
        aims[: len(some)] = (clean - filtered)[some] / deviation
        yield np.vstack([images, aims])


def _components(cube: Array, random: np.random.Generator) -> Array:
    """Its principal components, in deviations of a random noise. Few bands may stand for a cube of many materials."""
    cube = cube - cube.mean(axis=(1, 2), keepdims=True)
    if len(cube) <= 4 and random.random() < _MIXED:
        spread, materials = cube.std() + 1e-6, random.integers(6, 60)
        flat = cube.reshape(len(cube), -1) / spread
        power, axes = np.linalg.eigh(flat @ flat.T / flat.shape[1])
        tastes = random.normal(0, 0.7, (materials, len(cube))) @ (axes / (power + 0.01) ** 0.25).T
        cube = np.tanh(mix(tastes / spread, cube) + random.normal(0, 0.7, (materials, 1, 1))) * spread
    elif random.random() < 0.2:
        cube = cube[random.permutation(len(cube))[: random.integers(1, 4)]]
    levels = np.exp(random.uniform(*np.log(_LEVELS)) + random.normal(0, 0.2, (len(cube), 1, 1)))
    cube = (cube - cube.mean(axis=(1, 2), keepdims=True)) / levels
    flat = cube.reshape(len(cube), -1)
    power, axes = np.linalg.eigh(flat @ flat.T / flat.shape[1])
    rank = len(cube) if len(cube) <= 4 else np.clip((power > 0.03).sum(), 1, _MOST_COMPONENTS)
    return mix(axes.T[::-1][:rank] * random.choice([-1, 1], (rank, 1)), cube).astype(np.float32)


def _noise(shape: tuple[int, ...], random: np.random.Generator) -> tuple[Array, Array]:
    """Of unit variance, white or as resampling leaves it, and its correlation by lag."""
    noise, lags = random.standard_normal(shape, np.float32), []
    shared = (random.random() < _CORRELATED) * random.uniform(-0.1, 0.45)
    for axis in (1, 2):
        beside = shared * random.uniform(0.6, 1.2)
        kernel = np.array([beside, 1, beside]) / np.sqrt(1 + 2 * beside**2)
        noise = np.float32(kernel[0]) * sum_of_three(noise, axis) + np.float32(kernel[1] - kernel[0]) * noise
        lags.append(np.convolve(kernel, kernel))
    return noise, np.outer(*lags)
