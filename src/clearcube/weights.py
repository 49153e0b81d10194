"""A trained network as a value, which needs neither torch nor a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from clearcube.raster import Array


@dataclass(frozen=True, eq=False)
class Weights:
    name: str
    """What messages call it."""
    method: str
    config: Mapping[str, int]
    """The arguments that build the network."""
    tensors: Mapping[str, Array]
    record: Mapping[str, Any]
    """How it was trained."""
    state: Mapping[str, Array]
    """What training needs in order to go on. Only a checkpoint has any."""
    graphs: Mapping[str, bytes] = field(default_factory=dict)
    """The network's exported methods as ONNX models. Checkpoints, and files from before 0.4, have none."""
