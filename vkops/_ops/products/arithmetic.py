"""Checks the dtypes and quantizations of a product, and settles its output's."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import Shape, activation_bounds, choice
from vkops._dtypes import BOOL, INT8, INT32, UINT32, Array, DType, as_dtype, promote
from vkops._errors import DTypeError, QuantError
from vkops._kernels.products.codes import Rounding
from vkops._kernels.products.epilogue import Epilogue
from vkops._quant import Quant, channels, per_tensor, quantized_dtype
from vkops._spec import Spec

_BIAS_SCALE_SLACK = 1e-3  # relative; converters round the product of the scales in their own ways


class Options(NamedTuple):
    """The keywords that every product takes, as the caller gave them."""

    activation: Any
    dtype: DTypeLike | None
    out_quant: Quant | None
    rounding: Any


def check_arithmetic(
    x: Spec,
    w: Spec,
    bias: Spec | None,
    shape: Shape,
    options: Options,
    *,
    channel_axis: int | None,
    litert: Rounding = Rounding.FIXED_POINT,
) -> Epilogue:
    """`channel_axis` is w's axis of output channels, and `litert` how the matching op rounds."""
    bounds = activation_bounds(options.activation)
    rounding = choice("rounding", options.rounding, ("litert", "xnnpack"))
    if x.quant is None and w.quant is None:
        output = Spec(shape, _plain_dtype(x, w, bias, options))
        return Epilogue(x, w, bias, output, bounds, Rounding.NONE)
    scales = _product_scales(x, w, channel_axis)
    if bias is not None:
        _check_quantized_bias(bias, scales)
    if options.out_quant is None:
        raise QuantError("quantized operands need out_quant, the result's vk.Quant")
    per_tensor("out_quant", options.out_quant)
    dtype = x.dtype if options.dtype is None else quantized_dtype(options.dtype)
    output = Spec(shape, dtype, options.out_quant)
    return Epilogue(
        x, w, bias, output, bounds, litert if rounding == "litert" else Rounding.FLOAT32
    )


def _plain_dtype(x: Spec, w: Spec, bias: Spec | None, options: Options) -> DType:
    if options.out_quant is not None:
        raise QuantError("out_quant needs quantized operands; quantize them, or the result")
    if bias is not None and bias.quant is not None:
        raise QuantError("a quantized bias needs quantized operands; dequantize it")
    asked = None if options.dtype is None else as_dtype(options.dtype)
    if "f" in (x.dtype.kind, w.dtype.kind):
        if asked is not None and asked.kind != "f":
            raise DTypeError(f"a float product gives float16 or float32, not {asked}; use astype")
        return promote(x.dtype, w.dtype) if asked is None else asked
    for operand in (x, w):
        if operand.dtype in (BOOL, UINT32):
            raise DTypeError(f"sums are int32, so {operand.dtype} operands need astype first")
    if bias is not None and (bias.dtype.kind == "f" or bias.dtype == UINT32):
        raise DTypeError(f"sums are int32, so a {bias.dtype} bias needs astype first")
    if asked is not None and asked.kind not in "iu":
        raise DTypeError(f"an integer product gives integers, not {asked}; use astype")
    return INT32 if asked is None else asked


def _product_scales(x: Spec, w: Spec, channel_axis: int | None) -> Array:
    """The scale of the sums, for each scale of w."""
    if x.quant is None or w.quant is None:
        raise QuantError("one operand is quantized and one is plain; use quantize or dequantize")
    for operand in (x, w):
        if operand.dtype.itemsize != 1:
            raise DTypeError(
                f"quantized operands must be uint8 or int8, not {operand.dtype}; use requantize"
            )
    scale, _ = per_tensor("the first operand", x.quant)
    scales, zero_points = channels(w.quant)
    if w.quant.axis is not None:
        if w.quant.axis != channel_axis:
            place = "a vector has none" if channel_axis is None else f"axis {channel_axis}"
            raise QuantError(
                f"weights take one scale, or one per output channel ({place}), not "
                f"{len(scales)} scales along axis {w.quant.axis} of shape {w.shape}"
            )
        if w.dtype != INT8 or zero_points.any():
            raise QuantError(
                f"per-channel weights must be int8 with zero point 0, not {w.dtype} with {w.quant}"
            )
    return scale * scales.astype(np.float64)


def _check_quantized_bias(bias: Spec, scales: Array) -> None:
    if bias.dtype != INT32:
        raise DTypeError(
            f"quantized operands need an int32 bias, not {bias.dtype}; "
            "divide it by the product of their scales and round"
        )
    if bias.quant is None:
        return
    if bias.quant.axis not in (None, bias.ndim - 1):
        raise QuantError(f"the bias's scales must run along its last axis, not {bias.quant.axis}")
    given, zero_points = channels(bias.quant)
    if zero_points.any():
        raise QuantError(f"the bias needs zero point 0, not {bias.quant}")
    given, wanted = np.broadcast_arrays(given, scales)
    slack = _BIAS_SCALE_SLACK * wanted + float(np.finfo(np.float32).smallest_subnormal)
    if wrong := np.flatnonzero(np.abs(given - wanted) > slack).tolist():
        channel = f" for channel {wrong[0]}" if len(given) > 1 else ""
        raise QuantError(
            f"the bias's scale{channel} is {given[wrong[0]]:.7g}, but must be the product of the "
            f"operands' scales, {wanted[wrong[0]]:.7g}; quantize the bias at that scale"
        )
