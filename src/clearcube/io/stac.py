"""STAC items of version 1.0 or 1.1, with the extensions eo, raster and classification."""

import hashlib
import json
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from clearcube.errors import InputError
from clearcube.io import dates, gdal
from clearcube.io.assembled import Assembled
from clearcube.io.layers import Layer, assembled, bands_apart, spellings
from clearcube.io.location import Location
from clearcube.io.products import Request
from clearcube.io.products.common import parsing
from clearcube.io.quality import NONZERO, Rule, is_measurement, known_rule
from clearcube.raster.gaps import with_nodata
from clearcube.raster.profile import COMMON_NAME, Band
from clearcube.raster.scene import Scene

SUFFIXES = (".json", ".geojson")
MOST_ITEMS = 100_000
_RASTER = re.compile(r"image/(tiff|vnd\.stac\.geotiff|x\.geotiff|jp2)|\.(tiff?|jp2|vrt)(\?|$)", re.IGNORECASE)
_PICTURES = {"thumbnail", "overview", "visual", "preview", "rendered_preview", "metadata"}
_CLOUDY = re.compile(r"^(?!no[tn]?[-_ ]|clear).*(cloud|shadow|cirrus)(?!.?free)", re.IGNORECASE)
_THERMAL = 3  # micrometres
Json = Mapping[str, Any]


@dataclass(frozen=True, repr=False, eq=False)
class Item(Assembled):
    document: Json
    file: Location | None
    """Where it was read from, which its links start at."""

    @property
    def identity(self) -> Hashable:
        """A server may sign the assets' addresses anew for each search."""
        assets = {key: {**asset, "href": _unsigned(asset["href"])} for key, asset in self.document["assets"].items()}
        facts = json.dumps([self.document["properties"], assets], sort_keys=True, default=str)
        return self.title, hashlib.sha256(facts.encode()).hexdigest()

    def scene(self, request: Request) -> Scene:
        with parsing(self, "STAC item"):
            scene = assembled(str(self), self._layers(), request)
        tags = {key: text for key, text in scene.profile.tags.items() if not dates.is_date_tag(key)}
        profile = replace(scene.profile, tags=tags | {dates.TAG: str(self.day)})
        return replace(scene, profile=profile, files=(*scene.files, *([str(self.file)] if self.file else [])))

    def _layers(self) -> list[Layer]:
        """In the order of their wavelengths. An item may offer one band in several formats and pixel sizes."""
        rasters = {key: asset for key, asset in self.document["assets"].items() if _is_raster(asset)}
        if not rasters:
            raise InputError(f"{self}: has no GeoTIFF or JPEG 2000 among its assets; give the file of its data")
        bands = {key: self._bands(asset, alone=len(rasters) == 1) for key, asset in rasters.items()}
        data = [key for key, asset in rasters.items() if not _PICTURES & {key, *asset.get("roles", ())}] or [*rasters]
        rules = {key: _clouds(key, rasters[key], bands[key][0]) for key in rasters}
        data = [key for key in data if is_measurement(key) and not rules[key]]
        centres = {key: bands[key][0].get("center_wavelength") or 0 for key in rasters}
        spectral = [key for key in data if centres[key] or "common_name" in bands[key][0]]
        usual = [key for key in spectral if centres[key] < _THERMAL] or spectral or data
        sizes = {key: _size(rasters[key], bands[key][0]) for key in rasters}

        layers: list[Layer] = []
        seen: set[str] = set()
        for key in sorted(
            rasters, key=lambda key: (centres[key], sizes[key] or 0, "jp2" in str(rasters[key].get("type")))
        ):
            file, facts = _resolved(rasters[key]["href"], self.file), bands[key]
            names = (*spellings(key), *(_names(facts[0]) if len(facts) == 1 else ()))
            own = {band.get("name", key) for band in facts}
            opened = partial(_asset, file, key, facts)
            layers.append(Layer(names, opened, key in usual and not own <= seen, rules[key], sizes[key]))
            seen |= own if key in usual else set()
            for index, band in enumerate(facts if len(facts) > 1 and key in data else ()):
                layers.append(Layer(_names(band), partial(_asset, file, key, facts, index), usual=False))
        # A layer that says what its values mean counts for more than one that is merely said to be of clouds.
        return sorted(layers, key=lambda layer: layer.clouds is NONZERO)

    def _bands(self, asset: Json, *, alone: bool) -> list[dict[str, Any]]:
        """What is said of each band, without the extensions' prefixes. Version 1.1 says it once if it is of all."""
        properties = self.document["properties"]
        holders = (asset, properties) if alone else (asset,)
        lists: list[Any] = [
            next((each[key] for each in holders if key in each), []) for key in ("eo:bands", "raster:bands", "bands")
        ]
        shared = {key: value for each in (properties, asset) for key, value in each.items() if key != "name"}
        found = []
        for index in range(max(1, *map(len, lists))):
            entries = [shared, *(each[index] for each in lists if index < len(each))]
            band = {re.sub("^(eo|raster):", "", k): v for entry in entries for k, v in entry.items() if v is not None}
            if properties.get("earthsearch:boa_offset_applied") and band.get("offset") == -0.1:
                band["offset"] = 0  # the catalogue declares it even where it has been taken off the pixels
            if "scale" not in band and "center_wavelength" in band and "s2:processing_baseline" in band:
                shifted = float(band["s2:processing_baseline"]) >= 4 and not band.get("earthsearch:boa_offset_applied")
                band |= {"scale": 1e-4, "offset": -0.1 if shifted else 0, "nodata": band.get("nodata", 0)}
            found.append(band)
        return found


