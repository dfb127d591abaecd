"""Decoding users' pictures."""

import numpy as np
import pytest
from PIL import Image

import vkops as vk
from vkops._cli.images import read_image, write_image

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
GREY = PIXELS[..., 0]


def saved(folder, name, image, **options):
    image.save(folder / name, **options)
    return folder / name


@pytest.mark.parametrize("suffix", ["png", "bmp", "tiff", "ppm", "webp", "tga", "gif"])
def test_lossless_formats_keep_every_byte(tmp_path, suffix):
    path = saved(tmp_path, f"a b.{suffix}", Image.fromarray(PIXELS), lossless=True)
    np.testing.assert_array_equal(read_image(path), PIXELS, strict=True)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_jpeg_modes(tmp_path, mode):
    path = saved(tmp_path, "a.jpg", Image.new("RGB", (7, 5), (90, 90, 90)).convert(mode))
    np.testing.assert_allclose(read_image(path), np.full((5, 7, 3), 90), atol=1)


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("a.png", GREY),
        ("a.png", GREY.astype(np.uint16) * 257),
        ("a.pgm", GREY.astype(np.uint16) * 257),
        ("a.tiff", (GREY.astype(np.uint16) * 257).astype(">u2")),
        ("a.tiff", GREY.astype(np.float32) / 255),
        ("a.tiff", GREY.astype(np.float32)),
        ("a.tiff", GREY.astype(np.int32)),
        ("a.tiff", GREY.astype(np.int32) * 257),
    ],
)
def test_grey_of_any_depth_is_scaled_not_clipped(tmp_path, name, samples):
    path = saved(tmp_path, name, Image.fromarray(samples))
    np.testing.assert_array_equal(read_image(path), np.dstack([GREY] * 3))
    np.testing.assert_array_equal(read_image(path, channels=1), GREY[..., None])


def test_transparency_is_laid_on_white_or_kept(tmp_path):
    rgba = np.array([[[10, 20, 30, 255], [40, 50, 60, 0]]], np.uint8)
    palette = Image.fromarray(np.array([[0, 1]], np.uint8))
    palette.putpalette(rgba[..., :3].tobytes())
    for path in (
        saved(tmp_path, "alpha.png", Image.fromarray(rgba)),
        saved(tmp_path, "palette.png", palette, transparency=1),
    ):
        assert read_image(path).tolist() == [[[10, 20, 30], [255, 255, 255]]]
        np.testing.assert_array_equal(read_image(path, channels=4), rgba)
    deep = Image.fromarray(np.array([[257, 514]], np.uint16))
    path = saved(tmp_path, "deep.png", deep, transparency=514)
    assert read_image(path, channels=1).tolist() == [[[1], [255]]]


def test_exif_rotation_comes_before_resizing(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    path = saved(tmp_path, "a.png", Image.fromarray(PIXELS), exif=exif)
    np.testing.assert_array_equal(read_image(path), np.rot90(PIXELS, -1))
    np.testing.assert_array_equal(read_image(path, size=(7, 5)), np.rot90(PIXELS, -1))
    assert read_image(path, size=(2, 9)).shape == (2, 9, 3)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "I;16"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_an_uncompressed_tiff_is_turned_upright(tmp_path, mode, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    deep = Image.fromarray(GREY.astype(np.uint16) * 257)
    image = deep if mode == "I;16" else Image.fromarray(GREY).convert(mode)
    path = saved(tmp_path, "a.tiff", image, exif=exif)
    np.testing.assert_array_equal(read_image(path, channels=1)[..., 0], np.rot90(GREY, turns))


def test_a_phones_108_megapixels(tmp_path):
    path = saved(tmp_path, "a.jpg", Image.new("L", (12000, 9000), 90))
    np.testing.assert_array_equal(read_image(path, size=(2, 2)), np.full((2, 2, 3), 90))


def test_bad_files_are_named_with_the_reason(tmp_path, monkeypatch):
    whole = saved(tmp_path, "whole.png", Image.fromarray(PIXELS))
    (tmp_path / "cut.png").write_bytes(whole.read_bytes()[:80])
    (tmp_path / "text.png").write_text("not a picture")
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "folder").mkdir()
    for name, reason in {
        "absent.png": "No such file",
        "folder": "Is a directory",
        "cut.png": "truncated",
        "text.png": "it is not an image",
        "empty.jpg": "it is not an image",
    }.items():
        with pytest.raises(vk.ArgumentError, match=f"cannot read .*{name}: .*{reason}"):
            read_image(tmp_path / name)
    for limit in (10, 30):  # Pillow raises at the first, and only warns at the second
        monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
        with pytest.raises(vk.ArgumentError, match=f"over {limit} pixels"):
            read_image(whole)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_written_images_read_back(tmp_path, channels):
    pixels = np.dstack([PIXELS, GREY])[..., :channels]
    write_image(tmp_path / "a.png", pixels)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png", channels), pixels)


@pytest.mark.parametrize("name", ["a.unknown", "a.psd", "absent/a.png"])
def test_unwritable_paths_are_refused(tmp_path, name):
    with pytest.raises(vk.ArgumentError, match="cannot write"):
        write_image(tmp_path / name, PIXELS)
