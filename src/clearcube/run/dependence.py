"""Which inputs a fused date depends on, as one line that a later run can check without reading a pixel."""

import hashlib
from collections.abc import Iterable
from functools import cache, cached_property

from clearcube.io.location import Location
from clearcube.methods.fuse.series import Neighbours
from clearcube.sources.series import Inputs, nearest_day
from clearcube.sources.types import is_path

_DAYS = 5  # at the start of a line


class Dependence:
    """A line has five days, a digest of the result's grid and type, and one of each file in and around those days.

    The days are the span of the fine images that were looked at, that of those which were used, and the one from which
    offsets are measured.
    """

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._fine = cache(lambda day: _digests(("fine", day), inputs.fine[day], inputs.scenes[day].files))
        self._coarse = cache(lambda day: _digests(("coarse", day), inputs.coarse[day], inputs.coarse_files[day]))
        self._masks = [(mask.day, _digests(("mask", mask.day), [mask.source], mask.files)) for mask in inputs.masks]
        profile, blocks = inputs.model.profile, inputs.series.blocks
        self._common = _digest(profile.grid, profile.bands, profile.encoding, blocks.shape, blocks.nodes.tobytes())

    @property
    def is_known(self) -> bool:
        """An array has no marks that tell whether it has changed."""
        inputs = self._inputs
        sources = [source for each in (*inputs.fine.values(), *inputs.coarse.values()) for source in each]
        return all(map(is_path, [*sources, *(mask.source for mask in inputs.masks)]))

    def line(self, day: int, neighbours: Neighbours) -> str:
        days, first, last = neighbours
        return self._line(first, last, min(day, *days), max(day, *days), self._inputs.first_day())

    def is_current(self, line: str) -> bool:
        """Whether this run would make the same."""
        try:
            return line == self._line(*map(float, line.split()[:_DAYS]))
        except (ValueError, OverflowError):  # a line that was cut short
            return False

    def includes(self, line: str) -> bool:
        """Whether this run has all the files that the line's had, unchanged. Then nothing is lost by redoing it."""
        files = line.split()[_DAYS + 1 :]
        return bool(files) and (self.is_current(line) or self._all.issuperset(files))

    @cached_property
    def _all(self) -> set[str]:
        return self._files(self._inputs.fine, self._inputs.coarse)

    def _line(self, *span: float) -> str:
        inputs, (first, last, start, stop, reference) = self._inputs, span
        fine, coarse = [day for day in inputs.fine if first <= day <= last or day <= reference], []
        if timeline := inputs.series.timeline:
            near = timeline.days[timeline.span(int(start)).start : timeline.span(int(stop)).stop]
            coarse = [nearest_day(inputs.coarse, min(inputs.fine)), *near.tolist()]
        return " ".join([*(f"{day:.0f}" for day in span), self._common, *sorted(self._files(fine, coarse))])

    def _files(self, fine: Iterable[int], coarse: Iterable[int]) -> set[str]:
        days = {*fine, *coarse}
        masks = [digests for day, digests in self._masks if day is None or day.toordinal() in days]
        return set().union(*map(self._fine, fine), *map(self._coarse, coarse), *masks)


def _digests(role: object, sources: Iterable[object], files: Iterable[str]) -> set[str]:
    marks = [Location.of(source).identity for source in sources if is_path(source)]
    return {_digest(role, mark) for mark in (*marks, *(Location.of(file).fingerprint() for file in files))}


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
