"""Photos come out as a viewer would expect them."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import ExifTags, Image, ImageCms, ImageOps
from scenes import UTM, counts, fields, read, write_tiff

import clearcube
from clearcube.io.scenes import open_scene

PIXELS = (fields(3, 48)[:, :30] * 255).astype("uint8")
SUFFIXES = [".png", ".jpg", ".webp", ".tif"]
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def photo(pixels=PIXELS):
    return Image.fromarray(pixels.transpose(1, 2, 0))


def shown(path, mode="RGB"):
    with path.open("rb") as stream, Image.open(stream) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert(mode)).transpose(2, 0, 1)


def stored(path):
    scene = open_scene(path)
    return scene.read(scene.profile.grid.window).values


def doubled(path, suffix=None, **options):
    return clearcube.upscale(path, path.with_name("out" + (suffix or path.suffix)), scale=2, **options)


def distance(result, pixels):
    return abs(result.astype(int) - clearcube.upscale(pixels, scale=2)).mean()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_photo_stays_upright_and_keeps_its_colour_profile(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo().save(path := tmp_path / f"in{suffix}", exif=exif, icc_profile=ICC)
    result = doubled(path)
    assert distance(shown(result), shown(path)) < (2 if suffix == ".jpg" else 0.01)
    with Image.open(result) as image:
        assert image.info["icc_profile"] == ICC
    assert sorted(each.name for each in tmp_path.iterdir()) == [path.name, result.name]


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_grey_stays_grey_with_its_profile(tmp_path, suffix):
    grey = ICC[:16] + b"GRAY" + ICC[20:]
    photo().convert("L").save(path := tmp_path / f"in{suffix}", icc_profile=grey)
    with Image.open(doubled(path)) as image:
        assert (image.mode, image.size, image.info.get("icc_profile")) == ("L", (96, 60), grey)


@pytest.mark.parametrize("bands", [1, 3])
def test_sixteen_bits_stay(tmp_path, bands):
    deep = (fields(bands, 32) * 60_000).astype("uint16")
    rasterio.shutil.copy(write_tiff(tmp_path / "in.tif", deep), tmp_path / "in.png")
    np.testing.assert_array_equal(read(doubled(tmp_path / "in.png")), clearcube.upscale(deep, scale=2))


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif"])
def test_alpha_stays_smooth_and_leaves_no_dark_fringe(tmp_path, suffix):
    radius = np.hypot(*np.indices((40, 40)) - 19.5)
    alpha = (np.clip(12.5 - radius, 0, 1) * 255).astype("uint8")
    sticker = np.vstack([np.uint8([250, 200, 40])[:, None, None] * (alpha > 0), alpha[None]])
    photo(sticker).save(path := tmp_path / f"in{suffix}", lossless=True)
    result = shown(doubled(path), "RGBA")
    assert (result[:3, result[3] > 0].T == [250, 200, 40]).all()
    fine = np.hypot(*np.indices((80, 80)) - 39.5) / 2
    assert abs(result[3] - np.clip(12.5 - fine, 0, 1) * 255).max() < 70
    assert (result[3, fine > 15] == 0).all()
    assert (result[3, fine < 9] == 255).all()


@pytest.mark.parametrize("kind", ["palette", "transparent palette", "one bit", "CMYK"])
def test_other_ways_to_store_colour(tmp_path, kind):
    image = photo().quantize(9) if "palette" in kind else photo().convert("1" if kind == "one bit" else "CMYK")
    options = {"transparency": 0} if "transparent" in kind else {}
    image.save(path := tmp_path / ("in.jpg" if kind == "CMYK" else "in.png"), **options)
    before, after = shown(path, "RGBA"), shown(doubled(path, ".png", method="bicubic"), "RGBA")
    expected = clearcube.upscale(before, scale=2, method="bicubic")
    assert abs(after.astype(int) - expected)[:, expected[3] == 255].mean() < 1
    np.testing.assert_array_equal(after[3], expected[3])


@pytest.mark.parametrize("mode", ["P", "PA", "1", "CMYK", "YCbCr", "LA"])
def test_a_tiff_has_every_colour_model(tmp_path, mode):
    image = photo().quantize(9).convert(mode) if "P" in mode else photo().convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(np.full(PIXELS.shape[1:], 200, "uint8")))
    image.save(path := tmp_path / "in.tif", compression="tiff_lzw")
    expected = np.asarray(image.convert({"1": "L", "LA": "LA", "PA": "RGBA"}.get(mode, "RGB")))
    np.testing.assert_allclose(stored(path), np.atleast_3d(expected).transpose(2, 0, 1), atol=2 * (mode == "YCbCr"))
    assert len(read(doubled(path, ".png"))) == len(stored(path))


def test_tiffs_that_pillow_cannot_write_are_read_as_they_are_shown(tmp_path):
    deep, alpha = PIXELS.astype("uint16") * 257, np.full((1, 30, 48), 51, "uint8")
    black = np.full((1, 30, 48), 13107, "uint16")
    cases = [
        (np.vstack([~deep, black]), {"photometric": "cmyk"}, deep * 0.8),
        (~deep[:1], {"photometric": "miniswhite"}, deep[:1]),
        (~PIXELS[:1], {"photometric": "miniswhite"}, PIXELS[:1]),
        (PIXELS[:1], {"photometric": "miniswhite", **UTM}, PIXELS[:1]),
        (PIXELS[:1] >> 4, {"nbits": 4}, (PIXELS[:1] >> 4) * 17),
        (np.vstack([PIXELS // 5, alpha]), {"alpha": "premultiplied"}, np.vstack([PIXELS // 5 * 5, alpha])),
    ]
    for values, options, expected in cases:
        np.testing.assert_allclose(stored(write_tiff(tmp_path / "in.tif", values, **options)), expected, atol=0.5)


@pytest.mark.parametrize(("name", "kind"), [("in.png", "PNG"), ("in.webp", "WEBP"), ("in.jpg", "MPO")])
def test_frames_are_not_dropped(refused, tmp_path, name, kind):
    photo().save(tmp_path / name, kind, save_all=True, append_images=[photo(~PIXELS)])
    refused("upscale", tmp_path / name, tmp_path / "out.png", "--scale", 2, saying=[name, "2 frames"])


def test_a_cameras_preview_is_no_frame(tmp_path):
    photo().save(path := tmp_path / "in.jpg", "MPO", save_all=True, append_images=[photo().resize((16, 10))])
    assert stored(path).shape == PIXELS.shape


def test_a_colour_key_and_a_mask_become_alpha(tmp_path):
    keyed, cloud = PIXELS.copy(), np.zeros(PIXELS.shape[1:], bool)
    keyed[:, :8], cloud[:, :5] = 255, True
    photo(keyed).save(path := tmp_path / "in.png", transparency=(255, 255, 255))
    hidden = cloud | (keyed == 255).all(axis=0)
    np.testing.assert_array_equal(shown(doubled(path, mask=cloud), "RGBA")[3], 255 * ~hidden.repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize(
    ("cube", "options", "name", "words"),
    [
        (counts(5, dtype="uint8"), {}, "out.png", "5 band"),
        (counts(3), {}, "out.png", "int16"),
        (counts(4, dtype="uint8"), {}, "out.jpg", "4 band"),
        (counts(4, dtype="uint8"), {"photometric": "minisblack"}, "out.png", "not colours and alpha"),
        (counts(3, dtype="uint8"), {"nodata": 0}, "out.jpg", "nodata"),
        (counts(3, 2, 9000, dtype="uint8"), {}, "out.webp", "16,383"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(refused, tmp_path, cube, options, name, words):
    scene = write_tiff(tmp_path / "in.tif", cube, **options)
    refused("upscale", scene, tmp_path / name, "--scale", 2, saying=[name, words, ".tif"])


def test_losing_the_georeferencing_is_noted(run, tmp_path):
    status, _, note = run("upscale", write_tiff(tmp_path / "in.tif", PIXELS, **UTM), tmp_path / "out.png", "--scale", 2)
    assert status == 0
    assert "keeps no georeferencing" in note


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp"])
def test_a_truncated_photo_is_refused(refused, tmp_path, suffix):
    photo(counts(3, 200, 200, "uint8")).save(path := tmp_path / f"in{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    refused("upscale", path, tmp_path / "out.png", "--scale", 2, saying=[path])


def test_real_photos(shared, tmp_path):
    folder = shared / "formats" / "photo"
    for path in clearcube.upscale(folder, tmp_path, scale=2, method="bicubic"):
        if "16" not in path.name:  # which Pillow cannot show
            before, after = shown(folder / path.name, "RGBA"), shown(path, "RGBA")
            back = after.reshape(4, before.shape[1], 2, -1, 2).mean(axis=(2, 4))
            assert abs(back - before)[:, before[3] > 0].mean() < 6, path.name
