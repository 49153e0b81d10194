"""The text of an ENVI header."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from clearcube.errors import InputError
from clearcube.io.location import Location

T = TypeVar("T")

_LONGEST = 2**24  # bytes
_ENTRY = re.compile(r"^([^=;\n][^=\n]*)=[ \t]*(\n?[ \t]*\{[^}]*\}?|.*)", re.MULTILINE)


class Header:
    """Entries by their lower-case keys. Taking one removes it, so those that remain are the file's other tags."""

    def __init__(self, path: Location) -> None:
        self.path = path
        if path.size > _LONGEST:
            raise InputError(f"{path}: is over 16 MiB, too long for an ENVI header; give the scene's real header")
        # The one character beyond ASCII that vendors write is the µ of µm, and often in Latin-1.
        text = path.read_text().replace("\ufffdm", "µm")
        self.entries: dict[str, tuple[str, str]] = {}
        for key, value in _ENTRY.findall(text):
            key, value = " ".join(key.split()), value.strip()
            if value.startswith("{") and not value.endswith("}"):
                raise InputError(f"{path}: the braces of '{key}' never close; copy the header again, or add the }}")
            if key and not key.startswith(";"):
                self.entries[key.lower()] = key, value

    def take(self, key: str) -> str | None:
        """An entry's text without its braces."""
        _, value = self.entries.pop(key, ("", ""))
        return value.removeprefix("{").removesuffix("}").strip() or None

    def number(self, key: str, kind: Callable[[str], T]) -> T | None:
        text = self.take(key)
        return None if text is None else self._convert(key, text, kind)

    def size(self, key: str) -> int:
        value = self.number(key, int)
        if value is None or value < 1:
            raise InputError(
                f"{self.path}: '{key}' is {'missing' if value is None else value}; set it to a whole number above 0"
            )
        return value

    def items(self, key: str, kind: Callable[[str], T], count: int | None = None) -> list[T] | None:
        """A list, which must have `count` items if that is given."""
        text = self.take(key)
        if text is None:
            return None
        items = [item.strip() for item in re.sub(r"(?m)^[ \t]*;.*", "", text).split(",")]
        if not items[-1] and len(items) != count:
            items.pop()
        if count not in (None, len(items)):
            raise InputError(f"{self.path}: '{key}' has {len(items)} items for {count} bands; correct or remove it")
        return [self._convert(key, item, kind) for item in items]

    def remaining(self) -> dict[str, str]:
        return dict(self.entries.values())

    def _convert(self, key: str, text: str, kind: Callable[[str], T]) -> T:
        try:
            return kind(text)
        except ValueError:
            raise InputError(f"{self.path}: '{key}' holds {text[:40]!r} where a number belongs; correct it") from None


def is_header(path: Location) -> bool:
    """Other formats use .hdr too."""
    with path.open() as stream:
        return b"ENVI" in stream.read(16).upper()


def braced(items: Iterable[object]) -> str:
    """A list in which no text can end an item, or the list, early. GDAL reads only short lines."""
    texts = (" ".join(str(item).split()).replace(",", ";").lstrip(";") for item in items)
    return "{\n" + ",\n".join(map(_without_braces, texts)) + "}"


def compose(entries: Mapping[str, object]) -> str:
    """A header in which no key or value can start another entry. Entries that are None are left out."""
    lines = ["ENVI"]
    for key, value in entries.items():
        if value is not None:
            text = str(value).strip()
            listed = text.startswith("{") and text.endswith("}")
            text = _without_braces(text[1:-1] if listed else text)
            lines.append(f"{safe_key(key)} = " + (f"{{{text}}}" if listed or "\n" in text or "\r" in text else text))
    return "\n".join(lines) + "\n"


def safe_key(key: str) -> str:
    return " ".join(re.sub(r"[=;{}]", "_", key).split())


def _without_braces(text: str) -> str:
    return text.replace("{", "(").replace("}", ")")
