"""A regression tree field: one tree for each type of factor, and how they are trained."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from clearcube.methods.denoise.rtf.field import Factors, Leaves, System, factor_gradients, leaf_gradients
from clearcube.methods.denoise.rtf.trees import Probes, Tree, best_tests
from clearcube.raster import Array

Offset = tuple[int, int]
_FORWARD = [(row, column) for row in range(3) for column in range(-2, 3) if (row, column) > (0, 0)]
OFFSETS: dict[int, list[Offset]] = {
    0: [],
    4: [(0, 1), (1, 0)],
    8: [offset for offset in _FORWARD if max(map(abs, offset)) == 1],
    24: _FORWARD,
}
"""By the number of neighbours that a pixel is linked to."""

Loss = Callable[[Array], tuple[float, Array]]
"""From (image, pixel) errors to the loss and its gradient."""

_ITERATIONS = 20  # of the optimiser, for each level
_RESTRAINT = 2e-4  # keeps a leaf near its parent unless its own factors speak against that
_TOLERANCE = 1e-3


def _psnr(errors: Array) -> tuple[float, Array]:
    squares = (errors**2).mean(axis=1, keepdims=True) + 1e-4
    return float(np.log(squares).mean()), 2 * errors / squares / errors.size


def _mse(errors: Array) -> tuple[float, Array]:
    return float((errors**2).mean()), 2 * errors / errors.size


def _mae(errors: Array) -> tuple[float, Array]:
    sizes = np.sqrt(errors**2 + 1e-4)
    return float(sizes.mean()), errors / sizes / errors.size


LOSSES: dict[str, Loss] = {"psnr": _psnr, "mse": _mse, "mae": _mae}


@dataclass(frozen=True)
class Field:
    """Its inputs are (channel, image, row, column): `basis` enters the energy, and the trees test `features`."""

    offsets: list[Offset]
    """The first is (0, 0), for the unary factors."""
    trees: list[Tree]
    leaves: list[Leaves]

    def __call__(self, basis: Array, features: Array) -> Array:
        probes, factors = Probes(features), []
        for offset, tree in zip(self.offsets, self.trees, strict=True):
            kind = lay_factors(basis, offset)
            for level in tree:
                kind = kind._replace(leaves=probes.descend(kind.leaves, level))
            factors.append(kind)
        system = System(factors, self.leaves)
        return system.solve(system.right, _TOLERANCE).reshape(basis.shape[1:])


def lay_factors(basis: Array, offset: Offset) -> Factors:
    """All in one leaf. Their basis is every channel at each of their pixels, and no constant: residuals have none."""
    rows, columns = basis.shape[2:]
    row, column = np.indices(basis.shape[1:])[1:].reshape(2, -1)
    present = (row + offset[0] < rows) & (column + offset[1] >= 0) & (column + offset[1] < columns)
    # An offset that no pixel can take may point anywhere.
    shift = offset[0] * columns + offset[1] if present.any() else 0
    shifts, count = (0,) if offset == (0, 0) else (0, shift), len(present) - shift
    flat, weight = basis.reshape(len(basis), -1), present[:count].astype(basis.dtype)
    functions = np.vstack([flat[:, each : each + count] * weight for each in shifts])
    return Factors(shifts, weight, functions, np.zeros(count, np.intp))


def train(basis: Array, features: Array, truth: Array, depth: int, connectivity: int, loss: Loss) -> Field:
    """Start from single leaves. Then split every leaf and optimise them all, until the trees have that depth.

    `truth` has the same pixels as the inputs, with a row for each image that the loss counts as one.
    """
    offsets, probes, random = [(0, 0), *OFFSETS[connectivity]], Probes(features), np.random.default_rng(0)
    factors, trees = [lay_factors(basis, offset) for offset in offsets], [Tree() for _ in offsets]
    objective = Objective(factors, truth, loss)
    leaves = objective.optimised([_first_leaf(kind) for kind in factors])
    for level in range(depth - 1):
        for index, (kind, offset) in enumerate(zip(factors, offsets, strict=True)):
            parts = factor_gradients(kind, objective.solution, objective.adjoint)
            gradients = np.vstack([part.reshape(-1, len(kind.leaves)) for part in parts])
            trees[index].append(best_tests(probes, kind.leaves, 2**level, gradients, offset, random))
            factors[index] = kind._replace(leaves=probes.descend(kind.leaves, trees[index][-1]))
        # Both children start as their parent, so the split itself changes nothing.
        leaves = objective.optimised([Leaves(*(part.repeat(2, axis=0) for part in each)) for each in leaves])
    return Field(offsets, trees, leaves)


def _first_leaf(kind: Factors) -> Leaves:
    """It predicts 0, and a pair prefers equal values."""
    roots = np.array([[[1]] if len(kind.shifts) == 1 else [[0.5, 0.1], [-0.5, 0.1]]], np.float32)
    return Leaves(roots, np.zeros((1, len(kind.shifts), len(kind.basis)), np.float32))


class Objective:
    """The loss of the field's solution. Each solve starts from the last one."""

    def __init__(self, factors: list[Factors], truth: Array, loss: Loss, tolerance: float = _TOLERANCE) -> None:
        self.factors, self.truth, self.loss, self.tolerance = factors, truth.reshape(len(truth), -1), loss, tolerance
        self.solution, self.adjoint = np.zeros((2, truth.size), truth.dtype)

    def __call__(self, leaves: list[Leaves]) -> tuple[float, list[Leaves]]:
        system = System(self.factors, leaves)
        self.solution = system.solve(system.right, self.tolerance, self.solution)
        value, slope = self.loss(self.solution.reshape(self.truth.shape) - self.truth)
        self.adjoint = system.solve(slope.ravel(), self.tolerance, self.adjoint)
        pairs = zip(self.factors, leaves, strict=True)
        return value, [leaf_gradients(kind, each, self.solution, self.adjoint) for kind, each in pairs]

    def optimised(self, start: list[Leaves]) -> list[Leaves]:
        shapes = [part.shape for each in start for part in each]
        ends = np.cumsum([np.prod(shape) for shape in shapes])

        def pack(leaves: list[Leaves]) -> Array:
            return np.hstack([part.ravel() for each in leaves for part in each]).astype(np.float64)

        def unpack(vector: Array) -> list[Leaves]:
            parts = list(map(np.reshape, np.split(vector.astype(self.truth.dtype), ends[:-1]), shapes))
            return list(map(Leaves, parts[::2], parts[1::2]))

        def evaluate(vector: Array) -> tuple[float, Array]:
            value, gradients = self(unpack(vector))
            moved = vector - origin
            return value + _RESTRAINT * float(moved @ moved), pack(gradients) + 2 * _RESTRAINT * moved

        origin = pack(start)
        limits: Any = {"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS}
        leaves = unpack(minimize(evaluate, origin, jac=True, method="L-BFGS-B", options=limits).x)
        self(leaves)  # the last trial need not have been the best
        return leaves
