"""What callers may pass. Nothing here needs xarray or pystac to be installed."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, Protocol, TypeGuard, TypeVar

from clearcube.raster import Array


class DataArray(Protocol):
    """xarray's."""

    @property
    def dims(self) -> Any: ...

    @property
    def variable(self) -> Any: ...


class Dataset(Protocol):
    """xarray's."""

    @property
    def data_vars(self) -> Any: ...


class StacItem(Protocol):
    """pystac's."""

    @property
    def assets(self) -> Any: ...

    def get_self_href(self) -> str | None: ...


class Shape(Protocol):
    """Shapely's or GeoPandas's."""

    @property
    def __geo_interface__(self) -> Any: ...


FilePath = str | PathLike[str]
Stored = FilePath | StacItem
Source = Stored | Array | DataArray | Dataset
Scenes = Source | Iterable[Stored]
MaskSource = Source | Shape | Mapping[str, Any]
Masks = MaskSource | Sequence[MaskSource] | None
Box = Sequence[float] | None
SeriesSource = Stored | Iterable[Stored] | Mapping[Any, Source] | DataArray | Dataset
Dates = str | date | Sequence[Any]
AnyArray = TypeVar("AnyArray", bound=Array | DataArray | Dataset)


def is_path(source: object) -> TypeGuard[FilePath]:
    return isinstance(source, str | PathLike)


def is_dataarray(source: object) -> bool:
    return _is(source, "xarray", "DataArray")


def is_xarray(source: object) -> bool:
    return _is(source, "xarray", "DataArray", "Dataset")


def is_geojson(source: object) -> bool:
    """A dictionary of it, such as an area or a STAC item."""
    return isinstance(source, dict) and isinstance(source.get("type"), str)


def located(source: Any) -> Any:
    """With STAC's objects and dictionaries as items that go wherever paths do: one, or a list of them."""
    if isinstance(source, list | tuple | Iterator):
        return [each for part in map(located, source) for each in (part if isinstance(part, list) else [part])]
    if _is(source, "pystac_client", "ItemSearch"):
        return located(source.items())
    if _is(source, "pystac", "Catalog"):
        return located(source.get_items(recursive=True))
    if _is(source, "pystac", "ItemCollection"):
        return located(list(source))
    if _is(source, "pystac", "Item"):
        document = source.to_dict(transform_hrefs=False)
        for key, asset in source.assets.items():
            document["assets"][key]["href"] = asset.get_absolute_href() or asset.href
        return located(document)
    if is_geojson(source):
        from clearcube.io.stac import items_of  # arrays need not wait for GDAL to load

        items = items_of(source)
        return items[0] if source["type"] == "Feature" else items
    return source


def _is(source: object, module: str, *kinds: str) -> bool:
    """Whoever has such an object has imported its library."""
    return module in sys.modules and any(isinstance(source, getattr(sys.modules[module], kind, ())) for kind in kinds)
