"""`matmul` and `linear`, and how any product runs with its bias and its packed weights."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import Activation, RoundingMode, Shape, broadcast_shapes
from vkops._dtypes import (
    BFLOAT16,
    BOOL,
    FLOAT16,
    FLOAT32,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT32,
    as_dtype,
    is_long,
    is_wide,
    promote,
)
from vkops._errors import DTypeError, ShapeError
from vkops._kernels.products.codes import Rounding
from vkops._kernels.products.geometry import BatchAxis, Matrices
from vkops._kernels.products.product import Product
from vkops._kernels.products.weights import scale_table
from vkops._kernels.task import Task
from vkops._keys import value_key
from vkops._ops.declared import as_data, in_dtype, single
from vkops._ops.decorators import Output, op
from vkops._ops.engine import apply, derived, takes_compressed
from vkops._ops.linalg.product_dtypes import Options, check_arithmetic, check_kinds
from vkops._ops.linalg.wide import check_matrices, wide_product
from vkops._ops.math.arithmetic import add, subtract
from vkops._ops.operands import as_tensors, device_of, plain_operands
from vkops._ops.quantization.compressed import in_bytes
from vkops._quant import Quant
from vkops._runtime.device import Device
from vkops._spec import Spec, check_limits, is_compressed
from vkops._tensor import Tensor, TensorLike

Check = Callable[..., Product]

_SUMMED_AS = {BOOL: UINT8, UINT32: INT32}  # sums that wrap are the same if signed
_USUAL = {FLOAT32, FLOAT16, BFLOAT16}


@op
def matmul(
    a: TensorLike,
    b: TensorLike,
    *,
    bias: TensorLike | None = None,
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
    **output: Unpack[Output],
) -> Tensor:
    """The matrix product `activation(a @ b + bias)`, with NumPy's rules for batches and vectors.

    Floats are summed in at least float32, and integers in at least int32.

    Args:
        a: [..., rows, depth], or a vector.
        b: [..., depth, columns], or a vector. It may be quantized to 8 or 4 bits while `a` holds
            floats, and is then unpacked only inside the kernel.
        bias: added to the sums; it broadcasts to the result. With quantized operands it holds
            integers, in units of the product of their scales.
        activation: clamps the result: "relu", "relu1" (to [-1, 1]), "relu6", or `(low, high)` in
            real values.
        dtype: the result's. By default it is NumPy's, but int32 for 8-bit and 16-bit integers. A
            quantized result has a's dtype.
        out_quant: the result's quantization, which two quantized operands need. Without it,
            `dtype="int32"` gives their sums, at the product of their scales.
        rounding: whose bytes a quantized result has. "litert" is LiteRT's reference kernel,
            "xnnpack" is its default on a CPU, and "onnx" is ONNX Runtime.

    >>> vk.matmul([[1, 2], [3, 4]], [1, -1], bias=[5, 0], activation="relu").tolist()
    [4, 0]
    """
    return _in_any_dtype(_check_matmul, a, b, bias, activation, dtype, out_quant, rounding)


@op
def linear(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """A fully connected layer: `activation(x @ w.T + bias)`.

    `x` is [..., in], `w` is [out, in] and `bias` is [out]. `activation`, `dtype`, `out_quant` and
    `rounding` are as in `matmul`.

    >>> vk.linear([1.0, 2.0], [[1.0, 1.0], [0.0, 3.0]], [0.5, 0.0]).tolist()
    [3.5, 6.0]
    """
    return _in_any_dtype(_check_linear, x, w, bias, activation, dtype, out_quant, rounding)


def _in_any_dtype(
    check: Check, x: TensorLike, w: TensorLike, bias: Any, *attributes: Any
) -> Tensor:
    """The product on its own kernels if they sum in its dtype, and else by other means."""
    x, w = as_tensors(x, w)
    (activation, dtype, *rest), own = attributes, x._spec.dtype
    if x._spec.quant or w._spec.quant or (own is w._spec.dtype and own in _USUAL and dtype is None):
        return run_product(check, x, w, bias, *attributes)
    common = promote(own, w.dtype)
    wanted = common if dtype is None else as_dtype(dtype)
    if not (is_wide(common) or is_wide(wanted) or common in _SUMMED_AS):
        return run_product(check, x, w, bias, *attributes)
    check_kinds(common, wanted)
    offsets = None if bias is None else plain_operands(x, bias)[1]
    # The usual check, for the shapes and the options.
    hollow = [None if each is None else Spec(each.shape, FLOAT32) for each in (x, w, offsets)]
    shape = check(*hollow, activation, None, *rest).output.shape
    if is_wide(summed := common if is_wide(common) or not is_wide(wanted) else wanted):
        result = wide_product(check_matrices, x, w, summed, shape, check is _check_linear)
    else:
        x, w = (
            each.astype(_SUMMED_AS[each.dtype]) if each.dtype in _SUMMED_AS else each
            for each in (x, w)
        )
        result = run_product(check, x, w, None, None, None, *rest).astype(wanted)
    if offsets is None and activation is None:
        return result.astype(wanted)
    return add(result, False if offsets is None else offsets, activation=activation, dtype=wanted)


def _check_matmul(a: Spec, b: Spec, bias: Spec | None, *options: Any) -> Product:
    if not (a.ndim and b.ndim):
        raise ShapeError(f"shapes {a.shape} and {b.shape} include a scalar; use multiply")
    *a_batch, rows, depth = (1, *a.shape) if a.ndim == 1 else a.shape
    *b_batch, b_depth, columns = (*b.shape, 1) if b.ndim == 1 else b.shape
    if depth != b_depth:
        raise ShapeError(
            f"shapes {a.shape} and {b.shape} do not fit: a has {depth} columns and b {b_depth} rows"
        )
    try:
        batch = broadcast_shapes(tuple(a_batch), tuple(b_batch))
    except ShapeError:
        raise ShapeError(f"the batch axes of {a.shape} and {b.shape} do not broadcast") from None
    shape = batch + (rows,) * (a.ndim > 1) + (columns,) * (b.ndim > 1)

    along = _spanned(() if bias is None else bias.shape, shape)
    by_column = b.ndim > 1 and along.pop()
    by_row = a.ndim > 1 and along.pop()
    spans = _spanned(tuple(a_batch), batch), _spanned(tuple(b_batch), batch), along
    axes = tuple(map(BatchAxis, batch, *spans))[::-1]
    geometry = Matrices(rows, columns, depth, True, axes, by_row, by_column)
    axis = b.ndim - 1 if b.ndim > 1 else None
    epilogue = check_arithmetic(
        a, b, bias, shape, Options(*options), channel_axis=axis, depth_axis=max(b.ndim - 2, 0)
    )
    return Product(geometry.simplified(), epilogue)


def _spanned(operand: Shape, result: Shape) -> list[bool]:
    """Which axes of the result an operand has, rather than broadcasts along."""
    padded = (1,) * (len(result) - len(operand)) + operand
    if len(operand) > len(result) or any(
        n not in (1, m) for n, m in zip(padded, result, strict=True)
    ):
        raise ShapeError(f"a bias of shape {operand} does not broadcast to the result's {result}")
    return [size != 1 for size in padded]


def _check_linear(x: Spec, w: Spec, bias: Spec | None, *options: Any) -> Product:
    if w.ndim != 2 or x.shape[-1:] != w.shape[1:]:
        raise ShapeError(f"x must be [..., in] and w [out, in], not {x.shape} and {w.shape}")
    columns, depth = w.shape
    check_channel_bias(bias, columns)
    shape = (*x.shape[:-1], columns)
    epilogue = check_arithmetic(
        x, w, bias, shape, Options(*options), channel_axis=0, depth_axis=1, litert=Rounding.FLOAT64
    )
    return Product(Matrices(math.prod(x.shape[:-1]), columns, depth), epilogue)


def check_channel_bias(bias: Spec | None, channels: int) -> None:
    if bias is not None and bias.shape != (channels,):
        raise ShapeError(
            f"the bias needs shape ({channels},), one value per output channel, not {bias.shape}"
        )


def run_product(
    check: Check,
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None,
    *attributes: Any,
    packed_by: Any = None,
) -> Tensor:
    """Apply `check(x, w, bias, *attributes)`. `packed_by` is the attribute that packing needs."""
    operands: tuple[Tensor, ...] = _narrow(x, device := device_of(x, w)), _narrow(w, device)
    if operands[0].quant is not None and operands[1].quant is not None:
        if operands[1].dtype == INT16 and operands[0].dtype.itemsize == 1:  # int32 sums would wrap
            raise DTypeError("int16 weights need int16 activations; use requantize on either")
        operands = operands[0], _as_integers(operands[1])
    if biased := bias is not None:
        operands += (_as_bias(bias, operands[0]),)
    x, w, key = operands[0], operands[1], (check, value_key(packed_by))
    if w.dtype.itemsize == 1 and (x.dtype.itemsize == 1 or (w.quant and not x.quant)):
        positional = _positional(check, biased, len(operands))
        prepare = functools.partial(_prepared, positional, operands, attributes)
        operands += derived(w, (key, x.dtype.itemsize == 1), prepare)
    return apply(_positional(check, biased, len(operands)), operands, *attributes)


def _as_integers(w: Tensor) -> Tensor:
    """`w` as the integer kernels take it: in whole bytes, and with one zero point."""
    quant = w.quant
    if quant is None or quant.block_size or w.dtype.itemsize > 1:
        return w
    if isinstance(quant.zero_point, int):
        return derived(w, _as_integers, lambda: in_bytes(w)) if is_compressed(w.spec) else w
    zero_points = np.array(quant.zero_point, INT16).reshape(
        -1, *[1] * (w.ndim - 1 - (quant.axis or 0))
    )

    def centred() -> Tensor:
        steps = subtract(in_bytes(w.stored), zero_points, dtype=INT16)
        return steps.with_quant(Quant(quant.scale, 0, quant.axis))

    return derived(w, _as_integers, centred)


def _narrow(value: Any, device: Device | None) -> Tensor:
    """As the kernels load it: in at most 32 bits."""
    if type(value) is Tensor and value._spec.dtype.itemsize < 8:
        return value
    x = as_data(value, device)
    return in_dtype(x, INT32, "a product", device) if is_long(x.dtype) else single(x, device)


def _as_bias(bias: Any, x: Tensor) -> Tensor:
    """An array or a tensor of int64 asks for 64-bit sums of int16 activations."""
    if x.quant and x.dtype == INT16 and getattr(bias, "dtype", None) == INT64:
        return as_tensors(x, bias)[1]
    return _narrow(bias, device_of(x))


@functools.cache
def _positional(check: Check, biased: bool, count: int) -> Check:
    """`check` as the engine calls it: with `count` operands, none of them absent."""

    def positional(*arguments: Any) -> Product:
        return check(*arguments[:2], arguments[2] if biased else None, *arguments[count:])

    return takes_compressed(positional)


def _prepared(check: Check, operands: tuple[Tensor, ...], attributes: Any) -> tuple[Tensor, ...]:
    """The operands that are made from w. A bad call is refused before they are made."""
    product, w = check(*(operand.spec for operand in operands), *attributes), operands[1]
    check_limits(product.output)
    packed = (apply(_planned, (w,), product.packing),) if product.packing else ()
    weights = product.weights
    return (
        (*packed, scales_of(w, turned=weights.is_turned, lines=product.geometry.columns))
        if weights
        else packed
    )


def scales_of(w: Tensor, *, lines: int, turned: bool = False) -> Tensor:
    """The table of `w`'s scales on its device, made once."""
    table = functools.partial(scale_table, w.spec, lines, turned=turned)
    return derived(w, (scale_table, lines, turned), lambda: as_tensors(w, table())[1])


@takes_compressed
def _planned(w: Spec, packing: Task) -> Task:
    return packing
