"""Reductions, running sums and searches of complex numbers."""

import functools
from typing import Any

from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import Axes, axis_index, flag
from vkops._errors import ArgumentError
from vkops._ops.complex.parts import Parts
from vkops._ops.complex.table import FORMS, form, parts_of
from vkops._ops.manipulation.shape import as_rows
from vkops._ops.operands import as_tensor, operand_group
from vkops._tensor import Tensor, TensorLike


def _of_each_part(
    name: str,
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Parts:
    (z,) = parts_of(x, dtype=dtype)
    return Parts(*(getattr(ops, name)(each, axis, keepdims=keepdims) for each in z.spread()))


@form
def prod(
    x: TensorLike, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    rows, shape = as_rows(parts_of(x, dtype=dtype)[0].joined(), axis, keepdims)
    if not rows.shape[1]:
        return ops.ones_like(rows, shape=shape)
    while half := rows.shape[1] // 2:
        rows = ops.concatenate([rows[:, :half] * rows[:, -half:], rows[:, half:-half]], 1)
    return rows.reshape(shape)


@form
def cumulative_sum(
    x: TensorLike,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Parts:
    scan = functools.partial(ops.cumulative_sum, axis=axis, include_initial=include_initial)
    return Parts(*map(scan, parts_of(x, dtype=dtype)[0].spread()))


@form
def cumulative_prod(
    x: TensorLike,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    x = ops.atleast_1d(parts_of(x, dtype=dtype)[0].joined())
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"shape {x.shape} has several axes; name one, or use cumprod")
    axis = axis_index(axis or 0, x.ndim)
    x = x.swapaxes(0, axis)
    # Each pass doubles how far back an element has looked.
    for reach in (2**n for n in range(max(len(x) - 1, 0).bit_length())):
        x = ops.concatenate([x[:reach], x[:-reach] * x[reach:]])
    if flag("include_initial", include_initial):
        x = ops.concatenate([ops.ones_like(x, shape=(1, *x.shape[1:])), x])
    return x.swapaxes(0, axis)


def _running(
    name: str, x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None
) -> Any:
    return FORMS[name](ops.ravel(x) if axis is None else x, axis=axis, dtype=dtype)


@form
def var(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
) -> Tensor:
    (z,) = parts_of(x, dtype=dtype)
    re, im = (
        ops.var(each, axis, ddof=ddof, correction=correction, keepdims=keepdims)
        for each in z.spread()
    )
    return re + im if dtype is None else (re + im).astype(dtype)


@functools.wraps(var)
def _std(*args: Any, **kwargs: Any) -> Tensor:
    return ops.sqrt(var(*args, **kwargs))


def _truth(name: str, x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return getattr(ops, name)(as_tensor(x) != 0, axis, keepdims=keepdims)


def _ranks(x: Tensor) -> Tensor:
    """Integers that are in the same order as the elements."""
    ranks: Tensor = ops.unique(x, return_inverse=True, size=x.size)[1]
    return ranks


def _keys(x: Tensor, name: str) -> Tensor:
    """Ranks of which NaN's is the extreme, as it is for real numbers."""
    return ops.where(ops.isnan(x), x.size if name.endswith("max") else -1, _ranks(x))


def _extreme_at(name: str, x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return getattr(ops, name)(_keys(as_tensor(x), name), axis, keepdims=keepdims)


def _extreme(name: str, x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    rows, shape = as_rows(as_tensor(x), axis, keepdims)
    places = _extreme_at(f"arg{name}", rows, 1, keepdims=True)
    return ops.take_along_axis(rows, places, 1).reshape(shape)


@form
def searchsorted(
    x: TensorLike, values: TensorLike, side: Any = "left", sorter: TensorLike | None = None
) -> Tensor:
    x, values = operand_group(x, values)
    ranks = _ranks(ops.concatenate([x, values], None))
    known, wanted = ranks[: x.size].reshape(x.shape), ranks[x.size :].reshape(values.shape)
    return ops.searchsorted(known, wanted, side, sorter)


FORMS["std"] = _std
FORMS["cumsum"] = functools.partial(_running, "cumulative_sum")
FORMS["cumprod"] = functools.partial(_running, "cumulative_prod")
for _form, _names in (
    (_of_each_part, ("sum", "mean")),
    (_truth, ("any", "all")),
    (_extreme, ("max", "min")),
    (_extreme_at, ("argmax", "argmin")),
):
    FORMS.update({name: functools.partial(_form, name) for name in _names})
