"""The trained networks for one date, and what they do to one cell."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from clearcube.methods.fuse.layers import Units
from clearcube.methods.fuse.stfmlp.network import Networks
from clearcube.methods.fuse.stfmlp.presets import Preset
from clearcube.methods.networks import device_memory, mixed_precision
from clearcube.ops.blocks import Blocks
from clearcube.ops.bounds import Bounds
from clearcube.raster import Array
from clearcube.raster.window import Window

_CPU_PIXELS, _GPU_PIXELS = 2**13, 2**17  # of one pass: what stays in the cache, and what is worth a launch
SMALLER = "pass a smaller --patch"


@dataclass(frozen=True)
class Images:
    """Makes the five images of a window, without gaps and in the networks' units."""

    blocks: Blocks
    units: Units
    pair: list[int]
    surfaces: Array
    gain: Array
    offset: Array
    """These two lead from standard units to the networks'."""

    def of(self, details: Array, window: Window) -> Array:
        images = self.blocks.surface(self.surfaces, window)
        images[:2] += details[self.pair]
        scaled: Array = images * self.gain + self.offset
        return scaled

    def physical(self, image: Array) -> Array:
        return self.units.undo((image - self.offset) / self.gain)


@dataclass(frozen=True)
class Prediction:
    images: Images
    networks: Networks | None
    """None for a date that has its own fine image."""
    preset: Preset
    alpha: Array
    bounds: Bounds

    def map(self, prepared: Array, context: Window, core: Window) -> tuple[Array]:
        images = self.images.of(prepared, context)
        if self.networks:
            alpha = self.images.blocks.surface(self.alpha[None, None], context)
            images = np.vstack([images, np.broadcast_to(alpha, (1, *images.shape[1:]))])
            with device_memory(SMALLER):
                return (self.images.physical(self._patchwise(self.networks, images, context, core)),)
        return (self.images.physical(images[0][core.slices]),)

    def _patchwise(self, networks: Networks, images: Array, context: Window, core: Window) -> Array:
        """Patches lie on a grid that is fixed in the scene. Improved, they overlap by half and fade into each other."""
        patch, device = self.preset.patch, next(networks.parameters()).device
        stride = patch // 2 if self.preset.improved else patch
        place = Window(*(edge + corner for edge, corner in zip(core, 2 * context[:2], strict=True)))
        top, left, bottom, right = place.coarsened(stride).scaled(stride)
        region = Window(top - patch + stride, left - patch + stride, bottom + patch - stride, right + patch - stride)
        inside = region.grown(0, context).within(region)
        margins = (inside.top, region.shape[0] - inside.bottom), (inside.left, region.shape[1] - inside.right)
        padded = padding(images[:, *region.grown(0, context).within(context).slices], margins, self.preset)
        patches = torch.from_numpy(padded).to(device).unfold(2, patch, stride).unfold(3, patch, stride)
        fade = torch.sin(torch.pi * (torch.arange(patch, device=device) + 0.5) / patch) ** (2 * self.preset.improved)
        count = max((_CPU_PIXELS if device.type == "cpu" else _GPU_PIXELS) // patch**2, 1)
        with torch.inference_mode(), mixed_precision(device):
            batches = torch.split(patches.permute(2, 3, 0, 1, 4, 5).flatten(0, 1), count)
            faded = torch.cat([networks(batch[:, :5], batch[:, 5]) for batch in batches]) * (fade * fade[:, None])
        image: Array = functional.fold(faded.flatten(1).T, region.shape, patch, stride=stride).cpu().numpy()
        return image[place.within(region).slices]


def padding(images: Array, margins: tuple[tuple[int, int], tuple[int, int]], preset: Preset) -> Array:
    """The images with rows and columns added, mirrored or, as in the paper, zero."""
    widths = [(0, 0)] * (images.ndim - 2) + list(margins)
    return np.pad(images, widths, "symmetric") if preset.improved else np.pad(images, widths)
