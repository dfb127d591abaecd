"""Attention, QAttention and MultiHeadAttention, which differ only in how their heads arrive."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import vkops as vk
from vkops._errors import ShapeError
from vkops._model.operators import Visit
from vkops._ops.creation.ranges import positions
from vkops._tensor import Tensor
from vkops.onnx._contrib import MICROSOFT
from vkops.onnx._ops.contrib.products import scaled_sums
from vkops.onnx._ops.quantized import offsets
from vkops.onnx._ops.table import row


def in_heads(x: Tensor, count: int) -> Tensor:
    """[batch, tokens, heads * size] as [batch, tokens, heads, size]."""
    if x.ndim != 3 or x.shape[2] % count:
        raise ShapeError(f"shape {x.shape} is not [batch, tokens, {count} heads * size]")
    return x.reshape(*x.shape[:2], count, x.shape[2] // count)


def joined(x: Tensor) -> Tensor:
    """[batch, heads, tokens, size] as [batch, tokens, heads * size]."""
    batch, heads, tokens, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, tokens, heads * size)


def _seen(mask: Tensor, batch: int, keys: int) -> Tensor:
    """From lengths, from ends and then starts, or from ones and zeros."""
    if mask.ndim in (2, 3):
        return (mask > 0)[:, None] if mask.ndim == 3 else (mask > 0)[:, None, None]
    if mask.shape not in ((batch,), (2 * batch,)):
        raise ShapeError(f"vkops takes no mask of shape {mask.shape} for a batch of {batch}")
    places, bounds = positions(keys), mask.reshape(-1, batch, 1, 1, 1)
    return (places < bounds[0]) & (places >= bounds[1]) if len(bounds) > 1 else places < bounds[0]


def _attended(
    heads: Sequence[Tensor],
    past: Sequence[Tensor],
    mask: Tensor | None,
    bias: Tensor | None,
    attributes: Mapping[str, Any],
) -> list[Tensor]:
    """The result, and all keys and values. `heads` are [batch, heads, tokens, size]."""
    q, k, v = heads
    earlier = past[0].shape[2] if past else 0
    if past:
        k, v = (vk.concatenate(pair, 2) for pair in zip(past, (k, v), strict=True))
    queries, keys, is_causal = q.shape[2], k.shape[2], bool(attributes["unidirectional"])
    if mask is not None:
        filled = vk.asarray(attributes["mask_filter_value"], "float32")
        added = vk.where(_seen(mask, len(q), keys), 0, filled)
        bias = added if bias is None else added + bias
    if is_causal and earlier + queries != keys:
        # As in ONNX Runtime, the first query goes with the first new key, and the last sees all.
        own = positions(queries)[:, None]
        is_seen = (positions(keys) <= own + earlier) | (own == queries - 1)
        bias, is_causal = is_seen if bias is None else vk.where(is_seen, bias, -math.inf), False
    scale = attributes["scale"] or None
    return [joined(vk.attention(q, k, v, mask=bias, causal=is_causal, scale=scale)), k, v]


def _of_packed(
    visit: Visit,
    qkv: Tensor,
    mask: Tensor | None,
    past: Tensor | None,
    bias: Tensor | None,
    attributes: Mapping[str, Any],
) -> list[Tensor]:
    sizes = attributes.get("qkv_hidden_sizes")
    parts = vk.split(qkv, list(itertools.accumulate(sizes[:2])) if sizes else 3, -1)
    heads = [in_heads(each, attributes["num_heads"]).swapaxes(1, 2) for each in parts]
    if mask is not None and mask.ndim == 2 and mask.shape[1] == 1:  # exporters' stand-in for none
        mask = None
    result, *cache = _attended(heads, () if past is None else list(past), mask, bias, attributes)
    return [result, vk.stack(cache)] if visit.node.results[1:] else [result]


@row(MICROSOFT + "Attention")
def attention(
    visit: Visit,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    scores_bias: Tensor | None = None,
    **attributes: Any,
) -> list[Tensor]:
    return _of_packed(visit, vk.matmul(x, w, bias=bias), mask, past, scores_bias, attributes)


@row(MICROSOFT + "QAttention")
def quantized_attention(
    visit: Visit,
    x: Tensor,
    w: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    mask: Tensor | None = None,
    x_zero: Tensor | None = None,
    w_zero: Tensor | None = None,
    past: Tensor | None = None,
    **attributes: Any,
) -> list[Tensor]:
    qkv = scaled_sums(x, w, (x_scale, w_scale), *offsets(visit, (6, x_zero), (7, w_zero))) + bias
    return _of_packed(visit, qkv.astype(bias.dtype), mask, past, None, attributes)


@row(MICROSOFT + "MultiHeadAttention")
def multi_head_attention(
    visit: Visit,
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    scores_bias: Tensor | None = None,
    past_k: Tensor | None = None,
    past_v: Tensor | None = None,
    **attributes: Any,
) -> list[Tensor]:
    count, parts = attributes["num_heads"], list[Tensor]()
    for x in (each for each in (q, k, v) if each is not None):
        if x.ndim == 5:  # two or three of them, side by side in each head
            parts += vk.unstack(x, axis=3)
        else:
            parts.append(x.swapaxes(1, 2) if x.ndim == 4 else in_heads(x, count))
    if bias is not None:
        width, is_cache = count * parts[0].shape[3], k is not None and k.ndim == 4
        for at, own in enumerate(vk.split(bias, [width, 2 * width])[: 1 if is_cache else 3]):
            parts[at] = parts[at] + own.reshape(count, -1)
    past = [each for each in (past_k, past_v) if each is not None]
    return _attended([each.swapaxes(1, 2) for each in parts], past, mask, scores_bias, attributes)
