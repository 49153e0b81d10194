"""The loop: a budget, a schedule, validation and checkpoints."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from clearcube.errors import OptionError
from clearcube.methods.networks import as_arrays, device_memory
from clearcube.raster import Array
from clearcube.training.gradients import Batch, differentiator
from clearcube.training.optimisers import Optimiser

_CHECKPOINT_SECONDS = 30


class Task(Protocol):
    """A network, its data and its loss."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def optimisers(self) -> Sequence[Optimiser]:
        """The network's, and that of any discriminator that it trains against."""

    @property
    def in_turn(self) -> bool:
        """Whether each optimiser's loss is found only after the one before it has taken its step."""

    def batches(self, random: np.random.Generator, step: int) -> Sequence[Batch]:
        """A step's micro-batches. Each thread takes whole ones, so the result does not depend on their number."""

    def losses(self, *batch: Tensor) -> Sequence[Tensor]:
        """One for each optimiser. Several threads call it at once, and a GPU replays only its tensor work."""

    def score(self, loss: float | None) -> float | None:
        """On the data held out, if there is any. Higher is better. `loss` is the mean since the last score."""


@dataclass(frozen=True)
class Schedule:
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

    def spent(self, status: "Status") -> float:
        return max(status.seconds / 60 / (self.minutes or np.inf), status.steps / (self.steps or np.inf))


@dataclass(frozen=True)
class Status:
    """How far a run has come."""

    steps: int = 0
    seconds: float = 0.0
    first_score: float | None = None
    score: float | None = None
    """The best so far, which is that of the weights kept."""


@dataclass(frozen=True)
class Checkpoint:
    status: Status
    kept: Mapping[str, Array]
    state: Mapping[str, Array]


def train(
    task: Task,
    schedule: Schedule,
    workers: int,
    resume: Checkpoint | None = None,
    save: Callable[[Checkpoint], object] | None = None,
    progress: Callable[[float], object] | None = None,
) -> Checkpoint:
    """Keep the weights that validate best, be they the first. Without validation, keep the last."""
    state = {key: tensor for optimiser in task.optimisers for key, tensor in optimiser.state.items()}
    parameters = [list(optimiser.parameters.values()) for optimiser in task.optimisers]
    turns = [slice(place, place + 1) for place in range(len(parameters))] if task.in_turn else [slice(None)]

    def losses(turn: slice, *batch: Tensor) -> Sequence[Tensor]:
        return task.losses(*batch)[turn]

    with device_memory("set a smaller batch"), ExitStack() as stack:
        differentiators = [
            stack.enter_context(differentiator(partial(losses, turn), parameters[turn], workers)) for turn in turns
        ]
        if resume:
            status, kept = resume.status, resume.kept
            for key in state.keys() & resume.state.keys():  # what an earlier release did not keep starts afresh
                state[key].detach().copy_(torch.tensor(resume.state[key]))
        else:
            score = task.score(None)
            status, kept = Status(first_score=score, score=score), as_arrays(task.network.state_dict())
        start, saved, scored = time.monotonic() - status.seconds, status.seconds, status.steps
        total = torch.zeros((), device=parameters[0][0].device)
        while (spent := schedule.spent(status)) < 1:
            batches, found = task.batches(np.random.default_rng([schedule.seed, status.steps]), status.steps), []
            for turn, differentiate in zip(turns, differentiators, strict=True):
                found.append(differentiate(batches))
                for optimiser, gradient in zip(task.optimisers[turn], found[-1].gradients, strict=True):
                    optimiser.step(gradient, schedule.rate, status.steps + 1, spent)
            loss, gradients = found[0]
            total += loss
            status = replace(status, steps=status.steps + 1, seconds=time.monotonic() - start)
            scoring = int(schedule.spent(status) * schedule.validations) > int(spent * schedule.validations)
            saving = save and status.seconds - saved >= _CHECKPOINT_SECONDS
            # Only here does the host wait for a GPU.
            if (scoring or saving or total.is_cpu) and not (
                total + torch.nn.utils.get_total_norm(gradients[0])
            ).isfinite():
                raise OptionError(f"training diverged by step {status.steps}; pass a --rate below {schedule.rate:g}")
            if scoring:
                score, scored = task.score(total.item() / (status.steps - scored)), status.steps
                total.zero_()
                if score is None or status.score is None or score > status.score:
                    status, kept = replace(status, score=score), as_arrays(task.network.state_dict())
            if save and saving:
                save(Checkpoint(status, kept, as_arrays(state)))
                saved = status.seconds
            if progress:
                progress(min(schedule.spent(status), 1))
    return Checkpoint(status, kept, {})
