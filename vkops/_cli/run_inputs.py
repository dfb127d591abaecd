"""Turns the files that `vkops run` is given into a model's inputs."""

import contextlib
import io
import math
import os
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

import vkops as vk
from vkops._dtypes import INT8, Array, is_float
from vkops._errors import ArgumentError, ShapeError, VkopsError
from vkops._model.graph import Slot
from vkops._ops.operands import host_array
from vkops._quant import per_tensor
from vkops._spec import Spec

ARRAY_SUFFIXES = (".npy", ".npz")
MAX_INPUT_BYTES = 2**31

_ARRAY_STARTS = (np.lib.format.MAGIC_PREFIX, b"PK\3\4")
_DAMAGE = (
    *(ValueError, OverflowError, SyntaxError, TypeError, tokenize.TokenError, MemoryError),
    *(EOFError, RuntimeError, zipfile.BadZipFile, zlib.error),
)

MOST_CHANNELS = 4

_USUAL_SCALINGS = (
    "give --std 255 for 0 to 1, --mean 127.5 --std 127.5 for -1 to 1, --std 1 for plain pixels, or "
    "ImageNet's --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375"
)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file to seek in. A pipe can be read only once, so its bytes are kept."""
    with path.open("rb") as source:
        file = source if source.seekable() else io.BytesIO(source.read(MAX_INPUT_BYTES + 1))
        _check_size(path, file.seek(0, os.SEEK_END))
        file.seek(0)
        yield file


def read_array(path: Path, file: BinaryIO, member: str | None = None) -> Array | None:
    """The file's one array, or that `member`. None if the file is no .npy or .npz."""
    start = file.read(8)
    file.seek(0)
    if not start.startswith(_ARRAY_STARTS):
        if path.suffix.lower() in ARRAY_SUFFIXES:
            raise ArgumentError(f"{path} is not one NumPy array; write it with np.save")
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # about headers from Python 2
            loaded = np.load(file)
            return loaded if isinstance(loaded, np.ndarray) else _member(path, loaded, member)
    except ArgumentError:
        raise
    except _DAMAGE as error:
        raise ArgumentError(f"{path} is truncated, corrupt or not numbers: {error}") from None


def _member(path: Path, archive: np.lib.npyio.NpzFile, name: str | None) -> Array:
    members = archive.zip.infolist() if archive.zip else []
    members = [each for each in members if name in (None, each.filename.removesuffix(".npy"))]
    if len(members) != 1 or not members[0].filename.endswith(".npy"):
        raise ArgumentError(
            f"{path} holds {archive.files[:5]}, not one array; write each with np.save"
        )
    _check_size(path, members[0].file_size)
    return np.asarray(archive[members[0].filename])


def _check_size(path: Path, nbytes: int) -> None:
    if nbytes > MAX_INPUT_BYTES:
        raise ArgumentError(f"{path} is past the limit of {MAX_INPUT_BYTES:,} bytes; split it")


@dataclass(frozen=True)
class Scaling:
    """A pixel p stands for the real value `(p - mean) / std`."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    source: str = ""
    flips: bool = False  # whether blue comes first

    @classmethod
    def of(cls, mean: tuple[float, ...] | None, std: tuple[float, ...] | None) -> "Scaling | None":
        if std is not None and 0 in std:
            raise ArgumentError("--std must not be 0")
        if mean is None and std is None:
            return None
        return cls(mean or (0.0,), std or (1.0,), "the options")

    def real(self, pixels: Array) -> Array:
        self._check(pixels)
        pixels = pixels[..., ::-1] if self.flips else pixels
        with np.errstate(over="ignore"):
            return np.asarray((pixels - np.array(self.mean)) / self.std, np.float32)

    def pixels(self, real: Array) -> Array:
        self._check(real)
        return np.asarray(real * np.array(self.std) + self.mean)

    def fits(self, spec: Spec, channels: int) -> bool:
        """Whether a model's own is for this input. Plain integers are the pixels themselves."""
        is_real = is_float(spec.dtype) or spec.quant is not None
        return is_real and {len(self.mean), len(self.std)} <= {1, channels}

    def stores_pixels(self, spec: Spec) -> bool:
        """Whether quantizing undoes it, to within a step, so that pixels can go in as they are."""
        if spec.quant is None or spec.quant.axis is not None or spec.dtype.itemsize > 1:
            return False
        ends, (scale, zero_point) = np.array([[0], [255]]), per_tensor("the input", spec.quant)
        stored = (ends - np.array(self.mean)) / self.std / scale + zero_point
        return bool(np.abs(stored - np.iinfo(spec.dtype).min - ends).max() < 1.5)

    def _check(self, image: Array) -> None:
        for option, values in (("--mean", self.mean), ("--std", self.std)):
            if len(values) not in (1, *image.shape[-1:]):
                raise ArgumentError(
                    f"{option} has {len(values)} numbers, but the input has "
                    f"{math.prod(image.shape[-1:])} channels"
                )


