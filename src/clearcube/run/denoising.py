"""What the denoiser needs from files: its network, and the samples of what a user gives as `noise`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from clearcube.engine.sampling import SceneInput
from clearcube.errors import InputError, OptionError
from clearcube.io.location import Location
from clearcube.io.weights import read_shipped
from clearcube.methods.contract import Method
from clearcube.methods.denoise.auto import AutoDenoiser
from clearcube.methods.denoise.auto.polishing import Polisher
from clearcube.methods.denoise.auto.reference import Reference
from clearcube.raster.scene import Scene
from clearcube.raster.views import cropped
from clearcube.raster.window import Window
from clearcube.sources.scenes import Reading
from clearcube.sources.types import Source, is_path

Noise = Source | Sequence[int]
"""A dark frame, or a uniform region of the scene: its first column and row, its width and its height."""


def shipped_polisher() -> Polisher:
    return Polisher.of(read_shipped("polishing", 1))


def frame_of(noise: Noise | None) -> Source | None:
    is_text_of_numbers = isinstance(noise, str) and re.fullmatch(r"[-\d\s]*[,\s][-\d\s,.]*", noise)
    return None if is_text_of_numbers or isinstance(noise, list | tuple) else cast("Source | None", noise)


def spelt_noise(noise: Noise | None) -> object:
    """For the outputs' history."""
    frame = frame_of(noise)
    return Location.of(frame) if is_path(frame) else noise


def prepare(method: Any, noise: Noise | None, reading: Reading, scene: Scene) -> tuple[list[Scene], Method]:
    """A dark frame joins the scene's files, which no output may replace."""
    if noise is None:
        return [scene], method
    if (frame := frame_of(noise)) is not None:
        source = replace(reading, mask=None, window=None, bounds=None).open(frame)
        name = source.name if is_path(frame) else "the dark frame"
        counts = len(source.profile.bands), len(scene.profile.bands)
        if counts[0] != counts[1]:
            raise InputError(
                f"{name}: has {counts[0]} bands, and {scene.name} {counts[1]}; give --noise a frame like it"
            )
    else:
        source, name = cropped(scene, _region(noise, scene)), f"the region of {scene.name}"
    reference = Reference(name, AutoDenoiser().sample(SceneInput(source)))
    files = tuple(dict.fromkeys([*scene.files, *source.files]))
    return [replace(scene, files=files)], replace(method, noise=reference)


def _region(given: Any, scene: Scene) -> Window:
    numbers = given.replace(",", " ").split() if isinstance(given, str) else list(map(str, given))
    if len(numbers) != 4 or not all(map(str.isdecimal, numbers)):
        raise OptionError(f"--noise is {given!r}; give a dark frame, or four whole numbers: COLUMN,ROW,WIDTH,HEIGHT")
    left, top, width, height = map(int, numbers)
    top, left = top - scene.origin[0], left - scene.origin[1]
    region = Window(top, left, top + height, left + width)
    if not region.area or region.overlap(scene.profile.grid.window) != region:
        raise OptionError(f"{scene.name}: does not hold the region of --noise; give one inside it")
    return region
