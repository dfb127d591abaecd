"""GroupQueryAttention with its cache, and the rotation of heads by their tokens' positions."""

import math
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import ShapeError
from vkops._model.operators import Visit, integer
from vkops._ops.creation.ranges import positions
from vkops._tensor import Tensor
from vkops.onnx._contrib import MICROSOFT
from vkops.onnx._ops.contrib.attention import in_heads, joined
from vkops.onnx._ops.table import row, widened


def _rotated(x: Tensor, places: Tensor, cos: Tensor, sin: Tensor, interleaved: int) -> Tensor:
    """`x` is [batch, tokens, heads, size]. The tables have a column for each pair that turns."""
    count = cos.shape[1]
    if 2 * count > x.shape[3]:
        raise ShapeError(f"heads of size {x.shape[3]} do not have {count} pairs to turn")
    shape, axis = ((count, 2), -1) if interleaved else ((2, count), -2)
    pairs = x[..., : 2 * count].reshape(*x.shape[:3], *shape)
    cos, sin = (vk.expand_dims(vk.take(each, places, 0), (2, axis)) for each in (cos, sin))
    signs = np.array([-1, 1] if interleaved else [[-1], [1]], np.float32)
    turned = widened(pairs) * cos + vk.flip(pairs, axis) * (sin * signs)
    turned = turned.astype(x.dtype).reshape(*x.shape[:3], 2 * count)
    return turned if turned.shape == x.shape else vk.concatenate([turned, x[..., 2 * count :]], 3)


@row(MICROSOFT + "RotaryEmbedding")
def rotary_embedding(
    visit: Visit, x: Tensor, places: Tensor, cos: Tensor, sin: Tensor, **attributes: int
) -> Tensor:
    if x.ndim == 4:
        heads = x.swapaxes(1, 2)
    elif attributes["rotary_embedding_dim"]:
        heads = in_heads(x, attributes["num_heads"])
    else:
        heads = in_heads(x, x.shape[-1] // (2 * cos.shape[1]))
    if pairs := attributes["rotary_embedding_dim"] // 2:
        cos, sin = cos[:, :pairs], sin[:, :pairs]
    if places.ndim < 2:  # that of the first token
        places = places.reshape(1, 1) + positions(heads.shape[1])
    turned = _rotated(heads, places, cos, sin, attributes["interleaved"])
    return turned.swapaxes(1, 2) if x.ndim == 4 else turned.reshape(x.shape)


def _cached(past: Tensor | None, new: Tensor, places: Tensor, total: int) -> Tensor:
    """`past` with `new` at `places`. It grows only if it has no room for `total` tokens."""
    batch, _, heads, size = new.shape
    if past is None or not past.shape[2]:
        cache = vk.zeros((batch, heads, total, size), new.dtype)
    elif (len(past), past.shape[1], past.shape[3]) != (batch, heads, size):
        raise ShapeError(f"the cache must be [{batch}, {heads}, tokens, {size}], not {past.shape}")
    else:
        missing = total - past.shape[2]
        cache = vk.pad(past, [(0, 0), (0, 0), (0, missing), (0, 0)]) if missing > 0 else past.copy()
    if batch == 1:
        cache[0].swapaxes(0, 1)[places[0]] = new[0]
    else:
        cache[positions(batch)[:, None], :, places] = new
    return cache


@row(MICROSOFT + "GroupQueryAttention", static=(6,))
def group_query_attention(
    visit: Visit,
    q: Tensor,
    k: Any,
    v: Any,
    past_k: Tensor | None,
    past_v: Tensor | None,
    last_keys: Tensor,
    longest: Array,
    cos: Any = None,
    sin: Any = None,
    turns: Tensor | None = None,
    bias: Tensor | None = None,
    *extras: Tensor | None,
    **attributes: Any,
) -> list[Tensor]:
    """`last_keys` has the place of each sequence's last key. Only a first prompt has padding."""
    heads, key_heads = attributes["num_heads"], attributes["kv_num_heads"]
    if k is None:
        q, k, v = vk.split(in_heads(q, heads + 2 * key_heads), [heads, heads + key_heads], 2)
    else:
        q, k, v = in_heads(q, heads), in_heads(k, key_heads), in_heads(v, key_heads)
    if norms := [each for each in extras[3:5] if each is not None]:
        q, k = (
            vk.rms_norm(x, weight, epsilon=attributes.get(name, attributes["qk_norm_epsilon"]))
            for x, weight, name in zip((q, k), norms, _EPSILONS, strict=True)
        )
    tokens, total = q.shape[1], integer("total_sequence_length", longest)
    lengths = last_keys.reshape(len(q)) + 1
    ends = vk.maximum(lengths, tokens)
    places = (ends - tokens)[:, None] + positions(tokens)
    if attributes["do_rotary"]:
        if turns is not None and tokens == total:
            turns = turns[:1, :1] + positions(tokens)
        at, interleaved = places if turns is None else turns, attributes["rotary_interleaved"]
        q, k = (_rotated(each, at, cos, sin, interleaved) for each in (q, k))
    k, v = _cached(past_k, k, places, total), _cached(past_v, v, places, total)
    is_causal = bool(attributes["causal"])
    heard = vk.attention(
        q.swapaxes(1, 2),
        k,
        v,
        mask=_mask(bias, places, k.shape[2], attributes["local_window_size"]),
        causal=is_causal,
        scale=attributes["scale"] or None,
        length=ends if is_causal else lengths,
    )
    return [joined(heard), k, v]


_EPSILONS = "q_norm_epsilon", "k_norm_epsilon"


def _mask(bias: Tensor | None, places: Tensor, keys: int, window: int) -> Tensor | None:
    if bias is not None and bias.shape[3] != keys:
        bias = vk.pad(bias[..., :keys], [(0, 0)] * 3 + [(0, max(keys - bias.shape[3], 0))])
    if window < 0:
        return bias
    is_near = positions(keys) > places[:, None, :, None] - window
    return is_near if bias is None else vk.where(is_near, bias, -math.inf)