def image_axes(shape: tuple[int, ...]) -> str | None:
    """The letters of the axes, if this can be the shape of images."""
    if shape[2:] == (1, 1) and 1 < shape[1] <= MOST_CHANNELS:  # its height and width are left open
        return "nchw"
    for axes in ("nhwc", "nchw", "hwc", "nhw"):
        sizes = dict(zip(axes, shape, strict=False))
        if len(axes) == len(shape) and 1 <= sizes.get("c", 1) <= MOST_CHANNELS:
            return axes
    return None


@dataclass(frozen=True)
class Input:
    path: Path
    slot: Slot
    values: Array
    is_image: bool
    scaling: Scaling | None = None  # the one that was applied
    photo: Array | None = None  # in RGB, at its own size
    rate: int | None = None  # of sound, in samples a second


@dataclass(frozen=True)
class Preparation:
    size: tuple[int, int] | None
    scaling: Scaling | None
    real: bool  # whether .npy files hold real values where the input is quantized
    own: Scaling | None = None  # the model's, which is for images alone
    keeps_photos: bool = False
    open_size: tuple[int, int] | None = None  # of images, where the model leaves that open
    rate: int | None = None  # that sound must have

    def read(self, path: Path, slot: Slot, member: str | None = None) -> Input:
        with opened(path) as file:
            array = read_array(path, file, member)
            if array is None and _is_sound(file):
                return self._sound(path, file, slot)
            if array is None:
                return self._image(path, file, slot)
        try:
            return Input(path, slot, self._array(array, slot.spec), False, self.scaling)
        except VkopsError as error:
            raise ArgumentError(f"{path}: {error}") from None

    def _array(self, array: Array, spec: Spec) -> Array:
        if array.ndim == spec.ndim - 1:
            array = array[None]
        if self.scaling is not None:
            axis = 1 if array.ndim == 4 and image_axes(spec.shape) == "nchw" else -1
            real = self.scaling.real(np.moveaxis(host_array(np.atleast_1d(array)), axis, -1))
            return _from_real(np.moveaxis(real, -1, axis).reshape(array.shape), spec)
        if is_float(array.dtype) and not is_float(spec.dtype) and not (self.real and spec.quant):
            hint = ", or pass --real to quantize these real values" if spec.quant else ""
            raise ArgumentError(
                f"it holds {array.dtype}, but the model takes {spec.dtype}; save that{hint}"
            )
        return _from_real(array, spec) if self.real else host_array(array, spec.dtype)

    def _sound(self, path: Path, file: BinaryIO, slot: Slot) -> Input:
        from vkops._cli.sound import read_sound

        samples, rate = read_sound(path, file, slot)
        if self.rate not in (None, rate):
            raise ArgumentError(f"{path} has {rate} samples a second, not {self.rate}; resample it")
        values = replace(self, real=True)._array(samples, slot.spec)
        return Input(path, slot, values, False, self.scaling, rate=rate)

    def _image(self, path: Path, file: BinaryIO, slot: Slot) -> Input:
        from vkops._cli.images import read_image

        spec, axes = slot.spec, image_axes(slot.spec.shape)
        if axes is None or not spec.size:
            raise ArgumentError(
                f"input {slot.name!r} has shape {spec.shape}, which is no image's; pass a .npy file"
            )
        sizes = dict(zip(axes, spec.shape, strict=True))
        if slot.symbolic and slot.free_axes[-3:] == (1, 2, 3):  # as Hugging Face exports them
            axes, sizes["c"] = "nchw", 3
        stored = sizes["h"], sizes["w"]
        # Converters store 1 for a size that is left open.
        size = self.size or (self.open_size if stored == (1, 1) else stored)
        pixels = read_image(path, sizes.get("c", 1), size, file)
        own = self.own if self.own and self.own.fits(spec, pixels.shape[-1]) else None
        scaling = self.scaling or own
        if scaling is None and is_float(spec.dtype):
            raise ArgumentError(
                f"the model does not say how to normalize an image; {_USUAL_SCALINGS}"
            )
        if scaling is None or (scaling is own and scaling.stores_pixels(spec)):
            values = (pixels.astype(int) - (128 if spec.dtype == INT8 else 0)).astype(spec.dtype)
        else:
            values = _from_real(scaling.real(pixels), spec)
        if axes != "hwc":
            item = {"nhwc": values, "nchw": values.transpose(2, 0, 1), "nhw": values[..., 0]}[axes]
            values = np.broadcast_to(item, (sizes["n"], *item.shape))
        photo = read_image(path, 3, None, file) if self.keeps_photos else None
        return Input(path, slot, values, True, scaling, photo)


