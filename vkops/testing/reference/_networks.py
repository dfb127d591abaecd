"""References of the layers of networks, in float64."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from vkops._dtypes import Array
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._elementwise_conversions import dequantize
from vkops.testing.reference._reduce_softmax import rounded_like
from vkops.testing.reference._rules import common_dtype

__all__ = ["attention", "embedding", "layer_norm", "rms_norm"]


@np.errstate(all="ignore")
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    mask: ArrayLike | None = None,
    causal: bool = False,
    scale: float | None = None,
    length: ArrayLike | None = None,
) -> Array:
    dtype = common_dtype(q.dtype, k.dtype, v.dtype)
    (heads, tokens, size), keys = q.shape[-3:], np.arange(k.shape[-2])
    count = np.clip(len(keys) if length is None else length, 0, len(keys))[..., None, None, None]
    k, v = (x.astype(np.float64).repeat(heads // max(x.shape[-3], 1), -3) for x in (k, v))
    scores = (
        q.astype(np.float64)
        @ k.swapaxes(-1, -2)
        * (max(size, 1) ** -0.5 if scale is None else scale)
    )
    seen = keys < count - causal * np.arange(tokens)[::-1, None]
    if mask is not None and (mask := np.asarray(mask)).dtype == bool:
        seen = seen & mask
    elif mask is not None:
        scores = (scores + np.asarray(mask, np.float64)).astype(np.float32).astype(np.float64)
    scores = np.where(seen, scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=np.finfo(np.float64).min))
    totals = weights.sum(-1, keepdims=True)
    sums = weights @ np.where(keys[:, None] < count, v, 0)
    return np.asarray(np.where(totals == 0, 0, sums / totals), dtype)


def embedding(table: Value, indices: ArrayLike, *, dtype: DTypeLike | None = None) -> Array:
    real = dequantize(table, dtype or "float32") if isinstance(table, Quantized) else table
    rows = np.clip(indices, -len(real), len(real) - 1)
    return np.asarray(real[rows], dtype)


def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Any = -1,
    epsilon: float = 1e-5,
    dtype: DTypeLike | None = None,
) -> Array:
    return _normalized(np.asarray(x), weight, bias, axis, epsilon, dtype, centred=True)


def rms_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    axis: Any = -1,
    epsilon: float = 1e-6,
    dtype: DTypeLike | None = None,
) -> Array:
    return _normalized(np.asarray(x), weight, None, axis, epsilon, dtype, centred=False)


@np.errstate(all="ignore")
def _normalized(
    x: Array, weight: Any, bias: Any, axis: Any, epsilon: float, dtype: Any, *, centred: bool
) -> Array:
    axes = normalize_axis_tuple(axis, x.ndim)
    shape = [size if each in axes else 1 for each, size in enumerate(x.shape)]
    values, count = x.astype(np.float32).astype(np.float64), np.prod(shape)
    if centred:
        values = values - values.sum(axes, keepdims=True) / count
    values = values / np.sqrt((values**2).sum(axes, keepdims=True) / count + epsilon)
    if weight is not None:
        values = values * np.asarray(weight, np.float64).reshape(shape)
    if bias is not None:
        values = values + np.asarray(bias, np.float64).reshape(shape)
    return rounded_like(x, values, dtype)
