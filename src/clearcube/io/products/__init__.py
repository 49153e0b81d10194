"""Products as their makers deliver them. A product's module is imported only when a file's name suggests it."""

import re
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from itertools import takewhile
from typing import NamedTuple

from clearcube.io.location import Location
from clearcube.raster.scene import Scene


class Names(NamedTuple):
    """Patterns for whole file names, in any letter case."""

    whole: str
    """Of the file that stands for the product. If it has others, a group marks how their names begin."""
    part: str = ""
    """Of those among the others that can be opened alone."""


_SCENE = r"l[cotem]0\d_l[12]\w\w_\d{6}_\d{8}_\d{8}_0[12]_\w\w"
_TILE = r"l[cote]0\d_(?:cu|ak|hi)_\d{6}_\d{8}_\d{8}_(?:02|c01_v01)"
LANDSAT = f"{_SCENE}|{_TILE}"
_NEVER = "(?!)"
_MTL_FORMS = (".txt", ".xml", ".json")
PRODUCTS = {
    "landsat": Names(
        rf"({_SCENE}_|{_TILE}.)(?:mtl\.(?:txt|xml|json)|(?<=\.)xml)",
        rf"(?:{LANDSAT})_(s[rt]_?|toa_|ta|bt_?)?b(and)?\d+(_vcid_\d)?\.tif",
    ),
    "sentinel2": Names(
        r"()mtd_msil(?:1c|2a)\.xml",
        r".*_b(\d\d|8a)_[126]0m\.jp2|(l2a_)?t\d\d[a-z]{3}_\d{8}t\d{6}_b(\d\d|8a)(_[126]0m)?\.(jp2|tiff?)",
    ),
    "enmap": Names(
        r"(enmap.*-)metadata\.xml", r"enmap.*-spectral_image(_vnir|_swir)?(_cog)?\.(tiff?|geotiff|bsq|bil|bip|hdr|jp2)"
    ),
    "hls": Names(_NEVER, r"hls\.?[ls]30\..*[._]b(\d\d|8a)(_\w+)?\.tiff?"),
    "modis": Names(r".*\.hdf"),
    "viirs": Names(r"(?:vnp|vj\d)\d\d.*\.h5"),
    "eos_layer": Names(_NEVER, r"(m[oyc]d|vnp|vj\d)(09|11|13|43)\w+\.(\d{3}_|a\d{7}).*\.tiff?"),
    "emit": Names(r".*\.nc"),
    "prisma": Names(r".*\.he5"),
    "neon": Names(r".*\.h5"),
    "matlab": Names(r".*\.mat"),
}


@dataclass(frozen=True)
class Request:
    variable: str | None = None
    """Which array or bands, where there is a choice."""
    clear: bool = False
    """Whether what the product flags as cloud or shadow becomes a gap."""


def read(path: Location, request: Request) -> Scene | None:
    """None if the file is no product after all."""
    module = module_of(path)
    return import_module(f"{__name__}.{module}").read(path, request) if module else None


def module_of(path: Location) -> str | None:
    return _module_named(path.name)


@lru_cache(maxsize=4096)
def _module_named(name: str) -> str | None:
    for module, names in PRODUCTS.items():
        if any(re.fullmatch(pattern, name, re.IGNORECASE) for pattern in names):
            return module
    return None


def match_whole(path: Location) -> re.Match[str] | None:
    earlier = takewhile(path.suffix.lower().__ne__, _MTL_FORMS)
    if path.stem.lower().endswith("_mtl") and any(path.sibling(path.stem + form) for form in earlier):
        return None  # the first of its forms stands for the product
    matches = (re.fullmatch(names.whole, path.name, re.IGNORECASE) for names in PRODUCTS.values())
    return next(filter(None, matches), None)


def bundles_in(folder: Location) -> dict[Location, str]:
    """The products of several files that lie directly in the folder, each with how its files' names begin."""
    from clearcube.io.products.capture import captures_in  # which needs GDAL

    matches = {path: match_whole(path) for path in folder.children()}
    found = {path: match[1].lower().removesuffix(".") for path, match in matches.items() if match and match.groups()}
    return found or dict.fromkeys(captures_in(folder), "")
