"""Methods that make pixels smaller."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

from clearcube.errors import InputError, OptionError
from clearcube.methods.contract import Tiling
from clearcube.methods.runtime import Runner, runner
from clearcube.weights import Weights

SCALES = (2, 3, 4, 6, 8)
MTF_RANGE = (0.05, 0.9)
_CELL_SAMPLES = 2**24  # of one cell's result


def check_scale(scale: int, scales: Sequence[int] = SCALES) -> None:
    if not isinstance(scale, Integral) or scale not in SCALES:
        raise OptionError(f"--scale is {scale!r}; choose from: {', '.join(map(str, SCALES))}")
    if scale not in scales:
        taken = ", ".join(map(str, scales))
        raise OptionError(f"--scale is {scale}, and this method takes {taken}; use --method auto, which takes it")


def check_mtf(mtf: float | None) -> None:
    if mtf is not None and not MTF_RANGE[0] <= mtf <= MTF_RANGE[1]:
        raise OptionError(
            f"--mtf is {mtf:g}; give the transfer at the Nyquist frequency, from {MTF_RANGE[0]} to {MTF_RANGE[1]}"
        )


@dataclass(frozen=True)
class Upscaler:
    physical: ClassVar = False
    scales: ClassVar[Sequence[int]] = SCALES
    caution: ClassVar[str | None] = None
    """What a report must say of its results."""
    scale: int

    def __post_init__(self) -> None:
        check_scale(self.scale, self.scales)
        object.__setattr__(self, "scale", int(self.scale))  # a NumPy integer would overflow, or not go into JSON

    def cells(self, bands: int, halo: int, pixel_bytes: int, largest: int = 256) -> Tiling:
        """As large as their results allow. Their sides are powers of 2, as GeoTIFF's blocks are."""
        cell = largest
        while cell > 16 and bands * (cell * self.scale) ** 2 > _CELL_SAMPLES:
            cell //= 2
        return Tiling(cell, halo, pixel_bytes, scale=self.scale, fine_bytes=6 * bands)


@dataclass(frozen=True)
class TrainedUpscaler(Upscaler):
    kind: ClassVar[str]
    """Its network's class, as "module:Class"."""
    graphs: ClassVar[Sequence[str]]
    """The methods of that which it calls."""
    sizes: ClassVar[Sequence[str]] = ()
    """What it reads from the weights' configuration."""
    weights: Weights
    device: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (trained := self.weights.config.get("scale")) != self.scale:
            raise InputError(
                f"{self.weights.name}: was trained for --scale {trained}, not {self.scale}; "
                "pass that scale, or train weights for this one"
            )
        if not self.weights.config.keys() >= set(self.sizes):
            raise InputError(
                f"{self.weights.name}: its tensors do not fit the network that it describes; train it again"
            )
        if self.weights.graphs and not self.weights.graphs.keys() >= set(self.graphs):
            raise InputError(f"{self.weights.name}: its ONNX graph is damaged; copy or train it again")
        self.network  # noqa: B018 (weights or a device that cannot be used are refused before any work)

    @property
    def network(self) -> Runner:
        return runner(self.kind, self.weights, self.device)
