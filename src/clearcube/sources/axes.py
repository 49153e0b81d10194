"""Which axis of bare numbers holds the bands."""

from numbers import Integral

from clearcube.errors import InputError, OptionError

_FEW_BANDS, _MANY_BANDS = 16, 1024


def band_axis(name: str, shape: tuple[int, ...], channel_axis: int | None) -> int:
    """From 0. A single image has none, whatever the option says."""
    if channel_axis is not None and not (isinstance(channel_axis, Integral) and -3 <= channel_axis < 3):
        raise OptionError(f"--channel-axis is {channel_axis!r}; give the axis of the bands: 0, 1 or -1")
    if len(shape) != 3:
        return 0
    if channel_axis is None and _is_bands_last(*shape):
        raise InputError(
            f"{name}: has the shape {shape}, which looks like (row, column, band); "
            "give --channel-axis as -1 if it is, or as 0 if the bands come first"
        )
    return int(channel_axis or 0) % 3


def _is_bands_last(first: int, middle: int, last: int) -> bool:
    """By the shape alone. Noise hides which axis the values vary least along."""
    short, long = sorted((first, middle))
    if middle == last or short < 8:
        return False
    square = first == middle and (last < first or first > 32)
    thin = short >= 3 * last and (last <= _FEW_BANDS or long <= 2 * short)
    return square or thin or last < _MANY_BANDS < first
