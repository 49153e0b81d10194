"""The land products of MODIS and VIIRS: fields on HDF-EOS grids, whichever file holds them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import rasterio

from clearcube.errors import InputError
from clearcube.io import dates
from clearcube.io.layers import joined
from clearcube.io.location import Location
from clearcube.io.products import Request, sensors
from clearcube.io.products.common import described, finest, without_clouds
from clearcube.io.validity import CF_GAPS, with_cf_gaps
from clearcube.raster import Array
from clearcube.raster.profile import COMMON_NAME, Band, Grid
from clearcube.raster.scene import Scene

_SINUSOIDAL = "+proj=sinu +lon_0=0 +x_0=0 +y_0=0 +R=6371007.181 +units=m"
_KILOMETRE = 926.6  # metres, on that grid
_INDEX_BANDS = {
    "red": ("B1", "I1"),
    "nir": ("B2", "I2"),
    "blue": ("B3", "M3"),
    "green": ("B4", "M4"),
    "mir": ("B7", "M11"),
}


class Meaning(NamedTuple):
    names: tuple[str, ...]
    band: Band
    usual: bool = True
    """Whether it is read when no band is named."""


@dataclass(frozen=True)
class Granule:
    path: Location
    fields: Mapping[str, tuple[int, int]]
    """Each image's rows and columns."""
    attributes: Mapping[str, Mapping[str, Any]]
    pixels: Callable[[str], Scene]
    """A field, as bare numbers."""
    structure: str
    title: str
    """The name that its makers gave it."""

    def scene(self, request: Request) -> Scene:
        meanings = {field: found for field in self.fields if (found := meaning_of(field, self.title))}
        if not meanings:
            raise InputError(
                f"{self.path}: holds no reflectance, vegetation index or temperature of MODIS or VIIRS; "
                "convert it to GeoTIFF"
            )
        held: dict[str, dict[str, str]] = {}
        for field in sorted(meanings, key=lambda field: (-self.fields[field][1], _in_order(meanings[field].names[0]))):
            held.setdefault(self._pixel_size(field), {}).update(dict.fromkeys(meanings[field].names, field))
        _, fields = finest(self.path, held, request.variable, lambda field: meanings[field].usual)
        layers = [with_cf_gaps(self._placed(field), _numeric(self.attributes[field], CF_GAPS)) for field in fields]
        nodata = layers[0].profile.encoding.nodata
        layers = [_marked_with(layer, nodata) for layer in layers]
        bands = [scaled(meanings[field].band, self.attributes[field]) for field in fields]
        # A composite's name gives its first day, and that of nadir reflectance the middle of its 16.
        day = dates.date_in("".join(re.findall(r"\.A\d{7}\.", self.title)[:1]), str(self.path))
        scene = described(joined(str(self.path), layers), self.path, bands, nodata, str(day or ""))
        return self.clear(scene) if request.clear else scene

    def clear(self, scene: Scene) -> Scene:
        """A scene of this ground, without what this granule flags."""
        for field in self.fields:
            for form, cloudy in _QUALITY.items():
                if re.fullmatch(form, field, re.IGNORECASE):
                    rule = _ranked_cloudy if cloudy is _unreliable and _is_viirs(self.title) else cloudy
                    scene = without_clouds(scene, self._placed(field), rule)
        return scene

    def _placed(self, field: str) -> Scene:
        scene = self.pixels(field)
        return replace(scene, profile=replace(scene.profile, grid=self._grid(field)))

    def _grid(self, field: str) -> Grid:
        """All of a granule's grids have the same corners."""
        rows, columns = self.fields[field]
        geographic = "GCTP_GEO" in self.structure
        (west, north), (east, south) = (
            [_degrees(float(each)) if geographic else float(each) for each in re.findall(form, self.structure)[0]]
            for form in (r"UpperLeftPointMtrs=\((.*?),(.*?)\)", r"LowerRightMtrs=\((.*?),(.*?)\)")
        )
        if re.search(r"\bProjection=(?!\w*(SNSOID|GEO))", self.structure):
            raise InputError(
                f"{self.path}: is on neither the sinusoidal grid nor the global one; convert it to GeoTIFF"
            )
        crs = rasterio.CRS.from_user_input("EPSG:4326" if geographic else _SINUSOIDAL).to_wkt()
        return Grid(rows, columns, ((east - west) / columns, 0, west, 0, (south - north) / rows, north), crs)

    def _pixel_size(self, field: str) -> str:
        """As the makers call it."""
        metres = round(self._grid(field).affine.a / _KILOMETRE * 1000)
        return "1km" if metres == 1000 else f"{metres}m"


