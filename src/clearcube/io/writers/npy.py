"""Writing NumPy's .npy files."""

import logging
from contextlib import AbstractContextManager
from io import BytesIO

import numpy as np

from clearcube.io.raw import Layout
from clearcube.io.writers.draft import Draft
from clearcube.raster.scene import Sink

logger = logging.getLogger(__name__)


def write(draft: Draft) -> AbstractContextManager[Sink]:
    profile, dtype, head = draft.profile, draft.profile.encoding.dtype, BytesIO()
    if profile.grid.is_placed or profile.encoding.nodata is not None:
        logger.warning("%s: a .npy file keeps no georeferencing, nodata value or other metadata", draft.name)
    np.lib.format.write_array_header_1_0(head, {"descr": dtype.str, "fortran_order": False, "shape": profile.shape})
    return Layout(profile.shape, dtype, offset=head.tell()).sink(draft.data, profile, head.getvalue())
