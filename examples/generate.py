"""Writes text with a small language model, SmolLM2-135M-Instruct, in vkops ops.

    pip install huggingface_hub safetensors tokenizers
    python examples/generate.py "Why is the sky blue?" --weights int8

The first run downloads 260 MiB. Each new token is one call of one compiled function, which
updates the cache of keys and values in place.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import vkops as vk

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json"]
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant.<|im_end|>\n"
    "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)
FLOATS = ["float16", "bfloat16", "float32"]
BLOCK = 32  # int4 weights that share a scale
CANDIDATES = 40  # the likeliest tokens, among which the next is drawn


class Layer(NamedTuple):
    attention_norm: vk.Tensor
    qkv: vk.Tensor
    output: vk.Tensor
    mlp_norm: vk.Tensor
    gate: vk.Tensor
    up: vk.Tensor
    down: vk.Tensor


def matrix(values: Any, dtype: str) -> vk.Tensor:
    """On the device: as floats, as int8 with a scale for each row, or as int4 in blocks."""
    w = vk.asarray(values)
    if dtype in FLOATS:
        return w.astype(dtype)
    if dtype == "int8":
        quant = vk.Quant.from_range(w.min(1), w.max(1), dtype, axis=0, symmetric=True)
    else:
        blocks = w.reshape(len(w), -1, BLOCK)
        quant = vk.Quant.from_range(blocks.min(2), blocks.max(2), dtype, axis=1, block_size=BLOCK)
    return vk.quantize(w, quant, dtype)


class Llama:
    """A model of the Llama family, whose embeddings are also its last layer."""

    def __init__(self, config: Mapping[str, Any], arrays: Mapping[str, Any], dtype: str) -> None:
        self.heads, self.key_heads = config["num_attention_heads"], config["num_key_value_heads"]
        self.size, self.epsilon = config["hidden_size"] // self.heads, config["rms_norm_eps"]
        self.end = config["eos_token_id"]
        # Tensor cores take 16-bit activations. Only the sum of the layers' results needs float32.
        self.dtype = dtype if dtype in FLOATS else "float16"
        self.embeddings = matrix(arrays["model.embed_tokens.weight"], dtype)
        self.norm = vk.asarray(arrays["model.norm.weight"])
        self.layers = [_layer(arrays, n, dtype) for n in range(config["num_hidden_layers"])]
        # Queries and keys turn by an angle that grows with their position. Values do not turn.
        rates = config["rope_theta"] ** -np.linspace(0, 1, self.size // 2, endpoint=False)
        turns = np.repeat([1, 0], [self.heads + self.key_heads, self.key_heads])
        self.rates = vk.asarray(turns[:, None, None] * np.stack([-rates, rates]), "float32")
        self.candidates = vk.compile(self._candidates)

    def new_cache(self, slots: int) -> list[vk.Tensor]:
        """For each layer, the keys and then the values of so many tokens."""
        return [vk.zeros((slots, 2 * self.key_heads, self.size), self.dtype) for _ in self.layers]

    def _candidates(self, tokens: Any, positions: Any, cache: Sequence[vk.Tensor]) -> Any:
        """The logits and the numbers of the likeliest tokens to follow."""
        x = vk.embedding(self.embeddings, tokens, dtype="float32")
        angles = positions.astype("float32")[:, None, None, None] * self.rates
        cos, sin, length = vk.cos(angles), vk.sin(angles), positions[-1] + 1
        for layer, slots in zip(self.layers, cache, strict=True):
            normal = self._normal(x, layer.attention_norm)
            halves = vk.linear(normal, layer.qkv, dtype="float32").reshape(angles.shape)
            qkv = (halves * cos + halves[:, :, ::-1] * sin).astype(self.dtype)
            qkv = qkv.reshape(len(x), -1, self.size)
            slots[positions] = qkv[:, self.heads :]
            k, v = vk.split(slots.swapaxes(0, 1), 2)
            q = qkv[:, : self.heads].swapaxes(0, 1)
            heard = vk.attention(q, k, v, causal=True, length=length)
            x = x + vk.linear(heard.swapaxes(0, 1).reshape(x.shape), layer.output, dtype="float32")
            normal = self._normal(x, layer.mlp_norm)
            hidden = vk.silu(vk.linear(normal, layer.gate)) * vk.linear(normal, layer.up)
            x = x + vk.linear(hidden, layer.down, dtype="float32")
        logits = vk.linear(self._normal(x[-1], self.norm), self.embeddings, dtype="float32")
        return vk.top_k(logits, CANDIDATES)

    def _normal(self, x: vk.Tensor, weight: vk.Tensor) -> vk.Tensor:
        return vk.rms_norm(x, weight, epsilon=self.epsilon, dtype=self.dtype)

    def generate(self, prompt: Sequence[int], slots: int, temperature: float = 0) -> Iterator[int]:
        """The tokens that follow `prompt`, until the text ends or the cache is full."""
        cache, rng = self.new_cache(slots), np.random.default_rng()
        tokens, count = list(prompt), len(prompt)
        while count <= slots:
            positions = np.arange(count - len(tokens), count, dtype=np.int32)
            logits, candidates = self.candidates(np.array(tokens, np.int32), positions, cache)
            noise = temperature * rng.gumbel(size=CANDIDATES)  # the best is then a softmax's draw
            token = int(candidates.numpy()[np.argmax(logits.numpy() + noise)])
            if token == self.end:
                return
            yield token
            tokens, count = [token], count + 1


def _layer(arrays: Mapping[str, Any], number: int, dtype: str) -> Layer:
    def array(name: str) -> Any:
        return arrays[f"model.layers.{number}.{name}.weight"]

    return Layer(
        vk.asarray(array("input_layernorm")),
        matrix(np.concatenate([array(f"self_attn.{each}_proj") for each in "qkv"]), dtype),
        matrix(array("self_attn.o_proj"), dtype),
        vk.asarray(array("post_attention_layernorm")),
        *(matrix(array(f"mlp.{each}_proj"), dtype) for each in ("gate", "up", "down")),
    )


def load(model: str, dtype: str) -> tuple[Llama, Any]:
    """The model and its tokenizer, from a folder or by its name on Hugging Face."""
    try:
        from huggingface_hub import snapshot_download
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer
    except ImportError as error:
        sys.exit(f"{error}; run: pip install huggingface_hub safetensors tokenizers")
    folder = Path(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=FILES))
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if (
        config.get("model_type") != "llama"
        or not config.get("tie_word_embeddings")
        or config.get("rope_scaling")
    ):
        sys.exit(f"{model} is not a Llama with tied embeddings and plain rotations, as {MODEL} is")
    llama = Llama(config, load_file(folder / "model.safetensors"), dtype)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return llama, tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from 1.0 on


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prompt", nargs="?", default="What is the capital of France?")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--weights", choices=[*FLOATS, "int8", "int4"], default="float16")
    parser.add_argument("--tokens", type=int, default=100, help="the most to write")
    parser.add_argument("--slots", type=int, help="the cache's tokens; by default just enough")
    parser.add_argument("--temperature", type=float, default=0, help="0 takes the likeliest token")
    args = parser.parse_args()

    llama, tokenizer = load(args.model, args.weights)
    prompt = list(tokenizer.encode(CHAT.format(args.prompt)).ids)
    if (slots := args.slots or len(prompt) + max(args.tokens, 0)) < len(prompt):
        parser.error(f"the prompt alone takes {len(prompt)} tokens; raise --slots")
    tokens, times, shown = [], [], 0
    for _, token in zip(
        range(args.tokens), llama.generate(prompt, slots, args.temperature), strict=False
    ):
        tokens.append(token)
        times.append(time.perf_counter())
        text = tokenizer.decode(tokens).rstrip("\ufffd")  # a character may take several tokens
        print(text[shown:], end="", flush=True)
        shown = len(text)
    print()
    if len(times) > 2:  # the first two calls also trace
        each = 1000 * np.median(np.diff(times[1:]))
        print(f"{each:.1f} ms a token on {vk.default_device().name}", file=sys.stderr)


if __name__ == "__main__":
    main()
