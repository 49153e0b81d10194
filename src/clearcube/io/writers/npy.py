"""Writing NumPy's .npy files."""

import logging
from contextlib import AbstractContextManager
from io import BytesIO

import numpy as np

from clearcube.io.raw import BY_CHANNEL_AXIS, Layout
from clearcube.io.writers.draft import Draft
from clearcube.raster.scene import Sink

logger = logging.getLogger(__name__)


def write(draft: Draft) -> AbstractContextManager[Sink]:
    profile, dtype, head = draft.profile, draft.profile.encoding.dtype, BytesIO()
    if profile.grid.is_placed or profile.encoding.nodata is not None:
        logger.warning("%s: a .npy file keeps no georeferencing, nodata value or other metadata", draft.name)
    axes = BY_CHANNEL_AXIS[profile.channel_axis]
    shape = tuple(profile.shape[axis] for axis in axes)
    np.lib.format.write_array_header_1_0(head, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return Layout(profile.shape, dtype, axes, head.tell()).sink(draft.data, profile, head.getvalue())
