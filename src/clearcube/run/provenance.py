"""What made an output: for its metadata, and for telling whether a stopped run is the same as this one."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from clearcube.io.location import Location
from clearcube.raster.profile import HISTORY, Profile
from clearcube.sources.types import is_path
from clearcube.weights import Weights


@dataclass(frozen=True)
class Provenance:
    verb: str
    options: Mapping[str, object]
    """All that can change the result, the method first. None stands for a default."""
    weights: Weights | None = None

    @cached_property
    def text(self) -> str:
        options = {key: _spelt(value) for key, value in self.options.items() if value is not None}
        if self.weights:
            tensors = (tensor.tobytes() for _, tensor in sorted(self.weights.tensors.items()))
            options["weights"] = f"{Path(self.weights.name).name}#{hashlib.sha256(b''.join(tensors)).hexdigest()[:16]}"
        words = (f"{key}={value}" for key, value in options.items() if value)
        return " ".join(["clearcube", metadata.version("clearcube"), self.verb, *words])

    def adding(self, options: Mapping[str, object]) -> "Provenance":
        return replace(self, options={**self.options, **options})

    def stamped(self, profile: Profile) -> Profile:
        """With this run after the earlier ones in its history."""
        history = " | ".join(filter(None, [profile.tags.get(HISTORY), self.text]))
        return replace(profile, tags={**profile.tags, HISTORY: history})

    def key(self, sources: Sequence[Any], files: Iterable[str]) -> str | None:
        """It changes whenever an option or a file does. None if a source is an array, which has no such marks."""
        if not all(map(is_path, sources)):
            return None
        states = [Location.of(file).fingerprint() for file in files]
        return hashlib.sha256(
            repr((self.text, [Location.of(source).identity for source in sources], states)).encode()
        ).hexdigest()


def _spelt(value: object) -> str:
    """On one line, and without the folders of the user's machine."""
    if isinstance(value, list | tuple | range):
        return ",".join(map(_spelt, value))
    if isinstance(value, Path | Location):
        value = value.name
    return "array" if getattr(value, "ndim", 0) > 1 else " ".join(str(value).encode(errors="replace").decode().split())
