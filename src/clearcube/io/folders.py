"""The scenes that folders, archives and patterns stand for."""

import glob
from collections.abc import Hashable, Iterable
from contextlib import suppress

from clearcube.errors import InputError, MissingInputError
from clearcube.io import photo, products, stac
from clearcube.io.assembled import Assembled
from clearcube.io.band_files import grouped, stacked
from clearcube.io.envi.names import SUFFIXES as ENVI_SUFFIXES
from clearcube.io.envi.names import TIFF, data_file_of
from clearcube.io.location import Location, Where
from clearcube.io.location.local import unreadable
from clearcube.raster.scene import Scene

SUFFIXES = (".tif", ".tiff", ".hdr", ".npy", ".jp2", *photo.SUFFIXES, ".hdf", ".nc", ".he5", ".h5", ".mat")
_SIDECARS = (".xml", ".ovr", ".msk", ".tfw", ".prj")


def rasters_in(where: Where) -> list[Location]:
    """The scenes of a folder, by name. The files of one scene's bands count as one."""
    return grouped(files_in(where))


def files_in(where: Where) -> list[Location]:
    """By name, without hidden files. ENVI goes by its header, and a product by its metadata, also one level down."""
    folder = Location.of(where)
    try:
        if not (found := _rasters(inner := _unwrapped(folder)) or _items(inner)):
            raise InputError(f"{folder}: holds no raster; give a folder with files that end in {', '.join(SUFFIXES)}")
    except OSError as error:
        raise unreadable(folder, error) from error
    return found


def _rasters(folder: Location) -> list[Location]:
    bundles, entries = products.bundles_in(folder), _visible(folder)
    prefixes = tuple(bundles.values())
    single = [entry for entry in entries if is_zarr(entry) or (entry.suffix.lower() in SUFFIXES and entry.is_file())]
    found = [*bundles, *(file for entry in entries if entry.is_dir() for file in _bundles_below(entry))]
    unpacked = set(map(_product_name, found))  # an archive often still lies beside what it held
    for archive in (entered for entry in entries if (entered := entry.entered()).is_archive):
        try:
            found += [file for file in _bundles_below(_unwrapped(archive)) if _product_name(file) not in unpacked]
        except InputError:  # opening it will say what is wrong
            found.append(archive)
    return sorted([*found, *(file for file in single if not file.name.lower().startswith(prefixes))])


def _items(folder: Location) -> list[Location]:
    """Those of its STAC files. A catalogue may list items that lie beside it."""
    found: dict[Location, None] = {}
    for file in filter(is_stac, _visible(folder)):
        with suppress(InputError):
            found |= dict.fromkeys(stac.read(file))
    return list(found)


def is_stac(file: Location) -> bool:
    return file.suffix.lower() in stac.SUFFIXES and not products.module_of(file)


def is_zarr(folder: Location) -> bool:
    return folder.suffix.lower() == ".zarr"


def _visible(folder: Location) -> list[Location]:
    return [entry for entry in folder.children() if not entry.name.startswith(".")]


def _unwrapped(folder: Location) -> Location:
    """An archive's one folder, if it holds nothing else."""
    if folder.is_archive:
        while len(entries := _visible(folder)) == 1 and entries[0].is_dir():
            folder = entries[0]
    return folder


def _bundles_below(folder: Location) -> Iterable[Location]:
    try:
        return products.bundles_in(folder)
    except PermissionError:  # such as a disk's lost+found
        return []


def product_in(where: Where) -> Location | None:
    """The metadata file, if the folder is that of one product. An archive may also hold one plain scene."""
    folder = Location.of(where)
    found = list(_bundles_below(inner := _unwrapped(folder)))
    if folder.is_archive and not found:
        found = _rasters(inner)
    return found[0] if len(found) == 1 else None


def holds_scenes(where: Where) -> bool:
    """Whether it is a folder or an archive that is no one product or store."""
    return (folder := Location.of(where)).is_dir() and not is_zarr(folder) and not product_in(folder)


def one_scene(items: Iterable[Where]) -> Location | None:
    """What paths, folders and patterns stand for together, if that is one STAC item or the bands of one scene."""
    given = list(map(Location.of, items))
    files = expanded(given, strict=False, bands_apart=True)
    if files == given:
        return files[0] if len(files) == 1 and isinstance(files[0], Assembled) else stacked(files, ordered=True)
    scenes = grouped(files)
    return scenes[0] if len(scenes) == 1 and isinstance(scenes[0], Assembled) else stacked(files, ordered=False)


def expanded(items: Iterable[Where], *, strict: bool = True, bands_apart: bool = False) -> list[Location]:
    """The scenes that paths, folders and patterns stand for, each once. Unless `strict`, a missing one stays."""
    found: dict[Hashable, Location] = {}
    for item in map(Location.of, items):
        matches = [item]
        if item.path and not item.exists():
            matches = sorted(map(Location.of, glob.glob(item.text, recursive=True)))  # noqa: PTH207
            matches = [match for match in matches if not is_stac(match)] or matches  # beside rasters, JSON is a sidecar
        if not matches and strict:
            raise MissingInputError(f"{item}: does not exist and matches no file; check the name and the folder")
        for match in matches or [item]:
            for file in _scenes_of(match, bands_apart):
                if file == item or products.match_whole(file) or not file.name.lower().endswith(_SIDECARS):
                    first = found.setdefault(key := _identity(file), file)
                    if first.suffix.lower() == ".hdr" and file.suffix.lower() in TIFF:  # the header only describes it
                        found[key] = file
    return list(found.values())


def _scenes_of(item: Location, bands_apart: bool) -> list[Location]:
    if is_stac(item):
        return [*stac.read(item)]
    try:
        product = product_in(item) if item.is_dir() and not is_zarr(item) else item
    except InputError:  # opening it will say what is wrong
        return [item]
    return [product] if product else files_in(item) if bands_apart else rasters_in(item)


def _identity(file: Location) -> Hashable:
    if file.is_remote:  # a URL's query may be all that tells it from another
        return file
    try:
        return (data_file_of(file) if file.suffix.lower() == ".hdr" else file).identity
    except (InputError, OSError):  # opening it will say what is wrong
        return file


def _product_name(file: Location) -> str | None:
    match = products.match_whole(file)
    return match[1][:-1] or file.parent.stem if match and match.groups() else None


def result_name(where: Where, scene: Scene) -> str:
    """The scene's own name, or a GeoTIFF's where its format is not written or would lose the georeferencing."""
    file = Location.of(where)
    if product := file.name if isinstance(file, Assembled) else _product_name(file):
        return f"{product}.tif"
    suffix = file.suffix.lower()
    kept = suffix in (".tif", ".tiff", ".hdr", ".npy", *ENVI_SUFFIXES)
    return file.name if kept or (suffix in photo.SUFFIXES and not scene.profile.grid.is_placed) else f"{file.stem}.tif"
