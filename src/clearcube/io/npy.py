"""NumPy's .npy files: (band, row, column) or (row, column), and no metadata."""

from dataclasses import replace
from tokenize import TokenError

import numpy as np

from clearcube.errors import ClearcubeError, InputError
from clearcube.io.location import Location
from clearcube.io.raw import BY_CHANNEL_AXIS, Layout, RawFile
from clearcube.raster.scene import Scene, plain_profile


def read(file: Location, channel_axis: int = 0) -> Scene:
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
    channel_axis = channel_axis if len(shape) == 3 else 0
    axes = BY_CHANNEL_AXIS[channel_axis]
    shape = tuple(shape[axis] for axis in np.argsort(axes)) if channel_axis else shape
    profile = replace(plain_profile(str(file), shape, dtype), channel_axis=channel_axis)
    raw = RawFile(file, Layout(profile.shape, dtype, axes[::-1] if fortran else axes, offset))
    raw.check_length()
    with file.open() as stream:
        stream.seek(raw.layout.length)
        if stream.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX:
            raise InputError(f"{file}: holds several arrays, one after another; save each to a file of its own")
    return Scene(str(file), profile, raw.read, (str(file),))
