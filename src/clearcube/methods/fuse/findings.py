"""What the fits to a series have found wrong with it, in sentences."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from clearcube.methods.fuse.series import Series

_LISTED = 12  # dates


def findings(series: Series) -> dict[str, str]:
    """By short titles. They cover the dates that have been fitted."""
    found, timeline = {"Rejected, fine": _rejected("fine", series.rejected)}, series.timeline
    if shifted := [day for day in sorted(series.rejected) if series.offset(day)]:
        found["Offsets"] = (
            f"{len(shifted)} fine image(s) from {date.fromordinal(shifted[0])} to {date.fromordinal(shifted[-1])} lie "
            f"{series.offset(shifted[0]):+g} from the first in every band, which was taken off"
        )
    if timeline:
        found["Rejected, coarse"] = _rejected("coarse", timeline.rejected)
        if timeline.gains is not None and not np.allclose(powers := np.log10(timeline.gains), powers.round()):
            found["Units"] = (
                f"{timeline.name}: its units are no power of ten of the fine images'; "
                f"taking one as {np.median(timeline.gains):.3g}"
            )
    return {title: sentence for title, sentence in found.items() if sentence}


def _rejected(kind: str, shares: Mapping[int, float]) -> str:
    days = sorted((day for day, share in shares.items() if share > 0), key=lambda day: -shares[day])
    listed = [
        f"{max(100 * shares[day], 0.1):.{int(shares[day] < 0.01)}f}% of {date.fromordinal(day)}"
        for day in sorted(days[:_LISTED])
    ]
    more = f", and less of {len(days) - _LISTED} more" if len(days) > _LISTED else ""
    return f"{kind} images: left out as unmarked cloud, shadow or haze: {', '.join(listed)}{more}" if days else ""