def meaning_of(field: str, product: str) -> Meaning | None:
    """None unless it is a measurement. In the names of files, a field's spaces are underscores."""

    def named(form: str) -> list[str]:
        return re.findall(rf"(?:^|_)(?:{form})$", field.replace(" ", "_"), re.IGNORECASE)

    for number in named(r"(?:sur_refl_b0|Nadir_Reflectance_Band|Surface_Reflectance_Band_)([1-7])(?:_1)?"):
        return Meaning((f"B{number}", sensors.MODIS[f"B{number}"].name), sensors.MODIS[f"B{number}"].band())
    for key in named(r"(?:SurfReflect|Nadir_Reflectance)_([IM]\d+)(?:_1)?"):
        if channel := sensors.VIIRS.get(key.upper()):
            return Meaning((key.upper(), channel.name), channel.band())
    for index in map(str.lower, named("NDVI|EVI2?") and [re.split("[ _]", field)[-1]]):
        return Meaning((index,), Band(index, tags={COMMON_NAME: index}), index == "ndvi")
    for colour in map(str.lower, named(rf"({'|'.join(_INDEX_BANDS)})_reflectance")):
        channel = (sensors.MODIS | sensors.VIIRS)[_INDEX_BANDS[colour][_is_viirs(product)]]
        return Meaning((channel.name,), channel.band(), False)
    for time in map(str.lower, named(r"LST_(Day|Night)_(?:1km|CMG)")):
        band = sensors.MODIS_TEMPERATURE.band(unit="K")
        if time == "day":
            return Meaning(("day", "temperature"), band)
        return Meaning(("night",), replace(band, name="night temperature"), False)
    return None


def scaled(band: Band, attributes: Mapping[str, Any]) -> Band:
    """HDF's offset is taken from the stored value. The factor of reflectance and indices often divides."""
    numbers = {key: each[0] for key, each in _numeric(attributes, ("scale_factor", "Scale", "add_offset")).items()}
    factor = float(
        f"{numbers.get('scale_factor', numbers.get('Scale', 1e-4)):.7g}"
    )  # as it was, before it was a single
    scale = min(factor, 1 / factor)
    return replace(band, scale=scale, offset=0 - numbers.get("add_offset", 0) * scale)


def _numeric(attributes: Mapping[str, Any], keys: Sequence[str]) -> dict[str, list[float]]:
    """VIIRS gives some of them as prose."""
    arrays = {key: np.ravel(attributes[key]) for key in keys if key in attributes}
    return {key: array.astype(float).tolist() for key, array in arrays.items() if array.dtype.kind in "iuf"}


def _marked_with(layer: Scene, nodata: float | None) -> Scene:
    """An index and a reflectance have different fill values."""
    own = layer.profile.encoding.nodata
    marked = replace(layer, profile=replace(layer.profile, encoding=replace(layer.profile.encoding, nodata=nodata)))
    return marked if own is None else with_cf_gaps(marked, {"missing_value": own})


def _in_order(name: str) -> tuple[bool, int, str]:
    return name != "ndvi", len(name), name


def _is_viirs(product: str) -> bool:
    return product.upper().startswith(("VNP", "VJ"))


def _degrees(packed: float) -> float:
    """From DDDMMMSSS.SS."""
    degrees, rest = divmod(abs(packed), 1e6)
    return float(np.copysign(degrees + rest // 1000 / 60 + rest % 1000 / 3600, packed))


def _cloudy_state(state: Array) -> Array:
    """Cloudy or mixed; shadow, the internal cloud flag, or next to a cloud; or thick cirrus."""
    flags: Array = np.isin(state & 3, (1, 2)) | (state & (1 << 2 | 1 << 10 | 1 << 13) != 0) | (state >> 8 & 3 == 3)
    return flags


def _any_bit(bits: int, values: Array) -> Array:
    flags: Array = values & bits != 0
    return flags


_unreliable = partial(np.isin, test_elements=[3])  # cloudy
_ranked_cloudy = partial(np.isin, test_elements=[7, 9])  # VIIRS's shadow and cloud
_QUALITY: dict[str, Callable[[Array], Array]] = {
    r"state_1km_1|sur_refl_state_\d+m|SurfReflect_State(_500m)?|Coarse Resolution State QA": _cloudy_state,
    r"SurfReflect_QF1(_1)?": partial(_any_bit, 0b1000),  # probably or surely cloudy
    r"SurfReflect_QF2(_1)?": partial(_any_bit, 0b11001000),  # shadow, and cirrus by either test
    r".*pixel reliability": _unreliable,
}
