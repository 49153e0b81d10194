"""Count the floating-point operations that the default denoiser needs, for the limit that the machine sets."""

import numpy as np

_EIGH = 9  # times the cube of its size, for a symmetric eigendecomposition with its vectors (Golub and Van Loan)


def denoise_operations(cube: np.ndarray) -> float:
    """For a (band, row, column) cube without faults: the matrix products and eigendecompositions of its cells.

    The fit, the halos and all work that is linear in the samples are left out, so this is a lower bound.
    """
    from clearcube.engine.sampling import SceneInput
    from clearcube.methods.denoise.auto import AutoDenoiser
    from clearcube.ops import patches
    from clearcube.raster.scene import array_scene

    method, scene = AutoDenoiser(), SceneInput(array_scene(cube))
    model, side = method.denoiser(method.sample(scene)), method.tiling([scene]).cell
    if not model:
        return 0.0
    components, probes = model.subspace.rotation(np.nan_to_num(model.subspace.whiten(cube[model.bands, :side, :side])))
    bands, rank, known = len(model.bands), len(components), np.ones(components.shape[1:], np.float32)
    level, correlation = model.spatial_noise(components, probes, known)
    # The search for impulses, the rotation and its inverse.
    per_pixel = 2 * bands * (2 * rank * model.impulses.treated.any() + 2 * rank + len(probes))
    shape, batches = patches._plan(components, known > 0, correlation * level.mean())
    for batch, dimensions in batches:
        size = len(components[batch]) * shape[0] * shape[1]
        dimensions = min(dimensions, size)
        # A patch's projection, and its share of its group's covariance and eigenvectors. The regression depends on
        # how many directions a group keeps, and is left out.
        per_pixel += 2 * size * dimensions + 2 * dimensions**2 + _EIGH * dimensions**3 / patches._GROUP
    return float(per_pixel * cube[0].size)
