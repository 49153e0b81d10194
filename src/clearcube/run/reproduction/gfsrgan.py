"""GFSRGAN's experiment: both stages on DIV2K and Flickr2K, five ablation groups, and four test sets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.io.location import Location
from clearcube.io.photo import SUFFIXES
from clearcube.io.pretrained import lpips_heads, read_vgg
from clearcube.metrics import PerceptualScores
from clearcube.ops.sensor import Sensor
from clearcube.raster import Array
from clearcube.run.reproduction import folder_of
from clearcube.run.reproduction.tables import Reproduction, Row
from clearcube.run.reproduction.trainings import TrainedPaper, described
from clearcube.sources.scenes import load
from clearcube.sources.types import FilePath, Source
from clearcube.training.upscaling.dataset import gather
from clearcube.training.upscaling.gfsrgan import colours


class Group(NamedTuple):
    rcab: int
    gan: str | None
    """None for a group that ends with stage 1."""


GROUPS = {
    "baseline": Group(0, None),
    "rcab": Group(1, None),
    "gan": Group(0, "standard"),
    "rcab-gan": Group(1, "standard"),
    "gfsrgan": Group(1, "ralsgan"),
}
# From one group to another, the mean fall in LPIPS. These are the paper's only figures that survive.
FALLS = {
    ("baseline", "rcab"): 0.0147,
    ("gan", "rcab-gan"): 0.0370,
    ("rcab-gan", "gfsrgan"): 0.0312,
    ("baseline", "gfsrgan"): 0.1827,
}
_STEPS = 1_000_000, 400_000  # ESRGAN's, as the paper gives none
_TRAINING = {"DIV2K": "div2k", "Flickr2K": "flickr2k"}
_TESTS = {"Set5": r"set_?5\b", "Set14": r"set_?14\b", "BSD100": r"b(sds?)?100\b", "Urban100": r"urban100\b"}
_NO_ORIGINALS = re.compile(r"\b(lr\w*|bicubic|x\d|valid|test|srf [238]|gtmod\d+)\b")


@dataclass(frozen=True)
class Experiment(TrainedPaper):
    method: ClassVar = "gfsrgan"
    steps: int | None = None
    vgg: FilePath | None = None

    def run(self, data: Source) -> Reproduction:
        groups, folder = self._groups(), folder_of(data, "a folder for each data set")
        # What a later training would refuse is refused now, and not after days.
        last = self.trainer("", {"stage": 2})
        last.schedule(self.minutes, self.steps, None, self.seed)
        training, tests = (_photos(folder, sets) for sets in (_TRAINING, _TESTS))
        vgg, perceptual = None if self.vgg is None else str(self.vgg), self._lpips_network()
        last.task(self.seed, self.device, vgg)
        truths = {name: list(map(_truth, files)) for name, files in tests.items()}
        openers = [partial(load, file) for files in training.values() for file in files]
        (crops,) = gather([openers], self.scale, self.resources.memory, colours)
        facts, paths = described(list(training), crops), dict[str, Path]()
        for place, (name, (rcab, gan)) in enumerate(groups.items()):
            start = paths["rcab" if rcab else "baseline"] if gan else None
            settings = {"rcab": rcab, "stage": 2, "gan": gan} if gan else {"rcab": rcab, "stage": 1}
            trainer = self.trainer("" if place == len(groups) - 1 else name, settings, start)
            steps = _STEPS[bool(gan)] if self.steps is None else self.steps
            schedule = trainer.schedule(
                self.minutes, steps, trainer.preset.fine_tuning_rate if gan else None, self.seed
            )
            task, share = trainer.task(self.seed, self.device, vgg), self.resources.share(place, 1, len(groups))
            paths[name] = self.trained(trainer, task, schedule, facts, crops, share).path
        ways = {name: {"method": "gfsrgan", "weights": path, "device": self.device} for name, path in paths.items()}
        tables = {
            title: {
                name: self._row(images, options, perceptual)
                for name, options in (ways | {"bicubic": {"method": "bicubic"}}).items()
            }
            for title, images in truths.items()
        }
        lpips = {name: fmean(rows[name].ours["LPIPS"] for rows in tables.values()) for name in groups}
        tables["mean of the sets"] = {
            f"{before} to {after}": Row({"fall in LPIPS": lpips[before] - lpips[after]}, {"fall in LPIPS": fall})
            for (before, after), fall in FALLS.items()
            if {before, after} <= groups.keys()
        }
        missing = [name for name in (*_TRAINING, *_TESTS) if name not in training | tests]
        notes = [
            "The paper's table of scores is lost: only its falls in LPIPS survive, and it names no network for that.",
            "Ours is VGG16's. The paper's fourth measure, the perceptual index, is not computed.",
            f"Training held {sum(crop[0].size for crop in crops) / 1e6:,.1f} million pixels of {len(openers):,} "
            "photos; the memory budget sets how many.",
            *[f"Not found, and left out: {', '.join(missing)}."] * bool(missing),
        ]
        return Reproduction(" and ".join(training), tables, notes)

    def _groups(self) -> dict[str, Group]:
        """Those that agree with the user's settings, and the first stages that they start from."""
        if "stage" in self.settings:
            raise OptionError("--set has stage, and the experiment runs both; leave it out")
        chosen = self.trainer("", {}).preset
        groups = {
            name: group
            for name, group in GROUPS.items()
            if ("rcab" not in self.settings or group.rcab == bool(chosen.sizes["rcab"]))
            and ("gan" not in self.settings or group.gan in (None, chosen.settings["gan"]))
        }
        if not any(group.gan for group in groups.values()):
            raise OptionError("--set names none of the paper's groups; leave out rcab or gan")
        return groups

    def _lpips_network(self) -> str:
        """It is read once here, so that training does not start without it."""
        lpips_heads()
        source = str(self.vgg) if self.vgg and read_vgg(str(self.vgg))[0] == "vgg16" else "vgg16"
        read_vgg(source)
        return source

    def _row(self, truths: Sequence[Array], options: Mapping[str, Any], vgg: str) -> Row:
        def scores(truth: Array) -> PerceptualScores:
            small = Sensor(self.scale).observe(truth.astype(np.float32)).round().clip(0, 255).astype(np.uint8)
            result = self.jobs.upscale(small, scale=self.scale, **options, **self.budget)
            found: PerceptualScores = self.jobs.score(
                result, truth, scale=self.scale, luma=True, lpips=True, vgg=vgg, **self.budget
            )
            return found

        found = list(map(scores, truths))
        return Row({key: fmean(getattr(each, key.lower()) for each in found) for key in ("PSNR", "SSIM", "LPIPS")})


