"""Rectangles of pixels."""

from itertools import pairwise
from typing import NamedTuple


class Window(NamedTuple):
    """Rows `top` up to `bottom` and columns `left` up to `right`, the ends left out."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def slices(self) -> tuple[slice, slice, slice]:
        """Selects this window, in all bands, from a cube."""
        return slice(None), slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int, limit: "Window") -> "Window":
        """With a margin on every side, as far as `limit` allows."""
        return Window(
            max(self.top - margin, limit.top),
            max(self.left - margin, limit.left),
            min(self.bottom + margin, limit.bottom),
            min(self.right + margin, limit.right),
        )

    def scaled(self, scale: int) -> "Window":
        """The same ground, in pixels `scale` times as small."""
        return Window(*(edge * scale for edge in self))

    def coarsened(self, side: int) -> "Window":
        """The blocks of `side` x `side` pixels that it touches."""
        return Window(self.top // side, self.left // side, -(-self.bottom // side), -(-self.right // side))

    def covering(self, whole: "Window", other: "Window") -> "Window":
        """The pixels of `other` on this part of `whole`. Both start at 0 and cover the same ground."""
        (rows, columns), (other_rows, other_columns) = whole.shape, other.shape
        top, left = self.top * other_rows // rows, self.left * other_columns // columns
        return Window(top, left, -(-self.bottom * other_rows // rows), -(-self.right * other_columns // columns))

    def overlap(self, other: "Window") -> "Window | None":
        common = self.grown(0, other)
        return common if min(common.shape) > 0 else None

    def within(self, outer: "Window") -> "Window":
        """The same pixels, counted from the corner of `outer`."""
        return Window(self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left)

    def split(self, side: int) -> list[list["Window"]]:
        """Rows of squares that cover the window. A remainder under a quarter of a side joins its neighbour."""

        def spans(start: int, stop: int) -> list[tuple[int, int]]:
            return list(pairwise([start, *range(start + side, stop - side // 4 + 1, side), stop]))

        columns = spans(self.left, self.right)
        return [
            [Window(top, left, bottom, right) for left, right in columns]
            for top, bottom in spans(self.top, self.bottom)
        ]
