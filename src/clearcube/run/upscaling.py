"""An upscaler from the user's options, and its way with a photo's alpha."""

from dataclasses import replace
from functools import partial

from clearcube.io.weights import read_for, read_shipped
from clearcube.methods import find_method, make_method, takes
from clearcube.methods.contract import Method
from clearcube.methods.upscale import check_scale
from clearcube.methods.upscale.alpha import WithAlpha
from clearcube.methods.upscale.mtf import CLASSIFIER_SCALE, Mtf
from clearcube.raster.scene import Scene
from clearcube.sources.types import FilePath


def make_upscaler(name: str, scale: int, mtf: Mtf | None, weights: FilePath | None, device: str | None) -> Method:
    kind = find_method("upscale", name)
    check_scale(scale, kind.scales)
    trained = read_for(name, int(scale), weights) if takes(kind, "weights") else weights
    options = {"scale": scale, "mtf": None if isinstance(mtf, str) and mtf == "auto" else mtf, "weights": trained}
    classifier = partial(read_shipped, "mtf", CLASSIFIER_SCALE)
    upscaler: Method = make_method("upscale", name, options, device=device, classifier=classifier)
    return upscaler


def with_alpha(upscaler: Method, scene: Scene) -> tuple[list[Scene], Method]:
    """A photo's alpha is enlarged as a band. In a georeferenced raster it is only a mask."""
    profile = scene.profile
    if profile.encoding.alpha is None or profile.grid.is_placed:
        return [scene], upscaler
    as_a_band = replace(profile, encoding=replace(profile.encoding, alpha=None))
    return [replace(scene, profile=as_a_band)], WithAlpha(upscaler)
