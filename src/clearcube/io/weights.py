"""Weights and checkpoints as safetensors files. docs/train.md gives the format."""

import json
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from clearcube.errors import InputError, MissingInputError
from clearcube.weights import Weights

_FORMAT = 2  # 1 had no graphs
_STATE, _GRAPH = "state/", "onnx/"
_MEND = "give a file that clearcube train wrote"


def shipped(method: str, scale: int) -> Path:
    return Path(__file__).parents[1] / "data" / f"{method}_x{scale}.safetensors"


@cache
def read_shipped(method: str, scale: int) -> Weights:
    return read(shipped(method, scale))


def read_for(method: str, scale: int, path: str | PathLike[str] | None) -> Weights:
    """The user's weights for the method, or else the shipped ones."""
    found = read_shipped(method, scale) if path is None else read(Path(path))
    if found.method != method:
        raise InputError(f"{path}: holds weights for {found.method!r}, not {method!r}; pass that --method")
    return found


def read(path: Path) -> Weights:
    if not path.is_file():
        raise MissingInputError(f"{path}: does not exist, or is no file; check the name and the folder")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["clearcube"])
            if header["format"] not in range(1, _FORMAT + 1):
                raise InputError(
                    f"{path}: has format {header['format']}, which is newer than {_FORMAT}; upgrade clearcube"
                )
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (it is no mapping)
        tensors = {key: array for key, array in arrays.items() if not key.startswith((_STATE, _GRAPH))}
        state = {key.removeprefix(_STATE): array for key, array in arrays.items() if key.startswith(_STATE)}
        graphs = {key.removeprefix(_GRAPH): array.tobytes() for key, array in arrays.items() if key.startswith(_GRAPH)}
        config, record = dict(header["config"]), dict(header["record"])
        weights = Weights(str(path), header["method"], config, tensors, record, state, graphs)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: is not a whole safetensors file ({error}); {_MEND}") from error
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: does not say which network it is for; {_MEND}") from error
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise InputError(f"{path}: holds weights that are not finite; copy or train it again")
    return weights


def write(path: Path, weights: Weights) -> None:
    header = {"format": _FORMAT, "method": weights.method, "config": weights.config, "record": weights.record}
    arrays = {**weights.tensors, **{_STATE + key: array for key, array in weights.state.items()}}
    arrays |= {_GRAPH + key: np.frombuffer(graph, np.uint8) for key, graph in weights.graphs.items()}
    contiguous = {key: np.ascontiguousarray(array) for key, array in arrays.items()}  # safetensors ignores strides
    path.write_bytes(save(contiguous, {"clearcube": json.dumps(header)}))
