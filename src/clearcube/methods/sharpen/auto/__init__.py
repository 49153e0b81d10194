"""The default sharpener. docs/sharpen.md describes it step by step."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from clearcube.errors import for_page
from clearcube.methods.contract import Input, Tiling
from clearcube.methods.sharpen import Sharpener
from clearcube.methods.sharpen.auto.findings import described
from clearcube.methods.sharpen.auto.fitting import fit
from clearcube.methods.sharpen.auto.model import REACH, Sharpening
from clearcube.methods.sharpen.registration import register
from clearcube.methods.upscale.auto import AutoUpscaler

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class AutoSharpener(Sharpener):
    """What the guide predicts, plus the rest of the scene, upscaled and then drawn along the guide's edges."""

    upscaler: AutoUpscaler
    """Of a scale near the ratio."""

    def tiling(self, inputs: Sequence[Input]) -> Tiling:
        held = self.upscaler.tiling(inputs[1:]).held_bytes
        return self.cells(inputs, REACH, 380)._replace(held_bytes=held)

    def fit(self, inputs: Sequence[Input]) -> Sharpening:
        scene = inputs[1]
        pairing, pairs, lag = self.sample(inputs)
        found = register(pairs, lag)
        model = fit(pairing, pairs, found, self.mtf, self.follow_guide, self.upscaler)
        source = "given" if self.mtf else "measured" if lag else "assumed"
        findings = partial(described, model.measures, scene.profile.bands, source, self.follow_guide)
        logger.warning("%s: %s", scene.name, " ".join(findings().values()))
        return replace(model, findings=for_page(findings))
