"""Runs a product, with its optional bias and its packed weights as operands."""

import functools
from collections.abc import Callable
from typing import Any

from vkops._kernels.products.packing import Packing
from vkops._kernels.products.product import Product
from vkops._ops.core import as_tensors
from vkops._ops.engine import apply, derived, value_key
from vkops._spec import Spec, check_limits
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
    biased = bias is not None
    operands = as_tensors(x, w) if bias is None else as_tensors(x, w, bias)
    count = len(operands)
    if operands[1].dtype.itemsize == 1 == operands[0].dtype.itemsize:
        pack = functools.partial(_pack, _positional(check, biased, count), operands, attributes)
        operands += derived(operands[1], (check, value_key(packed_by)), pack)
    return apply(_positional(check, biased, len(operands)), operands, *attributes)


@functools.cache
def _positional(check: Check, biased: bool, count: int) -> Check:
    """`check` as the engine calls it: with `count` operands, none of them absent."""

    def positional(*arguments: Any) -> Product:
        return check(*arguments[:2], arguments[2] if biased else None, *arguments[count:])

    return positional


def _pack(check: Check, operands: tuple[Tensor, ...], attributes: Any) -> tuple[Tensor, ...]:
    """The packed weights, if the product takes any. A bad call is refused before they are made."""
    product = check(*(operand.spec for operand in operands), *attributes)
    check_limits(product.output)
    return (apply(_planned, operands[1:2], product.packing),) if product.packing else ()


def _planned(w: Spec, packing: Packing) -> Packing:
    return packing
