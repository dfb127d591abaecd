"""Runs a product, with its optional bias and its packed weights as operands."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import vkops
from vkops._dtypes import INT16, INT64
from vkops._errors import DTypeError
from vkops._kernels.products.product import Product
from vkops._kernels.products.weights import scale_table
from vkops._ops.compressed import in_bytes
from vkops._ops.core import as_tensors, asarray, device_of
from vkops._ops.engine import apply, derived, takes_compressed, value_key
from vkops._plan import Task
from vkops._quant import Quant
from vkops._spec import Spec, check_limits, is_compressed
from vkops._tensor import Tensor, TensorLike

Check = Callable[..., Product]


def run_product(
    check: Check,
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None,
    *attributes: Any,
    packed_by: Any = None,
) -> Tensor:
    """Apply `check(x, w, bias, *attributes)`. `packed_by` is the attribute that packing needs."""
    operands = as_tensors(x, w)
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
        steps = vkops.subtract(in_bytes(w.stored), zero_points, dtype=INT16)
        return steps.with_quant(Quant(quant.scale, 0, quant.axis))

    return derived(w, _as_integers, centred)


def _as_bias(bias: Any, x: Tensor) -> Tensor:
    """An array of int64 is not narrowed for int16 activations, where it asks for 64-bit sums."""
    if x.quant and x.dtype == INT16 and isinstance(bias, np.ndarray) and bias.dtype == INT64:
        return asarray(bias, INT64, device=device_of(x))
    return as_tensors(x, bias)[1]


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
