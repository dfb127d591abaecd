"""Dense layers and convolutions.

A hybrid layer has float activations and int8 weights. LiteRT rounds each row or image of the
activations to 8 bits over its own range, multiplies integers, and scales the sums back.
"""

import functools
from collections.abc import Callable
from typing import Any

import vkops as vk
from vkops._dtypes import FLOAT32, INT8, INT16, Array, is_float
from vkops._errors import ModelError, ShapeError
from vkops._model.operators import integers
from vkops._quant import channels
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call

_ROW, _IMAGE = (-1,), (1, 2, 3)


def fully_connected(call: Call, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    if call.option("WeightsFormat"):
        raise ModelError("vkops lacks shuffled weights; convert the model again without them")
    if call.option("QuantSpecLength"):
        raise ModelError("vkops lacks the option quant_spec; quantize the model without it")
    if not call.option("KeepNumDims"):
        if w.ndim != 2 or not w.shape[1] or x.size % w.shape[1]:
            raise ShapeError(f"shape {x.shape} does not make rows for weights of shape {w.shape}")
        x = x.reshape(-1, w.shape[1])
    return _layer(call, vk.linear, x, w, bias, _ROW, call.option("AsymmetricQuantizeInputs"))


def batch_matmul(call: Call, a: Tensor, b: Tensor) -> Tensor:
    a = vk.swapaxes(a, -1, -2) if call.option("AdjX") else a
    b = vk.swapaxes(b, -1, -2) if call.option("AdjY") else b
    if a.quant is not None and b.quant is not None and call.quant is None:
        return vk.matmul(a.stored, b.stored)  # for an int32 result, LiteRT ignores zero points
    return _layer(call, vk.matmul, a, b, None, _ROW, call.option("AsymmetricQuantizeInputs"))


def conv2d(call: Call, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    groups = x.shape[3] // w.shape[3] if x.ndim == w.ndim == 4 and w.shape[3] else 1
    op = functools.partial(vk.conv2d, groups=max(groups, 1), **_sliding(call))
    scales_differ = w.quant is not None and len(set(channels(w.quant)[0].tolist())) > 1
    return _layer(call, op, x, w, bias, _IMAGE, scales_differ or groups > 1)


def depthwise_conv2d(call: Call, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    op = functools.partial(vk.depthwise_conv2d, **_sliding(call))
    return _layer(call, op, x, w, bias, _IMAGE, True)


def conv2d_transpose(
    call: Call, shape: Array, w: Tensor, x: Tensor, bias: Tensor | None = None
) -> Tensor:
    size = integers("the output's shape", shape, 4)[1:3]
    op = functools.partial(vk.conv2d_transpose, output_shape=size, **call.window)
    return _layer(call, op, x, w, bias, _IMAGE, True)


def conv3d(call: Call, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    """The weights are [depth, height, width, inputs, outputs]."""
    return vk.conv3d(x, vk.moveaxis(w, -1, 0), bias, **_sliding(call, "DHW"))


def conv3d_transpose(
    call: Call, shape: Array, w: Tensor, x: Tensor, bias: Tensor | None = None
) -> Tensor:
    """The weights are [depth, height, width, outputs, inputs]."""
    size, w = integers("the output's shape", shape, 5)[1:4], vk.moveaxis(w, -2, 0)
    return vk.conv3d_transpose(x, w, bias, output_shape=size, **_sliding(call, "DHW"))


def _sliding(call: Call, axes: str = "HW") -> dict[str, Any]:
    stride = tuple(call.option(f"Stride{axis}") for axis in axes)
    dilation = tuple(call.option(f"Dilation{axis}Factor") for axis in axes)
    return call.window | {"stride": stride, "dilation": dilation}


def _layer(
    call: Call,
    op: Callable[..., Tensor],
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    range_axes: tuple[int, ...],
    asymmetric: bool,
) -> Tensor:
    """`op` with the bias and the activation. The last two arguments matter if it is hybrid."""
    if bias is not None:
        bias = None if not bias.size else bias if bias.ndim == 1 else bias.reshape(-1)
    if not is_float(x.dtype) or w.quant is None:
        result = {"activation": call.activation, "dtype": call.dtype, "out_quant": call.quant}
        return op(x, w, bias=bias, **result)
    if w.quant.block_size:  # the weights stay packed, so the rounded activations go in as floats
        steps, scale = in_steps(x, range_axes, asymmetric=True)
        return op((steps * scale).astype(x.dtype), w, bias=bias, activation=call.activation)
    if w.dtype != INT8 or w.quant.zero_point:
        raise ModelError(f"a hybrid layer needs int8 weights with zero point 0, not {w.spec}")
    steps, scale = in_steps(x, range_axes, asymmetric)
    sums = op(steps, w.stored, activation=None).astype(FLOAT32)
    y = sums * (scale * channels(w.quant)[0])
    return call.activated(y) if bias is None else vk.add(y, bias, activation=call.activation)


def in_steps(x: Tensor, axes: tuple[int, ...], asymmetric: bool) -> tuple[Tensor, Tensor]:
    """Whole steps from 0, and the size of a step."""
    return (_asymmetric if asymmetric else _symmetric)(x, axes)


def _symmetric(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    reach = vk.max(vk.abs(x), axes, keepdims=True)
    reach = vk.where(reach > 0, reach, 127.0)
    return _rounded(x * (127 / reach)), reach / 127


def _asymmetric(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    low = vk.minimum(vk.min(x, axes, keepdims=True), 0)
    span = vk.maximum(vk.max(x, axes, keepdims=True), 0) - low
    scale = vk.where(span > 0, span / 255, 1.0)
    zero_point = _rounded(-128 - low / scale)
    return vk.subtract(_rounded(x * (1 / scale) + zero_point), zero_point, dtype=INT16), scale


def _rounded(x: Tensor) -> Tensor:
    return vk.quantize(x, vk.Quant(1), INT8).stored
