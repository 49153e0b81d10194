"""Where an input lies: on disk, in an archive or on a server. Readers see only `Location`."""

from clearcube.io.location.base import Location, Where

__all__ = ["Location", "Where"]
