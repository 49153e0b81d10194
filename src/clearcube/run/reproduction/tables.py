"""What an experiment found, beside what its paper published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    ours: Mapping[str, float]
    """By column."""
    published: Mapping[str, float] = field(default_factory=dict)
    """Those of the paper's figures that survive."""


@dataclass(frozen=True)
class Reproduction:
    dataset: str
    tables: Mapping[str, Mapping[str, Row]]
    """Each table's rows, by name."""
    notes: Sequence[str]
    """What the paper says where it has no figure, and how this run differs from it."""

    def __repr__(self) -> str:
        return "\n\n".join(
            [*(_text(title, rows) for title, rows in self.tables.items() if rows), "\n".join(self.notes)]
        )


def _text(title: str, rows: Mapping[str, Row]) -> str:
    columns = list(next(iter(rows.values())).ours)
    lines = [[title, *columns]]
    for name, row in rows.items():
        for label, cells in ((name, row.ours), ("  published", row.published)):
            lines += [[label, *(f"{cells[key]:.4f}" if key in cells else "-" for key in columns)]] * bool(cells)
    first, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
