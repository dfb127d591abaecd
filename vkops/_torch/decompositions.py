"""The fused layers that PyTorch picks for inference on a CPU, and that its exporter lacks."""

from typing import Any

import torch
from torch.nn import functional

_KEY_PADDING = 1  # a type of mask, which is [batch, keys]


def _attention(
    query: Any,
    key: Any,
    value: Any,
    width: int,
    heads: int,
    qkv_weight: Any,
    qkv_bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average: bool = True,
    mask_type: int | None = None,
) -> tuple[Any, Any]:
    parts = zip((query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
    q, k, v = (functional.linear(*each).unflatten(2, (heads, -1)).transpose(1, 2) for each in parts)
    scores = q @ k.mT * (width // heads) ** -0.5
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == _KEY_PADDING else mask
        scores = scores.masked_fill(hidden.bool(), -torch.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    return result, (weights.mean(1) if average else weights) if need_weights else query.new_empty(0)


def _encoder_layer(x: Any, width: int, heads: int, *operands: Any) -> Any:
    projections, (uses_gelu, norms_first, epsilon) = operands[:4], operands[4:7]
    norms, dense, (mask, mask_type) = (
        operands[7:11],
        operands[11:15],
        (*operands, None, None)[15:17],
    )

    def attend(y: Any) -> Any:
        return _attention(y, y, y, width, heads, *projections, mask, False, True, mask_type)[0]  # type: ignore[call-arg]

    def feed_forward(y: Any) -> Any:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, *dense[:2])), *dense[2:])

    for block, vectors in (attend, norms[:2]), (feed_forward, norms[2:]):
        if norms_first:
            x = x + block(functional.layer_norm(x, [width], *vectors, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], *vectors, epsilon)
    return x


DECOMPOSITIONS = {
    torch.ops.aten._native_multi_head_attention.default: _attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
