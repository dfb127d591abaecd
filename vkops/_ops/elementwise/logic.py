"""Logical ops, and choosing by a condition. Any value that is not zero counts as true."""

from __future__ import annotations

import operator
from typing import overload

import vkops
from vkops._arguments import broadcast_shapes, real
from vkops._dtypes import BOOL, promote
from vkops._errors import ArgumentError
from vkops._kernels.elementwise import predicates, quantized
from vkops._kernels.elementwise.expression import Literal, Term, operands
from vkops._kernels.elementwise.predicates import Relation
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.fixed_point import quantize_scalar
from vkops._ops.core import as_tensor, device_of, with_quant
from vkops._ops.elementwise.binary import quantized_output, refuse_out_quant
from vkops._ops.elementwise.operands import is_number, operand_group, scalar
from vkops._ops.elementwise.unary_checks import quantized_result
from vkops._ops.engine import apply, op
from vkops._plan import Task
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def logical_and(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether both `a` and `b` are nonzero, with broadcasting.

    >>> vk.logical_and([0, 0, 7], [0, 1, 1]).tolist()
    [False, False, True]
    """
    return _logical(operator.and_, a, b)


@op
def logical_or(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether `a` or `b` is nonzero, with broadcasting.

    >>> vk.logical_or([0, 0, 7], [0, 1, 1]).tolist()
    [False, True, True]
    """
    return _logical(operator.or_, a, b)


@op
def logical_xor(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether just one of `a` and `b` is nonzero, with broadcasting.

    >>> vk.logical_xor([0, 0, 7], [0, 1, 1]).tolist()
    [False, True, False]
    """
    return _logical(operator.xor, a, b)


@op
def logical_not(x: TensorLike) -> Tensor:
    """Whether each element is zero.

    >>> vk.logical_not([0, 7]).tolist()
    [True, False]
    """
    return apply(_check_not, (as_tensor(x),))


def _logical(relation: Relation, a: TensorLike, b: TensorLike) -> Tensor:
    a, b = (bool(value) if is_number(value) else value for value in (a, b))
    return apply(_check_logical, operand_group(a, b), relation)


def _check_logical(a: Spec, b: Spec, relation: Relation) -> Task:
    step = predicates.logical(relation, *map(_truth, operands(a, b), (a, b)))
    return Elementwise(Spec(broadcast_shapes(a.shape, b.shape), BOOL), step)


def _check_not(x: Spec) -> Task:
    step = predicates.logical(operator.xor, _truth(operands(x)[0], x), Literal(1, BOOL))
    return Elementwise(Spec(x.shape, BOOL), step)


def _truth(source: Term, spec: Spec) -> Term:
    """A source that is zero just where the real value is."""
    if spec.quant is None or spec.quant.zero_point == 0:
        return source
    return predicates.sign_test(operator.ne, quantized.scaled(source, spec))


@overload
def where(condition: TensorLike) -> tuple[Tensor, ...]: ...
@overload
def where(
    condition: TensorLike, x: TensorLike, y: TensorLike, *, out_quant: Quant | None = None
) -> Tensor: ...
@op
def where(
    condition: TensorLike,
    x: TensorLike | None = None,
    y: TensorLike | None = None,
    *,
    out_quant: Quant | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """`x` where `condition` is nonzero and `y` elsewhere, with broadcasting. It keeps every bit.

    Quantized operands that differ need `out_quant`. A scalar beside one is a real value.
    With only a condition, it is `nonzero`.

    >>> vk.where([True, False], [1, 2], 0).tolist()
    [1, 0]
    """
    if x is None and y is None and out_quant is None:
        return vkops.nonzero(condition)
    if x is None or y is None:
        raise ArgumentError("give both x and y, or only the condition")
    device = device_of(condition, x, y)
    x, y = _quantized_like(y, x, out_quant), _quantized_like(x, y, out_quant)
    choices = operand_group(x, y, device=device)
    return apply(_check_where, (as_tensor(condition, device), *choices), out_quant)


def _quantized_like(other: TensorLike, value: TensorLike, out_quant: Quant | None) -> TensorLike:
    """`value`, but quantized as the result will be if it is a number and `other` is quantized."""
    if type(other) is not Tensor or other.quant is None or not is_number(value):
        return value
    quant = quantized_result(other.spec, out_quant, other.quant).quant
    assert quant is not None
    stored = quantize_scalar(real("a scalar", value), quant, other.dtype)
    return with_quant(scalar(stored, other.dtype, device_of(other)), quant)


def _check_where(condition: Spec, x: Spec, y: Spec, out_quant: Quant | None) -> Task:
    shape = broadcast_shapes(condition.shape, x.shape, y.shape)
    sources: list[Term] = [*operands(condition, x, y)]
    if x.quant is None and y.quant is None:
        refuse_out_quant(out_quant)
        output = Spec(shape, promote(x.dtype, y.dtype))
    else:
        output = quantized_output(x, y, shape, out_quant, keeps_range=True)
        scaled = map(quantized.scaled, sources[1:], (x, y))
        sources[1:] = [quantized.requantized(each, output) for each in scaled]
    test, if_true, if_false = _truth(sources[0], condition), sources[1], sources[2]
    return Elementwise(output, predicates.where(test, if_true, if_false, output.dtype))
