"""Turns the files that `vkops run` is given into a model's inputs."""

import tokenize
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import vkops as vk
from vkops._dtypes import INT8, Array
from vkops._errors import ArgumentError, VkopsError
from vkops._ops.host_data import host_array
from vkops._spec import Spec
from vkops.tflite._graph import Slot

MOST_CHANNELS = 4


@dataclass(frozen=True)
class Scaling:
    """A pixel p stands for the real value `(p - mean) / std`."""

    mean: tuple[float, ...] = (127.5,)
    std: tuple[float, ...] = (127.5,)

    @classmethod
    def of(cls, mean: tuple[float, ...] | None, std: tuple[float, ...] | None) -> "Scaling | None":
        if std is not None and 0 in std:
            raise ArgumentError("--std must not be 0")
        return None if mean is None and std is None else cls(mean or (0.0,), std or (1.0,))

    def real(self, pixels: Array) -> Array:
        self._check(pixels)
        with np.errstate(over="ignore"):
            return np.asarray((pixels - np.array(self.mean)) / self.std, np.float32)

    def pixels(self, real: Array) -> Array:
        self._check(real)
        return np.asarray(real * np.array(self.std) + self.mean)

    def _check(self, image: Array) -> None:
        for option, values in (("--mean", self.mean), ("--std", self.std)):
            if len(values) not in (1, image.shape[-1]):
                raise ArgumentError(
                    f"{option} has {len(values)} numbers, but the image has "
                    f"{image.shape[-1]} channels"
                )


def image_axes(shape: tuple[int, ...]) -> str | None:
    """The letters of the axes, if this can be the shape of images."""
    for axes in ("nhwc", "nchw", "hwc", "nhw"):
        sizes = dict(zip(axes, shape, strict=False))
        if len(axes) == len(shape) and 1 <= sizes.get("c", 1) <= MOST_CHANNELS:
            return axes
    return None


@dataclass(frozen=True)
class Preparation:
    size: tuple[int, int] | None
    scaling: Scaling | None
    real: bool  # whether .npy files hold real values where the input is quantized

    def read(self, path: Path, slot: Slot) -> Array:
        with path.open("rb") as file:
            is_array = file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX
        if is_array:
            return self._array(path, slot.spec)
        if path.suffix.lower() in (".npy", ".npz"):
            raise ArgumentError(f"{path} is not one NumPy array; write it with np.save")
        return self._image(path, slot)

    def _array(self, path: Path, spec: Spec) -> Array:
        try:
            with warnings.catch_warnings(action="ignore"):  # about headers from Python 2
                array = np.load(path, mmap_mode="r")  # mapped, so a false shape allocates nothing
        except (ValueError, OverflowError, SyntaxError, TypeError, tokenize.TokenError) as error:
            raise ArgumentError(f"{path} is truncated, corrupt or not numbers: {error}") from None
        if array.ndim == spec.ndim - 1:
            array = array[None]
        if array.dtype.kind == "f" and spec.dtype.kind != "f" and not (self.real and spec.quant):
            cure = ", or pass --real to quantize these real values" if spec.quant else ""
            raise ArgumentError(
                f"{path} holds {array.dtype}, but the model takes {spec.dtype}; save that{cure}"
            )
        try:
            return _from_real(array, spec) if self.real else host_array(array, spec.dtype)
        except VkopsError as error:
            raise ArgumentError(f"{path}: {error}") from None

    def _image(self, path: Path, slot: Slot) -> Array:
        from vkops._cli.images import read_image

        spec, axes = slot.spec, image_axes(slot.spec.shape)
        if axes is None or not spec.size:
            raise ArgumentError(
                f"input {slot.name!r} has shape {spec.shape}, which is no image's; pass a .npy file"
            )
        sizes = dict(zip(axes, spec.shape, strict=True))
        stored = sizes["h"], sizes["w"]
        # Converters store 1 for a size that is left open.
        size = self.size or (None if stored == (1, 1) else stored)
        pixels = read_image(path, sizes.get("c", 1), size)
        if self.scaling is not None or spec.dtype.kind == "f":
            values = _from_real((self.scaling or Scaling()).real(pixels), spec)
        else:
            values = (pixels.astype(int) - (128 if spec.dtype == INT8 else 0)).astype(spec.dtype)
        if axes == "hwc":
            return values
        values = {"nhwc": values, "nchw": values.transpose(2, 0, 1), "nhw": values[..., 0]}[axes]
        return np.broadcast_to(values, (sizes["n"], *values.shape))


def _from_real(values: Array, spec: Spec) -> Array:
    if spec.quant is None:
        return host_array(values, spec.dtype)
    return vk.quantize(values, spec.quant, spec.dtype).numpy()
