"""The default fusion. docs/fuse.md describes it step by step."""

from dataclasses import dataclass

from clearcube.methods.contract import Tiling
from clearcube.methods.fuse import cell_side
from clearcube.methods.fuse.auto.fitted import Fitted
from clearcube.methods.fuse.auto.prediction import HALO
from clearcube.methods.fuse.series import Series
from clearcube.raster import Array


@dataclass(frozen=True)
class AutoFuser:
    """Carry the fine images' detail through time, and correct it by what the coarse image reliably shows."""

    uncertainty: bool = False

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("fused", "uncertainty") if self.uncertainty else ("fused",)

    def reaches(self, days: Array, day: int) -> bool:
        return True

    def tiling(self, series: Series) -> Tiling:
        dates = len(series.days)
        return Tiling(
            cell_side(len(series.days), series.bands),
            HALO,
            series.bands * (18 * dates + 70),
            fit_bytes=series.block_bytes * (4 * dates + 50),
            held_bytes=series.block_bytes * 6 * dates,
            date_bytes=series.block_bytes * 5,
        )

    def fit(self, series: Series) -> Fitted:
        return Fitted(series, self.uncertainty)
