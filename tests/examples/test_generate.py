"""examples/generate.py: a tiny model against NumPy, and the real one against PyTorch's tokens."""

import gc
import itertools
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import named_device
from costs import memory_baseline
from onnx_oracle import on_runtime

import vkops as vk
from examples import generate, generate_onnx
from vkops.testing import reference

LAYERS, HEADS, KEY_HEADS, SIZE, WIDTH, WORDS = 2, 4, 2, 16, 64, 48
CONFIG = {
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KEY_HEADS,
    "hidden_size": WIDTH,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "eos_token_id": -1,
}
QUESTION = "Why is the sky blue?"
# What transformers 5.27 writes for it in float32, taking the likeliest token each time.
PYTORCH_TOKENS = [
    *(504, 6376, 4461, 314, 253, 966, 282, 260, 970, 653, 3497, 13461, 1420, 30, 1550, 8118),
    *(13351, 260, 2591, 506, 5264, 28, 357, 314, 13490, 281, 511, 8939, 411, 5383, 5469, 1217),
]


def tiny_arrays():
    rng, narrow = np.random.default_rng(0), KEY_HEADS * SIZE
    layer = {
        **dict.fromkeys(["input_layernorm", "post_attention_layernorm"], (WIDTH,)),
        **dict.fromkeys(["self_attn.q_proj", "self_attn.o_proj"], (WIDTH, WIDTH)),
        **dict.fromkeys(["self_attn.k_proj", "self_attn.v_proj"], (narrow, WIDTH)),
        **dict.fromkeys(["mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"], (WIDTH, WIDTH)),
    }
    shapes = {f"layers.{n}.{name}": shape for n in range(LAYERS) for name, shape in layer.items()}
    shapes |= {"embed_tokens": (WORDS, WIDTH), "norm": (WIDTH,)}
    return {
        f"model.{name}.weight": rng.normal(len(shape) == 1, 0.15, shape).astype("bfloat16")
        for name, shape in shapes.items()
    }


def numpy_logits(llama, tokens):
    """After the last token, with no cache, from the real values of the model's weights."""

    def real(w):
        return (vk.dequantize(w) if w.quant else w).numpy().astype(np.float64)

    def norm(x, weight):
        return reference.rms_norm(x, real(weight), epsilon=CONFIG["rms_norm_eps"])

    def turned(x):
        angles = np.arange(len(tokens))[:, None] / CONFIG["rope_theta"] ** (
            np.arange(0, SIZE, 2) / SIZE
        )
        pairs = (x[..., : SIZE // 2] + 1j * x[..., SIZE // 2 :]) * np.exp(1j * angles)
        return np.concatenate([pairs.real, pairs.imag], -1)

    x = real(llama.embeddings)[tokens]
    for layer in llama.layers:
        heads = (norm(x, layer.attention_norm) @ real(layer.qkv).T).reshape(len(x), -1, SIZE)
        q, k, v = np.split(heads.swapaxes(0, 1), [HEADS, HEADS + KEY_HEADS])
        heard = reference.attention(turned(q), turned(k), v, causal=True)
        x = x + heard.swapaxes(0, 1).reshape(x.shape) @ real(layer.output).T
        gate, up = (norm(x, layer.mlp_norm) @ real(w).T for w in (layer.gate, layer.up))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ real(layer.down).T
    return norm(x[-1], llama.norm) @ real(llama.embeddings).T


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("lavapipe", "int4"),
        pytest.param("lavapipe", "int8", marks=pytest.mark.slow),
        pytest.param("lavapipe-as-gpu", "float16", marks=pytest.mark.slow),
        pytest.param("lavapipe-as-nvidia", "bfloat16", marks=pytest.mark.slow),
    ],
)
def test_a_tiny_model(name, dtype):
    with named_device(name):
        check_tiny_model(dtype)


def check_tiny_model(dtype):
    llama, tokens = generate.Llama(CONFIG, tiny_arrays(), dtype), [5, 17, 3]
    for token in llama.generate(list(tokens), slots=8):
        assert token == numpy_logits(llama, tokens).argmax()
        tokens.append(token)
    assert len(tokens) == 9
    assert len(llama.candidates._traces) == 2  # for the prompt, and for one token
    cache = llama.new_cache(8)
    logits, words = llama.candidates(np.int32(tokens[:3]), np.int32([0, 1, 2]), cache)
    assert np.allclose(logits.numpy(), numpy_logits(llama, tokens[:3])[words.numpy()], atol=0.02)
    assert len(llama.candidates.explain(np.int32([1]), np.int32([3]), cache)) <= 6 * LAYERS + 12


def shortfalls(llama, prompt, text):
    """How far the logit of each token of `text` is below the highest."""
    cache, tokens = llama.new_cache(64), prompt
    for count, token in enumerate(text, len(prompt)):
        positions = np.arange(count - len(tokens), count, dtype=np.int32)
        logits, candidates = llama.candidates(np.int32(tokens), positions, cache)
        yield float(logits[0] - logits[candidates.tolist().index(token)])
        tokens = [token]


@pytest.mark.long
@pytest.mark.parametrize("dtype", [*generate.FLOATS, "int8", "int4"])
def test_the_real_model(lavapipe, dtype):
    for package in ("huggingface_hub", "safetensors", "tokenizers"):
        pytest.importorskip(package)
    before = memory_baseline(lavapipe)
    llama, tokenizer = generate.load(generate.MODEL, dtype)

    def answer(question, count):
        prompt = list(tokenizer.encode(generate.CHAT.format(question)).ids)
        return list(itertools.islice(llama.generate(prompt, slots=64), count))

    assert "Paris" in tokenizer.decode(answer("What is the capital of France?", 8))
    if dtype == "float32":
        assert answer(QUESTION, len(PYTORCH_TOKENS)) == PYTORCH_TOKENS
    if dtype in ("float16", "bfloat16"):  # the 13th token wins by only 0.001
        prompt = list(tokenizer.encode(generate.CHAT.format(QUESTION)).ids)
        assert max(shortfalls(llama, prompt, PYTORCH_TOKENS)) < 0.02
    if dtype == "int4":
        gc.collect()
        assert lavapipe.memory_stats().in_use - before < 100 * 2**20
    assert len(llama.candidates.explain(np.int32([1]), np.int32([3]), llama.new_cache(64))) <= 240


def test_an_onnx_file_writes_onnx_runtimes_tokens(lavapipe, traces):
    path, prompt = Path(__file__).parents[1] / "onnx/exports/llama-genai-int4.onnx", [3, 60, 7]
    model = vk.onnx.load(path)
    tokens = list(generate_onnx.generate(model, 16, prompt, 20))
    text = np.array([prompt + tokens[:-1]])
    feeds = dict.fromkeys(model.inputs, np.zeros((1, 1, 0, 16), np.float32))
    logits = on_runtime(
        onnx.load(path), feeds | {"input_ids": text, "attention_mask": text * 0 + 1}
    )
    assert (logits[0][0, 2:].argmax(1).tolist(), len(traces)) == (tokens, 2)
