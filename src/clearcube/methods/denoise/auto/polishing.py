"""A small network's second look at the filtered components. It knows what ground looks like, which no group does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clearcube.methods.runtime import Runner, runner
from clearcube.ops.spatial_noise import adjacent_correlation
from clearcube.raster import Array
from clearcube.weights import Weights

_KIND = "clearcube.methods.denoise.auto.network:PolishingNetwork"
_STRONGEST = 6  # components. On weaker ones it loses about as often as it gains


@dataclass(frozen=True)
class Polisher:
    network: Runner
    channels: int

    @classmethod
    def of(cls, weights: Weights) -> "Polisher":
        return cls(runner(_KIND, weights, "cpu"), weights.config["channels"])

    def __call__(self, filtered: Array, components: Array, level: Array, correlation: Array) -> None:
        """Correct in place what `filter_patches` made of the other arguments."""
        deviation, (rows, columns) = np.sqrt(level), level.shape
        for some, arguments in inputs(
            filtered[:_STRONGEST], components[:_STRONGEST], deviation, correlation, self.channels
        ):
            (errors,) = self.network("forward", *arguments)
            filtered[some] += errors[0, : len(some), :rows, :columns] * deviation


def inputs(
    filtered: Array, components: Array, deviation: Array, correlation: Array, channels: int
) -> Iterator[tuple[Array, list[Array]]]:
    """A few components at a time, of those that the filter changed, and the network's arguments for them.

    Those are what it kept, with the strongest component as a guide; what it removed, in deviations, with the
    correlation of adjacent pixels as an image; and the deviation's inverse.
    """
    rows, columns = deviation.shape
    changed = np.flatnonzero((filtered != components).any(axis=(1, 2)))
    guide, inverse = filtered[0].copy(), (deviation > 0) / np.maximum(deviation, 1e-6)
    for some in np.split(changed, range(channels, len(changed), channels)) if len(changed) else ():
        stack = np.zeros((1, 2 * channels + 3, rows + rows % 2, columns + columns % 2), np.float32)
        kept, removed, scale = np.split(stack[0, :, :rows, :columns], [channels + 1, -1])
        kept[: len(some)], kept[-1], scale[0] = filtered[some], guide, inverse
        removed[: len(some)] = (components[some] - kept[: len(some)]) * inverse
        removed[-1] = adjacent_correlation(correlation)
        stack[:, :, rows:], stack[..., columns:] = stack[:, :, rows - 1 : rows], stack[..., columns - 1 : columns]
        yield some, np.split(stack, [channels + 1, -1], axis=1)
