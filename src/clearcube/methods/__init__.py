"""The table of methods. A method's module is imported only when it is asked for."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from importlib import import_module
from typing import Any

from clearcube.errors import OptionError, needs_extra

METHODS = {
    "denoise": {"auto": "denoise:Auto", "rtf": "denoise.rtf:Rtf"},
    "upscale": {
        "auto": "upscale.auto:AutoUpscaler",
        "ssadfn": "upscale.ssadfn:Ssadfn",
        "gfsrgan": "upscale.gfsrgan:Gfsrgan",
        "bicubic": "upscale.bicubic:Bicubic",
    },
    "sharpen": {"auto": "sharpen.auto:AutoSharpener", "glp": "sharpen.glp:Glp"},
    "fuse": {"auto": "fuse.auto:AutoFuser", "stfmlp": "fuse.stfmlp:StfMLP", "linear": "fuse.linear:Linear"},
}


def find_method(job: str, name: str) -> Any:
    """The method's class."""
    if name not in METHODS[job]:
        raise OptionError(f"{job} has no method {name!r}; choose from: {', '.join(METHODS[job])}")
    module, attribute = METHODS[job][name].split(":")
    with needs_extra(f"--method {name}", "train"):  # torch is the only optional library that a method uses
        return getattr(import_module(f"{__name__}.{module}"), attribute)


def takes(method: Any, option: str) -> bool:
    return any(field.name == option for field in fields(method))


def make_method(job: str, name: str, options: Mapping[str, object], **offered: object) -> Any:
    """The method with the user's options, of which None stands for a default, and with what it takes of the rest."""
    kind, chosen = find_method(job, name), {key: value for key, value in options.items() if value is not None}
    for option in (option for option in chosen if not takes(kind, option)):
        raise OptionError(f"{name} has no use for --{option.replace('_', '-')}; leave it out{_other(job, option)}")
    return kind(**chosen, **{key: value for key, value in offered.items() if takes(kind, key)})


def _other(job: str, option: str) -> str:
    for name in METHODS[job]:
        with suppress(ImportError):
            if takes(find_method(job, name), option):
                return f", or use --method {name}"
    return ""
