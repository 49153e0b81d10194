"""The fine images near a day, screened, each as a smooth level that a coarse image can see, plus detail."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clearcube.methods.fuse import Prepared
from clearcube.methods.fuse.matching import unit_gains
from clearcube.methods.fuse.outliers import EDGE, FLOOR, SEED, centre, haze, some_blocks, transients, zeroed
from clearcube.methods.fuse.screening import Pairs, Weather, lone_gain, neighbours_of, overcast_dates, pair_gains
from clearcube.methods.fuse.series import Series
from clearcube.methods.fuse.survey import sample_lines
from clearcube.methods.fuse.timeline import CYCLE
from clearcube.ops.blocks import Blocks
from clearcube.ops.bounds import Bounds
from clearcube.ops.filters import box_sum, filled
from clearcube.ops.statistics import median
from clearcube.ops.time import RandomWalk, linear_weights, pull
from clearcube.raster import Array
from clearcube.raster.window import Window

GROUND_NUGGET = 4
"""Days: the most that a fine image's mean is taken to stray. More would mistake the seasons for noise."""
_CLOUDY = 0.95  # the cover below which an image is taken to have flagged clouds
_REJECTED = 0.3  # the contour of the rejected blocks that is their edge, a little outside them
_INDEX_SCALE = 10_000  # at which indices and reflectances are stored, often without saying so


