"""Layer and RMS normalization."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

import vkops
from vkops._arguments import Shape, axis_indices, real
from vkops._dtypes import FLOAT32, as_dtype
from vkops._errors import ArgumentError, ShapeError
from vkops._kernels.reduce.norm import LONGEST_LINE, Norm
from vkops._kernels.reduce.teams import Lines
from vkops._ops.core import as_tensors
from vkops._ops.engine import apply, op
from vkops._ops.reduce.normalization import float_output, require_plain, without_longs
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_LARGEST_EPSILON = float(np.finfo(np.float32).max)


class _Form(NamedTuple):
    centred: bool
    weighted: bool
    biased: bool


@op
def layer_norm(
    x: TensorLike,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-5,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + epsilon) * weight + bias`, computed in float32.

    The mean and the variance are those along `axis`, which is one axis or several. `weight` and
    `bias` have the sizes of those axes, in x's order. The result has x's dtype, or float32 if x
    holds integers, unless `dtype` names another float.

    >>> vk.layer_norm([[1.0, 3.0], [50.0, 10.0]], epsilon=0).tolist()
    [[-1.0, 1.0], [1.0, -1.0]]
    """
    return _normalized(x, weight, bias, axis, epsilon, dtype, centred=True)


@op
def rms_norm(
    x: TensorLike,
    weight: TensorLike | None = None,
    *,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-6,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """`x / sqrt(mean(x * x) + epsilon) * weight`. The arguments are those of `layer_norm`.

    >>> vk.rms_norm([4.0, -4.0], [1.0, 3.0], epsilon=0).tolist()
    [1.0, -3.0]
    """
    return _normalized(x, weight, None, axis, epsilon, dtype, centred=False)


def _normalized(
    x: TensorLike, weight: Any, bias: Any, axis: Any, epsilon: Any, dtype: Any, *, centred: bool
) -> Tensor:
    given = as_tensors(x, *(each for each in (weight, bias) if each is not None))
    operands = list(map(without_longs, given))
    form, shape = _Form(centred, weight is not None, bias is not None), operands[0].shape
    axes = sorted(axis_indices(axis, len(shape)))
    adjacent = not axes or axes[-1] - axes[0] < len(axes)
    if adjacent and math.prod(shape[each] for each in axes) <= LONGEST_LINE:
        return apply(_check, operands, form, axes, epsilon, dtype)
    task = _check(*(each.spec for each in operands), form, axes, epsilon, dtype)
    return _in_several_ops(operands, form, axes, task)


def _in_several_ops(operands: Sequence[Tensor], form: _Form, axes: list[int], task: Norm) -> Tensor:
    """For scattered axes, and for lines too long for one workgroup."""
    x = operands[0].astype(FLOAT32)
    parameters = [each.reshape(_aligned(x.shape, axes)) for each in operands[1:]]
    for _ in range(2 * form.centred):  # the second takes off the first's rounding error
        x = x - x.mean(axes, keepdims=True)
    x = x * vkops.rsqrt((x * x).mean(axes, keepdims=True) + task.epsilon)
    x = x * parameters[0] if form.weighted else x
    return (x + parameters[-1] if form.biased else x).astype(task.output.dtype)


def _aligned(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(size if axis in axes else 1 for axis, size in enumerate(shape))


def _check(x: Spec, *arguments: Any) -> Norm:
    *parameters, form, axes, epsilon, dtype = arguments
    require_plain(x, *parameters)
    if not 0 <= real("epsilon", epsilon) <= _LARGEST_EPSILON:
        raise ArgumentError(f"epsilon must be finite in float32 and not negative, not {epsilon}")
    sizes, aligned = tuple(x.shape[axis] for axis in axes), _aligned(x.shape, axes)
    for name, each in zip(("weight", "bias")[not form.weighted :], parameters, strict=False):
        if sizes != each.shape and (1,) * (x.ndim - each.ndim) + each.shape != aligned:
            raise ShapeError(
                f"the {name} needs shape {sizes}, the sizes of the normalized axes of {x.shape}, "
                f"not {each.shape}"
            )
    outer = math.prod(x.shape[: axes[0]]) if axes else x.size
    inner = math.prod(x.shape[axes[-1] + 1 :]) if axes else 1
    return Norm(
        float_output(x, None if dtype is None else as_dtype(dtype)),
        x.dtype,
        parameters[0].dtype if form.weighted else None,
        parameters[-1].dtype if form.biased else None,
        Lines(outer, math.prod(sizes), inner),
        form.centred,
        float(epsilon),
    )
