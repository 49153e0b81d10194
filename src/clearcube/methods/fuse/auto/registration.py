"""A coarse image's shift and blur against the fine one, measured on the cosine transform of the blocks."""

import numpy as np
from scipy import fft

from clearcube.ops.filters import filled
from clearcube.raster import Array

_LEAST_SIDE = 8  # blocks, to tell a shift or a blur
_BLURS = np.linspace(0, 1.4, 15)  # Gaussian deviations, in blocks
_LAGS = 3
_SURE_SHIFT = 0.15  # blocks: a change of light or land cover can look like a smaller one


class Cosines:
    """The cosine transform of cubes of blocks, as (..., frequency), and its rings of like frequency."""

    def __init__(self, rows: int, columns: int) -> None:
        self.shape = rows, columns
        self.rates = [(np.pi * np.arange(size, dtype=np.float32) / size) ** 2 for size in self.shape]
        self.squared = np.add.outer(*self.rates).ravel()
        """Each frequency's square, in radians to a block."""
        self.varying = self.squared > 0
        last = max(int(1.5 * np.log2(min(self.shape))) - 3, 0)
        rings = np.minimum(0.7 - 0.75 * np.log2(np.maximum(self.squared, 1e-12) / np.pi**2), last).astype(int)
        self.ring = np.unique(rings, return_inverse=True)[1]
        members = (self.ring == np.arange(self.ring.max() + 1)[:, None]) & self.varying
        self._averaging = (members / np.maximum(members.sum(axis=1, keepdims=True), 1)).astype(np.float32).T

    def of(self, images: Array) -> Array:
        spectra: Array = fft.dctn(images.astype(np.float32, copy=False), axes=(-2, -1), norm="ortho")
        return spectra.reshape(*images.shape[:-2], -1)

    def images(self, spectra: Array) -> Array:
        planes = spectra.astype(np.float32, copy=False).reshape(*spectra.shape[:-1], *self.shape)
        images: Array = fft.idctn(planes, axes=(-2, -1), norm="ortho")
        return images

    def transfer(self, blur: Array) -> Array:
        """Of a Gaussian blur with those deviations, down and across."""
        return np.outer(*map(_transfer, blur, self.rates)).ravel().astype(np.float32)

    def by_ring(self, values: Array) -> Array:
        """(..., ring): means over each ring, without the constant."""
        means: Array = values @ self._averaging
        return means

    def bridged(self, spectra: Array, unknown: Array) -> Array:
        """The same images with their unknown blocks filled from the others."""
        return self.of(filled(np.where(unknown, np.nan, self.images(spectra)))) if unknown.any() else spectra


class View:
    """A coarse image, moved onto a reference in the same units, and the blur that it shows against that."""

    def __init__(self, cosines: Cosines, coarse: Array, reference: Array, most_blur: float | None = None) -> None:
        """With `most_blur`, the reference is a guess, whose contrast may be off."""
        self.unknown = np.isnan(coarse)
        if self.unknown.any():
            reference_images = cosines.images(reference)
            coarse = reference_images + filled(coarse - reference_images)
        self.spectra, self.blur = cosines.of(coarse), np.zeros(2)
        if min(cosines.shape) >= _LEAST_SIDE:
            self._align(cosines, reference)
            self._focus(cosines, reference, most_blur)

    def _align(self, cosines: Cosines, reference: Array) -> None:
        band_pass = np.sqrt(cosines.squared) * np.exp(-cosines.squared / 8)
        ours, theirs = (
            np.pad(cosines.images(_unit(spectra * band_pass)), ((0, 0), (_LAGS, _LAGS), (_LAGS, _LAGS))).ravel()
            for spectra in (self.spectra, reference)
        )
        lags, width = np.arange(-_LAGS, _LAGS + 1), cosines.shape[1] + 2 * _LAGS
        margin = _LAGS * (width + 1)
        inner = theirs[margin:-margin]
        scores = np.array([[ours[margin + i * width + j :][: len(inner)] @ inner for j in lags] for i in lags])
        row, column = np.add(np.unravel_index(scores[1:-1, 1:-1].argmax(), scores[1:-1, 1:-1].shape), 1)
        if scores[row, column] < 0.3 * len(reference):
            return
        shift = np.array(
            [lags[row] + _peak(scores[row - 1 :, column]), lags[column] + _peak(scores[row, column - 1 :])]
        )
        if (length := np.hypot(*shift)) > _SURE_SHIFT:
            down, across = map(_cosines_at, cosines.shape, shift * (1 - (_SURE_SHIFT / length) ** 2))
            moved = cosines.of(down @ self.spectra.reshape(-1, *cosines.shape) @ across.T)
            # On smooth ground the fine detail can mislead, so the whole image must agree.
            if np.vdot(_unit(moved[:, 1:]) - _unit(self.spectra[:, 1:]), _unit(reference[:, 1:])) > 0:
                self.spectra = moved
                # A block that would have come from beyond the image's edge says nothing.
                outside = (
                    abs(np.arange(n) + s - (n - 1) / 2) > n / 2 for n, s in zip(cosines.shape, shift, strict=True)
                )
                self.unknown |= np.logical_or.outer(*outside)

    def _focus(self, cosines: Cosines, reference: Array, most: float | None) -> None:
        weighted = reference * cosines.squared
        weighted /= (weighted * reference).sum(axis=1, keepdims=True) + 1e-12
        agreement, energy = (
            (weighted * other).sum(axis=0).reshape(cosines.shape) for other in (self.spectra, reference)
        )
        blurs = _BLURS if most is None else _BLURS[most >= _BLURS]
        down, across = (_transfer(blurs[:, None], rates) for rates in cosines.rates)
        agreement, energy = down @ agreement @ across.T, down**2 @ energy @ across.T**2 + 1e-12
        fit = 2 * agreement - energy if most is None else agreement**2 / energy
        self.blur = blurs[list(np.unravel_index(fit.argmax(), fit.shape))]


def _transfer(blur: Array | float, rates: Array) -> Array:
    transfer: Array = np.exp(-0.5 * blur**2 * rates)
    return transfer


def _unit(spectra: Array) -> Array:
    unit: Array = spectra / (np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-12)
    return unit


def _peak(scores: Array) -> float:
    """Where the parabola through the first three has its top, from the middle one."""
    return float(np.clip((scores[2] - scores[0]) / (2 * (2 * scores[1] - scores[0] - scores[2]) + 1e-12), -0.7, 0.7))


def _cosines_at(size: int, shift: float) -> Array:
    """(place, frequency): the inverse transform, read that far beyond each block."""
    places = np.clip(np.arange(size) + 0.5 + shift, 0, size)
    waves: Array = np.cos(np.outer(places, np.arange(size) * np.pi / size)) * np.sqrt(
        np.where(np.arange(size), 2, 1) / size
    )
    return waves.astype(np.float32)
