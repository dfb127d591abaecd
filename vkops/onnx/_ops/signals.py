"""Fourier transforms, as products with their bases. A last axis of 2 holds complex numbers."""

import math

import numpy as np

import vkops as vk
from vkops._dtypes import Array, at_least_float32
from vkops._errors import LimitError, ShapeError
from vkops._model.operators import Visit, integer
from vkops._ops.creation.basic import positions
from vkops._ops.nn.windows import unfolded, window_axes
from vkops._tensor import Tensor
from vkops.onnx._file import dtype_of
from vkops.onnx._ops.table import axis_of, row, widened

_LONGEST_TRANSFORM = 2**13
_NOISE = 1e-12  # a sine below this is 0, but for the rounding of its angle


def _checked(length: int) -> int:
    if not 0 < length <= _LONGEST_TRANSFORM:
        raise LimitError(f"a transform has 1 to {_LONGEST_TRANSFORM:,} points, not {length:,}")
    return length


def _transformed(x: Tensor, length: int, outputs: int, inverse: bool) -> Tensor:
    """From [..., points, 1 or 2] to [..., outputs, 2], without the inverse's division."""
    *batch, points, parts = x.shape
    if parts not in (1, 2):
        raise ShapeError(f"the last axis holds 1 real or 2 complex parts, not {parts}")
    roots = np.exp((2j if inverse else -2j) * np.pi * np.arange(_checked(length)) / length)
    blocks = np.array([[roots.real, roots.imag], [-roots.imag, roots.real]])[:parts]
    blocks = np.where(abs(blocks) < _NOISE, 0, blocks).astype(at_least_float32(x.dtype))
    powers = positions(points)[:, None] * positions(outputs) % length
    basis = vk.take(blocks, powers, 2).transpose(2, 0, 3, 1).reshape(points * parts, outputs * 2)
    return (widened(x).reshape(*batch, points * parts) @ basis).reshape(*batch, outputs, 2)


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
    signal, to_real = vk.moveaxis(widened(x), over, -2), bool(inverse and onesided)
    usual = 2 * x.shape[over] - 2 if to_real else x.shape[over]
    count = _checked(usual if length is None else integer("dft_length", length))
    half = count // 2 + 1
    signal = signal[..., : half if to_real else count, :]
    if to_real:  # each frequency also stands for its mirror image
        is_own_mirror = 2 * positions(signal.shape[-2])[:, None] % count == 0
        result = _transformed(vk.where(is_own_mirror, signal, signal * 2), count, count, True)[
            ..., :1
        ]
    else:
        result = _transformed(signal, count, half if onesided else count, bool(inverse))
    return vk.moveaxis(result / count if inverse else result, -2, over).astype(x.dtype)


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
    count = _checked(usual if length is None else integer("frame_length", length))
    signal = widened(x if x.ndim == 3 else x[..., None])
    (path,) = window_axes(x.shape[1:2], (count,), integer("frame_step", step), "valid")
    frames = unfolded(signal, 1, path)
    frames = frames if window is None else frames * window[:, None]
    return _transformed(frames, count, count // 2 + 1 if onesided else count, False).astype(x.dtype)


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
    count, points = (
        _checked(integer("num_mel_bins", bands)),
        _checked(integer("dft_length", length)),
    )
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
