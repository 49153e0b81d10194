"""The files of outputs, and the checks on them before any work is done."""

import os
import zlib
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clearcube.errors import OptionError, OutputError, OutputExistsError
from clearcube.io.envi import names
from clearcube.io.location import Location
from clearcube.io.writers import BY_SUFFIX, COG, GEOTIFF, Writer

_SIDECARS = (".aux.xml", ".ovr", ".msk", ".enp")


@dataclass(frozen=True)
class Target:
    """The files of one output."""

    data: Path
    header: Path | None = None
    cog: bool = False

    @classmethod
    def for_file(cls, path: Path) -> "Target":
        _refuse_remote(path)
        try:
            if not path.parent.is_dir():
                raise OutputError(f"{path}: the folder {path.parent} does not exist; create it first")
            with suppress(FileNotFoundError):
                path.stat()
        except (OSError, ValueError) as error:
            if isinstance(error, OutputError):
                raise
            cause = getattr(error, "strerror", error)
            raise OutputError(f"{path}: cannot be written ({cause}); choose another name or folder") from error
        return cls(path)

    @classmethod
    def for_page(cls, path: Path) -> "Target":
        if path.suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"{path}: would hold a web page; end the name with .html")
        return cls.for_file(path)

    @classmethod
    def for_scene(cls, path: Path, *, cog: bool = False) -> "Target":
        """The suffix chooses the format."""
        cls.for_file(path)
        writer = BY_SUFFIX.get(path.suffix.lower())
        if cog and writer is not GEOTIFF:
            raise OptionError(f"{path}: --cog makes a GeoTIFF; end the name with .tif")
        if path.is_dir() and not (writer and writer.marks):
            raise OutputError(f"{path}: is a folder; give the name of a file")
        if not writer:
            raise OptionError(
                f"{path}: cannot write {path.suffix} files; "
                "end the name with .tif, .png, .npy, .zarr, .nc, or .hdr for ENVI"
            )
        if not writer.has_header:
            return cls(path, cog=cog)
        if path.suffix.lower() != ".hdr":
            return cls(path, Path(names.header_for(Location.of(path))))
        bare = path.with_suffix("")
        fresh = bare if bare.suffix.lower() in names.SUFFIXES[1:] else path.with_suffix(".img")
        return cls(Path(next(iter(names.scenes_under(Location.of(path))), fresh)), path)

    @property
    def files(self) -> list[Path]:
        return [self.data, self.header] if self.header else [self.data]

    @property
    def sidecars(self) -> list[Path]:
        """They would describe the file that was replaced, so they go with it."""
        return [Path(f"{self.data}{suffix}") for suffix in _SIDECARS]

    @property
    def marks(self) -> tuple[str, ...]:
        """Those of its format, if it is a folder."""
        return writer.marks if (writer := BY_SUFFIX.get(self.data.suffix.lower())) else ()

    def scratch(self, purpose: str) -> Path:
        """A folder's name beside it. Scenes that would share a header share that."""
        name = self.files[-1].name
        return self.data.with_name(f"{name[:48]}.{purpose}-{zlib.crc32(os.fsencode(name)):08x}")

    @property
    def writer(self) -> Writer:
        return COG if self.cog else BY_SUFFIX[".hdr" if self.header else self.data.suffix.lower()]

    @property
    def holds_masks(self) -> bool:
        return self.writer.holds_masks


def _refuse_remote(path: Path) -> None:
    if (place := Location.of(path)).is_remote:
        raise OutputError(f"{place}: is not on this machine; write to a disk, and upload the result")


def make_folder(folder: Path) -> None:
    _refuse_remote(folder)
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
    present = [file.path for file in map(Location.of, inputs) if file.path and file.exists()]
    sources, spellings = set(map(_identity, present)), set(map(_spelling, present))
    claimed: set[str] = set()
    for target in targets:
        for path in (*target.files, *target.sidecars):
            if os.path.exists(path) and _identity(path) in sources:  # noqa: PTH110 (a sidecar's name may be too long)
                roles = {target.data: "is an input", target.header: f"would share the header {path} with an input"}
                role = roles.get(path, f"would replace the input {path}")
                raise OutputError(f"{target.data}: {role}; choose another name")
        if target.marks:
            within = _spelling(target.data) + os.sep
            if any(name.startswith(within) for name in spellings):
                raise OutputError(f"{target.data}: holds an input; choose another name")
            for other in (each for each in targets if _spelling(each.data).startswith(within)):
                raise OutputError(f"{other.data}: would lie within {target.data}; write it beside that")
        # Headers are found in any letter case.
        if target.header and _spelling(target.header) in spellings:
            raise OutputError(
                f"{target.data}: would share the header {target.header} with an input; choose another name"
            )
        # `x.bil.hdr` would come before `x.hdr`.
        own = {_spelling(path): path for path in (*target.files, *[Path(f"{target.data}.hdr")] * bool(target.header))}
        for name in sorted(own.keys() & claimed):
            raise OutputError(f"{own[name]}: two outputs would write it; give them different names")
        claimed.update(own)
    kept = set(ours)
    for target in targets:
        check_place(target, overwrite=overwrite or target in kept)


def check_place(target: Target, *, overwrite: bool) -> None:
    """The checks on what lies at an output's names, which can change while it is made."""
    for path in target.files:
        if target.marks and path.is_dir():
            if any(path.iterdir()) and not any((path / mark).exists() for mark in target.marks):
                raise OutputError(f"{path}: is a folder of other files, and is never replaced; choose another name")
        elif path.exists() and not path.is_file():
            raise OutputError(f"{path}: is a folder or a device; give the name of a file")
    if target.header:
        for other in map(Path, names.scenes_under(Location.of(target.header))):
            if not (target.data.exists() and other.samefile(target.data)):
                raise OutputError(
                    f"{target.data}: would share the header {target.header} with {other}; choose another name"
                )
        if (first := names.header_for(Location.of(target.data))).exists() and len(first.name) > len(target.header.name):
            raise OutputError(f"{target.data}: would be read by the header {first}; choose another name")
    for path in target.files:
        if os.path.lexists(path) and not overwrite:
            raise OutputExistsError(f"{path}: already exists; pass --overwrite to replace it")


def _spelling(path: Path) -> str:
    """The same for names that some file systems do not tell apart."""
    return os.path.realpath(path).lower()


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name and link of one file."""
    return path.stat().st_dev, path.stat().st_ino