class Units(NamedTuple):
    """Standard units: each band less its centre, over its spread. Both are (band, 1, 1)."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, samples: Array) -> "Units":
        """From (date, band, 1, pixel). The spread is robust, unless most values are the same."""
        values = samples.swapaxes(0, 1).reshape(samples.shape[1], -1)
        values = values[:, :: len(samples)] if not np.isnan(values[:, :: len(samples)]).all(axis=1).any() else values
        middle = zeroed(median(values))[:, None]
        distances = np.sort(abs(values - middle), axis=1)
        count = (distances == distances).sum(axis=1, keepdims=True)
        usual, most = (np.take_along_axis(distances, place, 1) for place in (count * 2 // 3, count - 1))
        least = 1e-6 * abs(middle) * (values.itemsize == 4)
        spread = np.where(usual > least, usual, np.where(most > least, most, 1))
        return cls(middle[..., None], spread[..., None].astype(values.dtype))

    def apply(self, cubes: Array) -> Array:
        scaled: Array = cubes - self.centre
        scaled /= self.spread
        return scaled.astype(np.float32, copy=False)

    def undo(self, cube: Array) -> Array:
        restored: Array = cube * self.spread
        restored += self.centre
        return restored


class Moments(NamedTuple):
    """Of the details of several dates, over the pixels that each two share. All are (band, date, date)."""

    products: Array
    squares: Array
    """Of the first date."""
    counts: Array

    @classmethod
    def of(cls, samples: Array) -> "Moments":
        """From (band, date, pixel), with NaN for nodata."""
        values, known = zeroed(samples), (samples == samples).astype(np.float32)
        return cls(*(part.astype(float) for part in (values @ values.mT, values**2 @ known.mT, known @ known.mT)))

    @property
    def correlations(self) -> Array:
        correlations: Array = self.products / (np.sqrt(self.squares * self.squares.mT) + 1e-12)
        return correlations


@dataclass(frozen=True, eq=False)
class Details:
    """Turns a cell of the fine images into their details in standard units, without gaps."""

    blocks: Blocks
    units: Units
    surfaces: Array
    """(date, band, row, column): the coefficients of the smooth surfaces through the levels."""
    rejected: Array
    """(date, row, column): blocks."""
    likeness: Array
    slopes: Array
    """Both are (band, date, date): how well one date's detail stands in for another's, and by what factor."""

    def __call__(self, stack: Array, context: Window) -> Prepared:
        details = self.units.apply(stack)
        details -= self.blocks.surface(self.surfaces, context)
        rejected = np.zeros((len(stack), *context.shape), bool)
        near = self.rejected[self.blocks.under(context).slices]
        for date in np.flatnonzero(near.any(axis=(1, 2))):
            rejected[date] = self.blocks.surface(self.rejected[date], context) > _REJECTED
            np.copyto(details[date], np.nan, where=rejected[date])
        for band, likeness in enumerate(self.likeness):
            values = details[:, band].reshape(len(stack), -1)
            if len(dates := np.flatnonzero((gaps := np.isnan(values)).any(axis=1))):
                np.copyto(values, 0, where=gaps)
                support = likeness[dates] @ (~gaps).astype(np.float32)
                support += 1e-12
                others = (likeness * self.slopes[band])[dates] @ values
                for date, other, total in zip(dates, others, support, strict=True):
                    np.divide(other, total, out=values[date], where=gaps[date])
        return Prepared(details, rejected)


class Layers:
    """Everything here is in standard units, and (date, band, row, column) on the blocks unless it says otherwise."""

    def __init__(self, series: Series, days: tuple[int, ...]) -> None:
        self.series, self.days = series, np.array(days)
        means, shares, self._samples = _surveyed(series, days)
        suspects = overcast_dates(self.days, means, shares)
        self.units = Units.of(self._samples[~suspects])
        self._zero = self.units.apply(0 * self.units.centre)
        self.partners = self._matched(means, shares * ~suspects[:, None, None, None])
        """The coarse series' estimate for each fine day."""
        levels = self.units.apply(means)
        del means
        self.unseen = shares.max(axis=0) == 0
        """(band, row, column): the blocks that no date shows."""
        places = series.blocks.indices(*(lines + 0.5 for lines in sample_lines(series.window))).ravel()
        details = self.units.apply(self._samples)[:, :, 0] - levels.reshape(*levels.shape[:2], -1)[..., places]

        rejected = self._screened(levels, shares, suspects, details)
        np.copyto(levels, np.nan, where=rejected[:, None])
        np.copyto(details, np.nan, where=rejected.reshape(len(days), 1, -1)[..., places])
        self.shares = shares * ~rejected[:, None]
        self.cover = _cover(self.shares, shares)
        """(date,): the share of the ground that has data."""
        self.moments = moments = Moments.of(details.swapaxes(0, 1))
        self.levels = levels if self.shares.min() > 0.999 else self._completed(levels)
        # Two dates that share little ground are taken to be the more alike, the nearer they are.
        shown = moments.counts / (moments.counts + 0.05 * moments.counts.max() + 1)
        explained = shown * moments.correlations * abs(moments.correlations) + (1 - shown) * self._nearness
        explained = explained.clip(1e-3, 0.98)
        slopes = shown * moments.products / (moments.squares.mT + 1e-12) + 1 - shown
        likeness = explained / (1 - explained) ** 2
        surfaces = series.blocks.through(self.levels)
        self.details = Details(series.blocks, self.units, surfaces, rejected, likeness.astype("f"), slopes.astype("f"))

    def coarse(self, day: int) -> Array:
        """The coarse series' estimate for any day, without a brightness that only its view angle gives it."""
        assert self.series.timeline
        assert self.partners is not None
        image = self._standard(self.series.timeline.at(day))
        if self._weather.share:
            image += self._weather.real(self._change(self.series.timeline.anomaly(day)))
        if self.series.bands > 1:
            weights = linear_weights(self.days, day).astype(np.float32)
            ground = np.tensordot(weights, self.levels, 1) - self._zero
            image -= np.tensordot(pull(self.days, day), self._pair_gains, 1).astype(np.float32) * ground
            if not self.series.timeline.is_dense(day):
                change = image - np.tensordot(weights, self.partners, 1)
                image -= lone_gain(change, ground, abs(self.days - day).min()) * ground
        return image

    def bounds(self, coarse: Array | None) -> Bounds:
        """Those of the fine images, unless much of a coarse one lies beyond them, as with the first frost."""
        sample = self._samples
        if coarse is not None and self.partners is not None:
            apart = median(centre(self.partners - self.levels).T).T
            ordered = np.sort(some_blocks(coarse - np.where(abs(apart) > SEED, apart, 0)))  # it may have another zero
            places = (ordered == ordered).sum(axis=1, keepdims=True) * np.array([0.05, 0.95])
            ends = self.units.undo(np.take_along_axis(ordered, places.astype(int), 1)[:, None] + (FLOOR, -FLOOR))
            sample = np.dstack([*sample, ends.astype(sample.dtype)])[None]
        largest = np.fmax.reduce(abs(sample), axis=(0, 2, 3))[:, None, None]
        scale = np.where(largest > _INDEX_SCALE / 2, _INDEX_SCALE, 1).astype(sample.dtype)
        bounds = Bounds.of(sample / scale)
        return Bounds(bounds.low * scale, bounds.high * scale)

    @property
    def _nearness(self) -> Array:
        """(date, date), and 0 for a date with itself."""
        apart = abs(self.days - self.days[:, None])
        return np.asarray((apart > 0) / (1 + apart / CYCLE) ** 2, np.float32)

    def _standard(self, coarse: Array) -> Array:
        return self.units.apply(coarse * self._gains)

    def _change(self, coarse: Array) -> Array:
        return np.asarray(coarse * self._gains / self.units.spread, np.float32)

    def _matched(self, means: Array, shares: Array) -> Array | None:
        if not (timeline := self.series.timeline):
            return None
        days = self.days.tolist()
        partners, anomalies = (np.stack(list(map(of, days))) for of in (timeline.at, timeline.anomaly))
        whole = np.where(shares > 0.5 * shares.max(axis=(0, 2, 3), keepdims=True), means, np.nan)
        sparse = np.array([not timeline.is_dense(day) for day in days])[:, None, None, None]
        recorded = partners + sparse * anomalies  # smoothing so few images flattens the season, which is no unit
        timeline.gains = unit_gains(timeline.name, whole, recorded, check=timeline.gains is None)
        self._gains: Array = timeline.gains[:, None, None].astype(partners.dtype)
        partners, anomalies = self._standard(partners), self._change(anomalies)
        misses = self.units.apply(whole) - partners
        paired = anomalies.any(axis=(1, 2, 3)) & ~np.isnan(misses).all(axis=(2, 3)).any(axis=1)
        self._weather = Weather.of(centre(misses)[paired], anomalies[paired])
        partners += self._weather.real(anomalies)
        return partners

    def _screened(self, levels: Array, shares: Array, suspects: Array, details: Array) -> Array:
        """(date, row, column): the blocks to leave out. Overcast levels and too bright partners change in place."""
        days, partners = self.days, self.partners
        overcast = np.array(
            [odd and not self._is_shown(levels, shares, suspects, at) for at, odd in enumerate(suspects)]
        )
        levels[overcast] = np.nan
        self._pair_gains = np.zeros((len(days), 1, 1, 1), np.float32)
        if partners is not None and self.series.bands > 1:
            self._pair_gains[~suspects] = pair_gains(levels[~suspects] - self._zero, partners[~suspects] - self._zero)
            for index in np.flatnonzero(abs(self._pair_gains) > 1e-4).tolist():
                partners[index] -= self._pair_gains[index] * filled(levels[index] - self._zero)

        rejected: Array = np.zeros((len(days), *levels.shape[2:]), bool) | overcast[:, None, None]
        clear, ground = shares * ~rejected[:, None], levels - self._zero
        cover = _cover(clear, shares)
        pairs = None if partners is None else Pairs(days, levels, partners, clear, cover)
        texture = np.sqrt((zeroed(details) ** 2).sum(axis=2) / ((details == details).sum(axis=2) + 1), dtype=np.float32)
        # The cloudiest come first, so that their haze is no witness against a clear date.
        order = [index for index in np.argsort(cover, kind="stable").tolist() if not overcast[index]]
        for index in order if len(order) > 1 else []:
            # The part of a block that has data may differ from the whole by so much.
            leeway = EDGE * (1 - shares[index]) * texture[index, :, None, None]
            if pairs and self._is_paired(index):
                found = pairs.outliers(index, leeway, self._recorded(index))
            else:
                around, apart = (
                    neighbours_of(days, ground, clear, index),
                    np.diff(days[max(index - 1, 0) : index + 2]).max(),
                )
                found = transients(ground[index], around, leeway, close=bool(apart <= CYCLE))
                if len(around) > 1 and apart <= 2 * CYCLE and cover[index] < _CLOUDY:
                    found |= haze(ground[index], around[0], around[1], leeway)
                found |= 2 * (shares[index] * found).sum() > shares[index].sum()  # then the rest is hardly clear
            rejected[index] = found | (box_sum(found.astype(np.float32)) > 0) & (shares[index].min(axis=0) < 0.5)
            clear[index] *= ~rejected[index]

        left_out = (shares * rejected[:, None]).sum(axis=(1, 2, 3)) / shares.sum(axis=(1, 2, 3))
        for day, share in zip(days.tolist(), left_out.tolist(), strict=True):
            judged = days[0] < day < days[-1] or day in self.series.days[[0, -1]]  # else another fit sees both sides
            self.series.rejected[day] = max(share * judged, self.series.rejected.get(day, 0))
        return rejected

    def _is_paired(self, index: int) -> bool:
        """Whether a coarse image lies near enough to a fine one to check it."""
        timeline = self.series.timeline
        return bool(timeline and abs(timeline.days - self.days[index]).min() <= CYCLE / 2)

    def _recorded(self, index: int) -> Array | None:
        """The coarse image of a fine one's very day."""
        image = self.series.timeline.recorded(int(self.days[index])) if self.series.timeline else None
        return None if image is None else self._standard(image)

    def _is_shown(self, levels: Array, shares: Array, suspects: Array, index: int) -> bool:
        """Whether the coarse series has a whole fine image's change from its neighbours, as it does after snow."""
        if self.partners is None or not self._is_paired(index):
            return False
        change = centre(levels[index] - np.array(neighbours_of(self.days, levels, shares, index))).mean(axis=0)
        usual = np.median(centre(levels[~suspects] - self.partners[~suspects]), axis=0)
        seen = (each for each in (self.partners[index], self._recorded(index)) if each is not None)
        missed = (centre(levels[index] - each) - usual for each in seen if not np.isnan(each).all())
        return any(2 * np.vdot(each, change) < np.vdot(change, change) for each in missed)

    def _completed(self, levels: Array) -> Array:
        """In place. A gap gets the coarse value, corrected as on the other dates and as in the blocks around it."""
        days, nearness = self.days, self._nearness
        extent = self.series.survey(int(days[0])).extent
        whole = 1 if self.partners is None else extent**4  # a coarse pixel on the edge also sees ground beyond it
        for band in range(levels.shape[1]):
            shares = self.shares[:, min(band, self.shares.shape[1] - 1)]
            base = 0 if self.partners is None else filled(self.partners[:, band].copy())
            rest, trust = zeroed(levels[:, band] - base), shares**2 * whole
            weights = trust / (trust.sum(axis=(1, 2), keepdims=True) + 1e-9)
            support, usual = np.tensordot(nearness, trust, 1) + 1e-6, np.zeros_like(rest)
            offsets = np.einsum("drc,drc->d", rest, weights)
            for _ in range(2):  # a date's mean depends on which ground it shows
                usual = np.tensordot(nearness, (rest - offsets[:, None, None]) * trust, 1) / support
                offsets = (offsets + np.einsum("drc,drc->d", rest - usual, weights)) / 2
            # What a cloudy image shows may be haze, so its offset is smoothed with the others'.
            walk = RandomWalk.robust(
                days, offsets[:, None], self.cover, GROUND_NUGGET if self.partners is None else np.inf
            )
            guess = usual + np.array([walk.at(day)[0] @ offsets for day in days], np.float32)[:, None, None]
            guess += box_sum(box_sum((rest - guess) * trust)) / (box_sum(box_sum(trust)) + 8)
            levels[:, band] = base + guess + np.minimum(2 * shares / (extent + 1e-9), 1) * whole * (rest - guess)
        return levels


def _cover(shares: Array, all_shares: Array) -> Array:
    cover: Array = np.maximum(shares.sum(axis=(1, 2, 3)) / all_shares.max(axis=0).sum(), 1e-3)
    return cover


def _surveyed(series: Series, days: tuple[int, ...]) -> tuple[Array, Array, Array]:
    means, shares, _, samples = zip(*map(series.survey, days), strict=True)
    return np.stack(means), np.stack(np.broadcast_arrays(*shares)), np.stack(samples)
