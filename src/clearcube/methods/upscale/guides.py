"""The few images that the network sees of a cube, and how their detail reaches every band."""

from dataclasses import dataclass

import numpy as np

from clearcube.raster import Array

MOST_GUIDES = 36  # a cube with no more bands is its own guide
USUAL_GUIDES = 24
_RIDGE = 0.03
_LARGEST_STEP = 100  # contrasts


@dataclass(frozen=True)
class Guides:
    gather: Array
    """(guide, band): means over runs of neighbouring bands."""
    spread: Array
    """(band, guide): the regression of each band's detail on the guides'."""

    @classmethod
    def of(cls, steps: Array, channels: int) -> "Guides":
        """From (band, step) differences between neighbours, in units of contrast, for a network of so many channels."""
        live = np.flatnonzero(steps.any(axis=1))
        if not len(live):
            return cls(np.zeros((1, len(steps)), np.float32), np.zeros((len(steps), 1), np.float32))
        count = len(live) if len(live) <= MOST_GUIDES else USUAL_GUIDES
        count -= count > USUAL_GUIDES and count % channels == 1  # among so many, one is not worth a run of its own
        gather = np.zeros((count, len(steps)))
        for weights, run in zip(gather, np.array_split(live, len(gather)), strict=True):
            weights[run] = 1 / len(run)
        steps = steps / np.maximum(abs(steps).max(axis=0) / _LARGEST_STEP, 1)  # one hot pixel must not decide
        guides = gather @ steps
        covariance = guides @ guides.T
        ridge = _RIDGE * np.diag(np.diag(covariance))
        spread = np.linalg.solve(covariance + ridge, guides @ steps.T).T
        return cls(gather.astype(np.float32), spread.astype(np.float32))
