"""Checks the dtypes and quantizations of a product, and decides its output's."""

from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import UNBOUNDED, RoundingMode, Shape, activation_bounds, choice
from vkops._dtypes import (
    BOOL,
    FLOAT32,
    INT16,
    INT32,
    INT64,
    UINT32,
    Array,
    DType,
    as_dtype,
    is_float,
    is_integer,
    is_wide,
    promote,
)
from vkops._errors import DTypeError, QuantError
from vkops._kernels.products.codes import Rounding
from vkops._kernels.products.epilogue import Epilogue
from vkops._kernels.products.weights import BLOCK_UNIT
from vkops._quant import Quant, channels, per_tensor, quantized_dtype
from vkops._spec import Spec, is_compressed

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
    depth_axis: int | None = None,
    result_axis: int = -1,
    litert: Rounding = Rounding.FIXED_POINT,
) -> Epilogue:
    """`channel_axis` is w's axis of output channels, and `result_axis` the result's.

    `depth_axis` is the one that w is summed along, if the op takes quantized weights with float
    activations. `litert` is how the matching op of LiteRT rounds.
    """
    bounds = activation_bounds(options.activation)
    rounding = choice("rounding", options.rounding, get_args(RoundingMode))
    _refuse_unfit_dtypes(x, w, bias)
    if w.quant is not None and is_float(x.dtype) and depth_axis is not None:
        _check_weights(w, w.quant, channel_axis, depth_axis)
        output = Spec(shape, _plain_dtype(x, Spec((), x.dtype), bias, options))
        return Epilogue(x, w, bias, output, bounds, Rounding.NONE)
    if x.quant is None and w.quant is None:
        output = Spec(shape, _plain_dtype(x, w, bias, options))
        return Epilogue(x, w, bias, output, bounds, Rounding.NONE)
    scales = _product_scales(x, w, channel_axis)
    as_sums = (
        options.dtype is not None and as_dtype(options.dtype) == INT32 and not options.out_quant
    )
    # As in LiteRT, where the bias's dtype is that of the sums.
    short_bias = bias is not None and bias.dtype == INT32 and rounding == "litert"
    long_sums = x.dtype == INT16 and not as_sums and not (short_bias and w.dtype.itemsize == 1)
    if bias is not None:
        _check_quantized_bias(bias, scales, long_sums=long_sums)
    if as_sums:
        if bounds != UNBOUNDED:
            raise QuantError("an activation needs out_quant, and an 8-bit or 16-bit dtype")
        quant = Quant(scales, axis=result_axis if len(scales) > 1 else None)
        return Epilogue(x, w, bias, Spec(shape, INT32, quant), bounds, Rounding.NONE)
    if options.out_quant is None:
        raise QuantError(
            "quantized operands need out_quant, the result's vk.Quant; or dtype='int32' for sums"
        )
    per_tensor("out_quant", options.out_quant)
    dtype = x.dtype if options.dtype is None else quantized_dtype(options.dtype)
    output, method = (
        Spec(shape, dtype, options.out_quant),
        litert if rounding == "litert" else Rounding.FLOAT32,
    )
    return Epilogue(x, w, bias, output, bounds, method, long_sums, even_bounds=rounding == "onnx")


def _refuse_unfit_dtypes(x: Spec, w: Spec, bias: Spec | None) -> None:
    for operand in (x, bias, None if w.quant and is_float(x.dtype) else w):
        if operand is not None and is_compressed(operand):
            raise DTypeError(
                f"{operand} can only be the weights, which then need a vk.Quant; scales in blocks "
                "also need float activations"
            )


def _check_weights(w: Spec, quant: Quant, channel_axis: int | None, depth_axis: int) -> None:
    if w.dtype.itemsize > 1:
        raise QuantError(f"weights for float activations have 4 or 8 bits; dequantize {w.dtype}")
    if quant.block_size is None:
        _check_channels(w, quant, channel_axis)
    elif quant.axis != depth_axis:
        raise QuantError(
            f"blocks must run along the axis that is summed, {depth_axis}, not {quant.axis}; "
            "dequantize the weights first"
        )
    elif quant.block_size % BLOCK_UNIT and quant.block_size < w.shape[depth_axis]:
        raise QuantError(
            f"a product needs a block_size that is a multiple of {BLOCK_UNIT}, not "
            f"{quant.block_size}; dequantize the weights first"
        )


def _check_channels(w: Spec, quant: Quant, channel_axis: int | None) -> None:
    if quant.axis not in (None, channel_axis):
        place = "a vector has none" if channel_axis is None else f"axis {channel_axis}"
        raise QuantError(
            f"weights take one scale, or one per output channel ({place}), not "
            f"{np.size(quant.scale)} scales along axis {quant.axis} of shape {w.shape}"
        )


def _plain_dtype(x: Spec, w: Spec, bias: Spec | None, options: Options) -> DType:
    if options.out_quant is not None:
        raise QuantError("out_quant needs quantized operands; quantize them, or the result")
    if bias is not None and bias.quant is not None:
        raise QuantError("a quantized bias needs quantized operands; dequantize it")
    asked = None if options.dtype is None else as_dtype(options.dtype)
    is_real = is_float(x.dtype) or is_float(w.dtype)
    if asked is not None:
        check_kinds(FLOAT32 if is_real else INT32, asked)
        if is_wide(asked):
            raise DTypeError(f"the sums have 32 bits; for {asked}, convert the result with astype")
    if is_real:
        common = promote(x.dtype, w.dtype) if asked is None else asked
        return FLOAT32 if is_wide(common) else common
    for operand in (x, w):
        if operand.dtype == UINT32 or x.dtype == w.dtype == BOOL:
            raise DTypeError(f"sums are int32, so {operand.dtype} operands need astype first")
    if bias is not None and (is_float(bias.dtype) or bias.dtype == UINT32):
        raise DTypeError(f"sums are int32, so a {bias.dtype} bias needs astype first")
    return INT32 if asked is None else asked


def check_kinds(sums: DType, asked: DType) -> None:
    if is_float(sums) and not is_float(asked):
        raise DTypeError(f"a float product gives floats, not {asked}; use astype")
    if not is_float(sums) and not is_integer(asked) and asked != sums:
        raise DTypeError(f"an integer product gives integers, not {asked}; use astype")


def _product_scales(x: Spec, w: Spec, channel_axis: int | None) -> Array:
    """The scale of the sums, for each scale of w."""
    if x.quant is None or w.quant is None:
        raise QuantError("one operand is quantized and one is plain; use quantize or dequantize")
    scale, _ = per_tensor("the first operand", x.quant)
    for operand, quant in ((x, x.quant), (w, w.quant)):
        if operand.dtype == INT32:
            raise DTypeError(
                "quantized operands must be uint8, int8 or int16, not int32; use requantize"
            )
        if operand.dtype == INT16 and quant.zero_point != 0:
            raise QuantError(f"an int16 operand needs zero point 0, not {quant}; use requantize")
    _check_channels(w, w.quant, channel_axis)
    return scale * channels(w.quant)[0].astype(np.float64)


def _check_quantized_bias(bias: Spec, scales: Array, *, long_sums: bool) -> None:
    if bias.dtype != INT32 and not (long_sums and bias.dtype == INT64):
        raise DTypeError(
            f"quantized operands need an {'int64 or ' * long_sums}int32 bias, not {bias.dtype}; "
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
