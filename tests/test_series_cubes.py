"""A fused series as one Zarr or netCDF cube."""

import numpy as np
import pytest
import rasterio
import xarray
from scenes import UTM, read
from seasons import files, on

import clearcube
from clearcube.errors import OutputError
from clearcube.run import series

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
DATES = [on(10), on(20), on(30)]


@pytest.mark.parametrize(
    ("name", "form"), [("series.zarr", 'ZARR:"{}":/fused:1:2'), ("series.nc", 'NETCDF:"{}":fused')]
)
def test_a_cube_holds_each_dates_files(tmp_path, name, form):
    sources, out = files(tmp_path), tmp_path / "new" / name
    paths = clearcube.fuse(*sources, tmp_path / "plain", dates=DATES, uncertainty=True)
    assert clearcube.fuse(*sources, out, dates=DATES, uncertainty=True) == dict.fromkeys(DATES, out)
    assert list(out.parent.iterdir()) == [out]
    with xarray.open_dataset(out) as cube:
        assert cube.fused.dims == ("time", "band", "y", "x")
        assert cube.time.dt.date.values.tolist() == DATES
        for key in ("fused", "uncertainty"):
            np.testing.assert_array_equal(cube[key], [read(tmp_path / "plain" / f"{key}_{day}.tif") for day in DATES])
    with rasterio.open(form.format(out)) as raster:
        assert (raster.crs, raster.transform) == (UTM["crs"], UTM["transform"])
        np.testing.assert_array_equal(raster.read(1 if raster.count == 1 else 7), read(paths[on(20)])[2])


def test_a_stopped_cube_is_absent_and_goes_on_from_its_dates(tmp_path, monkeypatch, caplog, refused):
    monkeypatch.setattr(series, "_MOST_DATES", 1)
    (fine, coarse), out, options = files(tmp_path), tmp_path / "series.zarr", {"dates": DATES, "method": "linear"}

    def stop(done, total):
        with pytest.raises(OutputError, match="another run"):
            clearcube.fuse(fine, coarse, out, **options)
        if done > 0.7 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clearcube.fuse(fine, coarse, out, progress=stop, **options)
    assert not out.exists()
    clearcube.fuse(fine, coarse, out, report=tmp_path / "page.html", **options)
    assert "keeping the 2 result" in caplog.text
    assert {path.name for path in tmp_path.iterdir()} == {"fine", "coarse", "series.zarr", "page.html"}
    whole = clearcube.fuse(fine, coarse, tmp_path / "whole", **options)
    np.testing.assert_array_equal(xarray.open_dataset(out).fused, list(map(read, whole.values())))
    refused("fuse", "--fine", fine, "--coarse", coarse, "--out", out, saying=["series.zarr", "--overwrite"])
