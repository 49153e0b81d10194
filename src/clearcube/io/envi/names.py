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


def header_for(data: Path) -> Path:
    """The header that an output would have: the one that is there, or else a new one."""
    return next(filter(Path.exists, _usual_headers(data)), data.with_suffix(".hdr"))


def scenes_under(header: Path) -> list[Path]:
    """The data files that a header describes, or would describe once it is written."""
    if header.exists():
        return data_files_of(header)
    # One whose header has its whole name keeps that.
    named = filter(Path.is_file, _usual_data_files(header))
    return [
        path
        for path in named
        if path.suffix.lower() not in _OTHER_FILES + SELF_DESCRIBING
        and not any(map(Path.exists, _usual_headers(path)[:2]))
    ]


def _usual_headers(data: Path) -> list[Path]:
    return [data.with_name(stem + suffix) for stem in (data.name, data.stem) for suffix in (".hdr", ".HDR")]


def _usual_data_files(header: Path) -> list[Path]:
    suffixes = dict.fromkeys(spelt for suffix in SUFFIXES for spelt in (suffix, suffix.upper()))
    return [header.with_name(header.stem + suffix) for suffix in suffixes]


def data_file_of(header: Path) -> Path:
    found = data_files_of(header)
    if not found:
        raise MissingInputError(
            f"{header}: has no data file beside it; put {header.stem} or {header.stem}.img in the same folder"
        )
    if len(found) > 1:
        raise InputError(f"{header}: fits {' and '.join(path.name for path in found)}; give the data file instead")
    return found[0]
