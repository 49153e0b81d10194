"""The scenes that folders and patterns stand for."""

import glob
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from clearcube.errors import InputError, MissingInputError
from clearcube.io import photo, products
from clearcube.io.envi.names import SUFFIXES as ENVI_SUFFIXES
from clearcube.io.envi.names import data_file_of
from clearcube.raster.scene import Scene

SUFFIXES = (".tif", ".tiff", ".hdr", ".npy", ".jp2", *photo.SUFFIXES, ".hdf", ".nc", ".he5", ".h5", ".mat")
_SIDECARS = (".xml", ".ovr", ".msk", ".tfw", ".prj")


def rasters_in(folder: Path) -> list[Path]:
    """By name, without hidden files. ENVI goes by its header, and a product by its metadata, also in subfolders."""
    try:
        bundles = products.bundles_in(folder)
        entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
        below = [path for entry in entries if entry.is_dir() for path in _bundles_below(entry)]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror}); check its permissions") from error
    single = [path for path in entries if path.suffix.lower() in SUFFIXES and path.is_file()]
    paths = [*bundles, *below, *(path for path in single if not path.name.lower().startswith((*bundles.values(),)))]
    if not paths:
        raise InputError(f"{folder}: holds no raster; give a folder with files that end in {', '.join(SUFFIXES)}")
    return sorted(paths)


def _bundles_below(folder: Path) -> Iterable[Path]:
    try:
        return products.bundles_in(folder)
    except PermissionError:  # such as a disk's lost+found
        return []


def product_in(folder: Path) -> Path | None:
    """The metadata file, if the folder is that of one product."""
    bundles = list(_bundles_below(folder))
    return bundles[0] if len(bundles) == 1 else None


def expanded(items: Iterable[str | PathLike[str]], *, strict: bool = True) -> list[Path]:
    """The scenes that paths, folders and patterns stand for, each once. Unless `strict`, a missing one stays."""
    found: dict[Path, Path] = {}
    for path in map(Path, items):
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches and strict:
            raise MissingInputError(f"{path}: does not exist and matches no file; check the name and the folder")
        for match in matches or [path]:
            product = product_in(match) if match.is_dir() else match
            for file in [product] if product else rasters_in(match):
                if file == path or products.match_whole(file) or not file.name.lower().endswith(_SIDECARS):
                    found.setdefault(_identity(file), file)
    return list(found.values())


def _identity(path: Path) -> Path:
    try:
        return (data_file_of(path) if path.suffix.lower() == ".hdr" else path).resolve()
    except (InputError, OSError):  # opening it will say what is wrong
        return path


def result_name(path: Path, scene: Scene) -> str:
    """The scene's own name, or a GeoTIFF's where its format is not written or would lose the georeferencing."""
    suffix = path.suffix.lower()
    if (match := products.match_whole(path)) and match.groups():
        return f"{match[1][:-1] or path.absolute().parent.stem}.tif"
    kept = suffix in (".tif", ".tiff", ".hdr", ".npy", *ENVI_SUFFIXES)
    return path.name if kept or (suffix in photo.SUFFIXES and not scene.profile.grid.is_placed) else f"{path.stem}.tif"
