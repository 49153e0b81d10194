"""The keywords that several functions share: their types for overloads, and their lines in each function's help."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, TypedDict, TypeVar

from numpy.typing import DTypeLike

from clearcube.engine.budget import Progress
from clearcube.sources.types import Box, FilePath, Masks

Function = TypeVar("Function", bound=Callable[..., Any])


class ReadingOptions(TypedDict, total=False):
    nodata: float | None
    variable: str | None
    channel_axis: int | None
    workers: int | None
    memory: int | str | None


class JobOptions(ReadingOptions, total=False):
    method: str
    dtype: DTypeLike | None
    window: Box
    bounds: Box
    cog: bool
    report: FilePath | None
    device: str | None
    scheduler: str | None
    overwrite: bool
    progress: Progress | None


class SceneOptions(JobOptions, total=False):
    mask: Masks


_HELP = {
    "scene": "A raster's or a product's path, the files of its bands, a STAC item, a DataArray, a Dataset, or an "
    "array of (band, row, column) or (row, column) in which NaN is nodata.",
    "out": "The file to write: .tif, .npy, .png, .jpg, .webp, or .hdr, .img, .bsq, .bil or .bip for ENVI. "
    "Without it the result stays in memory. Several scenes are a batch, whose outputs are folders.",
    "mask": "One or more of: a raster or an array that hides where it is not 0; an SCL, Fmask or QA_PIXEL layer; "
    '"FILE:classes=3,8-10", "FILE:keep=4,5" or "FILE:bits=1,3"; "clouds" for the scene\'s own quality layer; '
    "a GeoJSON area, outside which there is no data.",
    "nodata": "A value that marks gaps in the inputs, besides any that they declare, and in the results.",
    "dtype": "The result's type, if not the input's. Values are rounded and clipped, never rescaled.",
    "variable": 'The bands of a product, a STAC item or a Dataset, such as "red,nir" or "B04,B08", or a file\'s array.',
    "channel_axis": "The axis of the bands in arrays and .npy files, and in their results: -1 for (row, column, band). "
    "The default is 0, but a shape that plainly has its bands last is then refused.",
    "window": "The only part to work on: its first column and row, from 0, and its width and height.",
    "bounds": "The same by west, south, east and north, in the scene's CRS.",
    "cog": "Whether to write Cloud-Optimized GeoTIFF.",
    "report": "A web page to write, which shows the inputs and the result.",
    "device": 'Where a network runs: "cpu", "cuda", "cuda:1" or "mps". The default is CUDA if torch can start it.',
    "workers": "The number of threads. The default is one for each core, as far as the memory allows.",
    "memory": 'The budget, in bytes or as text such as "4GB". The default is 1.5 GiB. Your arrays come on top.',
    "scheduler": "The address of a Dask scheduler to run on. The default is the active client, if there is one.",
    "overwrite": "Whether existing outputs may be replaced.",
    "progress": "Called with the work that is done, and its total.",
}
_ARGS = re.compile(r"^Args:\n((?: {4}.*\n?)+)", re.MULTILINE)
_ENTRY = re.compile(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", re.MULTILINE)


def arguments_of(function: Callable[..., Any]) -> dict[str, str]:
    section = _ARGS.search(inspect.getdoc(function) or "")
    return {name: " ".join(text.split()) for name, text in _ENTRY.findall(section[1] if section else "")}


def documented(*like: Callable[..., Any]) -> Callable[[Function], Function]:
    """Completes a docstring's arguments, from those of other functions and from the shared ones."""

    def complete(function: Function) -> Function:
        if text := inspect.getdoc(function):
            known = _HELP | {name: line for each in like for name, line in arguments_of(each).items()}
            known |= arguments_of(function)
            lines = (f"{name}: {known[name]}" for name in inspect.signature(function).parameters)
            section = "".join(
                textwrap.fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) + "\n" for line in lines
            )
            function.__doc__ = _ARGS.sub(lambda _: f"Args:\n{section}", text)
        return function

    return complete
