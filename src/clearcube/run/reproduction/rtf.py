"""The experiment of the paper on regression tree fields: three noisy bands, against a field without trees."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import numpy as np

from clearcube.errors import InputError, band_number
from clearcube.raster import Array
from clearcube.raster.scene import Scene
from clearcube.raster.window import Window
from clearcube.run.reproduction import Paper, centre
from clearcube.run.reproduction.tables import Reproduction, Row
from clearcube.sources.scenes import load
from clearcube.sources.types import Source

_BANDS, _NOISY, _SIDE = 126, (4, 26, 78), 200  # of Purdue Campus, and from 1
_REAL, _GUIDE = 63, 65
_LEAST_BANDS = 16  # with fewer, two of the noisy bands would be one
_PEAK = 255
_DEVIATIONS = (5, 25)  # the paper's "variance 25", read as it stands and as such papers usually mean it


@dataclass(frozen=True)
class Experiment(Paper):
    method: ClassVar = "rtf"
    out: Path | None = None

    def run(self, data: Source) -> Reproduction:
        trees = {"method": "rtf", "preset": self.preset, **self.typed_settings(depth=int, connectivity=int, loss=str)}
        fields = {"fixed field": trees | {"depth": 1}, "rtf": trees}
        truth, numbers = _stretched(scene := load(data))
        notes = [
            "The paper's table is lost. Its text has rtf 0.7 to 1.1 dB above BM3D and a fixed field, on Purdue Campus.",
            "Its fixed field is Zhong and Wang's. Ours is a tree field of depth 1.",
            *self._real_noise(data, scene, trees),
        ]
        bands = [max(round(band * len(truth) / _BANDS) - 1, 1) for band in _NOISY]
        columns, random, tables = [f"band {numbers[band]}" for band in bands], np.random.default_rng(self.seed), {}

        def psnr(cube: Array) -> Array:
            return np.array([self.jobs.score(cube[band], truth[band], peak=_PEAK).psnr for band in bands])

        for done, deviation in enumerate(_DEVIATIONS, 1):
            noisy = truth.copy()
            noisy[bands] += random.normal(0, deviation, truth[bands].shape)
            rows = {"noisy": psnr(noisy)}
            for name, options in fields.items():
                rows[name] = psnr(self.jobs.denoise(noisy, bands=bands, **options, **self.budget))
            rows["rtf less fixed field"] = rows["rtf"] - rows["fixed field"]
            tables[f"PSNR, deviation {deviation}"] = {
                name: Row({**dict(zip(columns, row.tolist(), strict=True)), "mean": fmean(row)})
                for name, row in rows.items()
            }
            self.report(done, len(_DEVIATIONS))
        return Reproduction(Path(scene.name).name, tables, notes)

    def _real_noise(self, data: Source, scene: Scene, options: dict[str, Any]) -> list[str]:
        """It has no truth, so the paper shows only pictures."""
        if self.out is None:
            return []
        if len(scene.profile.bands) != _BANDS:
            raise InputError(f"{scene.name}: has not Purdue Campus's {_BANDS} bands, which --out is for; leave it out")
        part = {"window": centre(scene, _SIDE, _SIDE), "bands": [_REAL - 1], "guides": [_GUIDE - 1]}
        self.jobs.denoise(data, self.out, overwrite=self.overwrite, **part, **options, **self.budget)
        return [f"{self.out} has band {band_number(_REAL - 1)} restored from band {band_number(_GUIDE - 1)} alone."]


def _stretched(scene: Scene) -> tuple[Array, list[int]]:
    """The middle of the scene with each band that varies in 0..255, and those bands' numbers."""
    left, top, columns, rows = centre(scene, _SIDE, _SIDE)
    cube = scene.floats(Window(top, left, top + rows, left + columns)).astype(np.float32)
    low, high = (extreme.reduce(cube, axis=(1, 2), keepdims=True) for extreme in (np.fmin, np.fmax))
    if len(live := np.flatnonzero(high > low)) < _LEAST_BANDS:
        raise InputError(f"{scene.name}: has {len(live)} bands that vary; give a cube with {_LEAST_BANDS} or more")
    return (cube[live] - low[live]) * (_PEAK / (high - low)[live]), list(map(band_number, live))
