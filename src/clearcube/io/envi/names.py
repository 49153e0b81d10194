"""Which header goes with which data file: `x.bil` has `x.bil.hdr` or `x.hdr`, in any letter case."""

from pathlib import Path

from clearcube.errors import InputError, MissingInputError

SUFFIXES = ("", ".img", ".dat", ".raw", ".bin", ".envi", ".bsq", ".bil", ".bip")
_OTHER_FILES = (".hdr", ".xml", ".ovr", ".msk", ".sta", ".enp", ".prj", ".txt", ".json", ".log", ".roi", ".kml")
SELF_DESCRIBING = (".tif", ".tiff", ".npy", ".png", ".jpg", ".jpeg", ".webp", ".jp2", ".vrt", ".nc", ".h5")


def headers_of(data: Path) -> list[Path]:
    """The headers that exist for a data file, the closest match first."""
    if data.suffix.lower() in SELF_DESCRIBING:
        return []
    files = [path for path in data.parent.iterdir() if path.suffix.lower() == ".hdr"]
    found = [
        path for stem in dict.fromkeys((data.name, data.stem)) for path in files if path.stem.lower() == stem.lower()
    ]
    return sorted(found, key=lambda path: path.stem not in (data.name, data.stem))


def data_files_of(header: Path) -> list[Path]:
    """The data files that exist for a header."""
    stem = header.stem.lower()
    found = sorted(
        path
        for path in header.parent.iterdir()
        if stem in (path.name.lower(), path.stem.lower())
        and path.suffix.lower() not in _OTHER_FILES + SELF_DESCRIBING
        and path.is_file()
        and headers_of(path)[:1] in ([], [header])
    )
    return [path for path in found if path.suffix.lower() in SUFFIXES or path.name.lower() == stem] or found


def data_file_of(header: Path) -> Path:
    found = data_files_of(header)
    if not found:
        raise MissingInputError(
            f"{header}: has no data file beside it; put {header.stem} or {header.stem}.img in the same folder"
        )
    if len(found) > 1:
        raise InputError(f"{header}: fits {' and '.join(path.name for path in found)}; give the data file instead")
    return found[0]
