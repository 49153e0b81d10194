"""Write weights anew with the ONNX graphs of this release, so that they run without torch.

    python tools/export_weights.py IN.safetensors OUT.safetensors [--half]

`--half` stores the tensors in half precision. Graphs that the file has already are kept, with their calibration.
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
    graphs = weights.graphs or export(build(find_task(weights.method).kind, weights))
    tensors = {key: each.astype("float16") if "--half" in sys.argv else each for key, each in weights.tensors.items()}
    write(Path(sys.argv[2]), replace(weights, tensors=tensors, graphs=graphs))
