"""NumPy's .npy files: (band, row, column) or (row, column), and no metadata."""

from pathlib import Path

import numpy as np

from clearcube.errors import InputError
from clearcube.io.raw import RawFile
from clearcube.raster.scene import Scene, plain_profile


def read(path: Path) -> Scene:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: is truncated, or is no .npy file of numbers ({error}); save it again") from error
    profile = plain_profile(str(path), array.shape, array.dtype)
    axes = (0, 1, 2) if array.flags.c_contiguous else (2, 1, 0)
    return Scene(str(path), profile, RawFile(path, profile.shape, array.dtype, axes, array.offset).read, (str(path),))
