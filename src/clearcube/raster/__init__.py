"""Values that describe a scene. Arrays are (band, row, column) everywhere."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
