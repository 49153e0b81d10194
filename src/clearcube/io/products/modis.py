"""MODIS's land products, as HDF4."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from clearcube.errors import InputError, needs_extra
from clearcube.io.blocks import decoded_once
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.products.common import parsing, without_clouds
from clearcube.io.products.eos import Granule
from clearcube.raster.encoding import Block
from clearcube.raster.scene import Scene, plain_profile
from clearcube.raster.window import Window

_TYPES = {5: "f4", 6: "f8", 20: "i1", 21: "u1", 22: "i2", 23: "u2", 24: "i4", 25: "u4"}  # by HDF4's numbers
_LOCK = threading.Lock()  # HDF4 is not safe for threads


def read(path: Location, request: Request) -> Scene:
    with parsing(path, "MODIS file"):
        scene = _granule(path).scene(request)
        if not (request.clear and (daily := re.match(r"(M[OY]D09G)Q(\.A\d{7}\.h\d\dv\d\d)", path.name, re.IGNORECASE))):
            return scene
        # The flags of the 250 m bands lie in that day's product of 500 m.
        others = [each for each in path.siblings(f"{daily[1]}A{daily[2]}") if each.suffix.lower() == ".hdf"]
        return _granule(others[-1]).clear(scene) if others else without_clouds(scene, None, np.isnan)


def _granule(path: Location) -> Granule:
    with _opened(path) as file:
        images = {name: facts for name, facts in file.datasets().items() if len(facts[1]) == 2 and facts[2] in _TYPES}
        attributes, texts = {name: file.select(name).attributes() for name in images}, file.attributes()

    def pixels(name: str) -> Scene:
        _, shape, code, _ = images[name]
        profile = plain_profile(str(path), shape, np.dtype(_TYPES[code]))
        return decoded_once(Scene(str(path), profile, partial(_read, path, name)), shape)  # from a field's start

    title = re.findall(r'LOCALGRANULEID[^"]*"([^"]*)', texts.get("CoreMetadata.0", ""))
    shapes = {name: facts[1] for name, facts in images.items()}
    return Granule(
        path, shapes, attributes, pixels, texts.get("StructMetadata.0", ""), title[0] if title else path.name
    )


@contextmanager
def _opened(path: Location) -> Iterator[Any]:
    with needs_extra(f"{path}: HDF4", "modis"):
        from pyhdf.error import HDF4Error
        from pyhdf.SD import SD
    try:
        with _LOCK:
            file = SD(str(path.on_disk))
            try:
                yield file
            finally:
                file.end()
    except HDF4Error as error:
        raise InputError(f"{path}: is no whole HDF4 file ({error}); download it again") from error


def _read(path: Location, name: str, window: Window) -> Block:
    with _opened(path) as file, parsing(path, "MODIS file"):
        return Block(file.select(name).get([window.top, window.left], list(window.shape))[None])
