"""Restore remote-sensing images. Arrays are (band, row, column), and NaN is nodata."""

from importlib import import_module
from typing import TYPE_CHECKING

from clearcube.errors import ClearcubeError

if TYPE_CHECKING:
    from clearcube.api.demonstration import demo
    from clearcube.api.denoising import denoise
    from clearcube.api.fusing import fuse
    from clearcube.api.inspection import info
    from clearcube.api.reproduction import reproduce
    from clearcube.api.scoring import score
    from clearcube.api.training import train
    from clearcube.api.upscaling import upscale
    from clearcube.api.validation import validate

__all__ = ["ClearcubeError", "demo", "denoise", "fuse", "info", "reproduce", "score", "train", "upscale", "validate"]

_HOMES = {
    "demo": "demonstration",
    "denoise": "denoising",
    "fuse": "fusing",
    "info": "inspection",
    "reproduce": "reproduction",
    "score": "scoring",
    "train": "training",
    "upscale": "upscaling",
    "validate": "validation",
}

if not TYPE_CHECKING:  # a type checker would take any name for valid

    def __getattr__(name: str) -> object:
        """Load a function on first use, so that importing the package and `--help` stay instant."""
        if name not in _HOMES:
            raise AttributeError(f"module 'clearcube' has no attribute {name!r}")
        return getattr(import_module(f"clearcube.api.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
