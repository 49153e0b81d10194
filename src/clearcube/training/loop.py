"""The loop: a budget, a schedule, validation and checkpoints."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from clearcube.engine.stream import tuned_for_cells
from clearcube.errors import OptionError
from clearcube.methods.networks import as_arrays
from clearcube.raster import Array
from clearcube.training.optimisers import Optimiser

_CHECKPOINT_SECONDS = 30


class Lesson(Protocol):
    """A network, and what it is to learn."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def optimisers(self) -> Sequence[Optimiser]:
        """The network's, and that of any rival that it trains against."""

    def parts(self, step: int) -> int:
        """The small batches in a step. Each thread takes whole ones, so the result does not depend on their number."""

    def losses(self, random: np.random.Generator, step: int, part: int) -> Sequence[Tensor]:
        """One for each optimiser, on one small batch. Several threads call it at once."""

    def score(self) -> float | None:
        """On the data held out, if there is any. Higher is better."""


@dataclass(frozen=True)
class Plan:
    minutes: float | None
    steps: int | None
    """Training ends with whichever of the two is spent first."""
    rate: float
    seed: int
    validations: int = 20

    def __post_init__(self) -> None:
        for option, value in {"minutes": self.minutes, "steps": self.steps, "rate": self.rate}.items():
            if value is not None and not 0 < value < np.inf:
                raise OptionError(f"--{option} is {value:g}; give a number above 0")

    def spent(self, standing: "Standing") -> float:
        return max(standing.seconds / 60 / (self.minutes or np.inf), standing.steps / (self.steps or np.inf))


@dataclass(frozen=True)
class Standing:
    """How far a run has come."""

    steps: int = 0
    seconds: float = 0.0
    first_score: float | None = None
    score: float | None = None
    """The best so far, which is that of the weights kept."""


@dataclass(frozen=True)
class Checkpoint:
    standing: Standing
    kept: Mapping[str, Array]
    state: Mapping[str, Array]


def train(
    lesson: Lesson,
    plan: Plan,
    workers: int,
    resume: Checkpoint | None = None,
    save: Callable[[Checkpoint], object] | None = None,
    progress: Callable[[float], object] | None = None,
) -> Checkpoint:
    """Keep the weights that validate best, be they the first. Without validation, keep the last."""
    state = {key: tensor for optimiser in lesson.optimisers for key, tensor in optimiser.state.items()}

    def gradients(part: int) -> list[Sequence[Tensor]]:
        losses = lesson.losses(np.random.default_rng([plan.seed, standing.steps, part]), standing.steps, part)
        return [
            torch.autograd.grad(loss, list(optimiser.parameters.values()), retain_graph=loss is not losses[-1])
            for loss, optimiser in zip(losses, lesson.optimisers, strict=True)
        ]

    with tuned_for_cells(), ThreadPoolExecutor(workers) as pool:
        if resume:
            standing, kept = resume.standing, resume.kept
            for key, tensor in state.items():
                tensor.detach().copy_(torch.tensor(resume.state[key]))
        else:
            score = lesson.score()
            standing, kept = Standing(first_score=score, score=score), as_arrays(lesson.network.state_dict())
        start, saved = time.monotonic() - standing.seconds, standing.seconds
        while (spent := plan.spent(standing)) < 1:
            totals = reduce(_added, pool.map(gradients, range(lesson.parts(standing.steps))))
            count = standing.steps + 1
            for optimiser, total in zip(lesson.optimisers, totals, strict=True):
                if not torch.nn.utils.get_total_norm(total).isfinite():
                    raise OptionError(f"training diverged at step {count}; pass a --rate below {plan.rate:g}")
                optimiser.step(total, plan.rate, count, spent)
            standing = replace(standing, steps=count, seconds=time.monotonic() - start)
            if int(plan.spent(standing) * plan.validations) > int(spent * plan.validations):
                score = lesson.score()
                if score is None or standing.score is None or score > standing.score:
                    standing, kept = replace(standing, score=score), as_arrays(lesson.network.state_dict())
            if save and standing.seconds - saved >= _CHECKPOINT_SECONDS:
                save(Checkpoint(standing, kept, as_arrays(state)))
                saved = standing.seconds
            if progress:
                progress(min(plan.spent(standing), 1))
    return Checkpoint(standing, kept, {})


def _added(first: list[Sequence[Tensor]], second: list[Sequence[Tensor]]) -> list[Sequence[Tensor]]:
    return [list(map(torch.add, *pair)) for pair in zip(first, second, strict=True)]
