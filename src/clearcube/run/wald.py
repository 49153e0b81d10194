"""Wald's protocol: both images are reduced by their ratio, so that the scene itself is the truth."""

import math
from dataclasses import replace

import numpy as np

from clearcube.engine.budget import Resources
from clearcube.engine.sampling import SceneInput
from clearcube.errors import InputError
from clearcube.methods.contract import Input
from clearcube.methods.sharpen.glp import Glp
from clearcube.methods.sharpen.merged import GroupInput
from clearcube.methods.sharpen.pairs import LEAST_SIDE
from clearcube.methods.sharpen.registration import likely_blur, register
from clearcube.metrics import Errors, Moments, Scores, scores
from clearcube.ops.filters import filled
from clearcube.ops.observation import Observation, Placement, PointSpread
from clearcube.raster import Array
from clearcube.raster.scene import Scene, array_scene
from clearcube.raster.window import Window
from clearcube.run.job import Job
from clearcube.run.sharpening import SceneWithGuides, SharpenerChoice
from clearcube.sources.own_guides import Merged

_SIDE, _SAMPLES = 600, 2**22  # the most that is scored of a scene
_GUIDE_SAMPLES = 2**24


def wald(scene: SceneWithGuides, sharpening: SharpenerChoice, resources: Resources) -> dict[str, Scores]:
    """By method: the chosen one, glp and bicubic. A product with several pixel sizes has those for each."""
    if isinstance(pairing := scene.pairing, Merged):
        finest, *others = (GroupInput(SceneInput(pairing.scene, physical=True), group) for group in pairing.groups)
        return {
            f"{method}, {each.group.name}": row
            for each in others
            for method, row in _scored(finest, each, each.group.placement, sharpening, resources).items()
        }
    guide, coarse = (SceneInput(each, physical=True) for each in (pairing.guide, pairing.scene))
    return _scored(guide, coarse, pairing.placement, sharpening, resources)


def _scored(
    guide: Input, scene: Input, placement: Placement, sharpening: SharpenerChoice, resources: Resources
) -> dict[str, Scores]:
    """glp is told the blur of the reduction. auto must measure it again, unless the user gave it."""
    if sharpening.mtf:
        blur = PointSpread(sharpening.mtf)
    else:
        _, pairs, lag = Glp(placement=placement).sample([guide, scene])
        blur = likely_blur(register(pairs, lag), placement.scale)
    pixels = min(_SAMPLES / scene.shape[0], _GUIDE_SAMPLES / guide.shape[0] / placement.scale**2)
    side = min(_SIDE, math.isqrt(int(pixels)))
    window = scene.windows(side, side**2 * scene.shape[0])[0]
    rows, columns = (int(size / ratio) for size, ratio in zip(window.shape, placement.ratio, strict=True))
    if min(rows, columns) < LEAST_SIDE:
        raise InputError(
            f"{scene.name}: is too small to be reduced by {placement.scale:.3g} for --validate; "
            f"give {math.ceil(LEAST_SIDE * max(placement.ratio))} pixels or more on each side"
        )
    under = placement.inverse().centred_in(window).grown(math.ceil(2 * placement.scale), guide.profile.grid.window)
    truth, below = scene.read(window), Placement((0, 0), placement.ratio)
    sensor = Observation(truth.shape, (rows, columns), below, PointSpread(blur.mtf))
    small = _reduced(truth, sensor)
    finer = _reduced(guide.read(under), Observation(under.shape, truth.shape, placement.between(under, window), blur))
    inputs = [array_scene(finer, guide.name), array_scene(small, f"{scene.name}, reduced")]

    choices = {sharpening.method: sharpening, "glp": SharpenerChoice("glp", blur.mtf, None)}
    results = {name: _sharpened(inputs, choice, below, resources) for name, choice in choices.items()}
    results["bicubic"] = sensor.interpolate(filled(small.copy()))
    # The border's pixels were reduced with their mirror images, as no sensor does.
    scored = below.inverse().centred_in(Window(1, 1, rows - 1, columns - 1))
    gaps = np.isnan(truth) | np.isnan(results["glp"])
    return {
        name: _scores(np.where(gaps, np.nan, [each, truth])[:, *scored.slices], below) for name, each in results.items()
    }


def _reduced(cube: Array, sensor: Observation) -> Array:
    gaps = sensor.observe(np.isnan(cube).astype(np.float32)) > 0.1
    return np.where(gaps, np.nan, sensor.observe(filled(cube.copy())))


def _sharpened(inputs: list[Scene], sharpening: SharpenerChoice, placement: Placement, resources: Resources) -> Array:
    profile = replace(inputs[1].profile, grid=inputs[0].profile.grid)
    result: Array = Job(inputs, sharpening.at(placement), {"result": profile}).arrays(resources)["result"]
    return result


def _scores(pair: Array, placement: Placement) -> Scores:
    moments, whole = Moments.of(pair := pair.astype(np.float64)), Window(0, 0, *pair.shape[2:])
    return scores(moments, Errors.of(pair, whole, whole, moments.peak), moments.peak, placement.scale)
