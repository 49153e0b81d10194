"""Whatever callers pass as a series, as sources by date, and the masks that go with them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from clearcube.errors import InputError, MissingExtraError, OptionError
from clearcube.io.assembled import Assembled
from clearcube.io.band_files import dates_of_stack, grouped
from clearcube.io.dates import as_date, date_in, tagged_date
from clearcube.io.folders import expanded, is_zarr
from clearcube.io.location import Location
from clearcube.io.products import Request, match_whole
from clearcube.io.quality import known_rule
from clearcube.io.scenes import open_scene
from clearcube.raster.scene import Scene
from clearcube.sources.masks import Mask, Spelling, is_clouds
from clearcube.sources.scenes import listed, load
from clearcube.sources.types import SeriesSource, Source, is_geojson, is_path, is_xarray, located

_NETCDF = (".nc", ".nc4")
_STACKS = (".tif", ".tiff", ".vrt", ".hdr", ".img")


def dated(given: SeriesSource, role: str) -> list[tuple[date, Source]]:
    """Sorted, for `load` to open. A date may come several times. `role` is the option's name."""
    pairs = _pairs(given, role)
    for day, source in pairs:
        if day is None:
            raise InputError(
                f"{source}: has no date in its name, metadata or folder's name; put YYYY-MM-DD in its name"
            )
        if isinstance(source, Location) and not isinstance(source, Assembled) and _is_quality(source):
            raise InputError(f"{source}: is named as a quality layer, not an image; give it with --mask")
    if not pairs:
        raise OptionError(f"{role} is empty; give at least one image")
    return sorted(((day, source) for day, source in pairs if day), key=lambda pair: pair[0])


def load_coarse(
    source: Source, nodata: float | None, name: str, variable: str | None, channel_axis: int | None
) -> Scene:
    """Without its clouds, and with the fine images' `variable` if it has that too."""
    if variable:
        with suppress(OptionError):
            scene = load(source, None, nodata, name, Request(variable, clear=True), channel_axis)
            if scene.profile.nanometres is None or not re.search(r"\d", variable):  # B4 is another band on each sensor
                return scene
    return load(source, None, nodata, name, Request(clear=True), channel_axis)


def dated_masks(given: Any, channel_axis: int | None = None) -> list[Mask]:
    """Each is a series as the images are, or an area, or has no date."""
    masks = []
    for each in [given] if isinstance(given, Mapping) else listed(given):
        spelling = Spelling.of(each)
        if is_clouds(each):
            continue  # a series always leaves out those that its scenes flag
        if spelling.is_area or (getattr(each, "ndim", 0) == 2):
            masks.append(spelling.open(channel_axis))
            continue
        for day, source in _pairs(spelling.source, "--mask", spelling.layer, join=False):
            own = Spelling.of(source) if isinstance(each, Mapping) else spelling._replace(source=source)
            masks.append(own.open(channel_axis).on(day))
    return masks


def shared_out(
    masks: Sequence[Mask], fine: Sequence[tuple[date, Scene]], coarse: Callable[[date | None], Scene | None]
) -> tuple[list[Mask], list[Mask]]:
    """The fine images' and the coarse ones'. `coarse` gives the image of a date if there is one, and for None any."""
    found: tuple[list[Mask], list[Mask]] = [], []
    for mask in masks:
        scenes = [scene for day, scene in fine if mask.day in (None, day)]
        if any(mask.fits(scene, exactly=True) for scene in scenes):
            found[0].append(mask)
        elif (other := coarse(mask.day)) and mask.fits(other, exactly=True):
            found[1].append(mask)
        elif any(map(mask.fits, scenes)):
            found[0].append(mask)
        elif other and mask.fits(other):
            found[1].append(mask)
        else:
            raise InputError(f"{mask.name}: no image has this mask's date and grid; correct it or leave it out")
    return found


def masked(scene: Scene, day: date, masks: Sequence[Mask]) -> Scene:
    """With those of its date and grid. Beside other scenes, one may lie wholly outside an area."""
    for mask in masks:
        if mask.day in (None, day) and mask.fits(scene):
            scene = mask.applied(scene, among_others=True)
    return scene


def _pairs(given: Any, role: str, layer: str | None = None, *, join: bool = True) -> list[tuple[date | None, Any]]:
    if is_xarray(given):
        from clearcube.sources.cubes import by_time

        return [*by_time(given, role)]
    if isinstance(given, Mapping) and not is_geojson(given):
        return [(as_date(key, f"{role}'s key"), located(source)) for key, source in given.items()]
    given = located(given)
    items = located(list(given)) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(map(is_path, items)):
        raise OptionError(f"{role} holds something other than paths; give arrays as a mapping from date to array")
    files = expanded(items, bands_apart=True)
    if join or layer:
        files = grouped(files, checked=False)
    pairs: list[tuple[date | None, Any]] = []
    plain: set[str] = set()
    for file in files:
        # Opening thousands takes long, so where names have dates the first of a format speaks for the others.
        kind = file.suffix.lower()
        parts = [] if kind in plain and _named_date(file) else _dates_in(file)
        pairs += [(part.day, part) for part in parts] or [(date_of(file), file)]
        plain |= set() if parts else {kind}
    return pairs


def _dates_in(file: Location) -> Sequence[Assembled]:
    """Those of a cube or a time stack."""
    if is_zarr(file) or file.suffix.lower() in _NETCDF:
        try:
            from clearcube.sources import cubes

            cube = cubes.read(file)
        except (MissingExtraError, InputError):
            if is_zarr(file) or not _named_date(file):
                raise
            return []  # a product, which has its own reader
        return cubes.dates_of(cube)
    if file.suffix.lower() in _STACKS and not match_whole(file):
        return dates_of_stack(file)
    return []


def _named_date(file: Location) -> date | None:
    with suppress(InputError):  # a span
        return date_in(file.name, str(file))
    return None


def date_of(file: Location) -> date | None:
    if isinstance(file, Assembled) and file.day:
        return file.day
    if found := date_in(file.name, str(file)):
        return found
    profile = open_scene(file, classes=True).profile
    tags = {**profile.domains.get("IMAGERY", {}), **profile.tags}
    return tagged_date(tags, str(file)) or date_in((file.path or file).parent.name, str(file))


def _is_quality(file: Location) -> bool:
    """By the last word of its name. Elsewhere in it, the word may say how the image was masked."""
    ending = re.search(r"(qa.)?[a-z]+(_\d+m)?$", file.stem, re.IGNORECASE)
    return bool(ending and known_rule(ending[0]) and len(open_scene(file, classes=True).profile.bands) == 1)
