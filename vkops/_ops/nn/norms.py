"""Layer, RMS, batch and local response normalization."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import Shape, axis_index, axis_indices, integer, real
from vkops._dtypes import FLOAT32, DType, as_dtype, is_float, is_wide
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._kernels.reduce.norm import LONGEST_LINE, Norm
from vkops._kernels.reduce.teams import Lines
from vkops._ops.decorators import op
from vkops._ops.engine import apply
from vkops._ops.math.special import rsqrt, sqrt
from vkops._ops.nn.activations import float_output
from vkops._ops.nn.pooling import reduce_window
from vkops._ops.operands import as_tensors, plain_operands
from vkops._ops.quantization.checks import require_plain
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
    holds integers or float64, unless `dtype` names another float.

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


@op
def batch_norm(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + epsilon) * weight + bias`, by statistics from training.

    The other operands are vectors, with a value for each channel along `axis`. It computes in
    float32, and the result has `dtype` or that of a float `x`.

    >>> vk.batch_norm([[3.0, 8.0]], [1.0, 2.0], [4.0, 9.0], epsilon=0).tolist()
    [[1.0, 2.0]]
    """
    x, *given = plain_operands(x, mean, variance, *(v for v in (weight, bias) if v is not None))
    output = _output(x.spec, None if dtype is None else as_dtype(dtype))
    channels = x.shape[axis := axis_index(axis, x.ndim)]
    if any(each.shape != (channels,) for each in given):
        shapes = ", ".join(str(each.shape) for each in given)
        raise ShapeError(f"each vector needs the {channels} channels of {x.shape}, not {shapes}")
    centre, spread, *rest = (v.astype(FLOAT32).reshape(_aligned(x.shape, [axis])) for v in given)
    gain = (1 if weight is None else rest[0]) / sqrt(spread + _epsilon(epsilon))
    scaled = (x.astype(FLOAT32) - centre) * gain
    return (scaled if bias is None else scaled + rest[-1]).astype(output.dtype)


@op
def local_response_norm(
    x: TensorLike,
    size: int,
    *,
    axis: int = -1,
    alpha: float = 1e-4,
    beta: float = 0.75,
    bias: float = 1.0,
) -> Tensor:
    """`x / (bias + alpha / size * s) ** beta`, where s sums the squares of `size` channels around.

    An even window has its extra channel at the end, as in ONNX. It computes in float32.

    >>> vk.local_response_norm([[3.0, 4.0]], 3, alpha=3, beta=1, bias=7).tolist()
    [[0.09375, 0.125]]
    """
    (x,) = plain_operands(x)
    result = over_neighbours(x.astype(FLOAT32), size, axis, alpha, beta, bias)
    return result.astype(_output(x.spec, None).dtype)


def over_neighbours(
    x: Tensor, size: int, axis: int, alpha: float, beta: float, bias: float
) -> Tensor:
    """`local_response_norm` in x's own dtype."""
    count, axis = integer("size", size, minimum=1), axis_index(axis, x.ndim)
    reach = min(count, 2 * x.shape[axis] + 1)  # a wider window sees no more
    window = [reach if each == axis else 1 for each in range(x.ndim)]
    sums = reduce_window(x * x, "sum", window, padding="same")
    energy = sums * (real("alpha", alpha) / count) + real("bias", bias)
    return x * energy ** -real("beta", beta)


def _output(x: Spec, dtype: DType | None) -> Spec:
    if dtype is not None and is_wide(dtype) and is_float(dtype):
        raise DTypeError(f"a norm computes in float32; for {dtype}, convert the result with astype")
    return float_output(x, FLOAT32 if dtype is None and is_wide(x.dtype) else dtype)


def _epsilon(value: object) -> float:
    if not 0 <= (epsilon := real("epsilon", value)) <= _LARGEST_EPSILON:
        raise ArgumentError(f"epsilon must be finite in float32 and not negative, not {value}")
    return epsilon


def _normalized(
    x: TensorLike, weight: Any, bias: Any, axis: Any, epsilon: Any, dtype: Any, *, centred: bool
) -> Tensor:
    given = as_tensors(x, *(each for each in (weight, bias) if each is not None))
    operands = [each.astype(FLOAT32) if is_wide(each.dtype) else each for each in given]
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
    x = x * rsqrt((x * x).mean(axes, keepdims=True) + task.epsilon)
    x = x * parameters[0] if form.weighted else x
    return (x + parameters[-1] if form.biased else x).astype(task.output.dtype)


def _aligned(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(size if axis in axes else 1 for axis, size in enumerate(shape))


def _check(x: Spec, *arguments: Any) -> Norm:
    *parameters, form, axes, epsilon, dtype = arguments
    require_plain(x, *parameters)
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
        _output(x, None if dtype is None else as_dtype(dtype)),
        x.dtype,
        parameters[0].dtype if form.weighted else None,
        parameters[-1].dtype if form.biased else None,
        Lines(outer, math.prod(sizes), inner),
        form.centred,
        _epsilon(epsilon),
    )