def read(file: Location) -> list[Item]:
    """Those of an item, an item collection, or a catalogue with all below it."""
    found: list[Item] = []
    waiting, seen = [file], {file.identity}
    for each in waiting:
        each.require()
        with parsing(each, "STAC file", RecursionError):
            document = json.loads(each.read_bytes())
            found += _items_in(document, each)
            for link in document.get("links", ()) if document.get("type") in ("Catalog", "Collection") else ():
                if link["rel"] in ("item", "child") and (below := _resolved(link["href"], each)).identity not in seen:
                    seen.add(below.identity)
                    waiting.append(below)
        if max(len(found), len(waiting)) > MOST_ITEMS:
            raise InputError(f"{file}: has over {MOST_ITEMS:,} items; search it, and give the items that you need")
    if not found:
        raise InputError(f"{file}: holds no STAC item; give an item, an item collection or a static catalogue")
    return found


def items_of(document: Json) -> list[Item]:
    """Those of an item or an item collection that is in memory."""
    with parsing(Location.of("the STAC dictionary"), "item or item collection"):
        found = list(_items_in(document, None))
    if not found:
        raise InputError("the STAC dictionary: holds no item with assets; give an item or an item collection")
    return found


def _items_in(document: Json, file: Location | None) -> Iterator[Item]:
    for item in document["features"] if document.get("type") == "FeatureCollection" else [document]:
        if item.get("type") == "Feature" and item.get("assets"):
            title, properties = re.sub(r"[^\w.+-]+", "_", str(item["id"])).lstrip("."), item["properties"]
            time = properties.get("datetime") or properties["start_datetime"]
            hrefs = [asset["href"] for asset in item["assets"].values()]
            yield Item(
                file or _resolved(hrefs[0], None).parent,
                title,
                dates.as_date(time[:10], f"{title}'s datetime"),
                item,
                file,
            )


def _resolved(href: str, file: Location | None) -> Location:
    parts, remote = urlsplit(href), bool(file and file.is_remote)
    if parts.scheme == "file":
        href = url2pathname(parts.path)
    if file is None or (len(parts.scheme) > 1 and parts.scheme != "file") or (Path(href).is_absolute() and not remote):
        return Location.of(href)
    place = file.parents[-1] if href.startswith("/") else file.parent
    for name in (unquote(href) if remote else href).split("/"):
        place = place.parent if name == ".." else place if name in ("", ".") else place / name
    return place


def _unsigned(href: str) -> str:
    parts = urlsplit(href)
    return f"{parts.hostname}{parts.path}"


def _is_raster(asset: Json) -> bool:
    return bool(_RASTER.search(asset.get("type") or "") or _RASTER.search(asset["href"]))


def _size(asset: Json, band: Json) -> float | None:
    size = band.get("spatial_resolution") or abs(asset.get("proj:transform", [0])[0]) or band.get("gsd")
    return float(size) if size else None


def _names(band: Json) -> tuple[str, ...]:
    """Landsat's and MODIS's only near infrared is nir08."""
    common = band.get("common_name", "")
    names = common, *spellings(band.get("name", "")), *["nir"] * (common == "nir08")
    return tuple(filter(None, names))


def _clouds(key: str, asset: Json, band: Json) -> Rule | None:
    if rule := known_rule(key):
        return rule
    if classes := [each["value"] for each in band.get("classification:classes", ()) if _is_cloudy(each)]:
        return Rule(tuple(classes))
    fields = band.get("classification:bitfields", ())
    if bits := [field["offset"] for field in fields if field["length"] == 1 and _is_cloudy(field)]:
        return Rule.any_of(*bits)
    return NONZERO if "cloud" in asset.get("roles", ()) and "mask" in key.lower() else None


def _is_cloudy(entry: Json) -> bool:
    return bool(_CLOUDY.search(entry.get("name") or entry.get("description") or ""))


def _asset(file: Location, key: str, facts: Sequence[Json], index: int | None = None) -> Scene:
    """The item counts for more than the file, where it speaks."""
    file.require()
    scene = gdal.read(file).scene
    own = scene.profile.bands
    if len(facts) not in (1, len(own)):
        raise InputError(f"{file}: has {len(own)} bands, and its STAC item lists {len(facts)}; correct the item")
    facts = list(facts) * (len(own) // len(facts))
    bands = tuple(_described(band, fact, key if len(own) == 1 else None) for band, fact in zip(own, facts, strict=True))
    units = "Nanometers" if any("center_wavelength" in fact for fact in facts) else scene.profile.wavelength_units
    scene = replace(scene, profile=replace(scene.profile, bands=bands, wavelength_units=units))
    if index is not None:
        scene = bands_apart(file, scene)[index]
    nodata = facts[index or 0].get("nodata")
    return scene if nodata is None or str(nodata).lower() == "nan" else with_nodata(scene, float(nodata))


def _described(band: Band, facts: Json, key: str | None) -> Band:
    centre, width = (facts.get(name) for name in ("center_wavelength", "full_width_half_max"))
    return replace(
        band,
        name=key or facts.get("common_name") or facts.get("name") or band.name,
        wavelength=round(1000 * centre, 6) if centre else band.wavelength,
        fwhm=round(1000 * width, 6) if width else band.fwhm,
        scale=float(facts.get("scale", band.scale)),
        offset=float(facts.get("offset", band.offset)),
        unit=facts.get("unit", band.unit),
        tags={**band.tags, **({COMMON_NAME: facts["common_name"]} if "common_name" in facts else {})},
    )
