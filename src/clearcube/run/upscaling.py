"""An upscaler from the user's options, and its way with a photo's alpha."""

from dataclasses import replace

from clearcube.methods import find_method, make_method, takes
from clearcube.methods.contract import Method
from clearcube.methods.upscale import check_scale
from clearcube.methods.upscale.opacity import WithOpacity
from clearcube.raster.scene import Scene
from clearcube.sources.scenes import load_weights
from clearcube.sources.types import FilePath


def make_upscaler(name: str, scale: int, mtf: float | None, weights: FilePath | None, device: str | None) -> Method:
    kind = find_method("upscale", name)
    check_scale(scale, kind.scales)
    trained = load_weights(name, int(scale), weights) if takes(kind, "weights") else weights
    upscaler: Method = make_method("upscale", name, {"scale": scale, "mtf": mtf, "weights": trained}, device=device)
    return upscaler


def with_alpha(upscaler: Method, scene: Scene) -> tuple[list[Scene], Method]:
    """A photo's alpha is enlarged as a band. In a georeferenced raster it is only a mask."""
    profile = scene.profile
    if profile.encoding.alpha is None or profile.grid.is_placed:
        return [scene], upscaler
    as_a_band = replace(profile, encoding=replace(profile.encoding, alpha=None))
    return [replace(scene, profile=as_a_band)], WithOpacity(upscaler)
