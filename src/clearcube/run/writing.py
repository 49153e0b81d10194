"""The user's options for writing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clearcube.errors import OptionError

_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64")


@dataclass(frozen=True)
class Writing:
    type: np.dtype[Any] | None
    cog: bool
    overwrite: bool

    @classmethod
    def parse(cls, dtype: DTypeLike | None, cog: bool, overwrite: bool) -> "Writing":
        if dtype is None:
            return cls(None, cog, overwrite)
        try:
            name = np.dtype(dtype.lower() if isinstance(dtype, str) else dtype).name
        except (TypeError, SyntaxError):
            name = None
        if name not in _TYPES:
            raise OptionError(f"--dtype is {dtype!r}; choose from: {', '.join(_TYPES)}")
        return cls(np.dtype(name), cog, overwrite)
