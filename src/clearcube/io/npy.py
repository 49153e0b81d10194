"""NumPy's .npy files: (band, row, column) or (row, column), and no metadata."""

from tokenize import TokenError

import numpy as np

from clearcube.errors import ClearcubeError, InputError
from clearcube.io.location import Location
from clearcube.io.raw import Layout, RawFile
from clearcube.raster.scene import Scene, plain_profile


def read(file: Location) -> Scene:
    try:
        with file.open() as stream:
            early = np.lib.format.read_magic(stream) == (1, 0)
            shape, fortran, dtype = (
                np.lib.format.read_array_header_1_0 if early else np.lib.format.read_array_header_2_0
            )(stream)
            offset = stream.tell()
        if dtype.hasobject:
            raise ValueError("it holds Python objects")
    except (ValueError, OverflowError, TypeError, LookupError, SyntaxError, TokenError, RecursionError) as error:
        if isinstance(error, ClearcubeError):
            raise
        cause = str(error).partition("\n")[0][:80]
        raise InputError(f"{file}: is truncated, or is no .npy file of numbers ({cause}); save it again") from error
    profile = plain_profile(str(file), shape, dtype)
    raw = RawFile(file, Layout(profile.shape, dtype, (2, 1, 0) if fortran else (0, 1, 2), offset))
    raw.check_length()
    return Scene(str(file), profile, raw.read, (str(file),))
