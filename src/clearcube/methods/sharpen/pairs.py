"""A guide and a scene on the same ground: the windows that a method is fitted on, and its cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearcube.errors import InputError
from clearcube.methods.contract import Cell, Input
from clearcube.ops.bounds import Bounds
from clearcube.ops.filters import box_mean, box_sum, filled
from clearcube.ops.observation import Blur, Observation, Placement
from clearcube.ops.subspace import mix
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.raster.window import Window

USUAL = Blur(0.3)
LEAST_SIDE = 6  # of the scene's pixels
_WINDOWS = 12  # each may cost the decoding of a large block in every band
_PIXELS, _FINE_PIXELS, _SAMPLES = 2**16, 2**20, 2**22  # the most that a sample holds of the scene, or of the guide
_MOST_GUIDES = 12


def detail(images: Array) -> Array:
    """The finest that the images hold. Gains that fit it are the nearest to those that finer detail needs."""
    return images - box_mean(images)


def principal_axes(pixels: Array) -> tuple[Array, Array]:
    """(axis, band) and the power along each, strongest first, from (band, pixel)."""
    power, axes = np.linalg.eigh((pixels @ pixels.T).astype(np.float64) / max(pixels.shape[1], 1))
    return axes[:, ::-1].T.astype(np.float32), np.maximum(power[::-1], 0)


def regression(sources: Array, targets: Array, ridge: float = 1e-5) -> Array:
    """(target, source): least squares on (band, pixel). The ridge is a share of the sources' mean power."""
    sources = sources.astype(np.float64)
    gram = sources @ sources.T
    gram += (ridge * np.trace(gram) / len(gram) + 1e-30) * np.eye(len(gram))
    return np.linalg.solve(gram, sources @ targets.T).T.astype(np.float32)


@dataclass(frozen=True)
class Pair:
    """The guide's pixels and the scene's that are centred among them, in like units and with their gaps filled."""

    guide: Array
    scene: Array
    placement: Placement
    guide_gaps: Array
    """(row, column)."""
    scene_gaps: Array
    """(band, row, column)."""

    def observation(self, blur: Blur, shift: Sequence[float] = (0, 0)) -> Observation:
        return Observation(self.guide.shape, self.scene.shape, self.placement.moved(*shift), blur)

    @cached_property
    def guide_lack(self) -> Array:
        """The share of each of the scene's pixels that lies in the guide's gaps."""
        if not self.guide_gaps.any():
            return np.zeros(self.scene.shape[1:], np.float32)
        share: Array = self.observation(USUAL).observe(self.guide_gaps[None].astype(np.float32))[0].clip(0, 1)
        return share

    @cached_property
    def usable(self) -> Array:
        """The scene's pixels whose detail can be compared with the guide's: those away from gaps and borders."""
        gaps = _mostly(self.scene_gaps[~self.scene_gaps.all(axis=(1, 2))])
        gaps |= self.guide_lack > 0.15
        usable: Array = box_sum((~gaps).astype(np.float32)) == 9
        return usable


def _mostly(gaps: Array) -> Array:
    """The pixels that lack a tenth of these bands. Fewer are made up for by their neighbours."""
    lacking: Array = gaps.sum(axis=0, dtype=np.int16) >= len(gaps) / 10
    return lacking


def gathered(pairs: Sequence[Pair], images: Sequence[Array]) -> Array:
    """(band, pixel): the usable pixels of an image on the scene's grid for each pair."""
    return np.hstack([image[:, pair.usable] for pair, image in zip(pairs, images, strict=True)])


