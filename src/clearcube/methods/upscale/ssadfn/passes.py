"""SSADFN's recurrence over the bands, written once for torch's tensors and for NumPy's arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from types import ModuleType
from typing import Any

_AROUND = [place for place in product((-1, 0, 1), repeat=2) if any(place)]
_PLACES = {0: [], 3: [place for place in _AROUND if max(place) < 1], 8: _AROUND}


@dataclass(frozen=True)
class Sizes:
    """The defaults are the paper's."""

    scale: int
    width: int = 64
    fine_width: int = 64
    """Between the pixel shuffles."""
    patch: int = 16
    """How far away the adjacent patches lie."""
    adjacent_bands: int = 4
    """m, on either side."""
    adjacent_patches: int = 8
    """n."""
    spatial_blocks: int = 3
    """M."""
    spectral_blocks: int = 2
    """N."""
    pixel_attention: int = 1
    channel_attention: int = 1
    """0 puts a plain convolution in an attention's place."""

    def __post_init__(self) -> None:
        if self.adjacent_patches not in _PLACES:
            raise ValueError("adjacent_patches is 0, 3 or 8")
        if min(self.width, self.fine_width, self.patch, self.adjacent_bands) < 1:
            raise ValueError("width, fine_width, patch and adjacent_bands are 1 or more")


def both_passes(
    run: Callable[..., Sequence[Any]], library: ModuleType, sizes: Sizes, coarse: Any, margin: int = 0
) -> tuple[Any, Any]:
    """`SSADFN.forward`, where `run` calls one of the network's methods by its name."""
    images, bands, rows, columns = coarse.shape
    rows, columns, count = rows - 2 * margin, columns - 2 * margin, sizes.adjacent_bands
    differences = [run("differences", coarse[:, band : band + 1])[0] for band in range(bands)]

    def gather(band: int, shifts: Sequence[int], places: Sequence[tuple[int, ...]] = ((0, 0),)) -> Any:
        """(1): adjacent bands, or adjacent patches, as channels. The first and last band are repeated outwards."""
        parts = []
        for shift, place in product(shifts, places):
            top, left = (margin + sizes.patch * (1 + step) for step in place)
            parts.append(
                differences[min(max(band + shift, 0), bands - 1)][..., top : top + rows, left : left + columns]
            )
        return library.concatenate(parts, axis=1)

    later = library.zeros((images, sizes.width, rows, columns), dtype=library.float32, device=coarse.device)
    states, places = [later], _PLACES[sizes.adjacent_patches]
    for band in range(bands):
        # Without adjacent patches, the paper's ablation puts the adjacent bands in their place.
        patches = gather(band, [0], places) if places else gather(band, range(-count, count + 1))
        states += run("forward_unit", gather(band, [0]), patches, states[-1])
    details = []
    for band in reversed(range(bands)):
        sides = (gather(band, shifts) for shifts in ([0], range(-count, 0), range(1, count + 1)))
        later, *pair = run("backward_unit", *sides, states.pop(), states[-1], later)
        details.append(pair)
    spatial, final = (library.concatenate(each[::-1], axis=1) for each in zip(*details, strict=True))
    return spatial, final
