"""What a picture says about itself survives. Pillow is the judge."""

import io
import re
import struct

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base
from scenes import counts, read

import clearcube
from clearcube.io.exif import EXIF, GPS, Tiff, with_picture
from clearcube.raster.picture import Entry, Picture

SUFFIXES = [".png", ".jpg", ".webp", ".tif"]
IMAGE = Image.fromarray(counts(3, dtype="uint8").transpose(1, 2, 0))
XMP = (
    '<x:xmpmeta><rdf:Description drone-dji:GimbalYawDegree="-91.5" drone-dji:CalibratedFocalLength="3600.5" '
    'drone-dji:DewarpData="2020-06-10;3700,3690,-2,5,-0.25,0.1,0,0,0">'
    "<Camera:BandName>Réd</Camera:BandName><Camera:PrincipalPoint>2.4,1.8</Camera:PrincipalPoint>"
    "<Camera:VignettingPolynomial><rdf:Seq><rdf:li>8e-4</rdf:li><rdf:li>-4e-6</rdf:li></rdf:Seq>"
    "</Camera:VignettingPolynomial></rdf:Description></x:xmpmeta>"
)


def shot(path, orientation=1, image=IMAGE, xmp=XMP):
    exif = Image.Exif()
    exif.update({Base.Make: "Maker", Base.Orientation: orientation, Base.XResolution: 300.0, Base.YResolution: 150.0})
    exif[Base.ResolutionUnit] = 2
    exif[IFD.GPSInfo] = {1: "N", 2: (10.0, 20.0, 30.5)}
    exif[IFD.Exif] = {Base.FocalLength: 5.5, Base.FocalPlaneXResolution: 266.5, Base.ExifImageWidth: 30}
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp, zip=True)
    if path.suffix == ".tif":
        exif[Base.XMLPacket] = xmp.encode()
    image.save(path, exif=exif.tobytes(), xmp=xmp.encode(), pnginfo=text)
    return path


def said(path):
    with Image.open(path) as image:
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(IFD.Exif), "GPS": exif.get_ifd(IFD.GPSInfo)}
        return tags, image.info.get("xmp", b"").decode(), image.info


@pytest.mark.parametrize("target", SUFFIXES)
@pytest.mark.parametrize("source", SUFFIXES)
def test_the_camera_its_place_and_its_lens_survive_and_are_rescaled(tmp_path, source, target):
    out = clearcube.upscale(shot(tmp_path / f"in{source}"), tmp_path / f"out{target}", scale=2, method="bicubic")
    tags, xmp, info = said(out)
    assert (tags[Base.Make], tags["GPS"], tags[Base.FocalLength]) == ("Maker", {1: "N", 2: (10, 20, 30.5)}, 5.5)
    assert (tags[Base.FocalPlaneXResolution], tags[Base.ExifImageWidth], tags[Base.XResolution]) == (533, 60, 600)
    assert target == ".webp" or info["dpi"] == pytest.approx((600, 300), abs=0.02)
    changes = {"3600.5": "7201", "3700,3690,-2,5,": "7400,7380,-4,10,", "8e-4": "0.0004", "-4e-6": "-1e-06"}
    assert xmp == re.sub("|".join(changes), lambda match: changes[match[0]], XMP)
    assert read(out).shape == (3, 40, 60)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_a_resolution_alone_survives(tmp_path, suffix):
    IMAGE.save(path := tmp_path / f"in{suffix}", dpi=(300, 300))
    for target in (".png", ".jpg", ".tif"):
        out = clearcube.upscale(path, tmp_path / f"out{target}", scale=3, method="bicubic")
        assert said(out)[2]["dpi"] == pytest.approx((900, 900), abs=0.1)


@pytest.mark.parametrize("options", [{"orientation": 6}, {"window": (2, 3, 16, 12)}], ids=["turned", "cut"])
def test_a_lenss_calibration_does_not_outlive_its_frame(tmp_path, caplog, options):
    source = shot(tmp_path / "in.jpg", options.get("orientation", 1))
    tags, xmp, _ = said(clearcube.denoise(source, tmp_path / "out.tif", window=options.get("window")))
    assert "calibration" in caplog.text
    assert ("Gimbal" in xmp, "Calibrated" in xmp, "Vignetting" in xmp) == (True, False, False)
    assert (tags[Base.XResolution], tags[Base.ExifImageWidth]) == ((300, 16) if "window" in options else (150, 20))
    assert tags.get(Base.Orientation, 1) == 1