@dataclass(frozen=True)
class Pairing:
    """What makes pairs from the inputs' own values."""

    placement: Placement
    bounds: Bounds
    scene_units: Units
    guide_units: Units
    guide_axes: Array
    """(component, band): the guide's principal components, with the weak ones raised halfway to the strongest."""

    def __call__(self, guide: Cell, scene: Cell) -> Pair:
        inside = self.placement.centred_in(guide.window).grown(0, scene.window)
        # From an even pixel on, since the upscaler works at half the resolution too. Only a halo loses by that.
        top, left = (own + own % 2 * bool(edge) for own, edge in zip(inside[:2], guide.window[:2], strict=True))
        inside = inside._replace(top=top, left=left)
        values = scene.values[inside.within(scene.window).slices]
        missing = _mostly(np.isnan(guide.values)[self.guide_units.varies])
        components = mix(self.guide_axes, self.guide_units.apply(guide.values))
        placement = self.placement.between(guide.window, inside)
        return Pair(components, self.scene_units.apply(values), placement, missing, np.isnan(values))

    def unexplained(self, pair: Pair, seen: Array) -> Array:
        """The scene less `seen`, smooth across the gaps of both."""
        residual = pair.scene - seen
        residual[pair.scene_gaps] = np.nan
        return filled(residual)

    def marked(self, result: Array, pair: Pair, observation: Observation, core: Window) -> Array:
        """The result with NaN in the scene's gaps, in place."""
        if pair.scene_gaps.any():
            np.copyto(result, np.nan, where=observation.nearest(pair.scene_gaps, core))
        return result


def sample_pairs(guide: Input, scene: Input, placement: Placement, *, physical: bool) -> tuple[Pairing, list[Pair]]:
    """From all over the ground that both have data for."""
    cells = _sample_cells(guide, scene, placement)
    guides, scenes = (stacked([cell.values for cell in side]) for side in zip(*cells, strict=True))
    units = Units.of(guides)
    if not units.varies.any():
        raise InputError(f"{guide.name}: is flat wherever {scene.name} has data; give a guide that shows that ground")
    steps = [np.nan_to_num(np.diff(window, axis=2) / units.contrast).reshape(len(window), -1) for window in guides]
    axes, power = principal_axes(np.hstack(steps).clip(-10, 10).astype(np.float32) * units.varies[:, None])
    kept = min(np.count_nonzero(power > 1e-7 * power[0]), _MOST_GUIDES)
    axes = (axes * (power[:, None] / power[0] + 1e-4) ** -0.25 * units.varies)[:kept].astype(np.float32)
    bounds = Bounds.of(scenes, None if physical else scene.profile.bands)
    pairing = Pairing(placement, bounds, Units.of(scenes), units, axes)
    pairs = [pair for pair in (pairing(*both) for both in cells) if pair.usable.any()]
    if sum(int(pair.usable.sum()) for pair in pairs) < (LEAST_SIDE - 2) ** 2:
        raise _too_little(guide, scene)
    return pairing, pairs


def _sample_cells(guide: Input, scene: Input, placement: Placement) -> list[tuple[Cell, Cell]]:
    fine_pixels = min(_FINE_PIXELS, 2 * _SAMPLES // guide.shape[0])
    pixels = int(min(_PIXELS, fine_pixels / placement.scale**2, _SAMPLES / scene.shape[0]))
    side = max(int((pixels / _WINDOWS) ** 0.5), 16)

    def read(window: Window) -> tuple[Cell, Cell] | None:
        fine = placement.inverse().centred_in(window).overlap(guide.profile.grid.window)
        if not fine or min(window.shape) < LEAST_SIDE:
            return None
        cells = Cell(guide.read(fine), fine), Cell(scene.read(window), window)
        return None if any(np.isnan(cell.values).all() for cell in cells) else cells

    found = list(filter(None, map(read, scene.windows(side, pixels * scene.shape[0]))))
    if not found:  # the guide has data in only a small part of the scene
        windows = guide.windows(round(side * placement.scale), fine_pixels * guide.shape[0])
        limit = scene.profile.grid.window
        found = list(filter(None, (read(placement.centred_in(window).grown(0, limit)) for window in windows)))
    if not found:
        raise _too_little(guide, scene)
    return found


def stacked(cubes: Sequence[Array]) -> Array:
    """With NaN beside those that are a little smaller."""
    stack = np.full((len(cubes), *np.max([cube.shape for cube in cubes], axis=0)), np.nan, cubes[0].dtype)
    for place, cube in zip(stack, cubes, strict=True):
        place[:, : cube.shape[1], : cube.shape[2]] = cube
    return stack


def _too_little(guide: Input, scene: Input) -> InputError:
    return InputError(
        f"{guide.name}: has data on fewer than {LEAST_SIDE} x {LEAST_SIDE} valid pixels of {scene.name}; "
        "give a pair that shares more ground, or check their nodata values"
    )
