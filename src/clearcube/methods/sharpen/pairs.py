"""A guide and a scene on the same ground: the windows that a method is fitted on, and its cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from clearcube.errors import InputError
from clearcube.methods.contract import Cell, Input
from clearcube.ops.bounds import Bounds
from clearcube.ops.filters import box_mean, box_sum, filled, median_filter
from clearcube.ops.observation import Observation, Placement, PointSpread
from clearcube.ops.subspace import mix
from clearcube.ops.units import Units
from clearcube.raster import Array
from clearcube.raster.window import Window

USUAL = PointSpread(0.3)
LEAST_SIDE = 6  # of the scene's pixels
_WINDOWS = 12  # each may cost the decoding of a large block in every band
_PIXELS, _FINE_PIXELS, _SAMPLES = 2**16, 2**20, 2**21  # the most that a sample holds of the scene, or of the guide
_FLAT = 0.015
_HOT = 50  # contrasts
_MOST_GUIDES = 12


def detail(images: Array) -> Array:
    """The finest that the images hold. Gains that fit it are the nearest to those that finer detail needs."""
    return images - box_mean(images)


def local_energy(images: Array) -> Array:
    return box_mean(np.einsum("bij,bij->ij", images, images))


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
    """(band, row, column). The outliers are among them."""
    outliers: Array | None = None
    """The scene's own values where no optics could have made them, and NaN elsewhere."""
    least_texture: float = 0

    def observation(self, blur: PointSpread, shift: Sequence[float] = (0, 0)) -> Observation:
        return Observation(self.guide.shape, self.scene.shape, self.placement.moved(*shift), blur)

    @cached_property
    def guide_lack(self) -> Array:
        """The share of each of the scene's pixels that lies in the guide's gaps."""
        if not self.guide_gaps.any():
            return np.zeros(self.scene.shape[1:], np.float32)
        share: Array = self.observation(USUAL).observe(self.guide_gaps[None].astype(np.float32))[0].clip(0, 1)
        return share

    @cached_property
    def texture(self) -> Array:
        """The energy of the scene's detail, over about 9 x 9 pixels."""
        return box_mean(local_energy(detail(self.scene)), 3)

    @cached_property
    def usable(self) -> Array:
        """The scene's pixels that a fit learns from: away from gaps and borders, and not on flat ground like a sea."""
        gaps = _mostly(self.scene_gaps[~self.scene_gaps.all(axis=(1, 2))])
        gaps |= self.guide_lack > 0.15
        usable: Array = box_sum((~gaps).astype(np.float32)) == 9
        usable &= self.texture >= self.least_texture
        return usable


def _outliers(scaled: Array, absurd: Array | None) -> Array:
    """Also the hot pixels: a real object that bright would have raised its neighbours too."""
    wrong = np.zeros(scaled.shape, bool) if absurd is None else absurd
    for band in np.flatnonzero(np.ptp(scaled, axis=(1, 2)) > _HOT):
        excess = abs(scaled[band] - median_filter(scaled[band], 1))
        wrong[band] |= (excess > _HOT) & (box_sum(excess) < 1.25 * excess)
    return wrong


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
        scaled, outliers = self.scene_units.apply(values), None
        if (wrong := _outliers(scaled, self.scene_units.outliers(values))).any():
            values, outliers = np.where(wrong, np.nan, values), np.where(wrong, values, np.nan)
            scaled = self.scene_units.apply(values)
        return Pair(components, scaled, placement, missing, np.isnan(values), outliers)

    def unexplained(self, pair: Pair, seen: Array) -> Array:
        """The scene less `seen`, smooth across the gaps of both."""
        residual = pair.scene - seen
        residual[pair.scene_gaps] = np.nan
        return filled(residual)

    def marked(self, result: Array, pair: Pair, observation: Observation, core: Window) -> Array:
        """In place, the result with NaN in the scene's gaps. An outlier keeps its value, and its own pixel."""
        if pair.scene_gaps.any():
            marks = np.nan if pair.outliers is None else observation.nearest(pair.outliers, core)
            np.copyto(result, marks, where=observation.nearest(pair.scene_gaps, core))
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
    textures = gathered(pairs, [pair.texture[None] for pair in pairs]).astype(float)
    textures = np.minimum(textures, np.quantile(textures, 0.99))
    least = _FLAT * float(np.sum(textures**2) / (textures.sum() + 1e-30))  # of the mean where the texture is
    pairs = [replace(pair, least_texture=least) for pair in pairs]
    return pairing, [pair for pair in pairs if pair.usable.any()]


def _sample_cells(guide: Input, scene: Input, placement: Placement) -> list[tuple[Cell, Cell]]:
    fine_pixels = min(_FINE_PIXELS, 2 * _SAMPLES // guide.shape[0])
    pixels = int(min(_PIXELS, fine_pixels / placement.scale**2, _SAMPLES / scene.shape[0]))
    side = max(int((pixels / _WINDOWS) ** 0.5), 16)

    def read(windows: Iterable[Window]) -> Iterator[tuple[Cell, Cell]]:
        """Those with most texture first, so that a coast is not lost among windows of sea."""
        cells = [Cell(scene.read(window), window) for window in windows if min(window.shape) >= LEAST_SIDE]
        for cell in sorted(cells, key=_roughness, reverse=True):
            if fine := placement.inverse().centred_in(cell.window).overlap(guide.profile.grid.window):
                both = Cell(guide.read(fine), fine), cell
                if not any(np.isnan(each.values).all() for each in both):
                    yield both

    count = max(pixels // side**2, 1)
    found = list(islice(read(scene.windows(side, 2 * pixels * scene.shape[0])), count))
    if not found:  # the guide has data in only a small part of the scene
        windows = guide.windows(round(side * placement.scale), fine_pixels * guide.shape[0])
        found = list(read(placement.centred_in(window).grown(0, scene.profile.grid.window) for window in windows))
    if not found:
        raise _too_little(guide, scene)
    return found


def _roughness(cell: Cell) -> float:
    return float(np.nansum(np.sqrt(abs(np.diff(cell.values[:, ::4].astype(float))))))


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
