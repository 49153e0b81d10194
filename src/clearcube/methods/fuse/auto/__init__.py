"""The default fusion. docs/fuse.md describes it step by step."""

from dataclasses import dataclass

from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import cell_side
from clearcube.methods.fuse.auto.fitted import Fitted
from clearcube.methods.fuse.auto.prediction import HALO
from clearcube.methods.fuse.layers import Layers
from clearcube.methods.fuse.series import Series


@dataclass(frozen=True)
class AutoFuser:
    """Krige the fine images' detail in time, and correct it by what the coarse images reliably show."""

    uncertainty: bool = False

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("fused", "uncertainty", "quality") if self.uncertainty else ("fused",)

    def reaches(self, series: Series, day: int) -> bool:
        return True

    def tiling(self, series: Series) -> Tiling:
        held, fitting = series.cubes
        return Tiling(
            cell_side(series.bands),
            HALO,
            series.bands * (16 * series.most_neighbours + 70),
            fit_bytes=series.block_bytes * fitting,
            held_bytes=series.block_bytes * held,
            date_bytes=series.block_bytes * 5,
        )

    def fit(self, series: Series, days: tuple[int, ...]) -> Fitted:
        return Fitted(Layers(series, days), self.uncertainty)
