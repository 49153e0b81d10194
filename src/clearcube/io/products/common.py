"""What several products' readers need."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar
from xml.etree.ElementTree import ParseError

import numpy as np

from clearcube.errors import ClearcubeError, InputError, OptionError
from clearcube.io import dates
from clearcube.io.location import Location
from clearcube.io.notes import note
from clearcube.raster import Array
from clearcube.raster.encoding import Block, Encoding
from clearcube.raster.gaps import with_masks, with_valid
from clearcube.raster.profile import Band, Profile
from clearcube.raster.scene import Read, Scene
from clearcube.raster.window import Window

T = TypeVar("T")
RADIANCE = "W/(m2 sr um)"


@contextmanager
def parsing(path: Location, product: str, *more: type[Exception]) -> Iterator[None]:
    """Turns whatever is missing or malformed into one error."""
    faults: tuple[type[Exception], ...] = (LookupError, ValueError, TypeError, OSError, ParseError)
    faults += (ArithmeticError, AttributeError, RuntimeError, *more)
    try:
        yield
    except faults as error:
        if isinstance(error, ClearcubeError | PermissionError):
            raise
        raise InputError(f"{path}: is no whole {product} ({error}); download it again") from error


def refuse_variable(path: Location, variable: str | None) -> None:
    if variable is not None:
        raise OptionError(f"{path}: holds only one scene; leave out --variable")


def chosen(path: Location, variable: str, names: Mapping[str, T]) -> list[T]:
    """The bands in a list such as "B4,B5". `names` gives the band for each of its names."""
    known = {name.lower(): band for name, band in names.items()}
    for item in (items := [item.strip().lower() for item in variable.split(",")]):
        if item not in known:
            raise OptionError(f"{path}: has no band {item!r}; give --variable from: {', '.join(names)}")
    return [known[item] for item in items]


def finest(
    path: Location,
    held: Mapping[str, Mapping[str, T]],
    variable: str | None,
    usual: Callable[[T], bool] = lambda band: True,
) -> tuple[str, list[T]]:
    """The finest pixel size that has the bands, and those. The variable names bands, or a pixel size.

    `held` has the bands by their names at each size, from the finest.
    """
    if (wanted := (variable or next(iter(held))).strip().lower()) in held:
        bands = list(dict.fromkeys(held[wanted].values()))
        return wanted, list(filter(usual, bands)) or bands[:1]
    chosen(path, wanted, {name: band for names in held.values() for name, band in names.items()})
    for size, names in held.items():
        with suppress(OptionError):
            return size, chosen(path, wanted, names)
    raise OptionError(f"{path}: has {variable} at no one pixel size; give --variable from one of {', '.join(held)}")


def is_rescaled(scene: Scene) -> bool:
    """Whether a file that is named like a product's band gives its own scale, as a result of ours does."""
    return any((band.scale, band.offset) != (1, 0) for band in scene.profile.bands)


def note_alone(path: Location, metadata: str, *, known: bool = False) -> None:
    """`known` says that all such products have one scale and offset."""
    outcome = "taking the scale and offset that all such products have" if known else "its values stay as stored"
    note(path, f"is part of a product, but has no {metadata} with it; {outcome}")


def described(scene: Scene, path: Location, bands: Sequence[Band], nodata: float | None, day: str) -> Scene:
    """The scene with what the product's metadata, at `path`, says about it."""
    if len(bands) != len(scene.profile.bands):
        raise InputError(f"{scene.name}: has other bands than {path.name} lists; download the product again")
    tags = {key: text for key, text in scene.profile.tags.items() if not (day and dates.is_date_tag(key))}
    profile = replace(
        scene.profile,
        bands=tuple(bands),
        wavelength_units="Nanometers" if any(band.wavelength for band in bands) else None,
        tags=tags | ({dates.TAG: day[:10]} if day else {}),
    )
    scene = replace(scene, profile=profile, files=tuple(dict.fromkeys([*scene.files, str(path)])))
    return with_valid(scene, missing=[] if nodata is None else [nodata])  # a cut of a product may have its own too


def without_clouds(scene: Scene, quality: Scene | None, cloudy: Callable[[Array], Array]) -> Scene:
    """`quality` covers the same ground, in pixels that may be a whole factor larger."""
    if quality is None:
        note(scene.name, "has no quality band with it, so its clouds are not masked")
        return scene
    grid = scene.profile.grid
    factor = max(grid.rows // quality.profile.grid.rows, 1)
    if not grid.in_blocks(factor).matches(quality.profile.grid):
        raise InputError(f"{quality.name}: is not on the grid of {scene.name}; download the product again")
    profile = Profile(grid, (Band(),), Encoding(np.dtype("uint8")))
    flags = partial(_read_flags, quality.read, factor, cloudy)
    return with_masks(scene, [Scene(quality.name, profile, flags, quality.files)])


def _read_flags(read: Read, factor: int, cloudy: Callable[[Array], Array], window: Window) -> Block:
    blocks = window.coarsened(factor)
    flags = cloudy(read(blocks).values).repeat(factor, 1).repeat(factor, 2)
    return Block(flags).crop(window.within(blocks.scaled(factor)))
