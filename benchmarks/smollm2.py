"""The sizes of SmolLM2-135M. Its speed does not depend on its weights, so random ones will do."""

from typing import Any

CONFIG: dict[str, Any] = {
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "vocab_size": 49152,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100_000,
    "eos_token_id": 2,
}
SLOTS = 256  # of the cache, in the benchmark


def shapes() -> dict[str, tuple[int, ...]]:
    """Those of its weights, by their names in its file."""
    width, hidden = CONFIG["hidden_size"], CONFIG["intermediate_size"]
    narrow = width * CONFIG["num_key_value_heads"] // CONFIG["num_attention_heads"]
    layer: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(["input_layernorm", "post_attention_layernorm"], (width,)),
        **dict.fromkeys(["self_attn.q_proj", "self_attn.o_proj"], (width, width)),
        **dict.fromkeys(["self_attn.k_proj", "self_attn.v_proj"], (narrow, width)),
        **dict.fromkeys(["mlp.gate_proj", "mlp.up_proj"], (hidden, width)),
        "mlp.down_proj": (width, hidden),
    }
    layers = range(CONFIG["num_hidden_layers"])
    found = {f"layers.{n}.{name}": shape for n in layers for name, shape in layer.items()}
    found |= {"embed_tokens": (CONFIG["vocab_size"], width), "norm": (width,)}
    return {f"model.{name}.weight": shape for name, shape in found.items()}
