"""Add ONNX graphs in single precision to weights or a checkpoint, so that they run without torch.

python tools/export_weights.py OLD.safetensors NEW.safetensors
"""

import sys
from dataclasses import replace
from pathlib import Path

from clearcube.io.weights import read, write
from clearcube.methods.networks import build
from clearcube.training.export import export
from clearcube.training.upscaling import find_task

if __name__ == "__main__":
    weights = read(Path(sys.argv[1]))
    graphs = export(build(find_task(weights.method).kind, weights))
    write(Path(sys.argv[2]), replace(weights, state={}, graphs=graphs))
