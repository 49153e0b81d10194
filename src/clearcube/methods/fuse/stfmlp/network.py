"""StfMLP's two pyramids of multilayer perceptrons."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from clearcube.methods.fuse.stfmlp.presets import Preset

_TRUST = 0.5  # in what was learnt from a single pair of dates


def _perceptron(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 2 * inputs), nn.GELU(), nn.Linear(2 * inputs, outputs))


class _Blocks(nn.Module):
    """Two perceptrons on each token's channels."""

    def __init__(self, width: int, skips: bool) -> None:
        super().__init__()
        self.skips = skips
        self.blocks = nn.ModuleList(nn.Sequential(nn.LayerNorm(width), _perceptron(width, width)) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        for block in self.blocks:
            tokens = tokens + block(tokens) if self.skips else block(tokens)
        return tokens


class Pyramid(nn.Module):
    """From a coarse change and a fine image to the fine change. All are (patch, band, row, column)."""

    def __init__(self, bands: int, preset: Preset) -> None:
        super().__init__()
        width, self.improved = preset.width, preset.improved
        self.sides = [preset.patch * quarters // 4 for quarters in (4, 3, 2, 1)]
        self.entry = _perceptron(2 * bands, width)
        self.levels = nn.ModuleList(_Blocks(width, self.improved) for _ in self.sides)
        self.transitions = nn.ModuleList(_perceptron(wide**2, narrow**2) for wide, narrow in pairwise(self.sides))
        self.branches = nn.ModuleList(
            [nn.Identity(), *(_Blocks(width, self.improved) for _ in range(2)), nn.Identity()]
        )
        self.exit = _perceptron(4 * width, bands)
        if self.improved:  # so that it starts as the coarse change itself
            for parameter in self.exit[-1].parameters():
                nn.init.zeros_(parameter)

    def forward(self, change: Tensor, fine: Tensor) -> Tensor:
        tokens, merged = self.entry(torch.cat([change, fine], dim=1).flatten(2).mT), []
        for depth, side in enumerate(self.sides):
            tokens = self.levels[depth](self.transitions[depth - 1](tokens.mT).mT if depth else tokens)
            image = self.branches[depth](tokens).unflatten(1, (side, side)).permute(0, 3, 1, 2)
            merged.append(functional.interpolate(image, fine.shape[2:], mode="bilinear") if depth else image)
        result: Tensor = self.exit(torch.cat(merged, dim=1).permute(0, 2, 3, 1)).permute(0, 3, 1, 2).float()
        return change + result if self.improved else result


class Networks(nn.Module):
    """One pyramid works forwards from the first fine image, and one backwards from the last.

    Their input is (patch, image, band, row, column), with the images F1, F3, C1, C2 and C3.
    """

    def __init__(self, bands: int, preset: Preset) -> None:
        super().__init__()
        self.improved, self.consistency = preset.improved, preset.consistency
        self.ahead, self.back = Pyramid(bands, preset), Pyramid(bands, preset)

    def forward(self, patches: Tensor, alpha: Tensor) -> Tensor:
        """(patch, band, row, column): the middle date, with the weight `alpha` on the forward prediction."""
        first, last, early, middle, late = patches.unbind(1)

        def blend(part: Tensor, rest: Tensor) -> Tensor:
            return torch.lerp(last - rest, first + part, alpha)

        learnt = blend(self.ahead(middle - early, first), self.back(late - middle, last))
        if not self.improved:
            return learnt
        # Each network's miss on the whole interval is known, and its share is given back. Else detail fades twice over.
        learnt += alpha * (1 - alpha) * (self.back(late - early, last) - self.ahead(late - early, first))
        return torch.lerp(blend(middle - early, late - middle), learnt, _TRUST)

    def errors(self, patches: Tensor) -> Tensor:
        """The squared errors of temporal dependence and of temporal consistency, summed, for each sample."""
        first, last, early, middle, late = patches.unbind(1)
        whole, part = self.ahead(torch.cat([late - early, middle - early]), torch.cat([first, first])).chunk(2)
        whole_back, rest = self.back(torch.cat([late - early, late - middle]), torch.cat([last, last])).chunk(2)
        ahead, back, both = (torch.stack([whole, whole_back, part + rest]) - (last - first)).square()
        errors: Tensor = ahead + back + self.consistency * both
        if self.improved:  # nothing else says how the change is split between the two intervals
            for guess, change in ((part, middle - early), (rest, late - middle)):
                errors = errors + (guess - change).mean(dim=(2, 3), keepdim=True).square()
        return errors
