"""Figures as rows of text, for the terminal and for the page alike."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clearcube.metrics import Validation

_FORMS = (".4g", ".4g", ".2f", ".3f", ".4f", ".4f", ".0%")


def validation_rows(rows: Sequence["Validation"], method: str) -> list[tuple[str, ...]]:
    """A heading, each date's five measures beside the RMSE of plain interpolation, and their means."""
    table: list[tuple[Any, ...]] = [
        (
            row.scores.rmse,
            row.linear.rmse,
            row.scores.sam,
            row.scores.ergas,
            row.scores.cc,
            row.scores.ssim,
            row.coverage,
        )
        for row in rows
    ]
    table.append(tuple(None if None in column else fmean(column) for column in zip(*table, strict=True)))
    lines: list[tuple[str, ...]] = [
        ("withheld", f"RMSE {method}", "RMSE linear", "SAM", "ERGAS", "CC", "SSIM", "in 90%")
    ]
    for title, numbers in zip([*(str(row.date) for row in rows), "mean"], table, strict=True):
        lines.append((title, *("-" if n is None else format(n, form) for n, form in zip(numbers, _FORMS, strict=True))))
    return lines
