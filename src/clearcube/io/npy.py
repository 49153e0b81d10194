"""NumPy's .npy files: (band, row, column) or (row, column), and no metadata."""

from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from clearcube.errors import InputError
from clearcube.io.raw import RawFile
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Scene, Sink, plain_profile


def read(path: Path) -> Scene:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: is truncated, or is no .npy file of numbers ({error}); save it again") from error
    profile = plain_profile(str(path), array.shape, array.dtype)
    axes = (0, 1, 2) if array.flags.c_contiguous else (2, 1, 0)
    return Scene(str(path), profile, RawFile(path, profile.shape, array.dtype, axes, array.offset).read, (str(path),))


def write(path: Path, profile: Profile) -> AbstractContextManager[Sink]:
    dtype = profile.encoding.dtype
    path.touch()
    with path.open("r+b") as stream:  # it may hold a stopped run's pixels
        np.lib.format.write_array_header_1_0(
            stream, {"descr": dtype.str, "fortran_order": False, "shape": profile.shape}
        )
        offset = stream.tell()
    return RawFile(path, profile.shape, dtype, offset=offset).sink(profile)
