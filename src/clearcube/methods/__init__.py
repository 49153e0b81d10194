"""The table of methods. A method's module is imported only when it is asked for."""

from importlib import import_module
from typing import Any

from clearcube.errors import OptionError

METHODS = {
    "denoise": {"auto": "denoise:automatic", "rtf": "denoise.rtf:tree_field"},
    "upscale": {
        "auto": "upscale.auto:AutoUpscaler",
        "ssadfn": "upscale.ssadfn:Ssadfn",
        "gfsrgan": "upscale.gfsrgan:Gfsrgan",
        "bicubic": "upscale.bicubic:Bicubic",
    },
    "fuse": {"auto": "fuse.auto:AutoFuser", "stfmlp": "fuse.stfmlp:StfMLP", "linear": "fuse.linear:Linear"},
}


def find_method(job: str, name: str) -> Any:
    """What makes the method from the job's options."""
    if name not in METHODS[job]:
        raise OptionError(f"{job} has no method {name!r}; choose from: {', '.join(METHODS[job])}")
    module, attribute = METHODS[job][name].split(":")
    return getattr(import_module(f"{__name__}.{module}"), attribute)
