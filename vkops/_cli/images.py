"""Reads and writes image files as uint8 arrays of shape (height, width, channels)."""

import contextlib
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from vkops._dtypes import Array
from vkops._errors import ArgumentError

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_WHITES = (255, 65535)  # of samples whose depth does not tell their range

Image.MAX_IMAGE_PIXELS = 2**28  # phones take up to 200 megapixels, and Pillow's default is 89


def read_image(
    path: str | Path,
    channels: int = 3,
    size: tuple[int, int] | None = None,
    file: BinaryIO | None = None,
) -> Array:
    """The picture, upright, with 1 to 4 channels, and resized to (height, width) if given.

    Where the channels have no alpha, transparent parts are laid on white. `file` is the
    path, if it is open already.
    """
    if channels not in _MODES:
        raise ArgumentError(f"an image has 1 to 4 channels, not {channels}; pass a .npy file")
    image = _decoded(Path(path), file)
    if image.mode == "RGBA" and "A" not in _MODES[channels]:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    image = image.convert(_MODES[channels])
    if size is not None:
        image = image.resize((size[1], size[0]), Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(image.height, image.width, channels)


def write_image(path: str | Path, pixels: Array) -> None:
    """Save uint8 pixels in the format that the path's suffix names."""
    is_grey = pixels.shape[2:] == (1,)
    try:
        Image.fromarray(pixels[..., 0] if is_grey else pixels).save(path)
    except KeyError:  # a format that Pillow only reads
        raise ArgumentError(f"cannot write {path} in that format; use .png") from None
    except (OSError, ValueError) as error:
        raise ArgumentError(f"cannot write {path}: {_reason(error)}") from None


def _decoded(path: Path, file: BinaryIO | None) -> Image.Image:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about damaged metadata, which is then left out
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            # Given a path, Pillow maps an uncompressed file, and scrambles one that is rotated.
            source = path.open("rb") if file is None else contextlib.nullcontext(file)
            with source as stream, Image.open(stream) as image:
                ImageOps.exif_transpose(image, in_place=True)
                shallow = _eight_bit(image)
                return shallow.convert("RGBA" if shallow.has_transparency_data else "RGB")
    except UnidentifiedImageError:
        reason = "it is not an image in a known format, such as PNG, JPEG, WebP or TIFF"
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        reason = f"it has over {Image.MAX_IMAGE_PIXELS:,} pixels; scale it down"
    except Exception as error:  # each of Pillow's decoders fails in a way of its own
        reason = _reason(error)
    raise ArgumentError(f"cannot read {path}: {reason}")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey samples down, where Pillow's `convert` would clip them."""
    if not image.mode.startswith(("I", "F")):
        return image
    samples = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    scaled = samples.clip(0) * (255 / _white(image, float(samples.max())))
    grey = Image.fromarray(scaled.round().astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
    return grey


def _white(image: Image.Image, brightest: float) -> float:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PPM", "PNG")):
        return 65535
    if image.mode == "F" and brightest < 2:  # filters overshoot 1 a little
        return max(brightest, 1)
    return next((white for white in _WHITES if brightest <= white), brightest)


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
