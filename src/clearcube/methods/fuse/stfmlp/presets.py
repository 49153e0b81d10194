"""The paper's size and schedule, and a laptop's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    patch: int
    width: int
    batch: int
    steps: int | None
    """None stands for the paper's 600 epochs."""
    rate: float
    improved: bool
    """Whether it departs from the paper as docs/methods.md lists."""
    consistency: float = 1.0
    """Lambda, the weight of temporal consistency beside temporal dependence."""

    @property
    def part(self) -> int:
        """The patches that one thread takes at a time."""
        return max(3200 // self.patch**2, 1)


PRESETS = {
    "compact": Preset(patch=16, width=16, batch=24, steps=200, rate=0.004, improved=True),
    "paper": Preset(patch=40, width=60, batch=64, steps=None, rate=0.1, improved=False),
}