def test_a_drones_band_keeps_its_tags_with_a_mask_and_gives_its_wavelength(tmp_path):
    xmp = "<Camera:CentralWavelength>842</Camera:CentralWavelength>"
    source = shot(tmp_path / "in.tif", image=Image.fromarray(counts(1, dtype="uint16")[0]), xmp=xmp)
    out = clearcube.denoise(source, tmp_path / "out.tif", mask=np.eye(20, 30, dtype=bool))
    assert (said(out)[0][Base.FocalLength], said(out)[1]) == (5.5, xmp)
    with rasterio.open(out) as raster:
        assert (float(raster.tags(1)["wavelength"]), (raster.read_masks(1) == 0).sum()) == (842, 20)


@pytest.mark.parametrize(("name", "cog"), [("out.img", False), ("out.tif", True)])
def test_a_format_without_a_place_for_them_says_so(tmp_path, caplog, name, cog):
    clearcube.denoise(shot(tmp_path / "in.jpg"), tmp_path / name, cog=cog)
    assert caplog.text.count("no place for the camera's") == 1


@pytest.mark.parametrize("chunks", [{b"gAMA": (100_000,), b"cHRM": range(30_000, 38_000, 1000)}, {b"sRGB": ()}])
def test_a_pngs_tone_and_text_survive(tmp_path, caplog, chunks):
    text = PngImagePlugin.PngInfo()
    text.add_text("Copyright", "Ours")
    for kind, numbers in chunks.items():
        text.add(kind, struct.pack(f">{len(numbers)}I", *numbers) or b"\0")
    IMAGE.save(path := tmp_path / "in.png", pnginfo=text)
    after = said(clearcube.denoise(path, tmp_path / "out.png"))[2]
    assert after.pop("CLEARCUBE_HISTORY")
    assert (after, "tone" in caplog.text.replace(str(tmp_path), "")) == (said(path)[2], False)
    clearcube.denoise(path, tmp_path / "out.jpg")
    assert ("tone curve" in caplog.text) == (b"gAMA" in chunks)


def test_exif_that_gdal_carried_into_a_tiff_comes_back_in_a_jpeg(tmp_path):
    rasterio.shutil.copy(shot(tmp_path / "in.jpg"), tmp_path / "in.tif")
    tags = said(clearcube.denoise(tmp_path / "in.tif", tmp_path / "out.jpg"))[0]
    assert (tags[Base.Make], tags["GPS"][1], tags[Base.Software][:9]) == ("Maker", "N", "clearcube")


def test_bigtiff_has_the_tags_too():
    picture = Picture((1, 1), {271: Entry.of("A long maker's name")}, {37386: Entry.of(7)}, {1: Entry.of("N")})
    with rasterio.MemoryFile() as memory:
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", bigtiff="yes").close()
        file = bytes(with_picture(memory.read(), picture))
    with rasterio.MemoryFile(file) as memory, memory.open() as raster:
        assert raster.read().shape == (1, 1, 1)
    with Image.open(io.BytesIO(file)) as image:
        assert (image.getexif()[271], image.getexif().get_ifd(EXIF)) == ("A long maker's name", {37386: 7})
    assert GPS in Tiff.of(io.BytesIO(file)).directory()


def test_damaged_tags_cost_no_photo(tmp_path):
    whole = Image.open(io.BytesIO(shot(tmp_path / "in.jpg").read_bytes())).info["exif"]
    random = np.random.default_rng(0)
    for _ in range(25):
        damaged = np.frombuffer(whole, "uint8").copy()
        damaged[random.integers(6, len(whole), 8)] = random.integers(0, 256, 8)
        IMAGE.save(tmp_path / "in.png", exif=damaged.tobytes())
        assert read(clearcube.denoise(tmp_path / "in.png", tmp_path / "out.tif", overwrite=True)).size == 1800
