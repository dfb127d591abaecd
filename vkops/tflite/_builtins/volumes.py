"""Convolutions in three dimensions. Depth's taps become channels of one in two."""

from typing import Any

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import ShapeError
from vkops._model.operators import integers
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.windows import spread


def conv3d(call: Call, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    """The weights are [depth, height, width, inputs, outputs]."""
    stride, dilation, span = _along_depth(call, x, w)
    depth, before = _layers(call, x.shape[1], stride, span)
    padded = vk.pad(x, [(0, 0), (before, span), (0, 0), (0, 0), (0, 0)])
    taps = _taps(padded, vk.arange(depth) * stride, vk.arange(len(w)) * dilation)
    y = vk.conv2d(taps, _flat(w.transpose(4, 1, 2, 0, 3)), bias, **_in_plane(call))
    return y.reshape(len(x), depth, *y.shape[1:])


def conv3d_transpose(
    call: Call, shape: Array, w: Tensor, x: Tensor, bias: Tensor | None = None
) -> Tensor:
    """The weights are [depth, height, width, outputs, inputs]."""
    stride, dilation, span = _along_depth(call, x, w)
    _, depth, *size, _ = integers("the output's shape", shape, 5)
    given, before = _layers(call, depth, stride, span)
    if given != x.shape[1]:
        raise ShapeError(f"a depth of {depth} does not come from one of {x.shape[1]}")
    edges = [(0, 0), (span, span + stride), (0, 0), (0, 0), (0, 0)]
    padded = spread(x, [1, stride, 1, 1, 1], edges, vk.zeros((), x.dtype))
    taps = _taps(padded, vk.arange(depth) + span + before, vk.arange(len(w)) * -dilation)
    weights = _flat(w.transpose(3, 1, 2, 0, 4))
    y = vk.conv2d_transpose(taps, weights, bias, output_shape=size, **_in_plane(call))
    return y.reshape(len(x), depth, *y.shape[1:])


def _along_depth(call: Call, x: Tensor, w: Tensor) -> tuple[int, int, int]:
    """The stride, the dilation, and how many layers a window spans."""
    stride, dilation = call.option("StrideD"), call.option("DilationDFactor")
    if (x.ndim, w.ndim) != (5, 5) or min(stride, dilation, *w.shape) < 1:
        raise ShapeError(
            f"shapes {x.shape} and {w.shape} are no volumes, or a step is not positive"
        )
    return stride, dilation, (len(w) - 1) * dilation + 1


def _layers(call: Call, depth: int, stride: int, span: int) -> tuple[int, int]:
    """How many windows there are, and the padding before the first."""
    count = -(-(depth if call.window["padding"] == "same" else depth - span + 1) // stride)
    return max(count, 0), max((count - 1) * stride + span - depth, 0) // 2


def _taps(x: Tensor, firsts: Tensor, offsets: Tensor) -> Tensor:
    layers = _flat(vk.moveaxis(vk.take(x, firsts[:, None] + offsets, 1), 2, 4))
    return layers.reshape(len(x) * firsts.size, *layers.shape[2:])


def _flat(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])


def _in_plane(call: Call) -> dict[str, Any]:
    return call.window | {
        "dilation": (call.option("DilationHFactor"), call.option("DilationWFactor"))
    }
