"""Local STAC catalogues, laid out as Earth Search's Sentinel-2 and the Planetary Computer's MODIS are."""

from datetime import UTC, datetime

import numpy as np
import pystac
from rasterio.warp import transform_bounds
from scenes import UTM, write_tiff
from seasons import RATIO, on, reduced, truth, utm

EXTENSIONS = [f"https://stac-extensions.github.io/{name}/v1.1.0/schema.json" for name in ("eo", "raster", "projection")]
CLOUD = np.s_[..., 10:30, 20:50]


def reflectance(step):
    """Red and near infrared."""
    return truth(step)[[0, 2]] * np.reshape([0.3, 0.8], (2, 1, 1))


def _item(name, step):
    west, south, east, north = box = transform_bounds(UTM["crs"], 4326, 500_000, 5_797_120, 502_880, 5_800_000)
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    time = datetime(*on(step).timetuple()[:3], 10, 30, tzinfo=UTC)
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return pystac.Item(f"{name}_{step}", geometry, list(box), time, {"proj:epsg": 32633}, stac_extensions=EXTENSIONS[:])


def _add(item, folder, key, image, size, eo=None, roles=("data",), **raster):
    (folder / item.id).mkdir(parents=True, exist_ok=True)
    place = utm(size=size)
    path = write_tiff(folder / item.id / f"{key}.tif", image.reshape(-1, *image.shape[-2:]), **place)
    fields = {
        "proj:shape": list(image.shape[-2:]),
        "proj:transform": list(place["transform"])[:6],
        "raster:bands": [{"data_type": image.dtype.name, "nodata": 0, **raster}],
    }
    if eo:
        fields["eo:bands"] = [dict(zip(("name", "common_name", "center_wavelength"), eo, strict=True))]
    item.add_asset(key, pystac.Asset(str(path), None, None, pystac.MediaType.COG, list(roles), fields))


def sentinel(folder, step, cloudy=False):
    """Red and nir, and at twice their pixel size swir16 and SCL. One corner has no data."""
    item, counts = _item("S2", step), np.rint(reflectance(step) * 10_000 + 1000).astype("uint16")
    classes = np.full((96, 96), 4, "uint8")
    counts[:, :2, :2] = 0
    if cloudy:
        counts[CLOUD], classes[CLOUD] = 9000, 9
    packing = {"scale": 1e-4, "offset": -0.1}
    _add(item, folder, "nir", counts[1], 1, ("B08", "nir", 0.842), **packing)
    _add(item, folder, "red", counts[0], 1, ("B04", "red", 0.665), **packing)
    _add(item, folder, "swir16", counts[0, ::2, ::2], 2, ("B11", "swir16", 1.61), **packing)
    _add(item, folder, "scl", classes[::2, ::2], 2)
    return item


def modis(folder, step):
    item, counts = _item("MODIS", step), np.rint(reduced(reflectance(step)) * 10_000).astype("int16")
    for image, eo in zip(counts, [("b01", "red", 0.645), ("b02", "nir08", 0.8585)], strict=True):
        _add(item, folder, f"sur_refl_{eo[0]}", image, RATIO, eo, scale=1e-4, nodata=-28672)
    return item


def searches(folder):
    """Writes sentinel2.json and modis.json, and returns their items. The middle fine date has a cloud."""
    fine = pystac.ItemCollection(sentinel(folder / "assets", step, step == 20) for step in (0, 20, 40))
    coarse = pystac.ItemCollection(modis(folder / "assets", step) for step in range(0, 41, 10))
    fine.save_object(str(folder / "sentinel2.json"))
    coarse.save_object(str(folder / "modis.json"))
    return fine, coarse
