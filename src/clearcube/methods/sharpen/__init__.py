"""Methods that give a scene the pixels of a finer image, its guide. Their inputs are the guide and then the scene."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from clearcube.errors import InputError
from clearcube.methods.contract import Input, Model, Tiling
from clearcube.methods.sharpen.pairs import Pair, Pairing, sample_pairs
from clearcube.methods.sharpen.registration import MOST_SHIFT, Lag, best_lag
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
    own_guide: bool = False
    """Whether both come from one product."""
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

    def sample(self, inputs: Sequence[Input]) -> tuple[Pairing, list[Pair], Lag | None]:
        """With their shift in whole pixels. A product's own guide may show none, as on the open sea."""
        guide, scene = inputs
        pairing, pairs = sample_pairs(guide, scene, self.placed(inputs), physical=self.physical)
        if (lag := best_lag(pairs)) is None and not self.own_guide:
            raise InputError(
                f"{guide.name}: has nothing in common with {scene.name}; give a guide of the same ground, "
                f"registered to within {MOST_SHIFT} of the scene's pixels, or use upscale"
            )
        return pairing, pairs, lag

    def cells(self, inputs: Sequence[Input], reach: int, pixel_bytes: int) -> Tiling:
        """`reach` is in the scene's pixels. Cells are large against it, as far as their results allow."""
        ratio, (guides, bands) = max(self.placed(inputs).ratio), (each.shape[0] for each in inputs)
        cell, halo = 512, 2 * round(reach * ratio / 2)  # even, so that all cells share one chessboard
        while cell > 64 and (bands + 2 * guides) * cell**2 > _CELL_SAMPLES:
            cell //= 2
        pixel_bytes += 30 * guides + round(40 * bands / ratio**2)
        return Tiling(cell, halo, pixel_bytes, fit_bytes=192 * 2**20, fine_bytes=10 * bands)
