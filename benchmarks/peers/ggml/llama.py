"""SmolLM2 as a graph of ggml's, with the ops and the cache that llama.cpp gives it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from benchmarks.peers.ggml.library import Backend
from benchmarks.peers.ggml.ops import hidden_keys
from benchmarks.smollm2 import CONFIG, SLOTS
from vkops._bench.case import Timing
from vkops._dtypes import Array

_HALVES = 2  # the rotation that pairs each element with the one half a head away


def time(
    backend: Backend, weights: Mapping[str, Any], tokens: Array, budget: float
) -> tuple[Timing, Array]:
    """The tokens follow enough keys and values of 0 to fill the cache."""
    heads, key_heads = CONFIG["num_attention_heads"], CONFIG["num_key_value_heads"]
    width, count = CONFIG["hidden_size"], len(tokens)
    size, places = width // heads, np.arange(SLOTS - count, SLOTS)
    with backend.graph() as g:
        inputs = {name: g.input(value) for name, value in weights.items()}
        positions, slots = g.input(places.astype(np.int32)), g.input(places.astype(np.int64))
        mask, table = g.input(hidden_keys(count, SLOTS)), inputs["model.embed_tokens.weight"]

        def norm(x: int, name: str) -> int:
            return g("mul", g("rms_norm", x, CONFIG["rms_norm_eps"]), inputs[f"{name}.weight"])

        def linear(x: int, name: str) -> int:
            return g.in_float32(g("mul_mat", inputs[f"{name}.weight"], x))

        def turned(x: int, heads: int) -> int:
            scaling = float(CONFIG["rope_theta"]), 1.0, 0.0, 1.0, 0.0, 0.0
            x = g("reshape_3d", x, size, heads, count)
            return g("rope_ext", x, positions, 0, size, _HALVES, 0, *scaling)

        def cached(x: int) -> int:
            cache = g.input(np.zeros((SLOTS, key_heads * size), np.float16))
            g.order(g("set_rows", cache, g("reshape_2d", x, key_heads * size, count), slots))
            return g("permute", g("reshape_3d", cache, size, key_heads, SLOTS), 0, 2, 1, 3)

        x = g("get_rows", table, g.input(tokens))
        for layer in (f"model.layers.{n}" for n in range(CONFIG["num_hidden_layers"])):
            normal = norm(x, f"{layer}.input_layernorm")
            q, k, v = (linear(normal, f"{layer}.self_attn.{each}_proj") for each in "qkv")
            g.order(q, k, v, q := turned(q, heads))
            operands = g("permute", q, 0, 2, 1, 3), cached(turned(k, key_heads)), cached(v), mask
            heard = g.in_float32(g("flash_attn_ext", *operands, size**-0.5, 0.0, 0.0))
            heard = g("reshape_2d", heard, width, count)
            x = g("add", linear(heard, f"{layer}.self_attn.o_proj"), x)
            normal = norm(x, f"{layer}.post_attention_layernorm")
            gate, up = (linear(normal, f"{layer}.mlp.{each}_proj") for each in ("gate", "up"))
            x = g("add", linear(g("swiglu_split", gate, up), f"{layer}.mlp.down_proj"), x)
        last = g("view_1d", x, width, 4 * width * (count - 1))
        return g.time(g("mul_mat", table, norm(last, "model.norm")), budget, np.float32)
