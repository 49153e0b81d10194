"""Which header goes with which data file: `x.bil` has `x.bil.hdr` or `x.hdr`, in any letter case."""

import re

from clearcube.errors import InputError, MissingInputError
from clearcube.io.location import Location

SUFFIXES = ("", ".img", ".dat", ".raw", ".bin", ".envi", ".bsq", ".bil", ".bip")
_OTHER_FILES = (".hdr", ".xml", ".ovr", ".msk", ".sta", ".enp", ".prj", ".txt", ".json", ".log", ".roi", ".kml")
TIFF = (".tif", ".tiff")
SELF_DESCRIBING = (*TIFF, ".npy", ".png", ".jpg", ".jpeg", ".webp", ".jp2", ".vrt", ".nc", ".h5")


def headers_of(data: Location) -> list[Location]:
    """The headers that exist for a data file, the closest match first."""
    if data.suffix.lower() in SELF_DESCRIBING:
        return []
    found = filter(None, (data.sibling(f"{stem}.hdr") for stem in dict.fromkeys((data.name, data.stem))))
    return sorted(found, key=lambda header: header.stem not in (data.name, data.stem))


def data_files_of(header: Location) -> list[Location]:
    """The data files that exist for a header."""
    stem = header.stem.lower()
    found = [
        file
        for file in header.siblings(stem) or _usual_data_files(header)
        if stem in (file.name.lower(), file.stem.lower())
        and _may_be_data(file)
        and headers_of(file)[:1] in ([], [header])
    ]
    return [file for file in found if file.suffix.lower() in SUFFIXES or file.name.lower() == stem] or found


def header_of_tiff(tiff: Location) -> Location | None:
    """Only one that says so is the TIFF's. Any other is that of an ENVI scene of the same name."""
    found = filter(None, (tiff.sibling(f"{stem}.hdr") for stem in (tiff.name, tiff.stem)))
    return next(filter(_describes_tiff, found), None)


def _describes_tiff(header: Location) -> bool:
    return bool(re.search(r"(?im)^[ \t]*file[ \t]+type[ \t]*=[ \t]*(geo)?tiff", header.read_text()))


def data_file_of(header: Location) -> Location:
    if not (found := data_files_of(header)):
        tiffs = filter(None, (header.sibling(header.stem + suffix) for suffix in ("", *TIFF)))
        found = [each for each in tiffs if each.suffix.lower() in TIFF and header_of_tiff(each)][:1]
    if not found:
        raise MissingInputError(
            f"{header}: has no data file beside it; put {header.stem} or {header.stem}.img in the same folder"
        )
    if len(found) > 1:
        raise InputError(f"{header}: fits {' and '.join(file.name for file in found)}; give the data file instead")
    return found[0]


# An output's folder changes with every result, so the next two try the usual names rather than list it each time.


def header_for(data: Location) -> Location:
    """The header that an output would have: the one that is there, or else a new one."""
    return next(filter(Location.exists, _usual_headers(data)), data.parent / f"{data.stem}.hdr")


def scenes_under(header: Location) -> list[Location]:
    """The data files that a header describes, or would describe once it is written."""
    found = [
        file
        for file in filter(_may_be_data, _usual_data_files(header))
        if file.name == header.stem
        or not any(each.exists() for each in _usual_headers(file)[:2])  # its own comes first
    ]
    return found or (data_files_of(header) if header.exists() else [])


def _may_be_data(file: Location) -> bool:
    return file.suffix.lower() not in _OTHER_FILES + SELF_DESCRIBING and file.is_file()


def _usual_headers(data: Location) -> list[Location]:
    return [data.parent / (stem + suffix) for stem in (data.name, data.stem) for suffix in (".hdr", ".HDR")]


def _usual_data_files(header: Location) -> list[Location]:
    suffixes = dict.fromkeys(spelt for suffix in SUFFIXES for spelt in (suffix, suffix.upper()))
    return [header.parent / (header.stem + suffix) for suffix in suffixes]
