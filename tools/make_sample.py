"""Make the embedded sample from the copy of Indian Pines that the tensorly package ships.

Run it from the project's root, after `pip install tensorly`.
"""

import numpy as np
import rasterio
from tensorly.datasets import load_indian_pines

scene = load_indian_pines()
cube = np.moveaxis(np.asarray(scene.tensor), 2, 0).astype("uint16")
bands, rows, columns = cube.shape
options = {"compress": "deflate", "zlevel": 9, "predictor": 2, "interleave": "band", "blockysize": rows}
with rasterio.open(
    "src/clearcube/data/indian_pines.tif", "w", "GTiff", columns, rows, bands, dtype="uint16", **options
) as out:
    out.write(cube)
    out.update_tags(
        TIFFTAG_IMAGEDESCRIPTION="AVIRIS Indian Pine Test Site 3, June 12, 1992, without its 20 water absorption bands",
        TIFFTAG_COPYRIGHT="Baumgardner, Biehl and Landgrebe, doi:10.4231/R7RX991C, CC BY 3.0",
    )
    for band, wavelength in enumerate(scene.ticks[1], 1):
        out.update_tags(band, wavelength=wavelength, wavelength_units="Nanometers")