def _photos(root: Location, sets: Mapping[str, str]) -> dict[str, list[Location]]:
    """The originals of each set that is there. The sets come with reduced copies and other splits beside them."""
    found: dict[str, list[Location]] = {}
    for file in root.walk():
        parts = [part.name for part in (file, *file.parents[: file.parents.index(root)])]
        words = " ".join(parts).lower().replace("_", " ")
        if file.suffix.lower() not in SUFFIXES or any(part.startswith(".") for part in parts):
            continue
        for name in (name for name, pattern in sets.items() if re.search(rf"\b{pattern}", words)):
            found.setdefault(name, []).extend([] if _NO_ORIGINALS.search(words) else [file])
    for name, files in found.items():
        files[:] = [file for file in files if file.stem.lower().endswith("_hr")] or files  # beside others' results
        if len(folders := sorted({str(file.parent) for file in files})) != 1:
            seen = f"photos in {' and '.join(folders[:2])}" if folders else "only reduced or other copies"
            raise InputError(f"{root}: for {name} it has {seen}; keep the originals alone in {name}/HR")
    if not found:
        raise InputError(f"{root}: has no photos of {' or '.join(sets)}; put each set in a folder of its name")
    return {name: found[name] for name in sets if name in found}


def _truth(file: Location) -> Array:
    """In colour, and cut to whole coarse pixels."""
    scene = load(file)
    bands, rows, columns = scene.profile.shape
    if scene.profile.encoding.dtype != "uint8" or min(rows, columns) < 32:
        raise InputError(f"{file}: is no 8-bit photo of 32 pixels a side or more; take it out of the test set")
    image = scene.read(scene.profile.grid.window).values[[0, 1, 2] if bands >= 3 else [0, 0, 0]]
    return image[:, : rows // 4 * 4, : columns // 4 * 4]
