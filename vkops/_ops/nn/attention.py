"""Scaled dot-product attention."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vkops._arguments import Shape, broadcast_shapes, flag, real
from vkops._dtypes import BOOL, INT32, is_float, is_integer, promote
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._kernels.attention import QUAD, Attention, Operand, Rules
from vkops._kernels.dispatch import round_up
from vkops._ops.declared import singles
from vkops._ops.decorators import op
from vkops._ops.engine import apply
from vkops._ops.manipulation.padding import pad
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import host_array
from vkops._ops.quantization.checks import require_plain
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_LARGEST_SCALE = float(np.finfo(np.float32).max)


@op
def attention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    *,
    mask: TensorLike | None = None,
    causal: bool = False,
    scale: float | None = None,
    length: TensorLike | None = None,
) -> Tensor:
    """`softmax(q @ k.T * scale + mask) @ v` for each head, without storing the scores.

    Sums are float32, and the result has the operands' promoted dtype. A hidden key's value does
    not count, even if it is NaN, and a query that sees no key gives zeros.

    Args:
        q: [..., heads, queries, size].
        k: [..., key heads, keys, size]. With fewer heads than `q`, each serves a run of
            neighbouring heads of `q`. The leading axes broadcast.
        v: [..., key heads, keys, value size].
        mask: broadcasts to [..., heads, queries, keys]. Floats are added to the scores, and with
            bools a query sees the keys that are True.
        causal: each query sees no later key. The last query belongs to the last key in use.
        scale: by default `1 / sqrt(size)`.
        length: how many keys are in use; the others are never read. It is an integer, or one for
            each position of the leading axes. In a tensor it is clamped to the keys that exist.

    >>> q, v = np.zeros((1, 2, 4)), np.array([[[2.0], [4.0]]])
    >>> vk.attention(q, q, v, causal=True).tolist()
    [[[2.0], [3.0]]]
    """
    return attended(q, k, v, mask, causal, scale, length)


def attended(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    mask: TensorLike | None,
    causal: bool = False,
    scale: float | None = None,
    length: TensorLike | None = None,
    *,
    rules: Rules = Rules.OWN,
    hidden_score: float = -math.inf,
) -> Tensor:
    """`attention`, also as a model spells it out. `hidden_score` is for a mask of bools."""
    given = [each for each in (mask, length) if each is not None]
    q, k, v, *extras = singles(q, k, v, *given)
    specs = q.spec, k.spec, v.spec
    require_plain(*specs, *(each.spec for each in extras))
    batch, size, value_size = _batch(*specs), q.shape[-1], v.shape[-1]
    operands = [_in_quads(each, batch) for each in (q, k, v)]
    if mask is not None:
        operands.append(_mask(extras[0], batch, (*batch, *q.shape[-3:-1], k.shape[-2])))
    if length is not None:
        operands.append(_lengths(extras[-1], length, batch, k.shape[-2]))
    factor = 1 / math.sqrt(max(size, 1)) if scale is None else scale
    form = batch, mask is not None, length is not None
    result = apply(_check, operands, *form, causal, factor, rules, hidden_score)
    return result if result.shape[-1] == value_size else result[..., :value_size]


def _batch(q: Spec, k: Spec, v: Spec) -> Shape:
    """The leading axes of the result, if the shapes fit."""
    shapes = f"{q.shape}, {k.shape} and {v.shape}"
    if min(q.ndim, k.ndim, v.ndim) < 3:
        raise ShapeError(
            f"q, k and v must be [..., heads, tokens, size], not {shapes}; for one head, add an "
            "axis with x[None]"
        )
    if q.shape[-1] != k.shape[-1] or k.shape[-3:-1] != v.shape[-3:-1]:
        raise ShapeError(f"q and k need one size, and k and v the same heads and tokens: {shapes}")
    if q.shape[-3] % k.shape[-3] if k.shape[-3] else q.shape[-3]:
        raise ShapeError(f"the heads of q must be a multiple of those of k and v: {shapes}")
    try:
        return broadcast_shapes(q.shape[:-3], k.shape[:-3], v.shape[:-3])
    except ShapeError:
        raise ShapeError(f"the leading axes of {shapes} do not broadcast") from None


def _in_quads(x: Tensor, batch: Shape) -> Tensor:
    """As the kernels read it: floats, with zeros up to a size of whole quads."""
    if not is_float(x.dtype):
        raise DTypeError(f"q, k and v must hold floats, not {x.dtype}; convert them with astype")
    if spare := round_up(max(x.shape[-1], 1), QUAD) - x.shape[-1]:
        x = pad(x, [(0, 0)] * (x.ndim - 1) + [(0, spare)])
    return _spanning(x, batch, 3)


def _spanning(x: Tensor, batch: Shape, own_axes: int) -> Tensor:
    """`x` with all of the batch, or with none of it."""
    leading = max(x.ndim - own_axes, 0)
    if math.prod(x.shape[:leading]) in (1, math.prod(batch)):
        return x
    return broadcast_to(x, batch + x.shape[leading:])


def _mask(mask: Tensor, batch: Shape, scores: Shape) -> Tensor:
    if mask.dtype != BOOL and not is_float(mask.dtype):
        raise DTypeError(
            f"a mask holds bools or floats, not {mask.dtype}; for 0 and 1, pass mask != 0"
        )
    if not _broadcasts(mask.shape, scores):
        raise ShapeError(f"a mask of shape {mask.shape} does not broadcast to the scores' {scores}")
    return _spanning(mask, batch, 3)


def _lengths(lengths: Tensor, as_given: Any, batch: Shape, keys: int) -> Tensor:
    if not is_integer(lengths.dtype):
        raise DTypeError(f"length counts keys, so it must be an integer, not {lengths.dtype}")
    if lengths.size != 1 and not _broadcasts(lengths.shape, batch):
        raise ShapeError(f"a length of shape {lengths.shape} does not fit the leading axes {batch}")
    if not isinstance(as_given, Tensor):
        values = host_array(as_given)
        if (wrong := values[(values < 0) | (values > keys)]).size:
            raise ArgumentError(f"length must be from 0 to the {keys} keys of k, not {wrong[0]}")
    return _spanning(lengths.astype(INT32, overflow="saturate"), batch, 0)


def _broadcasts(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def _check(q: Spec, k: Spec, v: Spec, *arguments: Any) -> Attention:
    *extras, batch, masked, has_length, causal, scale, rules, hidden_score = arguments
    if not abs(real("scale", scale)) <= _LARGEST_SCALE:
        raise ArgumentError(f"scale must be finite in float32, not {scale}")
    return Attention(
        Spec((*batch, *q.shape[-3:-1], v.shape[-1]), promote(q.dtype, k.dtype, v.dtype)),
        tuple(map(_operand, (q, k, v))),
        _operand(extras[0]) if masked else None,
        extras[-1] if has_length else None,
        flag("causal", causal),
        float(scale),
        rules,
        hidden_score,
    )


def _operand(x: Spec) -> Operand:
    shape: Sequence[int] = (1, 1, 1, *x.shape)
    return Operand(x, (math.prod(shape[:-3]), *shape[-3:]))
