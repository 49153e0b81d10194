"""From the innovation, what a coarse image adds to a guess, to the change in the pixels within the blocks."""

from typing import NamedTuple

import numpy as np

from clearcube.methods.fuse.auto.mismatch import Observation
from clearcube.methods.fuse.auto.registration import Cosines
from clearcube.ops.filters import box_mean
from clearcube.raster import Array

_PRIOR_SHARE = 0.15  # of the change's variance that the features are expected to explain, a band's own and all others
_LEAST_SIGNAL = 0.4  # of an innovation, or of the pair's own change if less: taken as real whatever the noise
_BLUR_ERROR = 0.1  # the blur is only estimated, so undoing it must never amplify more than a few times
_COMPONENTS = 3
_LOCAL_RIDGE = 0.15


class Change(NamedTuple):
    """A Gaussian process: a linear function of the features, plus a field with a known spectrum."""

    slopes: Array
    """(band, feature)."""
    rest: Array
    """(band, frequency): the innovation that the features leave."""
    power: Array
    """(band, frequency): the field's."""
    precision: Array
    """(band, frequency): of `rest`."""
    strength: Array
    """Each band's power, as a multiple of the given shape."""


def explain(cosines: Cosines, seen: Observation, features: Array, shape: Array) -> Change:
    """`features` are spectra, one date's bands after another's. The field's power is a multiple of `shape`.

    The multiple is what the innovation has beyond its noise, in each ring of frequencies.
    """
    bands = len(seen.innovation)
    blurred = cosines.bridged(features * seen.transfer, np.asarray(seen.unknown.all(axis=0)))
    signal = (seen.transfer**2 + _BLUR_ERROR * (1 - seen.transfer) ** 2) * shape
    rough = (seen.innovation**2 / shape * cosines.varying).mean(axis=1, keepdims=True) + 1e-12
    weight = cosines.varying * signal / (signal + seen.noise / rough) ** 2

    def strength(rest: Array) -> Array:
        total, noise, unit = ((weight * part).sum(axis=1, keepdims=True) for part in (rest**2, seen.noise, signal))
        found: Array = np.maximum(total - noise, _LEAST_SIGNAL * np.minimum(total, unit)) / (unit + 1e-30) + 1e-9
        return found

    def by_ring(rest: Array) -> Array:
        """The same, within what each ring shows: no more than all its power, and no less than what is surely signal."""
        total, noise = (cosines.by_ring(part) / (cosines.by_ring(signal) + 1e-30) for part in (rest**2, seen.noise))
        multiples: Array = strength(rest).clip(total - 2 * noise, total + 1e-9)
        return multiples[:, cosines.ring]

    own = np.arange(len(features)) % bands == np.arange(bands)[:, None]
    sizes = (cosines.varying / shape) @ (features**2).T / shape.shape[1] + 1e-6
    prior, rest = _PRIOR_SHARE * strength(seen.innovation) / sizes / np.where(own, 1, len(features)), seen.innovation
    for _ in range(2):
        precision = cosines.varying / (by_ring(rest) * signal + seen.noise)
        normal = np.stack([blurred * band @ blurred.T for band in precision]) + np.eye(len(features)) / prior[:, None]
        slopes = np.linalg.solve(normal, (precision * seen.innovation @ blurred.T)[..., None])[..., 0]
        rest = seen.innovation - slopes @ blurred
    scale = by_ring(rest)
    return Change(slopes, rest, scale * shape, cosines.varying / (scale * signal + seen.noise), strength(rest)[:, 0])


def timing(cosines: Cosines, seen: Observation, change: Change, difference: Array) -> Array:
    """For each block, how much more of the difference between two dates has come about than elsewhere.

    A field is mown or flooded on one day, in all bands at once. So all bands tell one number.
    """
    evidence = (difference * cosines.images(seen.transfer * change.rest * change.precision)).sum(axis=0)
    information = np.tensordot((seen.transfer**2 * change.precision).mean(axis=1), difference**2, 1)
    share: Array = 0.5 * box_mean(evidence) / (box_mean(information) + information.mean() + 1e-12)
    return share


def local_slopes(features: Array, field: Array) -> tuple[Array, Array]:
    """The features' leading components, and around each block the field's regression on them.

    The results are (component, feature) and (component, band, row, column).
    """

    def smooth(images: Array) -> Array:
        return box_mean(box_mean(images))

    features, field = features - smooth(features), field - smooth(field)
    flat = features.reshape(len(features), -1)
    sizes = np.sqrt((flat**2).mean(axis=1)) + 1e-3
    axes = np.linalg.eigh(flat @ flat.T / np.outer(sizes, sizes))[1][:, -_COMPONENTS:].T / sizes
    parts = np.tensordot(axes, features, 1)
    ridge = (_LOCAL_RIDGE * (parts**2).sum(axis=0).mean() + 1e-3) * np.eye(len(parts))
    # A permutation test: the field upside down shows how much of it the components explain by chance.
    fields = np.vstack([field, field[:, ::-1, ::-1]])
    among, against = (smooth(parts[:, None] * other).transpose(2, 3, 0, 1) for other in (parts, fields))
    slopes = np.linalg.inv(among + ridge) @ against
    explained, chance = np.einsum("rckb,rckb->b", slopes, against).reshape(2, -1).sum(axis=1)
    return axes, slopes[..., : len(field)].transpose(2, 3, 0, 1) * max(1 - chance / (explained + 1e-12), 0)
