"""What the known pairs tell about the ways in which a coarse image will be wrong."""

from typing import NamedTuple

import numpy as np

from clearcube.methods.fuse.auto.kriging import Kriging, likest
from clearcube.methods.fuse.auto.registration import Cosines, View
from clearcube.methods.fuse.layers import Layers
from clearcube.ops.time import RandomWalk, pull, pulled
from clearcube.raster import Array

_FEW_PAIRS = 4  # with so many, the variance of the mean is doubled
_MOST_LASTING = 0.8  # of the mismatch's power


class Observation(NamedTuple):
    """What a coarse image adds to a guess. The arrays are (band, frequency) or (frequency)."""

    innovation: Array
    transfer: Array
    noise: Array
    """The power of the innovation's error."""
    unknown: Array
    """(band, row, column): the blocks that say nothing."""
    offset_variance: Array
    """Each band's, of the innovation's mean."""
    scatter: Array
    """The part of that which the pairs have shown, pooled with the other bands'."""


class Mismatch:
    def __init__(self, cosines: Cosines, layers: Layers, partners: Array, trust: Array) -> None:
        """`trust` is each pair's, from 0 to 1."""
        self.cosines, self.days, self.unseen, self.trust = cosines, layers.days, layers.unseen, trust
        self.errors = np.empty((*partners.shape[:2], len(cosines.ring)), np.float32)
        """(date, band, frequency)."""
        powers, contrasts, blurs = [], [], []
        for error, level, partner in zip(self.errors, layers.levels, partners, strict=True):
            view = View(cosines, partner, reference := cosines.of(level))
            error[:] = cosines.bridged(
                view.spectra - cosines.transfer(view.blur) * reference, view.unknown | self.unseen
            )
            powers.append(cosines.by_ring(error**2))
            contrasts.append(cosines.by_ring(view.spectra**2))
            blurs.append(view.blur)
        self.power, self.contrast, self.blurs = np.stack(powers) + 1e-12, np.stack(contrasts) + 1e-12, np.stack(blurs)
        """The first two are (date, band, ring)."""
        typical, count = self.power.mean(axis=0), len(self.days)
        sizes, products = np.sqrt((self.power / typical).mean(axis=1)).T, np.zeros((typical.shape[1], count, count))
        for second in range(count):
            for first in range(max(second - 2, 0), second):
                products[:, first, second] = (cosines.by_ring(self.errors[first] * self.errors[second]) / typical).mean(
                    0
                )
        self.patterns = Kriging(self.days, products / (sizes[:, None] * sizes[..., None]), sizes, trust)
        self.offsets = RandomWalk.robust(self.days, self.errors[..., 0] / np.sqrt(len(cosines.ring)), trust)

    def variance(self, day: int) -> Array:
        """Each band's, of a block that only the coarse image shows on a fine day."""
        power = self.power[self.days.searchsorted(day)][:, self.cosines.ring].mean(axis=1)
        variance: Array = power / self.trust[self.days.searchsorted(day)] ** 0.5 + self.offsets.at(day)[1]
        return variance

    def observe(self, day: int, coarse: Array, guess: Array) -> Observation:
        """The part of the mismatch that lasts is taken out, and the rest is noise."""
        cosines, near = self.cosines, pull(self.days, day)
        view = View(cosines, coarse, guess, 1.5 * self.blurs.max())
        transfer = cosines.transfer(view.blur * (1 - near.sum()) + near @ self.blurs)
        (lasting, _), (offsets, variance) = self.patterns.at(day), self.offsets.at(day)
        weights = pulled(np.where(cosines.varying[:, None], lasting[cosines.ring], offsets), near)
        expected = np.einsum("df,dbf->bf", np.ascontiguousarray(weights.T, np.float32), self.errors)
        unknown = view.unknown | self.unseen
        innovation = cosines.bridged(view.spectra - transfer * guess - expected, unknown)

        like = likest(self.days, day, self.trust)
        power, contrast = (np.exp(np.tensordot(like, np.log(part), 1)) for part in (self.power, self.contrast))
        power *= 1 - np.minimum((cosines.by_ring(expected**2) / power).mean(axis=0), _MOST_LASTING)
        # Most of the noise is misplaced ground, which grows with the image's contrast.
        seen = cosines.by_ring(view.spectra**2)
        noise = (power * np.clip(seen / contrast, 0.01, 100))[:, cosines.ring].astype(np.float32)
        # Few pairs show little of how far the mean can stray. It strays the more, the worse the sensors agree.
        total, count = noise[:, cosines.varying].sum(axis=1), len(cosines.ring)
        disagreement = np.minimum(total / (seen[:, cosines.ring][:, cosines.varying].sum(axis=1) + 1e-12), 1)
        prior = (total + disagreement * innovation[:, 0] ** 2) / count * (1 + _FEW_PAIRS / len(self.days))
        return Observation(innovation, transfer, noise, unknown, variance + prior, (variance + variance.mean()) / 2)
