"""Fourier transforms, and the filters of a spectrum. A last axis of 2 holds complex numbers."""

import math

import numpy as np

import vkops as vk
from vkops._dtypes import COMPLEX64, Array, DType, at_least_float32, is_complex, part_dtype, promote
from vkops._errors import LimitError, ShapeError
from vkops._model.operators import Visit, integer
from vkops._ops.nn.windows import unfolded, window_axes
from vkops._tensor import Tensor
from vkops.onnx._file import dtype_of
from vkops.onnx._ops.table import axis_of, row, widened

_MOST_BANDS = 2**13  # their edges are worked out on the host


def _numbers(x: Tensor) -> Tensor:
    """Without the last axis."""
    if x.shape[-1] not in (1, 2):
        raise ShapeError(f"the last axis holds 1 real or 2 complex parts, not {x.shape[-1]}")
    parts = widened(x)
    numbers = parts if x.shape[-1] == 1 else parts.ravel().view(promote(parts.dtype, COMPLEX64))
    return numbers.reshape(x.shape[:-1])


def _parts(z: Tensor, dtype: DType) -> Tensor:
    parts = z.ravel().view(part_dtype(z.dtype))
    return parts.reshape(*z.shape, 1 + is_complex(z.dtype)).astype(dtype, copy=False)


def _spectrum(z: Tensor, points: int, axis: int, onesided: int) -> Tensor:
    if not onesided:
        return vk.fft.fft(z, points, axis)
    if not is_complex(z.dtype):
        return vk.fft.rfft(z, points, axis)
    return vk.fft.fft(z, points, axis)[(slice(None),) * axis + (slice(points // 2 + 1),)]


@row("DFT", static=(1, 2))
def fourier_transform(
    visit: Visit,
    x: Tensor,
    length: Array | None = None,
    axis: Array | None = None,
    *,
    inverse: int,
    onesided: int,
) -> Tensor:
    over = axis_of(-2 if axis is None else integer("axis", axis), x.ndim)
    if over == x.ndim - 1:
        raise ShapeError(f"axis {over} holds the parts of each number; name one before it")
    usual = 2 * x.shape[over] - 2 if inverse and onesided else x.shape[over]
    points = usual if length is None else integer("dft_length", length)
    if not inverse:
        return _parts(_spectrum(_numbers(x), points, over, onesided), x.dtype)
    return _parts((vk.fft.irfft if onesided else vk.fft.ifft)(_numbers(x), points, over), x.dtype)


@row("STFT", static=(1, 3))
def short_time_transform(
    visit: Visit,
    x: Tensor,
    step: Array,
    window: Tensor | None = None,
    length: Array | None = None,
    *,
    onesided: int,
) -> Tensor:
    usual = x.shape[1] if window is None else window.size
    count = usual if length is None else integer("frame_length", length)
    signal = widened(x if x.ndim == 3 else x[..., None])
    (path,) = window_axes(x.shape[1:2], (count,), integer("frame_step", step), "valid")
    frames = unfolded(signal, 1, path)
    frames = frames if window is None else frames * window[:, None]
    return _parts(_spectrum(_numbers(frames), count, 2, onesided), x.dtype)


@row("MelWeightMatrix", static=(0, 1, 2, 3, 4))
def mel_weights(
    visit: Visit,
    bands: Array,
    length: Array,
    rate: Array,
    lowest: Array,
    highest: Array,
    *,
    output_datatype: int,
) -> Tensor:
    count, points = integer("num_mel_bins", bands), integer("dft_length", length)
    if min(count, points) < 1:
        raise ShapeError(f"there must be some bands and some points, not {count} and {points}")
    if count > _MOST_BANDS:
        raise LimitError(f"{count:,} bands are past the limit of {_MOST_BANDS:,}")
    working = at_least_float32(dtype_of(output_datatype))
    low, high = (math.log1p(each.item() / 700) for each in (lowest, highest))
    with np.errstate(all="ignore"):
        hertz = 700 * np.expm1(np.linspace(low, high, count + 2, endpoint=False))
        edges = vk.asarray(hertz * (points + 1) // rate.item(), working)
    left, peak, right, bins = (
        edges[:-2],
        edges[1:-1],
        edges[2:],
        vk.arange(points // 2 + 1, dtype=working)[:, None],
    )
    slopes = vk.where(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak))
    return vk.where(bins == peak, 1, vk.maximum(slopes, 0)).astype(dtype_of(output_datatype))
