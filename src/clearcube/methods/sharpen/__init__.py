"""Methods that give a scene the pixels of a finer image, its guide. Their inputs are the guide and then the scene."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from clearcube.methods.contract import Input, Model, Tiling
from clearcube.methods.sharpen.pairs import Pair, Pairing, sample_pairs
from clearcube.methods.upscale import check_mtf
from clearcube.ops.observation import Placement

RATIOS = (1.5, 16)
_CELL_SAMPLES = 2**24  # of one cell's result


@dataclass(frozen=True)
class Sharpener(ABC):
    mtf: float | None = None
    """The scene's modulation transfer at its Nyquist frequency."""
    placement: Placement | None = None
    """Of the scene's pixels among the guide's. None says that both cover exactly the same ground."""
    follow_guide: bool = False
    """Where the two are shifted, whether the result lies as the guide does, and not as the scene."""
    physical: bool = True

    def __post_init__(self) -> None:
        check_mtf(self.mtf)

    @abstractmethod
    def tiling(self, inputs: Sequence[Input]) -> Tiling: ...

    @abstractmethod
    def fit(self, inputs: Sequence[Input]) -> Model: ...

    def placed(self, inputs: Sequence[Input]) -> Placement:
        return self.placement or Placement.spanning(inputs[0].shape, inputs[1].shape)

    def sample(self, inputs: Sequence[Input]) -> tuple[Pairing, list[Pair]]:
        return sample_pairs(inputs[0], inputs[1], self.placed(inputs), physical=self.physical)

    def cells(self, inputs: Sequence[Input], reach: int, pixel_bytes: int) -> Tiling:
        """`reach` is in the scene's pixels. Cells are large against it, as far as their results allow."""
        ratio, bands = max(self.placed(inputs).ratio), inputs[1].shape[0]
        cell, halo = 512, 2 * round(reach * ratio / 2)  # even, so that all cells share one chessboard
        while cell > 64 and bands * cell**2 > _CELL_SAMPLES:
            cell //= 2
        pixel_bytes += 12 * inputs[0].shape[0] + round(40 * bands / ratio**2)
        return Tiling(cell, halo, pixel_bytes, fit_bytes=300 * 2**20, fine_bytes=14 * bands)
