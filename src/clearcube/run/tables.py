"""What `info` and `score` found, as text for a terminal or a notebook."""

from typing import TYPE_CHECKING

from clearcube.errors import band_number, printable
from clearcube.metrics import Scores, mean_scores, scores_table
from clearcube.raster.bands import band_ranges

if TYPE_CHECKING:
    from clearcube.run.inspection import BandInfo, SceneInfo


class ScoresByName(dict[str, Scores]):
    def __repr__(self) -> str:
        rows = [(printable(name), scores) for name, scores in self.items()]
        return scores_table([*rows, ("mean", mean_scores(list(self.values())))]) if rows else "{}"


def info_text(scene: "SceneInfo", most: int | None = None) -> str:
    """With no more than that many of the bands."""
    gaps = [f"{scene.nodata:g}"] if scene.nodata is not None else []
    facts = {
        "scene": scene.name,
        "size": f"{scene.columns} columns, {scene.rows} rows, {len(scene.bands)} bands of {scene.dtype}",
        "nodata": ", ".join(gaps + ["a mask"] * scene.masked) or "none",
        "scale": _common([band.scale for band in scene.bands], 1),
        "offset": _common([band.offset for band in scene.bands], 0),
        "CRS": scene.crs or "none",
        "transform": scene.transform and ", ".join(f"{term:.12g}" for term in scene.transform),
        "GCPs": scene.gcps,
        "RPCs": scene.rpcs and "yes",
        "wavelength": scene.wavelength_units,
        "noise": scene.noise_ratio
        and f"correlation {scene.band_correlation:z.2f} between bands, {scene.pixel_correlation:z.2f} between pixels; "
        f"level varies {scene.noise_ratio:.1f} times",
    }
    for flag in sorted({flag for band in scene.bands for flag in band.flags}):
        facts[flag] = band_ranges(sorted(band_number(band.index) for band in scene.bands if flag in band.flags))
    rows = [("band", "wavelength", "noise", "SNR dB", "valid", "notes"), *map(_band_row, scene.bands[:most])]
    lines = [f"{key:<11}{value}" for key, value in facts.items() if value]
    lines += ["", *("{:>4} {:>10} {:>10} {:>7} {:>6}  {}".format(*row).rstrip() for row in rows)]
    if more := len(scene.bands) - len(rows) + 1:
        lines.append(f"and {more} more, in `bands`")
    return "\n".join(map(printable, lines))


def _common(values: list[float], usual: float) -> str:
    """Nothing if all bands have the usual value."""
    if min(values) < max(values):
        return f"{min(values):g} to {max(values):g}, by band"
    return "" if values[0] == usual else f"{values[0]:g}"


def _band_row(band: "BandInfo") -> tuple[str, ...]:
    numbers = (band.wavelength, "g"), (band.noise, ".4g"), (band.snr, ".1f"), (band.valid, ".0%")
    notes = ", ".join([*band.flags, *([f'"{band.name}"'] if band.name else [])])
    return (
        str(band_number(band.index)),
        *("-" if value is None else format(value, form) for value, form in numbers),
        notes,
    )
