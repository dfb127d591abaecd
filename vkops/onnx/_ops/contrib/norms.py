"""Layer norms, with the sums and the embeddings before them."""

from typing import Any

import vkops as vk
from vkops._dtypes import INT32
from vkops._model.operators import Visit
from vkops._ops.creation.ranges import positions
from vkops._tensor import Tensor
from vkops.onnx._contrib import MICROSOFT
from vkops.onnx._ops.reductions import layer_norm, rms_norm
from vkops.onnx._ops.table import axis_of, row, widened


@row("SimplifiedLayerNormalization")
def simplified(
    visit: Visit, x: Tensor, scale: Tensor, *, axis: int, epsilon: float
) -> list[Tensor]:
    results = [rms_norm(visit, x, scale, axis=axis, epsilon=epsilon)]
    if visit.node.results[1:]:
        axes = tuple(range(axis_of(axis, x.ndim), x.ndim))
        results.append(vk.rsqrt(vk.mean(vk.square(widened(x)), axes, keepdims=True) + epsilon))
    return results


def _sum(first: Tensor, *others: Tensor | None) -> Tensor:
    return sum((each for each in others if each is not None), widened(first))


@row(MICROSOFT + "SkipLayerNormalization")
def skip(
    visit: Visit,
    x: Tensor,
    skipped: Tensor,
    gamma: Tensor,
    beta: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float,
) -> list[Tensor]:
    total = _sum(x, skipped, bias)
    normal, *statistics = layer_norm(visit, total, gamma, beta, axis=-1, epsilon=epsilon)
    return [normal.astype(x.dtype), *statistics, total.astype(x.dtype)]


@row(MICROSOFT + "SkipSimplifiedLayerNormalization")
def skip_simplified(
    visit: Visit,
    x: Tensor,
    skipped: Tensor,
    gamma: Tensor,
    bias: Tensor | None = None,
    *,
    epsilon: float,
) -> list[Tensor]:
    total = _sum(x, skipped, bias)
    normal, *inverse = simplified(visit, total, gamma, axis=-1, epsilon=epsilon)
    return [normal, *map(vk.zeros_like, inverse), *inverse, total.astype(x.dtype)]


def _places(ids: Tensor, given: Tensor | None) -> Tensor:
    return positions(ids.shape[1]) if given is None else given


def _lengths(ids: Tensor, mask: Tensor | None) -> Tensor:
    return vk.zeros(len(ids), INT32) if mask is None else vk.sum(mask == 1, 1, dtype=INT32)


@row(MICROSOFT + "EmbedLayerNormalization")
def embed(
    visit: Visit,
    ids: Tensor,
    segment_ids: Tensor | None,
    words: Tensor,
    places: Tensor,
    segments: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    mask: Tensor | None = None,
    place_ids: Tensor | None = None,
    *,
    epsilon: float,
) -> list[Tensor]:
    pairs = (words, ids), (places, _places(ids, place_ids)), (segments, segment_ids)
    total = _sum(*(vk.embedding(t, at) for t, at in pairs if t is not None and at is not None))
    normal = vk.layer_norm(total, gamma, beta, epsilon=epsilon)
    return [normal.astype(words.dtype), _lengths(ids, mask), total.astype(words.dtype)]


@row(MICROSOFT + "QEmbedLayerNormalization")
def quantized_embed(
    visit: Visit, ids: Tensor, segment_ids: Tensor | None, *operands: Any, epsilon: float
) -> list[Tensor]:
    """Five constants, then the mask, then their scales and their zero points."""
    stored, mask, scales, zeros = operands[:5], operands[5], operands[6:11], operands[11:]
    picks = ids, _places(ids, None), segment_ids, None, None
    *rows, gamma, beta = (
        ((x if at is None else vk.take(x, at, 0)).astype("float32") - zero) * scale
        for x, at, scale, zero in zip(stored, picks, scales, zeros, strict=True)
        if x is not None
    )
    return [vk.layer_norm(_sum(*rows), gamma, beta, epsilon=epsilon), _lengths(ids, mask)]
