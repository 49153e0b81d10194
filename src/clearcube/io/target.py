"""The files of outputs, and the checks on them before any work is done."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from clearcube.errors import OptionError, OutputError, OutputExistsError
from clearcube.io import photo
from clearcube.io.envi import names

_GEOTIFF = (".tif", ".tiff")


@dataclass(frozen=True)
class Target:
    """The files of one output."""

    data: Path
    header: Path | None = None
    cog: bool = False

    @classmethod
    def for_file(cls, path: Path) -> "Target":
        if not path.parent.is_dir():
            raise OutputError(f"{path}: the folder {path.parent} does not exist; create it first")
        return cls(path)

    @classmethod
    def for_page(cls, path: Path) -> "Target":
        if path.suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"{path}: would hold a web page; end the name with .html")
        return cls.for_file(path)

    @classmethod
    def for_scene(cls, path: Path, *, cog: bool = False) -> "Target":
        """The suffix chooses the format."""
        suffix, single = path.suffix.lower(), cls.for_file(path)
        if cog:
            if suffix not in _GEOTIFF:
                raise OptionError(f"{path}: --cog makes a GeoTIFF; end the name with .tif")
            return cls(path, cog=True)
        if suffix in (*_GEOTIFF, ".npy", *photo.FORMATS) or path.is_dir():
            return single
        if suffix == ".hdr":
            bare = path.with_suffix("")
            fresh = bare if bare.suffix.lower() in names.SUFFIXES[1:] else path.with_suffix(".img")
            return cls(next(iter(names.data_files_of(path)), fresh), path)
        if suffix in names.SUFFIXES:
            return cls(path, next(iter(names.headers_of(path)), path.with_suffix(".hdr")))
        raise OptionError(f"{path}: cannot write {suffix} files; end the name with .tif, .png, .npy, or .hdr for ENVI")

    @property
    def files(self) -> list[Path]:
        return [self.data, self.header] if self.header else [self.data]

    @property
    def is_geotiff(self) -> bool:
        return self.data.suffix.lower() in _GEOTIFF

    @property
    def is_photo(self) -> bool:
        return self.data.suffix.lower() in photo.FORMATS

    @property
    def holds_masks(self) -> bool:
        return self.is_geotiff or self.is_photo


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: cannot be made a folder ({error.strerror}); choose another") from error


def check_targets(
    targets: Sequence[Target], inputs: Iterable[str], *, overwrite: bool, ours: Collection[Target] = ()
) -> None:
    """Refuse outputs that would harm an input, each other, or a file that the user has not given up.

    `ours` are those that the same run made before it was stopped.
    """
    sources = {_identity(Path(name)) for name in inputs if Path(name).exists()}
    claimed, ours = set(), set(ours)
    for target in targets:
        for path in target.files:
            if path.exists() and _identity(path) in sources:
                role = "is an input" if path == target.data else f"would share the header {path} with an input"
                raise OutputError(f"{target.data}: {role}; choose another name")
            if str(path.resolve()).lower() in claimed:
                raise OutputError(f"{path}: two outputs would write it; give them different names")
            claimed.add(str(path.resolve()).lower())
            if path.exists() and not path.is_file():
                raise OutputError(f"{path}: is a folder or a device; give the name of a file")
        if target.header and target.header.exists():
            for other in set(names.data_files_of(target.header)) - {target.data}:
                raise OutputError(
                    f"{target.data}: would share the header {target.header} with {other}; choose another name"
                )
        for path in target.files:
            if path.exists() and not overwrite and target not in ours:
                raise OutputExistsError(f"{path}: already exists; pass --overwrite to replace it")


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name and link of one file."""
    return path.stat().st_dev, path.stat().st_ino
