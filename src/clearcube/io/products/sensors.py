"""The bands of multispectral sensors, by the numbers that their makers give them."""

from collections.abc import Mapping
from typing import NamedTuple

from clearcube.raster.profile import COMMON_NAME, Band


class Channel(NamedTuple):
    """A band's common name, and the nanometres between which its response is above half of its peak."""

    name: str
    first: float
    last: float

    def band(self, scale: float = 1.0, offset: float = 0.0, unit: str | None = None) -> Band:
        centre, width = (self.first + self.last) / 2, self.last - self.first
        return Band(self.name, centre, width, None, scale, offset, unit, tags={COMMON_NAME: self.name})


Sensor = Mapping[str, Channel]

OLI = {
    "B1": Channel("coastal", 435, 451),
    "B2": Channel("blue", 452, 512),
    "B3": Channel("green", 533, 590),
    "B4": Channel("red", 636, 673),
    "B5": Channel("nir", 851, 879),
    "B6": Channel("swir1", 1566, 1651),
    "B7": Channel("swir2", 2107, 2294),
    "B8": Channel("pan", 503, 676),
    "B9": Channel("cirrus", 1363, 1384),
    "B10": Channel("thermal", 10600, 11190),
    "B11": Channel("thermal2", 11500, 12510),
}
TM = {
    "B1": Channel("blue", 450, 520),
    "B2": Channel("green", 520, 600),
    "B3": Channel("red", 630, 690),
    "B4": Channel("nir", 770, 900),
    "B5": Channel("swir1", 1550, 1750),
    "B6": Channel("thermal", 10400, 12500),
    "B7": Channel("swir2", 2080, 2350),
}
ETM = TM | {
    "B6_VCID_1": TM["B6"],
    "B6_VCID_2": TM["B6"]._replace(name="thermal2"),  # the same band at high gain
    "B8": Channel("pan", 520, 900),
}
MSS = (Channel("green", 500, 600), Channel("red", 600, 700), Channel("nir", 700, 800), Channel("nir09", 800, 1100))
MSI = {  # in the order of their ids
    "B01": Channel("coastal", 433, 453),
    "B02": Channel("blue", 460, 525),
    "B03": Channel("green", 542, 577),
    "B04": Channel("red", 650, 680),
    "B05": Channel("rededge1", 697, 711),
    "B06": Channel("rededge2", 734, 748),
    "B07": Channel("rededge3", 773, 792),
    "B08": Channel("nir", 780, 885),
    "B8A": Channel("nir08", 854, 875),
    "B09": Channel("nir09", 935, 955),
    "B10": Channel("cirrus", 1359, 1389),
    "B11": Channel("swir1", 1569, 1659),
    "B12": Channel("swir2", 2115, 2289),
}
MODIS = {
    "B1": Channel("red", 620, 670),
    "B2": Channel("nir", 841, 876),
    "B3": Channel("blue", 459, 479),
    "B4": Channel("green", 545, 565),
    "B5": Channel("nir2", 1230, 1250),
    "B6": Channel("swir1", 1628, 1652),
    "B7": Channel("swir2", 2105, 2155),
}
MODIS_TEMPERATURE = Channel("temperature", 10780, 11280)  # band 31
VIIRS = {
    "I1": Channel("red", 600, 680),
    "I2": Channel("nir", 850, 880),
    "I3": Channel("swir1", 1580, 1640),
    "M1": Channel("violet", 402, 422),
    "M2": Channel("coastal", 436, 454),
    "M3": Channel("blue", 478, 498),
    "M4": Channel("green", 545, 565),
    "M5": Channel("red", 662, 682),
    "M7": Channel("nir", 846, 885),
    "M8": Channel("nir2", 1230, 1250),
    "M10": Channel("swir1", 1580, 1640),
    "M11": Channel("swir2", 2225, 2275),
}


def aliases(sensor: Sensor) -> dict[str, str]:
    """Each band by every name that it goes by. Without Sentinel-2's broad band, its narrow one is `nir`."""
    names = {alias: key for key, band in sensor.items() for alias in (key, key.replace("B0", "B"), band.name)}
    return names | {"nir": names["nir08"]} if "nir08" in names and "nir" not in names else names
