"""Restore remote-sensing images. Arrays are (band, row, column), and NaN is nodata."""

from importlib import import_module
from typing import TYPE_CHECKING

from clearcube.errors import ClearcubeError

if TYPE_CHECKING:
    from clearcube.api.demo import demo
    from clearcube.api.denoise import denoise
    from clearcube.api.fuse import fuse
    from clearcube.api.info import info
    from clearcube.api.reproduce import reproduce
    from clearcube.api.score import score
    from clearcube.api.sharpen import sharpen
    from clearcube.api.train import train
    from clearcube.api.upscale import upscale
    from clearcube.api.validate import validate
    from clearcube.api.validate_sharpening import validate_sharpening

    __version__: str

__all__ = [
    "ClearcubeError",
    "demo",
    "denoise",
    "fuse",
    "info",
    "reproduce",
    "score",
    "sharpen",
    "train",
    "upscale",
    "validate",
    "validate_sharpening",
]

if not TYPE_CHECKING:  # a type checker would take any name for valid

    def __getattr__(name: str) -> object:
        """Load a function on first use, so that importing the package and `--help` stay instant."""
        if name == "__version__":
            return import_module("importlib.metadata").version("clearcube")
        if name not in __all__:
            raise AttributeError(f"module 'clearcube' has no attribute {name!r}")
        return getattr(import_module(f"clearcube.api.{name}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
