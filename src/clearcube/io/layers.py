"""Named layers as the bands of one scene, whether they are files, a STAC item's assets or a cube's variables."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from clearcube.errors import InputError, OptionError
from clearcube.io import gdal
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.quality import Rule
from clearcube.io.warping import warped, window_under
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.gaps import with_masks
from clearcube.raster.profile import Band, Grid
from clearcube.raster.scene import Indexed, Read, Scene
from clearcube.raster.window import Window

logger = logging.getLogger(__name__)

NDVI = "ndvi"


@dataclass(frozen=True, eq=False)
class Layer:
    names: tuple[str, ...]
    """Its own, and then any others by which it may be asked for."""
    open: Callable[[], Scene]
    usual: bool = True
    """Whether it is among the bands when none are named."""
    clouds: Rule | None = None
    """If it is a quality layer."""
    size: float | None = None
    """Of its pixels, if that is known without opening it."""

    @cached_property
    def scene(self) -> Scene:
        return self.open()


def assembled(name: str, layers: Sequence[Layer], request: Request) -> Scene:
    bands = picked(name, layers, request.variable)
    scene = joined(name, [_named(layer) for layer in bands])
    if len(bands) == 2 and (request.variable or "").strip().lower() == NDVI:
        scene = ndvi(scene)
    quality = next((layer for layer in layers if layer.clouds and layer not in bands), None)
    if request.clear and quality and quality.clouds:
        return with_masks(scene, [quality.clouds.applied(quality.scene)])
    return scene


def picked(name: str, layers: Sequence[Layer], variable: str | None) -> list[Layer]:
    """Those that are asked for, or else the finest usual ones. NDVI takes red and nir, unless it is a layer."""
    known: dict[str, Layer] = {}
    for rank in range(max((len(layer.names) for layer in layers), default=0)):
        for layer in (layer for layer in layers if rank < len(layer.names)):
            known.setdefault(layer.names[rank].lower(), layer)
    mend = f"give --variable from: {', '.join(layer.names[0] for layer in layers if layer.names)}"
    if not variable:
        if not (usual := _finest([layer for layer in layers if layer.usual])):
            raise OptionError(f"{name}: has no layer that is plainly its image; {mend}")
        return usual
    wanted = [item.strip().lower() for item in variable.split(",")]
    if wanted == [NDVI] and NDVI not in known and {"red", "nir"} <= set(known):
        wanted = ["red", "nir"]
    for item in (item for item in wanted if item not in known):
        raise OptionError(f"{name}: has no band {item!r}; {mend}")
    return [known[item] for item in wanted]


def spellings(name: str) -> tuple[str, ...]:
    """B04_10m is also B04 and B4, and SR_B4 is B4."""
    bare = re.sub(r"[-_]\d+m$", "", name)
    numbered = re.fullmatch(r"(?:s[rt]_)?b(?:and)?_?0*(\d+)", bare, re.IGNORECASE)
    return name, bare, *((f"B{numbered[1]}", f"B{numbered[1]:0>2}") if numbered else ())


def bands_apart(file: Location, whole: Scene) -> list[Scene]:
    """Each band of a file that GDAL reads, as a scene that leaves the others unread."""
    profile, read = whole.profile, gdal.band_reader(file, gaps := min(whole.gap_bands, 1))
    profile = replace(profile, encoding=replace(profile.encoding, alpha=None))
    return [
        replace(whole, profile=replace(profile, bands=(band,)), read=partial(_read_band, read, index), gap_bands=gaps)
        for index, band in enumerate(profile.bands)
    ]


def _read_band(read: Callable[[Window, Sequence[int]], Block], index: int, window: Window) -> Block:
    return read(window, [index])


def joined(name: str, scenes: Sequence[Scene]) -> Scene:
    """Their bands in a type that holds all, each with its own gaps. Finer pixels are averaged to the coarsest."""
    coarsest = max(scenes, key=lambda scene: round(_pixel_size(scene.profile.grid), 9))
    parts = [_on_grid_of(coarsest, scene) for scene in scenes]
    if len(parts) == 1:
        return replace(parts[0], name=name)
    if any(part is not scene for part, scene in zip(parts, scenes, strict=True)):
        logger.warning("%s: its finer bands are averaged to the pixels of %s", name, coarsest.name)
    encodings = [part.profile.encoding for part in parts]
    dtype, shared = np.result_type(*(each.dtype for each in encodings)), len({str(e.nodata) for e in encodings}) == 1
    masked = not shared or any(part.gap_bands for part in parts)
    bands = tuple(replace(band, colour="undefined") for part in parts for band in part.profile.bands)
    first = parts[0].profile
    tags = {key: text for key, text in first.tags.items() if all(p.profile.tags.get(key) == text for p in parts)}
    encoding = Encoding(dtype, encodings[0].nodata if shared else None)
    arrays = [part.read.array for part in parts if isinstance(part.read, Indexed) and part.read.array.chunks]
    read: Read = partial(_read_joined, [part.read for part in parts], encodings if masked else None)
    if len(arrays) == len(parts) and not masked:  # Dask's arrays stay lazy
        read = Indexed(arrays[0].concat(arrays, arrays[0].dims[0]))
    return Scene(
        name,
        replace(first, bands=bands, encoding=encoding, tags=tags, domains={}),
        read,
        tuple(dict.fromkeys(file for part in parts for file in part.files)),
        len(bands) if masked else 0,
        resident_bytes=sum(part.resident_bytes for part in parts),
        decoding_bytes=max(part.decoding_bytes for part in parts),
    )


def _read_joined(reads: Sequence[Read], encodings: Sequence[Encoding] | None, window: Window) -> Block:
    blocks = [read(window) for read in reads]
    values = np.concatenate([block.values for block in blocks])
    if encodings is None:
        return Block(values)
    return Block(values, np.concatenate([np.isnan(e.decode(b)) for e, b in zip(encodings, blocks, strict=True)]))


def _named(layer: Layer) -> Scene:
    scene = layer.scene
    if len(bands := scene.profile.bands) > 1 or bands[0].name:
        return scene
    return replace(scene, profile=replace(scene.profile, bands=(replace(bands[0], name=layer.names[0]),)))


def _finest(layers: Sequence[Layer]) -> list[Layer]:
    """Those of the smallest pixel size that several have, which passes over a panchromatic band."""
    by_size: dict[float, list[Layer]] = {}
    declared = all(layer.size for layer in layers)
    for layer in layers if len(layers) > 1 else ():
        size = layer.size if declared else _pixel_size(layer.scene.profile.grid)
        by_size.setdefault(float(f"{size:.3g}"), []).append(layer)
    groups = [by_size[size] for size in sorted(by_size)]
    return next((each for each in groups if len(each) > 1 or len(each[0].scene.profile.bands) > 1), list(layers))


def _pixel_size(grid: Grid) -> float:
    return float(abs(grid.affine.determinant) ** 0.5) if grid.transform else 1.0


def _on_grid_of(coarsest: Scene, scene: Scene) -> Scene:
    grid, own = coarsest.profile.grid, scene.profile.grid
    if own.matches(grid):
        return scene
    if grid.transform and own.transform and _pixel_size(grid) > 1.4 * _pixel_size(own) and window_under(own, grid):
        return warped(scene, grid)
    raise InputError(f"{scene.name}: is not on the grid of {coarsest.name}; give the bands of one scene")


def ndvi(scene: Scene) -> Scene:
    """From red and near infrared."""
    encoding = Encoding(np.dtype("float32"), np.nan)
    profile = replace(scene.profile, bands=(Band(NDVI),), encoding=encoding, wavelength_units=None)
    return replace(scene, profile=profile, read=partial(_read_ndvi, scene), gap_bands=0)


def _read_ndvi(scene: Scene, window: Window) -> Block:
    """Corrected reflectance may be negative over water and shadow, which would take the index beyond -1..1."""
    red, nir = scene.profile.physical(scene.read(window)).clip(0)
    with np.errstate(invalid="ignore"):
        return Block(((nir - red) / (nir + red)).astype(np.float32)[None])