def _is_sound(file: BinaryIO) -> bool:
    start = file.read(12)
    file.seek(0)
    return start[8:] == b"WAVE"


def batch_size(given: Input) -> int:
    has_batch = given.values.ndim > 1 and image_axes(given.slot.spec.shape) != "hwc"
    return len(given.values) if has_batch else 1


def misfit(inputs: Sequence[Input], error: ShapeError) -> ShapeError:
    """An op's complaint about shapes, in terms of the file that caused it."""
    for each in inputs:
        found, wanted = each.values.shape, each.slot.spec.shape
        if found == wanted:
            continue
        hint = "leave out --size" if each.is_image else "save it in that shape"
        if sorted(found) == sorted(wanted) and not each.is_image:
            hint = "put its axes in that order with np.transpose"
        elif any(each.slot.free_axes) or wanted[1:3] == (1, 1):
            hint = f"some of its sizes may vary, but {error}"
        return ShapeError(
            f"{each.path} gives shape {found}, but input {each.slot.name!r} has a shape like "
            f"{wanted}; {hint}"
        )
    return error


def random_values(slot: Slot, size: tuple[int, int] | None) -> Array:
    """`size` is for images."""
    from vkops.testing._case import random_array

    spec, axes = slot.spec, image_axes(slot.spec.shape) or ""
    if size and spec.ndim == 4 and axes:
        sizes = dict(zip(axes, spec.shape, strict=True)) | {"h": size[0], "w": size[1]}
        spec = Spec([*sizes.values()], spec.dtype, spec.quant)
    if must_be_zeros(spec):
        return zeros(spec)
    return random_array(np.random.default_rng(0), spec.shape, spec.dtype)


def must_be_zeros(spec: Spec) -> bool:
    """Wide plain integers may be indices or lengths, for which random ones will not do."""
    return not (is_float(spec.dtype) or spec.quant or spec.dtype.itemsize == 1)


def zeros(spec: Spec) -> Array:
    return _from_real(np.zeros(spec.shape, np.float32 if spec.quant else spec.dtype), spec)


def _from_real(values: Array, spec: Spec) -> Array:
    if spec.quant is None:
        return host_array(values, spec.dtype)
    return vk.quantize(values, spec.quant, spec.dtype).numpy()
