"""The program, and the options that several commands share. The commands' docstrings are the help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

app = App(
    name="clearcube",
    help="Restore remote-sensing images.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

Paths = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    nodata: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None
    """A value that marks gaps, besides any that a file declares."""
    variable: str | None = None
    """The bands of a product, a STAC item or a cube, such as red,nir or B04,B08, or the array of a file."""
    channel_axis: Annotated[int | None, Parameter(allow_leading_hyphen=True)] = None
    """The axis of the bands in .npy files: -1 for (row, column, band). The default is 0."""
    workers: int | None = None
    """The number of threads. The default is one for each core, as far as the memory allows."""
    memory: str | None = None
    """The budget for the whole process, such as 800MiB or 4GB. The default is 1.5GiB."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Masked(Reading):
    mask: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """A raster that hides where it is not 0, an SCL, Fmask or QA_PIXEL file, FILE:classes=3,8-10, FILE:keep=4,5,
    FILE:bits=1,3, a GeoJSON area to keep, or clouds for the scene's own quality layer. Repeatable."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Running:
    window: tuple[int, int, int, int] | None = None
    """Work only on this part: COLUMN ROW WIDTH HEIGHT, counted from 0."""
    bounds: Annotated[tuple[float, float, float, float] | None, Parameter(allow_leading_hyphen=True)] = None
    """The same by WEST SOUTH EAST NORTH, in the scene's CRS."""
    dtype: str | None = None
    """The result's type, such as float32, if not the input's. Values are rounded and clipped, never rescaled."""
    cog: bool = False
    """Write Cloud-Optimized GeoTIFF."""
    report: Path | None = None
    """Also write a web page that shows the result, such as report.html."""
    device: str | None = None
    """Where a network runs: cpu, cuda or cuda:1. The default is CUDA if there is one."""
    scheduler: str | None = None
    """Run on the Dask cluster at this address, such as tcp://host:8786."""
    overwrite: bool = False
    """Replace existing outputs."""
